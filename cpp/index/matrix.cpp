#include "index/matrix.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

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

void map_points(const Matrix& points, const double* origin, const Matrix& map, double* mapped,
                Runtime& runtime) {
  const std::size_t d = points.columns;
  // Transposed and padded, so that a strip of results is summed side by side in registers.
  constexpr std::size_t kStrip = 16;
  const std::size_t width = map.rows <= kStrip / 4 ? 0 : (map.rows + kStrip - 1) / kStrip * kStrip;
  std::vector<double> strips(width * d);
  for (std::size_t i = 0; i < std::min(width, map.rows); ++i) {
    for (std::size_t j = 0; j < d; ++j)
      strips[(i / kStrip * d + j) * kStrip + i % kStrip] = map[i][j];
  }
  const auto cost = static_cast<double>(d * map.rows) / 2;
  runtime.for_pieces(points.rows, cost, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = 0; first < width; first += kStrip) {
      for (std::size_t row = begin; row < end; ++row) {
        using Pair = double __attribute__((vector_size(16), aligned(8)));
        Pair sums[kStrip / 2] = {};
        for (std::size_t j = 0; j < d; ++j) {
          const double offset = points[row][j] - origin[j];
          for (std::size_t i = 0; i < kStrip / 2; ++i) {
            Pair entries;
            std::memcpy(&entries, &strips[first * d + j * kStrip + 2 * i], sizeof entries);
            sums[i] += entries * offset;
          }
        }
        for (std::size_t i = 0; i < kStrip; ++i) {
          if (first + i < map.rows) mapped[row * map.rows + first + i] = sums[i / 2][i % 2];
        }
      }
    }
    for (std::size_t row = begin; width == 0 && row < end; ++row) {
      for (std::size_t i = 0; i < map.rows; ++i) {
        double sum = 0;
        for (std::size_t j = 0; j < d; ++j) sum += map[i][j] * (points[row][j] - origin[j]);
        mapped[row * map.rows + i] = sum;
      }
    }
  });
}

}  // namespace nearstat
