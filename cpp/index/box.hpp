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

}  // namespace nearstat
