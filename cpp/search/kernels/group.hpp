#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Gathers the points within one radius of each of several queries.
//
// In a depth-first search every step waits for the one before it. With the radius fixed beforehand,
// the tree can be walked breadth first for all the queries at once, with no branch on the data, and
// the processor overlaps the steps. The radius comes from the group before, which lies close by. A
// query that it fails is simply searched again.
template <class Geometry>
class GroupWalk {
 public:
  static constexpr std::size_t kSize = 16;
  // Past these, what a depth-first search saves by narrowing its radius outweighs its latency.
  static constexpr std::size_t kMaxK = 128;
  static constexpr std::size_t kMaxDimension = 4;

  explicit GroupWalk(Workshop& shop)
      : index_(shop.index), geometry_(shop.index, shop.wide), shop_(shop) {}

  void reset() {
    first_ = end_ = 0;
    recorded_ = 0;
    largest_ = second_ = 0;
  }

  void record(double kth_distance) {
    second_ = std::max(second_, std::min(largest_, kth_distance));
    largest_ = std::max(largest_, kth_distance);
    ++recorded_;
  }

  // Candidates that include the k nearest to query i, or null. Queries must come in order.
  Collector* take(const Batch& batch, std::size_t i, std::size_t k) {
    if (i >= end_) {
      if (recorded_ < (end_ == 0 ? kSize / 4 : 1)) return nullptr;
      // A lone far query must not set the radius of a whole group.
      const double usual = recorded_ > 1 ? std::min(largest_, kOutlier * second_) : largest_;
      // The more distances have been seen, and the larger k, the less the next can exceed them.
      const double reach = usual * (1 + 8 / static_cast<double>(8 * (recorded_ + 4) + k));
      reset();
      first_ = i;
      end_ = std::min(batch.rows, i + kSize);
      shop_.work.add(gather({{batch[i], end_ - i, batch.columns}, batch.mask(i)}, k,
                            shop_.scale.last_key(reach)));
    }
    Collector& found = found_[i - first_];
    return found.size() >= k ? &found : nullptr;
  }

 private:
  static constexpr double kOutlier = 1.25;

  struct Queue {
    Queue() = default;
    explicit Queue(std::size_t size) : first(size), second(size), member(size) {}
    Buffer<Slot> first;
    Buffer<Slot> second;
    Buffer<Slot> member;
  };

  // The deepest node that holds every point within the limit of the group's bounding box.
  Slot common_root(const Matrix& group, double limit) const {
    std::array<double, kMaxDimension> low{};
    std::array<double, kMaxDimension> high{};
    for (std::size_t j = 0; j < geometry_.dimension(); ++j) {
      low[j] = high[j] = group[0][j];
      for (std::size_t member = 1; member < group.rows; ++member) {
        low[j] = std::min(low[j], group[member][j]);
        high[j] = std::max(high[j], group[member][j]);
      }
    }
    for (Slot id = 0;;) {
      const Node& node = index_.node(id);
      const Lanes near = geometry_.near_box(id, low.data(), high.data(), limit);
      const unsigned reached = at_most(near, all(limit)) & lanes_below(node.count);
      if (count_bits(reached) != 1 || (reached & node.subtrees) == 0) return id;
      id = node.child[first_lane(reached)];
    }
  }

  // Leaves the collectors empty if the radius proves far too large. Returns the work done.
  std::size_t gather(const Batch& group, std::size_t k, double limit) {
    const std::size_t most = kSize * ((std::size_t{4} << geometry_.dimension()) + k / 2);
    if (nodes_.first.size() < most + 2 * kLanes) {
      nodes_ = Queue(most + 2 * kLanes);
      leaves_ = Queue(most + 2 * kLanes);
      while (found_.size() < kSize) found_.emplace_back(shop_);
    }
    const Geometry geometry = geometry_;
    const Node* tree = &index_.node(0);
    Slot* node_ids = nodes_.first.data();
    Slot* node_members = nodes_.member.data();
    Slot* begins = leaves_.first.data();
    Slot* ends = leaves_.second.data();
    Slot* leaf_members = leaves_.member.data();

    const Slot root = common_root(group, limit);
    std::size_t node_count = 0;
    for (Slot member = 0; member < group.rows; ++member) {
      found_[member].reset(k, limit, group.mask(member));
      node_ids[node_count] = root;
      node_members[node_count++] = member;
    }
    std::size_t leaf_count = 0;
    for (std::size_t next = 0; next < node_count; ++next) {
      const Slot member = node_members[next];
      const Node& node = tree[node_ids[next]];
      const unsigned reached =
          at_most(geometry.near(node_ids[next], group[member], limit), all(limit));
      const unsigned subtrees = reached & node.subtrees;
      const unsigned leaves = reached & (node.leaves | node.copies);
      native::compress_slots(subtrees, node.child.data(), node_ids + node_count);
      native::compress_slots(leaves, node.start.data(), begins + leaf_count);
      native::compress_slots(leaves, node.start.data() + 1, ends + leaf_count);
      std::fill_n(node_members + node_count, kLanes, member);
      std::fill_n(leaf_members + leaf_count, kLanes, member);
      node_count += count_bits(subtrees);
      leaf_count += count_bits(leaves);
      if (std::max(node_count, leaf_count) > most) return most;
    }

    const std::size_t leaf_size = index_.leaf_size();
    for (std::size_t leaf = 0; leaf < leaf_count; ++leaf) {
      Collector& found = found_[leaf_members[leaf]];
      const double* query = group[leaf_members[leaf]];
      if (ends[leaf] - begins[leaf] <= leaf_size) {
        found.add_within_limit(geometry, query, begins[leaf], ends[leaf]);
      } else if (const double key = geometry_.point(begins[leaf], query); key <= limit) {
        found.add_copies(key, {begins[leaf], ends[leaf]});  // No other leaf is that long.
      }
    }
    return (node_count + 5 * leaf_count) * (geometry.dimension() + 4);
  }

  const Index& index_;
  Geometry geometry_;
  Workshop& shop_;
  std::vector<Collector> found_;
  Queue nodes_;   // A node's number, and the member that visits it.
  Queue leaves_;  // A leaf's first and last slots, and the member that scans it.
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  std::size_t recorded_ = 0;
  double largest_ = 0;
  double second_ = 0;
};

}  // namespace nearstat::NEARSTAT_TARGET
