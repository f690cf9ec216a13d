// What a search hands to a reducer.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "index/index.hpp"

namespace nearstat {

struct Neighbour {
  double distance;
  Row row;
  Slot slot;
};

// The order on neighbours: by the distance as returned, and then by row.
inline bool operator<(const Neighbour& a, const Neighbour& b) {
  return a.distance < b.distance || (a.distance == b.distance && a.row < b.row);
}

// The largest distance below this one, which turns an open ball into a closed one.
inline double just_below(double distance) {
  if (distance == 0) return -1;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &distance, sizeof bits);
  --bits;
  std::memcpy(&distance, &bits, sizeof bits);
  return distance;
}

// A view of part of a NeighbourList.
struct Neighbours {
  const Neighbour* data = nullptr;
  std::size_t count = 0;

  std::size_t size() const { return count; }
  const Neighbour* begin() const { return data; }
  const Neighbour* end() const { return data + count; }
  const Neighbour& operator[](std::size_t i) const { return data[i]; }
  const Neighbour& back() const { return data[count - 1]; }
};

// Where a search writes its answer. The caller owns it and a searcher keeps no reference to it, so
// no later search can move or overwrite the answer, unless it is handed this same list.
class NeighbourList {
 public:
  NeighbourList() = default;
  NeighbourList(const NeighbourList& other) {
    std::copy_n(other.entries_.data(), other.count_, reset(other.count_));
  }
  NeighbourList& operator=(const NeighbourList&) = delete;

  // Discards the contents, and makes room for `count`.
  Neighbour* reset(std::size_t count) {
    count_ = count;
    return entries_.at_least(count);
  }
  void truncate(std::size_t count) { count_ = count; }
  // Of a ranked list: at most k, within the closed radius.
  void keep_nearest(std::size_t k, double radius) {
    count_ = std::min(count_, k);
    while (count_ > 0 && entries_[count_ - 1].distance > radius) --count_;
  }
  template <class Predicate>
  void remove_if(const Predicate& holds) {
    count_ = static_cast<std::size_t>(std::remove_if(data(), data() + count_, holds) - data());
  }

  Neighbour* data() { return entries_.data(); }
  std::size_t size() const { return count_; }
  Neighbours view() const& { return {entries_.data(), count_}; }
  Neighbours view() const&& = delete;

 private:
  Buffer<Neighbour> entries_;
  std::size_t count_ = 0;
};

// A set of points in no order, described without listing them all.
struct Ball {
  struct Run {
    Slot begin;
    Slot end;
  };
  struct PartBlock {
    std::uint32_t block;
    std::uint32_t lanes;  // One bit for each member.
  };

  std::vector<Run> runs;
  std::vector<PartBlock> blocks;
  std::vector<Slot> slots;
  std::size_t size = 0;
  double radius = 0;  // Of the k nearest: the k-th distance.
  // Set by an owner that reads nothing but `size`. A mask then need not cut the runs to pieces.
  bool counts_only = false;

  void clear() {
    runs.clear();
    blocks.clear();
    slots.clear();
    size = 0;
  }

  void add_run(Slot begin, Slot end) {
    if (begin == end) return;
    size += end - begin;
    if (!runs.empty() && runs.back().end == begin) {
      runs.back().end = end;
    } else {
      append_run(begin, end);
    }
  }

  // Returns whether the slot was a member.
  bool erase(Slot slot);

  template <class Visit>
  void for_each_slot(Visit&& visit) const {
    for (const Run run : runs) {
      for (Slot slot = run.begin; slot < run.end; ++slot) visit(slot);
    }
    for_each_loose_slot(visit);
  }

  // Those that are in no run.
  template <class Visit>
  void for_each_loose_slot(Visit&& visit) const {
    for (const PartBlock part : blocks) {
      for (std::uint32_t lanes = part.lanes; lanes != 0; lanes &= lanes - 1) {
        visit(static_cast<Slot>(part.block * kLanes + __builtin_ctz(lanes)));
      }
    }
    for (const Slot slot : slots) visit(slot);
  }

 private:
  // Field by field: push_back would reload the two as one word, and stall on their stores.
  void append_run(Slot begin, Slot end) {
    Run& run = runs.emplace_back();
    run.begin = begin;
    run.end = end;
  }
};

// Copies of one point, all at this distance.
struct Copies {
  double distance;
  Ball::Run slots;
};

// Comparison sorts, compiled once so that the order is inlined into them.
void sort_neighbours(Neighbour* first, Neighbour* last);
void select_neighbours(Neighbour* first, Neighbour* nth, Neighbour* last);

}  // namespace nearstat
