#include "index/matrix.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>

namespace nearstat {
namespace {

// Tests the bit patterns with subtractions alone, which every target vectorises.
bool all_moderate(const double* values, std::size_t count) {
  constexpr std::uint64_t kSmallest = std::uint64_t{1023 - 450} << 52;
  constexpr std::uint64_t kLargest = std::uint64_t{1023 + 490} << 52;
  std::uint64_t borrows = 0;
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t size = 0;
    std::memcpy(&size, values + i, sizeof size);
    size &= ~std::uint64_t{0} >> 1;
    borrows |= (kLargest - size) | ((size - kSmallest) & ~(size - 1));
  }
  return borrows >> 63 == 0;
}

}  // namespace

Extremes find_extremes(const Matrix& values, const char* name, Runtime& runtime) {
  const std::size_t count = values.rows * values.columns;
  std::atomic<bool> moderate{true};
  runtime.for_pieces(count, 0.3, [&](std::size_t begin, std::size_t end) {
    if (!all_moderate(values.data + begin, end - begin)) moderate = false;
  });
  if (moderate) return {};

  const double* end = values.data + count;
  const double* bad = std::find_if(values.data, end, [](double x) { return !std::isfinite(x); });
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

}  // namespace nearstat
