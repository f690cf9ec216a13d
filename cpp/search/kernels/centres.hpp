#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

// The squared distances from a batch of queries to the centres of all the tiles.
class Centres {
 public:
  void measure(const Tiles& tiles, const Matrix& batch) {
    const std::size_t d = batch.columns;
    width_ = (batch.rows + kAtOnce - 1) / kAtOnce * kAtOnce;
    squares_.at_least(tiles.list().size() * width_);
    nearest_.resize(width_);
    double* columns = columns_.at_least(d * kAtOnce);
    for (std::size_t first = 0; first < batch.rows; first += kAtOnce) {
      for (std::size_t i = 0; i < kAtOnce; ++i) {
        const double* query = batch[std::min(first + i, batch.rows - 1)];
        for (std::size_t j = 0; j < d; ++j) columns[j * kAtOnce + i] = query[j];
      }
      measure_columns(tiles, first);
    }
  }

  // For each query, padded to whole vectors.
  const double* squares(std::size_t tile) const { return &squares_[tile * width_]; }
  std::size_t nearest(std::size_t query) const { return static_cast<std::size_t>(nearest_[query]); }

 private:
  // Enough sums side by side to hide how long each addition takes.
  static constexpr std::size_t kVectors = kParts == 1 ? 3 : 1;
  static constexpr std::size_t kAtOnce = kVectors * kLanes;

  void measure_columns(const Tiles& tiles, std::size_t first) {
    Lanes least[kVectors];
    Lanes nearest[kVectors] = {};
    std::fill_n(least, kVectors, all(kInfinity));
    for (std::size_t tile = 0; tile < tiles.list().size(); ++tile) {
      Lanes sums[kVectors] = {};
      const double* centre = tiles.centre(tile);
      for (std::size_t j = 0; j < tiles.dimension(); ++j) {
#pragma GCC unroll 4
        for (std::size_t v = 0; v < kVectors; ++v) {
          const Lanes gaps = load(&columns_[j * kAtOnce + v * kLanes]) - all(centre[j]);
          sums[v] = sums[v] + gaps * gaps;
        }
      }
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) {
        store(sums[v], &squares_[tile * width_ + first + v * kLanes]);
        nearest[v] = blend(at_most(least[v], sums[v]), nearest[v], all(static_cast<double>(tile)));
        least[v] = min(least[v], sums[v]);
      }
    }
    for (std::size_t v = 0; v < kVectors; ++v) store(nearest[v], &nearest_[first + v * kLanes]);
  }

  std::size_t width_ = 0;
  Buffer<double> columns_;  // For each axis, the coordinates of kAtOnce queries.
  Buffer<double> squares_;
  std::vector<double> nearest_;  // Numbers of tiles.
};

}  // namespace nearstat::NEARSTAT_TARGET
