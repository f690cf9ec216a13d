#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Measures the points that a filter has left. It goes in slot order across a batch, so that queries
// share the blocks that they fetch.
template <class Geometry>
class Rechecks {
 public:
  explicit Rechecks(Workshop& shop) : shop_(shop), geometry_(shop.index, shop.wide) {}

  void add(std::size_t query, Slot slot) {
    Pair& pair = pairs_.emplace_back();
    pair.query = static_cast<std::uint32_t>(query);
    pair.slot = slot;
  }

  // Offers each point that was added to its query's collector.
  void run(const Batch& batch, std::vector<Collector>& found) {
    // With few pairs, the rows of a wide index are seldom shared, and their queries always are.
    const bool sorts = pairs_.size() > (geometry_.is_wide() ? shop_.index.size() : 0);
    const Pair* pairs = sorts ? by_slot() : pairs_.data();
    if (geometry_.is_wide()) {
      for (std::size_t p = 0; p < pairs_.size(); p += kLanes) {
        for (std::size_t next = p + kLanes; next < std::min(p + 2 * kLanes, pairs_.size());
             ++next) {
          if (pairs[next].slot != pairs[next - 1].slot) shop_.wide.prefetch(pairs[next].slot);
        }
        measure_wide(batch, pairs + p, std::min(kLanes, pairs_.size() - p), found);
      }
    } else {
      for (std::size_t p = 0; p < pairs_.size(); ++p)
        measure(batch[pairs[p].query], &pairs[p].slot, 1, found[pairs[p].query]);
    }
    pairs_.clear();
  }

  // At once, for one query. Among ties whole blocks survive, and each is measured only once.
  void measure(const double* query, const Slot* slots, std::size_t count, Collector& found) {
    shop_.work.spend(count * geometry_.dimension());
    if (geometry_.is_wide()) return found.add_wide(query, slots, count);
    auto cursor = found.open(count);
    for (std::size_t s = 0; s < count;) {
      const std::size_t block = slots[s] / kLanes;
      unsigned lanes = 0;
      for (; s < count && slots[s] / kLanes == block; ++s) lanes |= 1U << slots[s] % kLanes;
      const Lanes keys = geometry_.points(block, query, kInfinity);
      cursor.add(lanes & at_most(keys, all(found.limit())), keys, block);
    }
    found.close(cursor);
  }

 private:
  struct Pair {
    std::uint32_t query;
    Slot slot;
  };

  const Pair* by_slot() {
    std::size_t shift = geometry_.is_wide() ? 0 : 3;
    while ((shop_.index.size() >> shift) > pairs_.size()) ++shift;
    next_.assign((shop_.index.size() >> shift) + 2, 0);
    for (const Pair pair : pairs_) ++next_[(pair.slot >> shift) + 1];
    std::partial_sum(next_.begin(), next_.end(), next_.begin());
    Pair* sorted = sorted_.at_least(pairs_.size());
    for (const Pair pair : pairs_) sorted[next_[pair.slot >> shift]++] = pair;
    return sorted;
  }

  void measure_wide(const Batch& batch, const Pair* pairs, std::size_t count,
                    std::vector<Collector>& found) {
    WideRows::Pairs lanes{};
    for (std::size_t i = 0; i < kLanes; ++i) {
      lanes.slots[i] = pairs[std::min(i, count - 1)].slot;
      lanes.queries[i] = batch[pairs[std::min(i, count - 1)].query];
    }
    double keys[kLanes];
    store(shop_.wide.squares(lanes), keys);
    for (std::size_t i = 0; i < count; ++i) {
      Collector& own = found[pairs[i].query];
      auto cursor = own.open(1);
      if (keys[i] <= own.limit()) cursor.add(keys[i], pairs[i].slot);
      own.close(cursor);
    }
    shop_.work.spend(count * geometry_.dimension());
  }

  Workshop& shop_;
  Geometry geometry_;
  std::vector<Pair> pairs_;
  Buffer<Pair> sorted_;
  std::vector<std::size_t> next_;
};

}  // namespace nearstat::NEARSTAT_TARGET
