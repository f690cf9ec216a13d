#pragma once

#include "search/kernels/select.hpp"
#include "search/kernels/wide_rows.hpp"

namespace nearstat::NEARSTAT_TARGET {

// What the traversals and the collectors of one thread share.
struct Workshop {
  Workshop(const Index& searched, KeyScale key_scale, Work& counter)
      : index(searched), scale(key_scale), work(counter) {}

  const Index& index;
  WideRows wide{index};
  KeyScale scale;
  Work& work;
  Buffer<double> keys;
  Buffer<Neighbour> tied;
  std::vector<Ball::Run> runs;

  double kth(const double* values, std::size_t count, std::size_t k) {
    const bool partitions = count > kFew && k > 1;
    return kth_smallest(values, count, k,
                        partitions ? keys.at_least(3 * (count + kLanes)) : nullptr);
  }
};

// Candidates for the k nearest, in no order. They are appended with no branch, and thinned out from
// time to time, which lowers the limit that later ones must meet.
class Collector {
 public:
  explicit Collector(Workshop& shop) : shop_(&shop) {}

  void reset(std::size_t k, double limit, const Mask* mask) {
    mask_ = mask;
    k_ = k;
    size_ = 0;
    limit_ = limit;
    thin_at_ = limit == kInfinity ? k : next_thinning();
    last_key_ = kInfinity;
    last_row_ = UINT32_MAX;
    rough_query_ = nullptr;
  }
  void set_k(std::size_t k) { k_ = k; }

  std::size_t k() const { return k_; }
  std::size_t size() const { return size_; }
  double limit() const { return limit_; }
  const Mask* mask() const { return mask_; }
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
      add_from(lanes, block_keys, static_cast<Slot>(block * kLanes));
    }
    // Given the first of eight slots, or their address.
    template <class Slots>
    NEARSTAT_INLINE void add_from(unsigned lanes, Lanes their_keys, Slots from) {
      compress(lanes, their_keys, keys);
      native::compress_slots(lanes, from, slots);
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
    const auto size = static_cast<std::size_t>(cursor.slots - slots_.data());
    size_ = mask_ == nullptr ? size : drop_hidden(size);
  }

  // In a wide index, candidates come with rough keys, so that only the last few need be measured.
  // They must be made exact before they are read.
  WideRows::Screened open_rough(const double* query, std::size_t most) {
    rough_query_ = query;
    const Cursor cursor = open(most);
    return {limit_, cursor.keys, cursor.slots};
  }
  void close(const WideRows::Screened& near) {
    close(Cursor{near.keys + near.count, near.slots + near.count});
  }
  NEARSTAT_INLINE void make_exact() {
    if (rough_query_ != nullptr) measure_again();
  }

  // The leaf kernel.
  template <class Geometry>
  NEARSTAT_INLINE void add_within_limit(Geometry geometry, const double* query, Slot begin,
                                        Slot end) {
    if (Geometry::kKeysAreSquares && geometry.is_wide()) return add_roughly(query, begin, end);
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

  // The same, with the work counted and the limit lowered.
  template <class Geometry>
  NEARSTAT_INLINE void scan(const Geometry& geometry, const double* query, Slot begin, Slot end) {
    add_within_limit(geometry, query, begin, end);
    shop_->work.spend(((end - begin) / kLanes + 2) * (geometry.dimension() + 4));
    thin_if_due();
  }

  // Measures some points of a wide index. `slots` needs kLanes of padding. They may be its own.
  void add_wide(const double* query, const Slot* slots, std::size_t count) {
    Cursor cursor = open(count);
    for (std::size_t s = 0; s < count; s += kLanes) {
      const Lanes keys = shop_->wide.squares(slots + s, count - s, query);
      cursor.add_from(at_most(keys, all(limit_)) & lanes_below(count - s), keys, slots + s);
    }
    close(cursor);
  }

  // Of copies of a point, whose rows ascend, only the first k can matter.
  [[gnu::noinline]] void add_copies(double key, Ball::Run run) {
    const std::size_t count = std::min<std::size_t>(run.end - run.begin, k_);
    Cursor cursor = open(count);
    for (std::size_t i = 0; i < count; ++i) {
      if (mask_ != nullptr) run.begin = mask_->first_shown(run.begin, run.end);
      if (run.begin >= run.end) break;
      cursor.add(key, run.begin++);
    }
    close(cursor);
  }

  void add_all(const Collector& other) {
    Cursor cursor = open(other.size_);
    for (std::size_t i = 0; i < other.size_; ++i) cursor.add(other.keys_[i], other.slots_[i]);
    close(cursor);
  }

  NEARSTAT_INLINE void thin_if_due() {
    if (size_ >= thin_at_) thin();
  }

  // Leaves exactly the k nearest, of at least k, and returns the k-th smallest key.
  [[gnu::noinline]] double trim() {
    const double kth = drop_beyond_kth();
    if (size_ > k_) drop_late_ties(kth);
    return kth;
  }

  // Adds the k nearest, of at least k, to the ball, and gives it their radius.
  [[gnu::noinline]] void complete(Ball& ball) {
    ball.radius = shop_->scale.distance(trim());
    ball.slots.assign(slots(), slots() + size_);
    ball.size += size_;
  }

  // Replaces the keys, so that nothing more can be added or trimmed.
  [[gnu::noinline]] const double* to_distances() {
    double* keys = keys_.data();
    const KeyScale scale = shop_->scale;
    if (scale.kind() == KeyScale::Kind::root) {
      for (std::size_t i = 0; i < size_; i += kLanes) {
        store(sqrt(blend(lanes_below(size_ - i), load(keys + i), all(0))), keys + i);
      }
    } else if (scale.kind() != KeyScale::Kind::same) {
      for (std::size_t i = 0; i < size_; ++i) keys[i] = scale.distance(keys[i]);
    }
    return keys;
  }

 private:
  [[gnu::noinline]] void add_roughly(const double* query, Slot begin, Slot end) {
    WideRows::Screened near = open_rough(query, end - begin);
    shop_->wide.screen<1>(query, {begin, end}, &near);
    close(near);
  }

  [[gnu::noinline]] void measure_again() {
    if (size_ > k_ + kLanes) drop_roughly();
    add_wide(std::exchange(rough_query_, nullptr), slots_.data(), std::exchange(size_, 0));
  }

  void drop_roughly() {
    const double kth = shop_->wide.widened(shop_->kth(keys_.data(), size_, k_));
    limit_ = std::min(limit_, shop_->scale.tie_limit(kth));
    drop_beyond(shop_->wide.widened(limit_));
  }

  // Returns false if ties are so many that only exact keys can thin them.
  [[gnu::noinline]] bool thin_roughly() {
    drop_roughly();
    thin_at_ = next_thinning();
    if (size_ <= k_ + k_ / 4) return true;
    make_exact();
    return size_ < k_;
  }

  // Of those added since the last call. Returns the new size.
  [[gnu::noinline]] std::size_t drop_hidden(std::size_t size) {
    const Mask mask = *mask_;
    double* keys = keys_.data();
    Slot* slots = slots_.data();
    std::size_t kept = size_;
    for (std::size_t i = size_; i < size; ++i) {
      const Slot slot = slots[i];
      keys[kept] = keys[i];
      slots[kept] = slot;
      kept += mask.hides(slot) ? 0 : 1;
    }
    return kept;
  }

  std::size_t next_thinning() const { return k_ + k_ / 2 + 1; }

  [[gnu::noinline]] void thin() {
    if (rough_query_ != nullptr && thin_roughly()) return;
    const double kth = drop_beyond_kth();
    thin_at_ = next_thinning();
    if (size_ > k_ + k_ / 4 + kLanes) drop_late_ties(kth);
    thin_at_ = std::max(thin_at_, size_ + k_ / 4 + 1);
  }

  // Keeps everything that might share the k-th distance.
  double drop_beyond_kth() {
    const double kth = shop_->kth(keys_.data(), size_, k_);
    limit_ = shop_->scale.tie_limit(kth);
    drop_beyond(limit_);
    return kth;
  }

  NEARSTAT_INLINE void drop_beyond(double last_key) {
    const Lanes limit = all(last_key);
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
  }

  [[gnu::noinline]] void drop_late_ties(double kth) {
    const KeyScale scale = shop_->scale;
    const Row* rows = shop_->index.rows();
    const double radius = scale.distance(kth);
    Neighbour* tied = shop_->tied.at_least(size_);
    Neighbour* tied_end = tied;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const Slot slot = slots_[i];
      const double key = keys_[i];
      const double distance = scale.distance(key);
      *tied_end = {distance, rows[slot], slot};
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

  [[gnu::noinline]] void grow(std::size_t size) {
    const std::size_t capacity = std::max<std::size_t>(size + size / 2, 120);
    Buffer<double> keys(capacity);
    Buffer<Slot> slots(capacity);
    std::copy_n(keys_.data(), size_, keys.data());
    std::copy_n(slots_.data(), size_, slots.data());
    keys_ = std::move(keys);
    slots_ = std::move(slots);
  }

  Workshop* shop_;
  const Mask* mask_ = nullptr;
  Buffer<double> keys_;
  Buffer<Slot> slots_;
  std::size_t k_ = 0;
  std::size_t size_ = 0;
  std::size_t thin_at_ = 0;
  double limit_ = kInfinity;
  double last_key_ = kInfinity;
  Row last_row_ = UINT32_MAX;
  const double* rough_query_ = nullptr;  // Set while some keys are rough.
};

}  // namespace nearstat::NEARSTAT_TARGET
