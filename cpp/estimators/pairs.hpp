// Radius queries whose answers have no size that is known beforehand.
#pragma once

#include <atomic>
#include <exception>
#include <utility>

#include "search/search.hpp"

namespace nearstat {

// The number of unordered pairs of rows at distance at most each radius. The radii ascend.
std::vector<std::uint64_t> count_pairs(const Index& index, const std::vector<double>& radii,
                                       Runtime& runtime);

// A list for each query, gathered in one search while they hold no more than `most` entries in all.
template <class Entry>
class Lists {
 public:
  struct Full : std::exception {};

  Lists(std::size_t queries, std::size_t most) : most_(most), spans_(queries) {}

  // Room for the query's list. Throws Full.
  Entry* add(Query query, std::size_t size) {
    Store& store = stores_[query.task];
    if (size > store.free) {
      store.free = std::max(size, std::min(kLargestChunk, kLeastChunk * (store.chunks.size() + 1)));
      store.next = store.chunks.emplace_back(store.free).data();
    }
    store.unreported += size;
    if (store.unreported > kLeastChunk) {
      reported_ += std::exchange(store.unreported, 0);
      if (reported_ > most_) throw Full();
    }
    store.free -= size;
    spans_[query.id] = {store.next, size};
    return std::exchange(store.next, store.next + size);
  }
  [[gnu::always_inline]] void prefetch(std::size_t id) const { __builtin_prefetch(&spans_[id], 1); }

  // Writes where each list starts, and then the total.
  void write_offsets(std::int64_t* offsets) const {
    offsets[0] = 0;
    for (std::size_t id = 0; id < spans_.size(); ++id) {
      offsets[id + 1] = offsets[id] + static_cast<std::int64_t>(spans_[id].size);
    }
  }

  // Calls write(position, query, entry) for every entry.
  template <class Write>
  void for_each(const std::int64_t* offsets, Runtime& runtime, const Write& write) const {
    constexpr std::size_t kAhead = 8;
    const std::size_t count = spans_.size();
    const double cost =
        10 + 3 * static_cast<double>(offsets[count]) / static_cast<double>(count + 1);
    runtime.for_pieces(count, cost, [&](std::size_t begin, std::size_t end) {
      for (std::size_t id = begin; id < end; ++id) {
        __builtin_prefetch(spans_[std::min(id + kAhead, end - 1)].entries);
        const auto [entries, size] = spans_[id];
        const auto first = static_cast<std::size_t>(offsets[id]);
        for (std::size_t i = 0; i < size; ++i) write(first + i, id, entries[i]);
        if (size > kLeastChunk) runtime.checkpoint();
      }
    });
  }

 private:
  static constexpr std::size_t kLeastChunk = 1024;
  static constexpr std::size_t kLargestChunk = 64 * kLeastChunk;

  struct Span {
    const Entry* entries;
    std::size_t size;
  };
  struct alignas(64) Store {
    std::vector<Buffer<Entry>> chunks;
    Entry* next = nullptr;
    std::size_t free = 0;
    std::size_t unreported = 0;
  };

  std::size_t most_;
  std::atomic<std::size_t> reported_{0};
  Buffer<Span> spans_;
  std::vector<Store> stores_{std::min(Search::kMaxTasks, spans_.size())};
};

// Each returns false if the lists grow too long.

// The points within each radius, in rank order.
bool gather_within(Search& search, const Radii& radii, Lists<Neighbour>& lists);
// For each of the index's own rows, the later rows within the radius, ascending.
bool gather_later_rows(Search& search, double radius, Lists<Row>& lists);

}  // namespace nearstat
