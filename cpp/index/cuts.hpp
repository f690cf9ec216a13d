#pragma once

#include <vector>

#include "index/box.hpp"

namespace nearstat {

// One node of a k-d tree. A point goes on to node `below`, or to the one after it if its coordinate
// exceeds the threshold. An end node leads to itself, so routing needs no branch.
struct Cut {
  double threshold;
  std::uint32_t axis;
  std::uint32_t below;
};

// nanoflann recurses once a level, and may peel off one point a level. This bounds its stack.
constexpr std::size_t kMaxSample = 1024;
constexpr int kMaxCutDepth = 16;

// The top kMaxCutDepth levels of nanoflann's tree on the rows `sample`, whose box is given, root
// first.
std::vector<Cut> choose_cuts(const Coordinates& points, const std::vector<Row>& sample,
                             const Box& box, std::size_t leaf_size);

}  // namespace nearstat
