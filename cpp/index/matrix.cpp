#include "index/matrix.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>

#include "runtime/wide.hpp"

namespace nearstat {
namespace {

// Whether each value is zero or has a size from 2^Least to 2^Most, and has none of the bits Absent.
// It takes subtractions alone, which every target vectorises.
template <int Least, int Most, std::uint64_t Absent>
bool all_patterns(const double* values, std::size_t count) {
  constexpr std::uint64_t kSmallest = std::uint64_t{1023 + Least} << 52;
  constexpr std::uint64_t kLargest = std::uint64_t{1023 + Most} << 52;
  std::uint64_t borrows = 0;
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t size = 0;
    std::memcpy(&size, values + i, sizeof size);
    size &= ~std::uint64_t{0} >> 1;
    borrows |= (kLargest - size) | ((size - kSmallest) & ~(size - 1)) | (0 - (size & Absent));
  }
  return borrows >> 63 == 0;
}

bool all_float32(const double* values, std::size_t count) {
  return all_patterns<-126, 127, (1U << 29) - 1>(values, count);
}

bool all_moderate(const double* values, std::size_t count) {
  return all_patterns<-450, 490, 0>(values, count);
}

// Every finite float32 is moderate.
bool all_moderate(const float* values, std::size_t count) {
  constexpr std::uint32_t kLargest = 0x7F7FFFFF;
  std::uint32_t borrows = 0;
  for (std::size_t i = 0; i < count; ++i) {
    std::uint32_t size = 0;
    std::memcpy(&size, values + i, sizeof size);
    borrows |= kLargest - (size & ~0U >> 1);
  }
  return borrows >> 31 == 0;
}

// Whether holds(values, count) for every piece.
template <class Value, class Test>
bool holds_throughout(const Table<Value>& values, Runtime& runtime, const Test& holds) {
  std::atomic<bool> so_far{true};
  runtime.for_pieces(values.rows * values.columns, 0.3, [&](std::size_t begin, std::size_t end) {
    with_widest_vectors([&] {
      if (so_far && !holds(values.data + begin, end - begin)) so_far = false;
    });
  });
  return so_far;
}

template <class Value>
Extremes extremes_of(const Table<Value>& values, const char* name, Runtime& runtime) {
  const auto moderate = [](const Value* first, std::size_t n) { return all_moderate(first, n); };
  if (holds_throughout(values, runtime, moderate)) return {};

  const Value* end = values[values.rows];
  const Value* bad = std::find_if(values.data, end, [](double x) { return !std::isfinite(x); });
  if (bad == end) {
    const auto is_huge = [](double x) { return std::abs(x) > Extremes::kHuge; };
    Extremes extremes{true};
    for (std::size_t row = 0; row < values.rows; ++row) {
      extremes.huge_rows += std::any_of(values[row], values[row + 1], is_huge) ? 1 : 0;
    }
    return extremes;
  }
  const auto position = static_cast<std::size_t>(bad - values.data);
  throw std::invalid_argument(
      std::string(name) + " contains " + (std::isnan(*bad) ? "NaN" : "infinity") + " in row " +
      std::to_string(position / values.columns) + ", column " +
      std::to_string(position % values.columns) + ". Drop that row or fill in the value.");
}

}  // namespace

Extremes find_extremes(const Points& points, const char* name, Runtime& runtime) {
  return points.visit([&](const auto& table) { return extremes_of(table, name, runtime); });
}

bool fits_float32(const Points& points, Runtime& runtime) {
  return points.visit([&](const auto& table) {
    if constexpr (sizeof *table.data == sizeof(float)) {
      return true;
    } else {
      // Most tables fail in their first row, which saves starting threads.
      return all_float32(table.data, table.columns) &&
             holds_throughout(table, runtime, [](const double* first, std::size_t n) {
               return all_float32(first, n);
             });
    }
  });
}

}  // namespace nearstat
