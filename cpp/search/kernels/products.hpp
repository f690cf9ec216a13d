#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

// See Kernels::multiply.
inline void multiply(const float* block, std::size_t inner, const float* right, std::size_t columns,
                     float* product) {
  using native::Floats;
  constexpr std::size_t kVectors = kParts == 1 ? 2 : 1;  // As many sums as the registers hold.
  for (std::size_t first = 0; first < columns; first += kVectors * native::kFloats) {
    Floats sums[kLanes][kVectors] = {};
    for (std::size_t j = 0; j < inner; ++j) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kLanes; ++i) {
#pragma GCC unroll 2
        for (std::size_t v = 0; v < kVectors; ++v) {
          const auto row = native::load<Floats>(right + j * columns + first + v * native::kFloats);
          sums[i][v] = native::multiply_add(block[j * kLanes + i] - Floats{}, row, sums[i][v]);
        }
      }
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLanes; ++i) {
#pragma GCC unroll 2
      for (std::size_t v = 0; v < kVectors; ++v) {
        const Floats sum = sums[i][v];
        std::memcpy(product + i * columns + first + v * native::kFloats, &sum, sizeof sum);
      }
    }
  }
}

}  // namespace nearstat::NEARSTAT_TARGET
