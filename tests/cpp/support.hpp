#pragma once

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "index/matrix.hpp"

// Unlike assert, it stays on in optimised builds.
#define CHECK(condition)                                                         \
  do {                                                                           \
    if (!(condition)) {                                                          \
      std::fprintf(stderr, "%s:%d: %s fails\n", __FILE__, __LINE__, #condition); \
      std::abort();                                                              \
    }                                                                            \
  } while (false)

struct Sample {
  // Coordinates are multiples of 0.1 that take `levels` values, so few levels give many ties.
  Sample(std::size_t count, std::size_t dimension, unsigned levels, unsigned seed)
      : values(count * dimension), matrix{values.data(), count, dimension} {
    std::mt19937 random(seed);
    for (double& value : values) value = 0.1 * static_cast<double>(random() % levels);
  }

  std::vector<double> values;
  nearstat::Matrix matrix;
};
