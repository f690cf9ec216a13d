// The Hamming and Jaccard distances of two sets, from their sizes and that of their intersection.
#pragma once

#include <algorithm>

#include "search/source.hpp"

namespace nearstat {

enum class RowMetric : std::uint8_t { euclidean, manhattan, cosine, hamming, jaccard };

// Two empty sets are equal.
inline double jaccard_distance(double shared, double own, double other) {
  const double either = own + other - shared;
  return either == 0 ? 0 : (either - shared) / either;
}

// Calls visit(i) for each i below `count` at which passes(i). Few do, so a block is first tested as
// a whole, which the compiler does in vectors. Both arrays that `passes` reads are padded to it.
constexpr std::size_t kFilterBlock = 32;
template <class Passes, class Visit>
void for_each_passing(std::size_t count, const Passes& passes, const Visit& visit) {
  for (std::size_t begin = 0; begin < count; begin += kFilterBlock) {
    int any = 0;
    for (std::size_t i = begin; i < begin + kFilterBlock; ++i) any |= passes(i) ? 1 : 0;
    if (any == 0) continue;
    for (std::size_t i = begin; i < std::min(begin + kFilterBlock, count); ++i) {
      if (passes(i)) visit(i);
    }
  }
}

inline std::size_t padded_for_filter(std::size_t count) {
  return (count + kFilterBlock - 1) / kFilterBlock * kFilterBlock;
}

}  // namespace nearstat
