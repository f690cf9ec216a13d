#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// A copy of the points that lie within reach of a box, for the queries in that box to share. With
// the reach fixed beforehand, hardly any step branches on the data or waits for the one before.
template <class Geometry>
class Vicinity {
 public:
  static constexpr std::size_t kMostPoints = 1024;

  explicit Vicinity(Workshop& shop) : index_(shop.index), geometry_(shop.index, shop.wide) {}

  // Takes every point whose key from the box is within the limit. It gives up, and returns false,
  // on a leaf of copies or on too many leaves or points.
  [[gnu::noinline]] bool gather(const double* low, const double* high, double limit) {
    if (!list_leaves(low, high, limit)) return false;
    list_blocks();
    const Geometry geometry = geometry_;
    const std::size_t d = geometry.dimension();
    double* columns = columns_.data();
    Slot* slots = slots_.data();
    const Row* rows = index_.rows();
    double least[kLaneDimension] = {};
    double greatest[kLaneDimension] = {};
    std::copy_n(low, d, least);
    std::copy_n(high, d, greatest);
    std::size_t size = 0;
    for (std::size_t i = 0, count = block_count_; i < count; ++i) {
      const std::size_t block = blocks_[i];
      geometry.prefetch(blocks_[std::min(i + kBlocksAhead, count - 1)]);
      __builtin_prefetch(rows + block * kLanes);  // For the answers.
      const Lanes keys = geometry.points_to_box(block, least, greatest, limit);
      const unsigned lanes = at_most(keys, all(limit)) & lanes_[i];
      Lanes values[kLaneDimension];
      for (std::size_t j = 0; j < d; ++j) values[j] = geometry.column(block, j);
      for (std::size_t j = 0; j < d; ++j) compress(lanes, values[j], columns + j * kRoom + size);
      native::compress_slots(lanes, static_cast<Slot>(block * kLanes), slots + size);
      size += count_bits(lanes);
      if (size > kMostPoints) return false;
    }
    for (std::size_t j = 0; j < d; ++j) store(all(0), columns + j * kRoom + size);
    size_ = size;
    return true;
  }

  std::size_t size() const { return size_; }
  // Zeros fill up its last block.
  const double* column(std::size_t axis) const { return &columns_[axis * kRoom]; }
  const Slot* slots() const { return slots_.data(); }

 private:
  static constexpr std::size_t kRoom = kMostPoints + kLanes;
  static constexpr std::size_t kMostLeaves = 128;
  static constexpr std::size_t kMostBlocksInLeaf = 9;
  static constexpr std::size_t kBlocksAhead = 16;

  // Breadth first.
  bool list_leaves(const double* low, const double* high, double limit) {
    const Geometry geometry = geometry_;
    const Node* tree = &index_.node(0);
    Slot ids[kMostLeaves + kLanes];
    ids[0] = 0;
    std::size_t leaf_count = 0;
    for (std::size_t next = 0, count = 1; next < count; ++next) {
      const Node& node = tree[ids[next]];
      const unsigned reached = at_most(geometry.near_box(ids[next], low, high, limit), all(limit));
      const unsigned subtrees = reached & node.subtrees;
      const unsigned leaves = reached & node.leaves;
      native::compress_slots(subtrees, node.child.data(), ids + count);
      native::compress_slots(leaves, node.start.data(), begins_ + leaf_count);
      native::compress_slots(leaves, node.start.data() + 1, ends_ + leaf_count);
      count += count_bits(subtrees);
      leaf_count += count_bits(leaves);
      if (std::max(count, leaf_count) > kMostLeaves || (reached & node.copies) != 0) return false;
    }
    leaf_count_ = leaf_count;
    return true;
  }

  // One loop over all the blocks is quicker than one of unknown length for each leaf.
  void list_blocks() {
    std::size_t count = 0;
    for (std::size_t leaf = 0, leaves = leaf_count_; leaf < leaves; ++leaf) {
      const Slot begin = begins_[leaf];
      const Slot last = ends_[leaf] - 1;
      const Slot first_block = begin / kLanes;
      native::compress_slots(kAllLanes, first_block, blocks_ + count);
      blocks_[count + kLanes] = first_block + kLanes;
      std::memset(lanes_ + count, kAllLanes, 2 * kLanes);
      lanes_[count] = static_cast<std::uint8_t>(lanes_from(begin % kLanes));
      count += last / kLanes - first_block + 1;
      lanes_[count - 1] &= lanes_below(last % kLanes + 1);
    }
    block_count_ = count;
  }

  const Index& index_;
  Geometry geometry_;
  std::size_t leaf_count_ = 0;
  std::size_t block_count_ = 0;
  std::size_t size_ = 0;
  Slot begins_[kMostLeaves + kLanes] = {};
  Slot ends_[kMostLeaves + kLanes] = {};
  Slot blocks_[kMostLeaves * kMostBlocksInLeaf] = {};
  std::uint8_t lanes_[(kMostLeaves + 1) * kMostBlocksInLeaf] = {};  // Those in the block's leaf.
  Buffer<double> columns_{kRoom * kLaneDimension};
  Buffer<Slot> slots_{kRoom};
};

}  // namespace nearstat::NEARSTAT_TARGET
