#include "index/maps.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "index/direction.hpp"

namespace nearstat {
namespace {

double wrapped(double value, double period) {
  if (std::isinf(period) || (value >= 0 && value < period)) return value;
  const double rest = std::fmod(value, period);
  const double positive = rest < 0 ? rest + period : rest;
  return positive < period ? positive : 0;
}

}  // namespace

void map_linearly(const Matrix& points, const double* origin, const Matrix& map, double* mapped,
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

void wrap_and_scale(const Matrix& points, const double* periods, const double* scales,
                    double* mapped, Runtime& runtime) {
  const std::size_t d = points.columns;
  runtime.for_pieces(points.rows, static_cast<double>(2 * d),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t row = begin; row < end; ++row) {
                         for (std::size_t j = 0; j < d; ++j)
                           mapped[row * d + j] = wrapped(points[row][j], periods[j]) * scales[j];
                       }
                     });
}

void map_to_globe(const Matrix& points, double* mapped, Runtime& runtime) {
  constexpr double kPole = 1.5707963267948966;
  runtime.for_pieces(points.rows, 50, [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      const double latitude = points[row][0];
      const double longitude = points[row][1];
      const double ring = std::abs(latitude) >= kPole ? 0 : std::cos(latitude);
      mapped[3 * row] = flushed(ring * std::cos(longitude));
      mapped[3 * row + 1] = flushed(ring * std::sin(longitude));
      mapped[3 * row + 2] = flushed(std::sin(latitude));
    }
  });
}

}  // namespace nearstat
