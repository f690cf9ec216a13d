#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Counts pairs of points by walking the tree against itself. Two subtrees whose boxes lie wholly
// within the limit of each other count at once.
template <class Geometry>
class PairWalk {
 public:
  PairWalk(Workshop& shop, double limit)
      : shop_(shop),
        index_(shop.index),
        geometry_(shop.index),
        limit_(limit),
        low_(index_.dimension()),
        high_(index_.dimension()) {}

  // The pairs whose earlier slot is in this branch.
  std::uint64_t count(Branch own) { return descend(own, 0, kAllLanes); }

 private:
  std::uint64_t descend(Branch own, std::size_t id, unsigned lanes) {
    const Node& parent = index_.node(own.node);
    const Node& node = index_.node(id);
    const std::uint64_t size = parent.size(own.lane);
    for (std::size_t j = 0; j < geometry_.dimension(); ++j) {
      low_[j] = index_.boxes(own.node)[2 * j * kLanes + own.lane];
      high_[j] = index_.boxes(own.node)[(2 * j + 1) * kLanes + own.lane];
    }
    lanes &= at_most(geometry_.near_box(id, low_.data(), high_.data(), limit_), all(limit_));
    const unsigned whole =
        at_most(geometry_.far_box(id, low_.data(), high_.data(), limit_), all(limit_));
    shop_.work.spend(4 * geometry_.dimension() + 32);

    std::uint64_t pairs = 0;
    for (lanes &= lanes_below(node.count); lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = first_lane(lanes);
      if (node.start[lane + 1] <= parent.start[own.lane]) continue;
      const bool is_whole = (whole >> lane & 1U) != 0;
      if (is_whole && node.start[lane] >= parent.start[own.lane + 1]) {
        pairs += size * node.size(lane);
      } else if (id == own.node && lane == own.lane && (is_whole || node.is_copies(lane))) {
        pairs += size * (size - 1) / 2;
      } else if (node.is_subtree(lane) &&
                 (node.size(lane) > size || !parent.is_subtree(own.lane))) {
        pairs += descend(own, node.child[lane], kAllLanes);
      } else if (parent.is_subtree(own.lane)) {
        const std::size_t child = parent.child[own.lane];
        for (std::size_t part = 0; part < index_.node(child).count; ++part) {
          pairs += descend({child, part}, id, 1U << lane);
        }
      } else {
        pairs += between_leaves(own, {id, lane});
      }
    }
    return pairs;
  }

  // A leaf of copies is read as its first point, that many times over.
  struct Leaf {
    Slot begin;
    Slot end;
    std::uint64_t times;
  };
  Leaf leaf(Branch branch) const {
    const Node& node = index_.node(branch.node);
    const Slot begin = node.start[branch.lane];
    if (node.is_copies(branch.lane)) return {begin, begin + 1, node.size(branch.lane)};
    return {begin, node.start[branch.lane + 1], 1};
  }

  std::uint64_t between_leaves(Branch own, Branch other) {
    const Leaf a = leaf(own);
    const Leaf b = leaf(other);
    const Geometry geometry = geometry_;
    double* point = low_.data();
    std::uint64_t pairs = 0;
    for (Slot slot = a.begin; slot < a.end; ++slot) {
      index_.copy_point(slot, point);
      const Slot begin = std::max(b.begin, slot + 1);
      unsigned lanes = lanes_from(begin % kLanes);
      for (std::size_t block = begin / kLanes; block * kLanes < b.end; ++block) {
        lanes &= at_most(geometry.points(block, point, limit_), all(limit_));
        pairs += count_bits(lanes & lanes_below(b.end - block * kLanes));
        lanes = kAllLanes;
      }
    }
    shop_.work.spend(std::size_t{a.end - a.begin} * kLanes * geometry.dimension());
    return pairs * a.times * b.times;
  }

  Workshop& shop_;
  const Index& index_;
  Geometry geometry_;
  double limit_;
  std::vector<double> low_;
  std::vector<double> high_;
};

}  // namespace nearstat::NEARSTAT_TARGET
