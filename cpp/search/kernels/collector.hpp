#pragma once

#include "search/kernels/select.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Memory that the collectors of one thread use in turn.
struct Scratch {
  Buffer<double> keys;
  Buffer<Neighbour> tied;

  double kth(const double* values, std::size_t count, std::size_t k) {
    const bool partitions = count > kFew && k > 1;
    return kth_smallest(values, count, k,
                        partitions ? keys.at_least(3 * (count + kLanes)) : nullptr);
  }
};

// Candidates for the k nearest, in no order. They are appended with no branch, and thinned out from
// time to time, which lowers the limit that later ones must meet.
template <class Metric>
class Collector {
 public:
  Collector(const Row* rows, Scratch& scratch) : rows_(rows), scratch_(&scratch) {}

  void reset(std::size_t k, double limit) {
    k_ = k;
    size_ = 0;
    limit_ = limit;
    thin_at_ = limit == kInfinity ? k : next_thinning();
    last_key_ = kInfinity;
    last_row_ = UINT32_MAX;
  }
  void set_k(std::size_t k) { k_ = k; }

  std::size_t k() const { return k_; }
  std::size_t size() const { return size_; }
  double limit() const { return limit_; }
  double* keys() { return keys_.data(); }
  const Slot* slots() const { return slots_.data(); }

  // Whether points with at least this key and this row must lose to k that were found.
  bool rules_out_by_row(double key, Row row) const { return row > last_row_ && key >= last_key_; }

  NEARSTAT_INLINE void make_room(std::size_t count) {
    if (size_ + count + 2 * kLanes > keys_.size()) grow(size_ + count + 2 * kLanes);
  }

  // Where the next candidates go. A local copy stays in registers through a loop of vector stores.
  struct Cursor {
    double* keys;
    Slot* slots;

    NEARSTAT_INLINE void add(unsigned lanes, Lanes block_keys, std::size_t block) {
      compress(lanes, block_keys, keys);
      native::compress_slots(lanes, static_cast<Slot>(block * kLanes), slots);
      keys += count_bits(lanes);
      slots += count_bits(lanes);
    }
    void add(double key, Slot slot) {
      *keys++ = key;
      *slots++ = slot;
    }
  };

  NEARSTAT_INLINE Cursor open(std::size_t most) {
    make_room(most);
    return {keys_.data() + size_, slots_.data() + size_};
  }
  NEARSTAT_INLINE void close(Cursor cursor) {
    size_ = static_cast<std::size_t>(cursor.slots - slots_.data());
  }

  // The leaf kernel.
  template <class Geometry>
  NEARSTAT_INLINE void add_within_limit(Geometry geometry, const double* query, Slot begin,
                                        Slot end) {
    const double limit = limit_;
    Cursor cursor = open(end - begin);
    unsigned lanes = lanes_from(begin % kLanes);
    for (std::size_t block = begin / kLanes; block * kLanes < end; ++block) {
      const Lanes keys = geometry.points(block, query, limit);
      cursor.add(lanes & at_most(keys, all(limit)) & lanes_below(end - block * kLanes), keys,
                 block);
      lanes = kAllLanes;
    }
    close(cursor);
  }

  // Of copies of a point, whose rows ascend, only the first k can matter.
  void add_copies(double key, Slot begin, Slot end) {
    const std::size_t count = std::min<std::size_t>(end - begin, k_);
    Cursor cursor = open(count);
    for (std::size_t i = 0; i < count; ++i) cursor.add(key, static_cast<Slot>(begin + i));
    close(cursor);
  }

  NEARSTAT_INLINE void thin_if_due() {
    if (size_ >= thin_at_) thin();
  }

  // Leaves exactly the k nearest, of at least k, and returns the k-th smallest key.
  double trim() {
    const double kth = drop_beyond_kth();
    if (size_ > k_) drop_late_ties(kth);
    return kth;
  }

 private:
  std::size_t next_thinning() const { return k_ + k_ / 2 + 1; }

  void thin() {
    const double kth = drop_beyond_kth();
    thin_at_ = next_thinning();
    if (size_ > k_ + k_ / 4 + kLanes) drop_late_ties(kth);
    thin_at_ = std::max(thin_at_, size_ + k_ / 4 + 1);
  }

  // Keeps everything that might share the k-th distance.
  double drop_beyond_kth() {
    const double kth = scratch_->kth(keys_.data(), size_, k_);
    limit_ = Metric::tie_limit(kth);
    const Lanes limit = all(limit_);
    double* keys = keys_.data();
    Slot* slots = slots_.data();
    const std::size_t size = size_;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size; i += kLanes) {
      const Lanes next = load(keys + i);
      const unsigned lanes = at_most(next, limit) & lanes_below(size - i);
      compress(lanes, next, keys + kept);
      native::compress_slots(lanes, slots + i, slots + kept);
      kept += count_bits(lanes);
    }
    size_ = kept;
    return kth;
  }

  void drop_late_ties(double kth) {
    const double radius = Metric::distance(kth);
    Neighbour* tied = scratch_->tied.at_least(size_);
    Neighbour* tied_end = tied;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const Slot slot = slots_[i];
      const double key = keys_[i];
      const double distance = Metric::distance(key);
      *tied_end = {distance, rows_[slot], slot};
      tied_end += distance == radius ? 1 : 0;
      keys_[kept] = key;
      slots_[kept] = slot;
      kept += distance < radius ? 1 : 0;
    }
    Neighbour* last = tied + (k_ - kept - 1);
    select_neighbours(tied, last, tied_end);
    last_key_ = kth;
    last_row_ = last->row;
    // Any key with the right distance serves from here on.
    for (; kept < k_; ++kept) {
      keys_[kept] = kth;
      slots_[kept] = (tied++)->slot;
    }
    size_ = k_;
  }

  void grow(std::size_t size) {
    const std::size_t capacity = std::max<std::size_t>(size + size / 2, 120);
    Buffer<double> keys(capacity);
    Buffer<Slot> slots(capacity);
    std::copy_n(keys_.data(), size_, keys.data());
    std::copy_n(slots_.data(), size_, slots.data());
    keys_ = std::move(keys);
    slots_ = std::move(slots);
  }

  const Row* rows_;
  Scratch* scratch_;
  Buffer<double> keys_;
  Buffer<Slot> slots_;
  std::size_t k_ = 0;
  std::size_t size_ = 0;
  std::size_t thin_at_ = 0;
  double limit_ = kInfinity;
  double last_key_ = kInfinity;
  Row last_row_ = UINT32_MAX;
};

}  // namespace nearstat::NEARSTAT_TARGET
