#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Counts the pairs of points within each of some radii, by walking the tree against itself once.
// Two subtrees count at once for the radii that hold all their pairs, and are opened only for those
// that hold some.
template <class Geometry>
class PairWalk {
 public:
  // The radii ascend.
  PairWalk(Workshop& shop, const std::vector<double>& radii)
      : shop_(shop),
        index_(shop.index),
        geometry_(shop.index, shop.wide),
        counts_(radii.size()),
        low_(index_.dimension()),
        high_(index_.dimension()) {
    for (const double radius : radii) limits_.push_back(shop.scale.last_key(radius));
  }

  // Of the pairs whose earlier slot is in this branch.
  std::vector<std::uint64_t> count(Branch own) && {
    descend(own, 0, kAllLanes, {0, limits_.size()});
    return std::move(counts_);
  }

 private:
  // Keys are gathered up to this many, which stay in the first cache, and then sorted into radii.
  static constexpr std::size_t kGathered = 1024;

  // The radii that are still to be decided.
  struct Open {
    std::size_t first;
    std::size_t end;
  };

  void descend(Branch own, std::size_t id, unsigned lanes, Open radii) {
    const Node& parent = index_.node(own.node);
    const Node& node = index_.node(id);
    const std::uint64_t size = parent.size(own.lane);
    for (std::size_t j = 0; j < geometry_.dimension(); ++j) {
      low_[j] = index_.boxes(own.node)[2 * j * kLanes + own.lane];
      high_[j] = index_.boxes(own.node)[(2 * j + 1) * kLanes + own.lane];
    }
    const double limit = limits_[radii.end - 1];
    double near[kLanes];
    double far[kLanes];
    store(geometry_.near_box(id, low_.data(), high_.data(), limit), near);
    store(geometry_.far_box(id, low_.data(), high_.data(), limit), far);
    lanes &= at_most(load(near), all(limit));
    shop_.work.spend(4 * geometry_.dimension() + 32);

    for (lanes &= lanes_below(node.count); lanes != 0; lanes &= lanes - 1) {
      const unsigned lane = first_lane(lanes);
      if (node.start[lane + 1] <= parent.start[own.lane]) continue;
      Open open = radii;
      const bool is_itself = id == own.node && lane == own.lane;
      if (is_itself || node.start[lane] >= parent.start[own.lane + 1]) {
        const std::uint64_t pairs = is_itself ? size * (size - 1) / 2 : size * node.size(lane);
        const double farthest = is_itself && node.is_copies(lane) ? 0 : far[lane];
        while (open.end > open.first && farthest <= limits_[open.end - 1]) {
          counts_[--open.end] += pairs;
        }
      }
      while (open.first < open.end && limits_[open.first] < near[lane]) ++open.first;
      if (open.first == open.end) continue;

      if (node.is_subtree(lane) && (node.size(lane) > size || !parent.is_subtree(own.lane))) {
        descend(own, node.child[lane], kAllLanes, open);
      } else if (parent.is_subtree(own.lane)) {
        const std::size_t child = parent.child[own.lane];
        for (std::size_t part = 0; part < index_.node(child).count; ++part) {
          descend({child, part}, id, 1U << lane, open);
        }
      } else if (open.end - open.first == 1) {
        between_leaves<false>(leaf(own), leaf({id, lane}), open);
      } else {
        between_leaves<true>(leaf(own), leaf({id, lane}), open);
      }
    }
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

  template <bool SeveralRadii>
  void between_leaves(Leaf a, Leaf b, Open open) {
    const Geometry geometry = geometry_;
    const double limit = limits_[open.end - 1];
    const std::size_t room = kGathered + (b.end - b.begin) + kLanes;
    if (SeveralRadii && keys_.size() < room) keys_.resize(room);
    double* const gathered = keys_.data();
    double* point = low_.data();
    std::size_t found = 0;
    for (Slot slot = a.begin; slot < a.end; ++slot) {
      index_.copy_point(slot, point);
      const Slot begin = std::max(b.begin, slot + 1);
      unsigned lanes = lanes_from(begin % kLanes);
      for (std::size_t block = begin / kLanes; block * kLanes < b.end; ++block) {
        const Lanes keys = geometry.points(block, point, limit);
        lanes &= at_most(keys, all(limit)) & lanes_below(b.end - block * kLanes);
        if constexpr (SeveralRadii) compress(lanes, keys, gathered + found);
        found += count_bits(lanes);
        lanes = kAllLanes;
      }
      if (SeveralRadii && found > kGathered) {
        tally(std::exchange(found, 0), a.times * b.times, open);
      }
    }
    tally(found, a.times * b.times, open);
    shop_.work.spend(std::size_t{a.end - a.begin} * kLanes * geometry.dimension());
  }

  // Counts the keys within the largest open radius, and sieves them through the smaller ones.
  void tally(std::size_t found, std::uint64_t times, Open open) {
    double* const gathered = keys_.data();
    while (found > 0) {
      counts_[--open.end] += found * times;
      if (open.end == open.first) return;
      const Lanes limit = all(limits_[open.end - 1]);
      std::size_t kept = 0;
      for (std::size_t at = 0; at < found; at += kLanes) {
        const Lanes keys = load(gathered + at);
        const unsigned lanes = at_most(keys, limit) & lanes_below(found - at);
        compress(lanes, keys, gathered + kept);
        kept += count_bits(lanes);
      }
      found = kept;
    }
  }

  Workshop& shop_;
  const Index& index_;
  Geometry geometry_;
  std::vector<double> limits_;
  std::vector<std::uint64_t> counts_;
  std::vector<double> keys_;
  std::vector<double> low_;
  std::vector<double> high_;
};

}  // namespace nearstat::NEARSTAT_TARGET
