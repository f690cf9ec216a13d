#pragma once

#include <array>
#include <vector>

#include "index/index.hpp"

namespace nearstat {

// Brings an index's points, and its queries, into blocks of float32: it centres them, and scales
// them to a size of about one.
class Centring {
 public:
  explicit Centring(const Index& index);

  const std::vector<double>& centre() const { return centre_; }
  double scale() const { return scale_; }

  // These fill a block: with one of the index, or with the rows from `first` on, the last repeated.
  void centre(const Index& index, std::size_t b, float* block) const;
  void centre(const Matrix& points, std::size_t first, float* block) const;

  // Blocks of `count` points from all over the index. There are `samples` such, with different
  // points, of which this is the one numbered `which`.
  std::vector<float> sample(const Index& index, std::size_t count, std::size_t which = 0,
                            std::size_t samples = 1) const;

 private:
  // coordinate(i, j) gives the points.
  template <class Coordinate>
  void centre_block(const Coordinate& coordinate, float* block) const;

  std::size_t d_;
  std::vector<double> centre_;
  double scale_ = 1;
};

// The squared distances from each point of a block to `point`, which lies in a block too.
std::array<float, kLanes> squares_to(const float* block, const float* point, std::size_t dimension);

}  // namespace nearstat
