#include "search/rescaling.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {
namespace {

bool is_barely_apart(const Index& index, Slot slot, const double* query) {
  double widest = 0;
  for (std::size_t j = 0; j < index.dimension() && widest <= Extremes::kTiny; ++j) {
    widest = std::max(widest, std::abs(index.coordinate(slot, j) - query[j]));
  }
  return widest > 0 && widest <= Extremes::kTiny;
}

bool has_point_barely_apart(const Index& index, std::size_t id, const double* query) {
  const Node& node = index.node(id);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    bool reached = true;
    for (std::size_t j = 0; j < index.dimension() && reached; ++j) {
      const double* box = index.boxes(id) + 2 * j * kLanes + lane;
      reached = std::abs(std::clamp(query[j], box[0], box[kLanes]) - query[j]) <= Extremes::kTiny;
    }
    if (!reached) continue;
    if (node.is_subtree(lane)) {
      if (has_point_barely_apart(index, node.child[lane], query)) return true;
      continue;
    }
    const Slot end = node.is_copies(lane) ? node.start[lane] + 1 : node.start[lane + 1];
    for (Slot slot = node.start[lane]; slot < end; ++slot) {
      if (is_barely_apart(index, slot, query)) return true;
    }
  }
  return false;
}

}  // namespace

bool needs_rescaling(const Index& index, const double* query) {
  // From this size on, a value is more than kTiny from every other float64.
  constexpr double kCoarse = Extremes::kTiny * 0x1p55;
  bool fine = false;
  for (std::size_t j = 0; j < index.dimension(); ++j) {
    if (std::abs(query[j]) > Extremes::kHuge) return true;
    fine = fine || std::abs(query[j]) < kCoarse;
  }
  return fine && has_point_barely_apart(index, 0, query);
}

bool rank_needs_rescaling(const Index& index, std::size_t k) {
  return index.extremes().huge_rows > 0 && k + index.extremes().huge_rows > index.size();
}

bool radius_needs_rescaling(const Index& index, double radius) {
  return index.extremes().huge_rows > 0 && radius > Extremes::kHuge;
}

}  // namespace nearstat
