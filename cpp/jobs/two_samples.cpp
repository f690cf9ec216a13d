#include "jobs/two_samples.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "runtime/wide.hpp"

namespace nearstat {
namespace {

// A word holds a row's sample under each of this many permutations.
constexpr std::size_t kAtOnce = 64;
constexpr std::size_t kByteBits = 8;
constexpr std::size_t kMostInByte = 255;

// Each bit position picks `count` of the rows at random, by Knuth's selection sampling.
void draw_labels(std::vector<std::uint64_t>& labels, std::size_t count, std::mt19937_64& random) {
  std::array<std::uint64_t, kAtOnce> wanted{};
  wanted.fill(count);
  for (std::size_t row = 0; row < labels.size(); ++row) {
    const std::uint64_t left = labels.size() - row;
    std::uint64_t word = 0;
    std::uint64_t draw = 0;
    for (std::size_t bit = 0; bit < kAtOnce; ++bit) {
      draw = bit % 2 == 0 ? random() : draw >> 32;
      const std::uint64_t is_picked = ((draw & UINT32_MAX) * left >> 32) < wanted[bit] ? 1 : 0;
      wanted[bit] -= is_picked;
      word |= is_picked << bit;
    }
    labels[row] = word;
  }
}

// For each bit position, how many pairs of a row and a neighbour differ in it. Each byte of eight
// words counts one position, until it could overflow.
std::array<std::uint64_t, kAtOnce> count_differences(const std::vector<std::uint64_t>& labels,
                                                     const Buffer<Slot>& neighbours,
                                                     std::size_t k) {
  std::array<std::uint64_t, kAtOnce> totals{};
  std::size_t slot = 0;
  std::size_t rank = 0;
  for (std::size_t begin = 0; begin < neighbours.size(); begin += kMostInByte) {
    std::array<std::uint64_t, kByteBits> counts{};
    for (std::size_t at = begin; at < std::min(begin + kMostInByte, neighbours.size()); ++at) {
      const std::uint64_t differing = labels[slot] ^ labels[neighbours[at]];
      for (std::size_t shift = 0; shift < kByteBits; ++shift)
        counts[shift] += differing >> shift & 0x0101010101010101;
      if (++rank < k) continue;
      rank = 0;
      ++slot;
    }
    for (std::size_t bit = 0; bit < kAtOnce; ++bit)
      totals[bit] += counts[bit % kByteBits] >> (bit - bit % kByteBits) & kMostInByte;
  }
  return totals;
}

}  // namespace

void two_sample_statistics(Search& search, std::size_t k, const bool* is_second, std::uint64_t seed,
                           std::size_t permutations, const TwoSampleResults& results) {
  Runtime& runtime = search.runtime();
  const std::size_t n = search.size();
  const Row* rows = search.index().rows();
  Buffer<Slot> slot_of(n);
  std::vector<std::uint64_t> own(n);
  for (Slot slot = 0; slot < n; ++slot) {
    slot_of[rows[slot]] = slot;
    own[slot] = is_second[rows[slot]] ? 1 : 0;
  }
  Buffer<Slot> neighbours(n * k);
  search.run({k, {}}, [&](Query query, const Found& found) {
    std::uint64_t second = 0;
    for (std::size_t rank = 0; rank < k; ++rank) {
      neighbours[slot_of[query.id] * k + rank] = found.ranked[rank].slot;
      second += own[found.ranked[rank].slot];
    }
    results.shares_of_second[query.id] = static_cast<double>(second) / static_cast<double>(k);
  });
  const auto share_alike = [&](std::uint64_t differing) {
    return 1 - static_cast<double>(differing) / static_cast<double>(n * k);
  };
  results.statistics[0] = share_alike(count_differences(own, neighbours, k)[0]);
  const auto second = static_cast<std::size_t>(std::count(is_second, is_second + n, true));
  const std::size_t words = (permutations + kAtOnce - 1) / kAtOnce;
  runtime.for_each(words, static_cast<double>(words * n * (2 * kAtOnce + 2 * k)),
                   [&](std::size_t word) {
                     std::mt19937_64 random(seed + word);
                     std::vector<std::uint64_t> labels(n);
                     std::array<std::uint64_t, kAtOnce> totals{};
                     with_wide_vectors([&] { draw_labels(labels, second, random); });
                     runtime.checkpoint();
                     with_wide_vectors([&] { totals = count_differences(labels, neighbours, k); });
                     for (std::size_t at = word * kAtOnce;
                          at < std::min((word + 1) * kAtOnce, permutations); ++at) {
                       results.statistics[at + 1] = share_alike(totals[at % kAtOnce]);
                     }
                   });
}

}  // namespace nearstat
