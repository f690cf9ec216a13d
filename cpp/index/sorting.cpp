#include "index/sorting.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/buffer.hpp"

namespace nearstat {
namespace {

// Up to here, insertion is faster than another pass.
constexpr std::size_t kInserted = 24;
// The first pass cuts the values into parts of about this many, which fit the fastest cache.
constexpr std::size_t kPartSize = 2048;
// Past this many parts, scattering to them misses the cache too.
constexpr std::size_t kMostParts = 1024;
constexpr std::size_t kSamplePerPart = 8;
constexpr std::size_t kPiece = 1 << 16;
constexpr std::size_t kLeastPieces = 16;  // So that a short sort has work for several threads.
constexpr std::size_t kMostBuckets = 1 << 14;

// Whole numbers in the order of the values. Adding zero makes the two zeros one.
std::uint64_t pattern(std::uint32_t value) { return value; }
std::uint64_t pattern(double value) {
  value += 0.0;
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits ^ ((0 - (bits >> 63)) | std::uint64_t{1} << 63);
}

// Equal stretches of the patterns from `low` to `high`, at most `most` of them.
class Buckets {
 public:
  Buckets(std::uint64_t low, std::uint64_t high, std::size_t most) : low_(low), high_(high) {
    while ((high - low) >> shift_ >= most) ++shift_;
  }
  std::size_t size() const { return of(high_) + 1; }
  std::size_t of(std::uint64_t key) const { return (key - low_) >> shift_; }
  std::size_t nearest(std::uint64_t key) const { return of(std::min(std::max(key, low_), high_)); }

 private:
  std::uint64_t low_;
  std::uint64_t high_;
  int shift_ = 0;
};

// Sorts stretches of the arrays in place, on one thread.
template <class Value>
class PartSorter {
 public:
  PartSorter(Value* values, Row* rows, Runtime& runtime)
      : values_(values), rows_(rows), runtime_(runtime) {}

  void sort(std::size_t begin, std::size_t end) {
    if (end - begin > kInserted) crowded_.emplace_back(begin, end);
    while (!crowded_.empty()) {
      const auto [first, last] = crowded_.back();
      crowded_.pop_back();
      spread(values_ + first, rows_ + first, last - first);
    }
    insert(values_ + begin, rows_ + begin, end - begin);
  }

 private:
  template <class Step>
  void for_each(std::size_t count, const Step& step) {
    for (std::size_t begin = 0; begin < count; begin += kPiece) {
      if (begin > 0) runtime_.checkpoint();
      for (std::size_t i = begin, end = std::min(count, begin + kPiece); i < end; ++i) step(i);
    }
  }

  // Each pass takes at least five bits off the patterns' range, which bounds their number.
  void spread(Value* values, Row* rows, std::size_t count) {
    Value* old_values = old_values_.at_least(count);
    Row* old_rows = old_rows_.at_least(count);
    std::uint64_t low = UINT64_MAX;
    std::uint64_t high = 0;
    for_each(count, [&](std::size_t i) {
      old_values[i] = values[i];
      old_rows[i] = rows[i];
      low = std::min(low, pattern(old_values[i]));
      high = std::max(high, pattern(old_values[i]));
    });
    if (low == high) return;
    const Buckets buckets(low, high, std::min(4 * count, kMostBuckets));
    next_.assign(buckets.size(), 0);
    Row* next = next_.data();
    for_each(count, [&](std::size_t i) { ++next[buckets.of(pattern(old_values[i]))]; });
    const auto offset = static_cast<std::size_t>(values - values_);
    Row placed = 0;
    for (Row& size : next_) {
      if (size > kInserted) crowded_.emplace_back(offset + placed, offset + placed + size);
      placed += std::exchange(size, placed);
    }
    for_each(count, [&](std::size_t i) {
      const Row place = next[buckets.of(pattern(old_values[i]))]++;
      values[place] = old_values[i];
      rows[place] = old_rows[i];
    });
  }

  // Notes the values that are out of place first, with no branch, and then moves only those.
  void insert(Value* values, Row* rows, std::size_t count) {
    if (count == 0) return;
    Row* late = old_rows_.at_least(count);
    std::size_t late_count = 0;
    Value highest = values[0];
    for_each(count, [&](std::size_t i) {
      late[late_count] = static_cast<Row>(i);
      late_count += values[i] < highest ? 1 : 0;
      highest = std::max(highest, values[i]);
    });
    for_each(late_count, [&](std::size_t turn) {
      std::size_t i = late[turn];
      const Value value = values[i];
      const Row row = rows[i];
      for (; i > 0 && value < values[i - 1]; --i) {
        values[i] = values[i - 1];
        rows[i] = rows[i - 1];
      }
      values[i] = value;
      rows[i] = row;
    });
  }

  Value* values_;
  Row* rows_;
  Runtime& runtime_;
  Buffer<Value> old_values_;
  Buffer<Row> old_rows_;
  std::vector<Row> next_;
  std::vector<std::pair<std::size_t, std::size_t>> crowded_;
};

// Scatters the values to parts that follow each other in value, and returns where each starts.
// Fine buckets are joined into parts that hold equal shares of a sample.
template <class Source, class Value>
std::vector<Row> scatter_to_parts(const Source* source, std::size_t count, Value* sorted, Row* rows,
                                  Runtime& runtime) {
  const std::size_t parts = std::min(count / kPartSize, kMostParts);
  std::vector<std::uint64_t> sample(parts * kSamplePerPart);
  for (std::size_t i = 0; i < sample.size(); ++i) {
    sample[i] = pattern(source[spread_position(i, sample.size(), count)]);
  }
  const auto [low, high] = std::minmax_element(sample.begin(), sample.end());
  const Buckets buckets(*low, *high, count / 8 < 4 * kPiece ? count / 8 : 4 * kPiece);
  std::vector<std::uint16_t> part_of(buckets.size());
  for (const std::uint64_t key : sample) ++part_of[buckets.of(key)];
  std::size_t below = 0;
  for (std::uint16_t& entry : part_of) {
    below += std::exchange(entry, std::min(below / kSamplePerPart, parts - 1));
  }

  const std::size_t length = std::min(count / kLeastPieces + 1, kPiece);
  const std::size_t pieces = (count + length - 1) / length;
  std::vector<Row> next(pieces * parts);
  const auto for_all = [&](double nanoseconds, const auto& step) {
    runtime.for_each(pieces, nanoseconds * static_cast<double>(count), [&](std::size_t piece) {
      Row* counters = &next[piece * parts];
      for (std::size_t i = piece * length, end = std::min(count, i + length); i < end; ++i)
        step(i, counters);
    });
  };
  // Each row's part is kept, so the counts stay true even if the caller's array changes meanwhile.
  Buffer<std::uint16_t> destinations(count);
  for_all(2, [&, buckets](std::size_t row, Row* counters) {
    ++counters[destinations[row] = part_of[buckets.nearest(pattern(source[row]))]];
  });
  std::vector<Row> starts(parts + 1);
  for (std::size_t part = 0; part < parts; ++part) {
    Row placed = starts[part];
    for (std::size_t piece = 0; piece < pieces; ++piece) {
      placed += std::exchange(next[piece * parts + part], placed);
    }
    starts[part + 1] = placed;
  }
  touch_pages(sorted, count * sizeof(Value), runtime);
  touch_pages(rows, count * sizeof(Row), runtime);
  for_all(4, [&, source, sorted, rows](std::size_t row, Row* counters) {
    const Row place = counters[destinations[row]]++;
    sorted[place] = static_cast<Value>(source[row]);
    rows[place] = static_cast<Row>(row);
  });
  return starts;
}

template <class Source, class Value>
void copy_with_rows(const Source* source, std::size_t begin, std::size_t end, Value* values,
                    Row* rows) {
  for (std::size_t i = begin; i < end; ++i) values[i] = static_cast<Value>(source[i]);
  std::iota(rows + begin, rows + end, static_cast<Row>(begin));
}

// Times and measurements along a track often ascend already. Other values fail at once.
template <class Source, class Value>
bool copy_if_sorted(const Source* source, std::size_t count, Value* sorted, Row* rows,
                    Runtime& runtime) {
  if (!std::is_sorted(source, source + std::min(count, kInserted))) return false;
  std::atomic<bool> ascends{true};
  runtime.for_pieces(count, 0.5, [&](std::size_t begin, std::size_t end) {
    if (!ascends) return;
    Row falls = end < count && source[end] < source[end - 1] ? 1 : 0;
    for (std::size_t i = begin + 1; i < end; ++i) falls |= source[i] < source[i - 1] ? 1 : 0;
    if (falls != 0) ascends = false;
    if (falls == 0) copy_with_rows(source, begin, end, sorted, rows);
  });
  return ascends;
}

}  // namespace

template <class Source, class Value>
void sort_with_rows(const Source* source, std::size_t count, Value* sorted, Row* rows,
                    Runtime& runtime) {
  if (copy_if_sorted(source, count, sorted, rows, runtime)) return;
  if (count < 8 * kPartSize) {
    copy_with_rows(source, 0, count, sorted, rows);
    return PartSorter<Value>(sorted, rows, runtime).sort(0, count);
  }
  runtime.expect(8 * static_cast<double>(count));
  const std::vector<Row> starts = scatter_to_parts(source, count, sorted, rows, runtime);
  runtime.for_each_with_state(starts.size() - 1, 8 * static_cast<double>(count), [&] {
    const auto sorter = std::make_shared<PartSorter<Value>>(sorted, rows, runtime);
    return [&, sorter](std::size_t part) { sorter->sort(starts[part], starts[part + 1]); };
  });
}

template void sort_with_rows(const double*, std::size_t, double*, Row*, Runtime&);
template void sort_with_rows(const double*, std::size_t, float*, Row*, Runtime&);
template void sort_with_rows(const float*, std::size_t, double*, Row*, Runtime&);
template void sort_with_rows(const float*, std::size_t, float*, Row*, Runtime&);
template void sort_with_rows(const std::uint32_t*, std::size_t, std::uint32_t*, Row*, Runtime&);

}  // namespace nearstat
