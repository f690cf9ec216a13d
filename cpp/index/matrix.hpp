#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "runtime/runtime.hpp"

namespace nearstat {

using Row = std::uint32_t;   // A point's position in the caller's array.
using Slot = std::uint32_t;  // A point's position in tree order.

constexpr std::size_t kMaxRows = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t kMaxColumns = std::size_t{1} << 20;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A view of row-major values that someone else owns.
struct Matrix {
  const double* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;

  const double* operator[](std::size_t row) const { return data + row * columns; }
};

// Values outside the moderate sizes, from kTiny to kHuge or zero. The difference of two moderate
// values has a square that is zero or a normal float64, and so has a sum of kMaxColumns squares.
struct Extremes {
  static constexpr double kTiny = 0x1p-450;
  static constexpr double kHuge = 0x1p490;

  bool any = false;
  std::size_t huge_rows = 0;
};

// Throws std::invalid_argument, naming `name` and the first bad row, on NaN or infinity.
Extremes find_extremes(const Matrix& values, const char* name, Runtime& runtime);

}  // namespace nearstat
