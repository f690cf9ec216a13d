// Arithmetic on contiguous vectors, in forms that compilers turn into vector instructions.
#pragma once

#include <array>
#include <numeric>

#include "index/index.hpp"

namespace nearstat {

// In several sums at once, which the compiler may not arrange by itself.
inline double dot(const double* a, const double* b, std::size_t count) {
  std::array<double, kLanes> sums{};
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < count; ++i) sums[0] += a[i] * b[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

inline void add_multiple(double* __restrict sums, double factor, const double* values,
                         std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) sums[i] += factor * values[i];
}

}  // namespace nearstat
