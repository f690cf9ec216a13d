// Selection and sorting with few branches. Input arrays have kLanes of padding, of any value.
#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Up to here, comparing all pairs beats anything that branches.
constexpr std::size_t kFew = kParts == 1 ? 32 : 16;

template <std::size_t Vectors>
NEARSTAT_INLINE void count_smaller_in(const double* values, std::size_t count, long long* smaller) {
  native::Doubles own[Vectors];
  native::Longs counts[Vectors];
  for (std::size_t v = 0; v < Vectors; ++v) {
    own[v] = native::load<native::Doubles>(values + v * native::kDoubles);
    counts[v] = native::Longs{};
  }
  for (std::size_t i = 0; i < count; ++i) {
    const native::Doubles other = values[i] - native::Doubles{};
    for (std::size_t v = 0; v < Vectors; ++v) {
      counts[v] = native::count_below(counts[v], other, own[v]);
    }
  }
  for (std::size_t v = 0; v < Vectors; ++v) {
    std::memcpy(smaller + v * native::kDoubles, &counts[v], native::kBytes);
  }
}

// For each of at most kFew values, how many are smaller.
inline void count_smaller(const double* values, std::size_t count, long long* smaller) {
  if (count <= kLanes) return count_smaller_in<kParts>(values, count, smaller);
  if (count <= 2 * kLanes) return count_smaller_in<2 * kParts>(values, count, smaller);
  if constexpr (kFew > 2 * kLanes) {
    if (count <= 3 * kLanes) return count_smaller_in<3 * kParts>(values, count, smaller);
    count_smaller_in<4 * kParts>(values, count, smaller);
  }
}

inline double smallest(const double* values, std::size_t count) {
  Lanes low = all(kInfinity);
  for (std::size_t i = 0; i < count; i += kLanes) {
    low = blend(lanes_below(count - i), min(low, load(values + i)), low);
  }
  return least(low);
}

// The k-th smallest is the largest of those that have fewer than k below them.
inline double kth_of_few(const double* values, std::size_t count, std::size_t k) {
  long long smaller[kFew];
  count_smaller(values, count, smaller);
  Lanes high = all(-kInfinity);
  for (std::size_t i = 0; i < count; i += kLanes) {
    // Setting these exponent bits turns a small whole number i into the float 2^52 + i.
    Lanes ranks;
    for (std::size_t part = 0; part < kParts; ++part) {
      const auto counts = native::load<native::Longs>(smaller + i + part * native::kDoubles);
      ranks.part[part] = native::Doubles(counts | 0x4330000000000000);
    }
    const unsigned early = at_most(ranks, all(0x1p52 + static_cast<double>(k - 1)));
    high = blend(early & lanes_below(count - i), max(high, load(values + i)), high);
  }
  return greatest(high);
}

// See Kernels::kth_smallest.
inline double kth_smallest(const double* values, std::size_t count, std::size_t k,
                           double* scratch) {
  if (k == 1) return smallest(values, count);
  double* below = scratch;
  double* above = below + count + kLanes;
  double* spare = above + count + kLanes;
  for (int round = 0; count > kFew; ++round) {
    if (round == 64) {  // Pivots this bad take contrived input.
      std::copy_n(values, count, below);
      std::nth_element(below, below + k - 1, below + count);
      return below[k - 1];
    }
    double sample[kLanes];
    for (std::size_t i = 0; i < kLanes; ++i) sample[i] = values[(2 * i + 1) * count / (2 * kLanes)];
    // Aim a little past the k-th, towards the middle, so that it falls in the smaller side.
    const double pivot = kth_of_few(sample, kLanes, 2 + (k - 1) * (kLanes - 2) / count);

    std::size_t below_count = 0;
    std::size_t above_count = 0;
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Lanes next = load(values + i);
      const unsigned present = lanes_below(count - i);
      const unsigned lower = ~at_most(all(pivot), next) & present;
      const unsigned higher = ~at_most(next, all(pivot)) & present;
      compress(lower, next, below + below_count);
      compress(higher, next, above + above_count);
      below_count += count_bits(lower);
      above_count += count_bits(higher);
    }
    if (k <= below_count) {
      std::swap(below, spare);
      count = below_count;
    } else if (k > count - above_count) {
      std::swap(above, spare);
      k -= count - above_count;
      count = above_count;
    } else {
      return pivot;
    }
    values = spare;
  }
  return kth_of_few(values, count, k);
}

// See Kernels::sort_rows.
inline void sort_rows(const Row* rows, std::size_t count, Row* sorted) {
  if (count > kRowPadding) {
    std::copy_n(rows, count, sorted);
    return std::sort(sorted, sorted + count);
  }
  for (std::size_t first = 0; first < count; first += native::kFloats) {
    const auto own = native::load<native::Ints>(rows + first);
    native::Ints smaller{};
    for (std::size_t i = 0; i < count; ++i) smaller -= static_cast<std::int32_t>(rows[i]) < own;
    for (std::size_t i = 0; i < std::min(native::kFloats, count - first); ++i) {
      sorted[smaller[i]] = rows[first + i];
    }
  }
}

// Puts points with known distances in rank order.
class Sorter {
 public:
  Sorter(const Row* rows, Runtime& runtime) : rows_(rows), runtime_(runtime) {}

  [[gnu::noinline]] void sort(const double* distances, const Slot* slots, std::size_t count,
                              NeighbourList& list) {
    Neighbour* sorted = list.reset(count);
    if (count == 0) return;
    if (count <= kFew) {
      place_by_counting(distances, slots, count, sorted);
    } else {
      place_in_buckets(distances, slots, count, sorted);
      finish_by_insertion(sorted, count);
    }
  }

  void copy(const double* distances, const Slot* slots, std::size_t count, NeighbourList& list) {
    Neighbour* listed = list.reset(count);
    for (std::size_t i = 0; i < count; ++i) listed[i] = {distances[i], rows_[slots[i]], slots[i]};
  }

 private:
  void place_by_counting(const double* distances, const Slot* slots, std::size_t count,
                         Neighbour* sorted) const {
    long long rank[kFew];
    count_smaller(distances, count, rank);
    std::size_t rank_sum = 0;
    for (std::size_t i = 0; i < count; ++i) {
      sorted[rank[i]] = {distances[i], rows_[slots[i]], slots[i]};
      rank_sum += static_cast<std::size_t>(rank[i]);
    }
    if (2 * rank_sum + count == count * count) return;

    // Some share a rank. (rank, row) fits in a float exactly, and is distinct.
    double order[kFew] = {};
    for (std::size_t i = 0; i < count; ++i) {
      order[i] = static_cast<double>(rank[i] << 32 | rows_[slots[i]]);
    }
    count_smaller(order, count, rank);
    for (std::size_t i = 0; i < count; ++i) {
      sorted[rank[i]] = {distances[i], rows_[slots[i]], slots[i]};
    }
  }

  // The volume of the ball through a neighbour is close to uniform. The mean position between the
  // extremes tells what power of it that is, whatever the data's true dimension.
  void place_in_buckets(const double* distances, const Slot* slots, std::size_t count,
                        Neighbour* sorted) {
    Lanes high = all(0);
    Lanes sum = all(0);
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Lanes next = blend(lanes_below(count - i), load(distances + i), all(0));
      high = max(high, next);
      sum = sum + next;
    }
    const double low = smallest(distances, count);
    const double span = greatest(high) - low;
    const bool spread = std::isnormal(span);
    const double scale = spread ? 1 / span : 0;
    const double mean = (total(sum) / static_cast<double>(count) - low) * scale;
    const int squarings = (mean > 0.58 ? 1 : 0) + (mean > 0.74 ? 1 : 0) + (mean > 0.86 ? 1 : 0);

    const std::size_t buckets = std::min<std::size_t>(count < 4096 ? 2 * count : count, 1U << 30);
    std::uint32_t* bucket = bucket_.at_least(count + kLanes);
    for (std::size_t i = 0; i < count; i += kLanes) {
      poll(i + kLanes - 1);
      const unsigned present = spread ? lanes_below(count - i) : 0;
      Lanes position = blend(present, (load(distances + i) - all(low)) * all(scale), all(0));
      for (int j = 0; j < squarings; ++j) position = position * position;
      double scaled[kLanes];
      store(position * all(static_cast<double>(buckets - 1)), scaled);
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        bucket[i + lane] = static_cast<std::uint32_t>(static_cast<std::int32_t>(scaled[lane]));
      }
    }

    std::uint32_t* next = next_.at_least(buckets);
    std::fill_n(next, buckets, 0U);
    for (std::size_t i = 0; i < count; ++i) {
      poll(i);
      ++next[bucket[i]];
    }
    // Scattered first writes would fault in every page between two polls.
    for (std::size_t i = kPollStep; i < count; i += kPollStep / 8) {
      sorted[i].slot = 0;
      runtime_.checkpoint();
    }
    std::uint32_t placed = 0;
    std::uint32_t sizes = 0;
    for (std::size_t b = 0; b < buckets; ++b) {
      sizes |= next[b];
      placed += std::exchange(next[b], placed);
    }
    for (std::size_t i = 0; i < count; ++i) {
      poll(i);
      sorted[next[bucket[i]]++] = {distances[i], rows_[slots[i]], slots[i]};
    }
    constexpr std::uint32_t kCrowded = 32;
    std::uint32_t begin = 0;
    for (std::size_t b = 0; sizes >= kCrowded && b < buckets; begin = next[b++]) {
      poll(b);
      if (next[b] - begin >= kCrowded) sort_neighbours(sorted + begin, sorted + next[b]);
    }
  }

  // Notes the entries that are out of place first, with no branch, and then moves only those.
  void finish_by_insertion(Neighbour* sorted, std::size_t count) {
    std::uint32_t* suspects = bucket_.data();
    std::size_t suspect_count = 0;
    double farthest = sorted[0].distance;
    for (std::size_t i = 1; i < count; ++i) {
      suspects[suspect_count] = static_cast<std::uint32_t>(i);
      suspect_count += sorted[i].distance <= farthest ? 1 : 0;
      farthest = std::max(farthest, sorted[i].distance);
    }
    for (std::size_t s = 0; s < suspect_count; ++s) {
      poll(s);
      std::size_t i = suspects[s];
      const Neighbour moving = sorted[i];
      for (; i > 0 && moving < sorted[i - 1]; --i) sorted[i] = sorted[i - 1];
      sorted[i] = moving;
    }
  }

  // One query can have millions of neighbours.
  static constexpr std::size_t kPollStep = std::size_t{1} << 18;
  NEARSTAT_INLINE void poll(std::size_t step) const {
    if ((step + 1) % kPollStep == 0) runtime_.checkpoint();
  }

  const Row* rows_;
  Runtime& runtime_;
  Buffer<std::uint32_t> bucket_;
  Buffer<std::uint32_t> next_;
};

}  // namespace nearstat::NEARSTAT_TARGET
