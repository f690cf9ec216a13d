#include "search/directions.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {
namespace {

// Every third of these rows is kept out of the estimate, to judge it.
constexpr std::size_t kSampleStride = 3;
constexpr std::size_t kSampleRows = 512;  // For each place in the stride.
// Of the power method. Any subspace gives a valid bound, and a third round prunes only a tenth
// more.
constexpr int kRounds = 2;

double square(double value) { return value * value; }

// For each point of a block, the squared distance to the nearest of those in `others`.
std::array<float, kLanes> least_squares(const std::vector<float>& block,
                                        const std::vector<float>& others) {
  const Blocks<const float> points{others.data(), block.size() / kLanes};
  std::array<float, kLanes> least{};
  least.fill(std::numeric_limits<float>::infinity());
  for (std::size_t row = 0; row < others.size() / points.dimension; ++row) {
    const auto sums = squares_to(block.data(), points.point(row), points.dimension);
    for (std::size_t i = 0; i < kLanes; ++i) least[i] = std::min(least[i], sums[i]);
  }
  return least;
}

}  // namespace

// For independent differences u and v, E(u.v)^2 / E|u|^2|v|^2 is one over the number of directions
// that share the variance.
bool Directions::stand_out(const Index& index) {
  constexpr std::size_t kTrials = 32;
  constexpr double kLeastExcess = 8;
  const std::size_t d = index.dimension();
  std::vector<double> points(4 * d);
  double cosines = 0;
  for (std::size_t trial = 0; trial < kTrials; ++trial) {
    for (std::size_t i = 0; i < 4; ++i) {
      const std::size_t slot =
          spread_position((4 * trial + i) * 45 % (4 * kTrials), 4 * kTrials, index.size());
      index.copy_point(static_cast<Slot>(slot), &points[i * d]);
    }
    double uv = 0;
    double uu = 0;
    double vv = 0;
    for (std::size_t j = 0; j < d; ++j) {
      const double u = points[j] - points[d + j];
      const double v = points[2 * d + j] - points[3 * d + j];
      uv += u * v;
      uu += u * u;
      vv += v * v;
    }
    if (uu > 0 && vv > 0) cosines += uv / uu * (uv / vv);
  }
  return cosines / kTrials > kLeastExcess / static_cast<double>(d);
}

Directions::Directions(const Index& index, std::size_t count, Runtime& runtime)
    : d_(index.dimension()), count_(count), centring_(index) {
  // The sample A, and its transpose, in blocks. The basis starts as A' times signs, and each round
  // multiplies it by A'A.
  constexpr std::size_t kRows = (kSampleStride - 1) * kSampleRows;
  std::vector<float> sample = centring_.sample(index, kSampleRows, 0, kSampleStride);
  const std::vector<float> rest = centring_.sample(index, kSampleRows, 1, kSampleStride);
  sample.insert(sample.end(), rest.begin(), rest.end());
  const std::size_t padded = (d_ + kLanes - 1) / kLanes * kLanes;
  std::vector<float> transposed(padded * kRows);
  for (std::size_t row = 0; row < kRows; ++row) {
    for (std::size_t j = 0; j < d_; ++j) {
      Blocks<float>{transposed.data(), kRows}.point(j)[row * kLanes] =
          Blocks<float>{sample.data(), d_}.point(row)[j * kLanes];
    }
  }
  const auto multiply = [&](const std::vector<float>& left, std::size_t inner,
                            const std::vector<float>& right, std::vector<float>& product) {
    const std::size_t blocks = left.size() / inner / kLanes;
    product.resize(blocks * kLanes * count);
    runtime.for_each(blocks, static_cast<double>(left.size() * count) / 32, [&](std::size_t b) {
      kernels().multiply(&left[b * kLanes * inner], inner, right.data(), count,
                         &product[b * kLanes * count]);
    });
  };
  std::vector<float> images(kRows * count);
  std::uint64_t state = 1;
  for (float& sign : images) {
    state = state * 6364136223846793005 + 1442695040888963407;  // Knuth's generator.
    sign = state >> 63 == 0 ? 1 : -1;
  }
  for (int round = 0; round < kRounds; ++round) {
    if (round > 0) multiply(sample, d_, basis_, images);
    multiply(transposed, kRows, images, basis_);
    orthonormalise();
  }
  bound_norm();
}

// By Gram and Schmidt. A column that is little but rounding becomes zero.
void Directions::orthonormalise() {
  constexpr float kLeastShare = 0x1p-20F;
  const auto dots_with = [&](std::size_t column, std::vector<float>& dots) {
    dots.assign(count_, 0);
    for (std::size_t j = 0; j < d_; ++j) {
      const float* row = &basis_[j * count_];
      const float own = row[column];
      for (std::size_t other = column; other < count_; ++other) dots[other] += own * row[other];
    }
  };
  std::vector<float> dots;
  dots_with(0, dots);
  const float least = dots[0] * kLeastShare * kLeastShare;
  for (std::size_t column = 0; column < count_; ++column) {
    dots_with(column, dots);
    const float inverse = dots[column] > least ? 1 / std::sqrt(dots[column]) : 0;
    for (std::size_t j = 0; j < d_; ++j) {
      float* row = &basis_[j * count_];
      row[column] *= inverse;
      const float factor = row[column] * inverse;
      for (std::size_t other = column + 1; other < count_; ++other)
        row[other] -= factor * dots[other];
    }
  }
}

// By Gershgorin's theorem, on the products of the columns.
void Directions::bound_norm() {
  std::vector<double> products(count_ * count_);
  for (std::size_t j = 0; j < d_; ++j) {
    const std::vector<double> row(&basis_[j * count_], &basis_[j * count_] + count_);
    for (std::size_t a = 0; a < count_; ++a) {
      const double own = row[a];
      for (std::size_t b = 0; b <= a; ++b) products[a * count_ + b] += own * row[b];
    }
  }
  double largest = 0;
  for (std::size_t a = 0; a < count_; ++a) {
    double sum = 0;
    for (std::size_t b = 0; b < count_; ++b) {
      sum += std::abs(products[std::max(a, b) * count_ + std::min(a, b)]);
    }
    largest = std::isnan(sum) ? kInfinity : std::max(largest, sum);
  }
  norm_ = std::sqrt(largest);
}

void Directions::keep_first(std::size_t count) {
  for (std::size_t j = 1; j < d_ && count < count_; ++j) {
    std::copy_n(&basis_[j * count_], count, &basis_[j * count]);
  }
  count_ = count;
}

Directions::Trial Directions::try_on(const Index& index, const Matrix& queries) const {
  const std::vector<float> rows = centring_.sample(index, kSampleRows, 2, kSampleStride);
  std::vector<float> images(kSampleRows * count_);
  for (std::size_t row = 0; row < kSampleRows; row += kLanes)
    map(&rows[row * d_], &images[row * count_]);

  Trial trial{{}, std::vector<double>(count_ / kStep)};
  std::vector<float> block(kLanes * d_);
  std::vector<float> query_images(kLanes * count_);
  for (std::size_t first = 0; first < queries.rows; first += kLanes) {
    centring_.centre(queries, first, block.data());
    map(block.data(), query_images.data());
    const std::array<float, kLanes> nearest = least_squares(block, rows);
    for (std::size_t q = 0; q < std::min(kLanes, queries.rows - first); ++q) {
      trial.radii.push_back(std::sqrt(static_cast<double>(nearest[q])) / centring_.scale());
      for (std::size_t row = 0; row < kSampleRows; ++row) {
        double sum = 0;
        for (std::size_t j = 0; j < count_; ++j) {
          sum += square(images[row * count_ + j] - query_images[q * count_ + j]);
          if (sum > nearest[q]) break;
          if ((j + 1) % kStep == 0)
            trial.crowding[j / kStep] += 1 / static_cast<double>(queries.rows);
        }
      }
    }
  }
  return trial;
}

void Directions::map(const float* block, float* images) const {
  kernels().multiply(block, d_, basis_.data(), count_, images);
}

}  // namespace nearstat
