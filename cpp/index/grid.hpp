// The cells of a regular grid in which points of a few axes lie.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "index/matrix.hpp"
#include "runtime/wide.hpp"

namespace nearstat {

// At most 2^22 equal steps along one axis. A value outside them counts for the nearest.
struct Steps {
  double low = 0;
  double per_unit = 0;
  std::int32_t last = 0;

  // From 2^23 on, a float32 counts whole numbers in its last bits. Compilers vectorise the clamping
  // of those bits, but not that of a float. Under half is taken off, to round down.
  std::uint32_t of(double value) const {
    constexpr std::int32_t kBitsOfZero = (127 + 23) << 23;
    const auto shifted = static_cast<float>((value - low) * per_unit + (0x1p23 - 0.499));
    std::int32_t bits = 0;
    std::memcpy(&bits, &shifted, sizeof bits);
    return static_cast<std::uint32_t>(std::min(std::max(bits, kBitsOfZero) - kBitsOfZero, last));
  }
};

// Calls take(i, code) for each of `count` ascending rows. The code of its cell is the sum over the
// axes of encode(axis, step), which is vectorised.
template <std::size_t D, class Value, class RowAt, class Encode, class Take>
void for_each_cell(const Value* values, const RowAt& row_at, std::size_t count, const Steps* axes,
                   const Encode& encode, const Take& take) {
  // Also how far ahead rows are fetched.
  constexpr std::size_t kAtOnce = 64;
  with_widest_vectors([=] {
    std::array<Steps, D> steps;
    std::copy_n(axes, D, steps.begin());
    std::array<Value, D * kAtOnce> gathered{};
    std::array<std::uint32_t, kAtOnce> codes{};
    for (std::size_t first = 0; first < count; first += kAtOnce) {
      const std::size_t size = std::min(kAtOnce, count - first);
      const Value* points = values + D * row_at(first);
      if (size < kAtOnce || row_at(first + size - 1) - row_at(first) >= size) {
        points = gathered.data();
        for (std::size_t i = 0; i < size; ++i) {
          const Value* upcoming = values + D * row_at(std::min(first + i + kAtOnce, count - 1));
          __builtin_prefetch(upcoming);
          __builtin_prefetch(upcoming + D - 1);
          std::memcpy(&gathered[D * i], values + D * row_at(first + i), D * sizeof(Value));
        }
      }
      for (std::size_t i = 0; i < kAtOnce; ++i) {
        std::uint32_t code = 0;
#pragma GCC unroll 4
        for (std::size_t j = 0; j < D; ++j) code += encode(j, steps[j].of(points[D * i + j]));
        codes[i] = code;
      }
      for (std::size_t i = 0; i < size; ++i) take(first + i, codes[i]);
    }
  });
}

}  // namespace nearstat
