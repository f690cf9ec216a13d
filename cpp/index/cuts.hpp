#pragma once

#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

// One node of a k-d tree. A point goes on to node `below`, or to the one after it if its coordinate
// exceeds the threshold. An end node leads to itself, so routing needs no branch.
struct Cut {
  double threshold;
  std::uint32_t axis;
  std::uint32_t below;
};

// The bounding box of some rows.
class Box {
 public:
  Box(const Matrix& points, const std::vector<Row>& rows);

  double low(std::size_t axis) const { return low_[axis]; }
  double width(std::size_t axis) const { return high_[axis] - low_[axis]; }
  // At most `count` of them, the widest first.
  std::vector<std::uint32_t> widest_axes(std::size_t count) const;

 private:
  std::vector<double> low_;
  std::vector<double> high_;
};

// nanoflann recurses once a level, and may peel off one point a level. This bounds its stack.
constexpr std::size_t kMaxSample = 1024;
constexpr int kMaxCutDepth = 16;

// The top kMaxCutDepth levels of nanoflann's tree on the rows `sample`, root first.
std::vector<Cut> choose_cuts(const Matrix& points, const std::vector<Row>& sample,
                             std::size_t leaf_size);

}  // namespace nearstat
