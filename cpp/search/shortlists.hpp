#pragma once

#include <atomic>
#include <vector>

#include "index/tiles.hpp"

namespace nearstat {

// For each point of an index, the few points that may be among its k nearest, with bounds on their
// keys. Any number of threads may add to them at once.
class Shortlists {
 public:
  struct Entry {
    float lower;
    float upper;
    Slot slot;
  };

  // Null where ties would crowd many of the lists.
  static std::shared_ptr<const Shortlists> of(const Index& index, const Tiles& tiles, std::size_t k,
                                              Runtime& runtime);
  // `unit` is a typical key. Bounds are held as float32 multiples of it, rounded outwards.
  Shortlists(std::size_t size, std::size_t k, std::size_t spare, double unit);

  std::size_t k() const { return k_; }
  double unit() const { return unit_; }

  // At least the k-th smallest key of those added so far.
  double limit(Slot owner) const {
    return Quantisation::widen(heads_[owner].limit.load(std::memory_order_relaxed) * unit_);
  }
  void prefetch(Slot owner) const { __builtin_prefetch(&uppers_[owner * ranks_]); }
  void add(Slot owner, Slot slot, double lower, double upper);

  // These are for when no thread adds any more. A list is not complete if ties have crowded out a
  // point that may still be within its limit.
  bool is_complete(Slot owner) const { return heads_[owner].lost > heads_[owner].limit; }
  const Entry* begin(Slot owner) const { return &entries_[owner * room_]; }
  const Entry* end(Slot owner) const { return begin(owner) + heads_[owner].size; }

 private:
  struct Head {
    std::atomic<float> limit{std::numeric_limits<float>::infinity()};
    float lost = std::numeric_limits<float>::infinity();  // The least lower bound crowded out.
    std::uint16_t size = 0;
    std::atomic<bool> is_busy{false};
  };

  static constexpr std::size_t kAtOnce = 4;

  // Puts an upper bound among the owner's least, with no branch, and returns the k-th.
  float rank(Slot owner, float upper);
  void keep(Head& head, Entry* list, Entry entry) const;

  std::size_t k_;
  std::size_t room_;
  std::size_t ranks_;
  double unit_;
  double per_unit_;
  std::vector<Head> heads_;
  Buffer<float> uppers_;  // For each point, the least upper bounds in ascending order.
  Buffer<Entry> entries_;
};

}  // namespace nearstat
