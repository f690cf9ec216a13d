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

constexpr std::size_t kCacheLine = 64;

// Fetches the start of a wide row. The processor itself sees to the rest.
template <class Value>
[[gnu::always_inline]] inline void prefetch_row(const Value* row, std::size_t count) {
  constexpr std::size_t kLine = kCacheLine / sizeof(Value);
  constexpr std::size_t kMostLines = 32;
  for (std::size_t j = 0; j < count && j < kMostLines * kLine; j += kLine)
    __builtin_prefetch(row + j, 0, 2);
}

// A view of row-major values that someone else owns.
template <class Value>
struct Table {
  const Value* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;

  const Value* operator[](std::size_t row) const { return data + row * columns; }
  void prefetch(std::size_t row) const { __builtin_prefetch((*this)[row]); }
};
using Matrix = Table<double>;

// The same for a caller's points, which may come in either precision.
class Points {
 public:
  Points() = default;
  Points(const Matrix& table) : Points(table.data, table.rows, table.columns) {}
  Points(const double* values, std::size_t rows, std::size_t columns)
      : doubles_(values), rows_(rows), columns_(columns) {}
  Points(const float* values, std::size_t rows, std::size_t columns)
      : floats_(values), rows_(rows), columns_(columns) {}

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }

  // Calls `body` with the Table.
  template <class Body>
  auto visit(const Body& body) const {
    if (floats_ != nullptr) return body(Table<float>{floats_, rows_, columns_});
    return body(Matrix{doubles_, rows_, columns_});
  }

 private:
  const double* doubles_ = nullptr;
  const float* floats_ = nullptr;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

// The i-th of `count` positions below `size`: evenly spread but irregular, so that a sample of
// periodic data does not alias.
inline std::size_t spread_position(std::size_t i, std::size_t count, std::size_t size) {
  const std::uint64_t stride = (std::uint64_t{size} << 16) / count;
  const std::uint64_t jitter = (i * 0x9E3779B97F4A7C15ULL) >> 48;
  return (i * stride + (jitter * stride >> 16)) >> 16;
}

// Values outside the moderate sizes, from kTiny to kHuge or zero. The difference of two moderate
// values has a square that is zero or a normal float64, and so has a sum of kMaxColumns squares.
struct Extremes {
  static constexpr double kTiny = 0x1p-450;
  static constexpr double kHuge = 0x1p490;

  bool any = false;
  std::size_t huge_rows = 0;
};

// Throws std::invalid_argument, naming `name` and the first bad row, on NaN or infinity.
Extremes find_extremes(const Points& points, const char* name, Runtime& runtime);

// Whether float32 holds every value exactly.
bool fits_float32(const Points& points, Runtime& runtime);

}  // namespace nearstat
