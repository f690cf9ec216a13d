#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "index/index.hpp"

namespace nearstat {

// The least and the greatest coordinate of some slots along an axis.
template <class Value>
std::pair<Value, Value> extent(Blocks<const Value> blocks, std::size_t axis, std::size_t begin,
                               std::size_t end) {
  using Vector [[gnu::vector_size(16)]] = Value;
  constexpr std::size_t kWidth = sizeof(Vector) / sizeof(Value);
  // Wide blocks lie too far apart for the processor to see that it should fetch from each.
  constexpr std::size_t kAxesAhead = 8;
  constexpr Value kNever = std::numeric_limits<Value>::infinity();
  // The two end blocks are shared with other leaves. Windows on this put their lanes out of play.
  static constexpr std::array<Value, 3 * kLanes> kOutside{
      kNever, kNever, kNever, kNever, kNever, kNever, kNever, kNever, 0,      0,      0,     0, 0,
      0,      0,      0,      kNever, kNever, kNever, kNever, kNever, kNever, kNever, kNever};
  const auto load = [](const Value* source) {
    Vector vector;
    std::memcpy(&vector, source, sizeof vector);
    return vector;
  };
  const std::size_t first = begin / kLanes;
  const std::size_t last = (end - 1) / kLanes;
  const Value* head = &kOutside[kLanes - begin % kLanes];
  const Value* tail = &kOutside[2 * kLanes - (end - last * kLanes)];
  Vector low = kNever - Vector{};
  Vector high = -low;
  const auto take = [&](Vector lower, Vector higher) {
    low = low < lower ? low : lower;
    high = high > higher ? high : higher;
  };
  for (std::size_t i = 0; i < kLanes; i += kWidth) {
    const Vector before = first == last ? load(head + i) + load(tail + i) : load(head + i);
    const Vector after = first == last ? before : load(tail + i);
    const Vector a = load(blocks[first] + axis * kLanes + i);
    const Vector b = load(blocks[last] + axis * kLanes + i);
    take(a + before, a - before);
    take(b + after, b - after);
  }
  for (std::size_t b = first + 1; b < last; ++b) {
    for (std::size_t i = 0; i < kLanes; i += 2 * kWidth) {
      __builtin_prefetch(blocks[b] + (axis + kAxesAhead) * kLanes);
      const Vector x = load(blocks[b] + axis * kLanes + i);
      const Vector y = load(blocks[b] + axis * kLanes + i + kWidth);
      take(x < y ? x : y, x > y ? x : y);
    }
  }
  std::pair<Value, Value> ends{kNever, -kNever};
  for (std::size_t i = 0; i < kWidth; ++i) {
    ends = {std::min(ends.first, Value{low[i]}), std::max(ends.second, Value{high[i]})};
  }
  return ends;
}

}  // namespace nearstat
