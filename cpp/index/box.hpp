#pragma once

#include <vector>

#include "index/direction.hpp"

namespace nearstat {

// The bounding box of some rows.
class Box {
 public:
  Box(const Coordinates& points, const std::vector<Row>& rows);

  std::size_t dimension() const { return ends_.size() / 2; }
  double low(std::size_t axis) const { return ends_[2 * axis]; }
  double width(std::size_t axis) const { return ends_[2 * axis + 1] - ends_[2 * axis]; }
  // At most `count` of them, the widest first.
  std::vector<std::uint32_t> widest_axes(std::size_t count) const;

 private:
  std::vector<double> ends_;
};

// Equal steps along one axis. A value outside them counts for the nearest.
struct Steps {
  double low = 0;
  double per_unit = 0;
  double last = 0;

  std::uint32_t of(double value) const {
    // Compilers branch to clamp a scalar. In this order, the NaN of infinity times zero becomes
    // zero.
    using Pair [[gnu::vector_size(16)]] = double;
    const Pair position{(value - low) * per_unit};
    const Pair above = position > 0 ? position : Pair{};
    const Pair clamped = above < Pair{last} ? above : Pair{last};
    return static_cast<std::uint32_t>(static_cast<std::int32_t>(clamped[0]));
  }
};

}  // namespace nearstat
