#include "search/centring.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {

Centring::Centring(const Index& index) : d_(index.dimension()), centre_(d_) {
  constexpr std::size_t kCentreRows = 64;
  std::vector<double> point(d_);
  for (std::size_t i = 0; i < kCentreRows; ++i) {
    index.copy_point(static_cast<Slot>(spread_position(i, kCentreRows, index.size())),
                     point.data());
    for (std::size_t j = 0; j < d_; ++j) centre_[j] += point[j] / kCentreRows;
  }
  double width = Extremes::kTiny;
  for (std::size_t j = 0; j < d_; ++j) width = std::max(width, std::abs(point[j] - centre_[j]));
  scale_ = std::ldexp(1.0, -std::ilogb(width));
}

template <class Coordinate>
void Centring::centre_block(const Coordinate& coordinate, float* block) const {
  for (std::size_t j = 0; j < d_; ++j) {
    const double centre = centre_[j];
    const double scale = scale_;
    for (std::size_t i = 0; i < kLanes; ++i) {
      block[j * kLanes + i] = static_cast<float>((coordinate(i, j) - centre) * scale);
    }
  }
}

void Centring::centre(const Index& index, std::size_t b, float* block) const {
  const std::size_t rows = std::min(kLanes, index.size() - b * kLanes);
  const auto centre_own = [&](const auto* own) {
    if (rows == kLanes)
      return centre_block([=](std::size_t i, std::size_t j) { return own[j * kLanes + i]; }, block);
    centre_block(
        [=](std::size_t i, std::size_t j) { return own[j * kLanes + std::min(i, rows - 1)]; },
        block);
  };
  if (!index.is_wide())
    return index.visit([&](const auto* values) { centre_own(values + b * kLanes * d_); });
  Buffer<double> points(kLanes * d_);
  index.copy_block(b, points.data());
  centre_own(points.data());
}

void Centring::centre(const Matrix& points, std::size_t first, float* block) const {
  centre_block(
      [&](std::size_t i, std::size_t j) { return points[std::min(first + i, points.rows - 1)][j]; },
      block);
}

std::vector<float> Centring::sample(const Index& index, std::size_t count, std::size_t which,
                                    std::size_t samples) const {
  std::vector<float> blocks(count * d_);
  std::vector<double> points(kLanes * d_);
  for (std::size_t row = 0; row < count; row += kLanes) {
    for (std::size_t i = 0; i < kLanes; ++i) {
      const std::size_t slot =
          spread_position((row + i) * samples + which, samples * count, index.size());
      index.copy_point(static_cast<Slot>(slot), &points[i * d_]);
    }
    centre({points.data(), kLanes, d_}, 0, &blocks[row * d_]);
  }
  return blocks;
}

std::array<float, kLanes> squares_to(const float* block, const float* point,
                                     std::size_t dimension) {
  std::array<float, kLanes> sums{};
  for (std::size_t j = 0; j < dimension * kLanes; j += kLanes) {
#pragma GCC unroll 1
    for (std::size_t i = 0; i < kLanes; ++i)
      sums[i] += (block[j + i] - point[j]) * (block[j + i] - point[j]);
  }
  return sums;
}

}  // namespace nearstat
