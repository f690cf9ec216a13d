#pragma once

#include <vector>

#include "search/searcher.hpp"

namespace nearstat {

// An index's first principal directions, estimated on a sample. They apply in float32, to points
// that are centred and scaled to a size of about one.
class Directions {
 public:
  // Their number is a multiple of this.
  static constexpr std::size_t kStep = 32;

  // Whether some directions hold so much more variance than others that they are worth finding.
  static bool stand_out(const Index& index);

  Directions(const Index& index, std::size_t count, Runtime& runtime);

  std::size_t size() const { return count_; }
  void keep_first(std::size_t count);

  struct Trial {
    std::vector<double> radii;  // From each query to the nearest of a sample.
    // For the first kStep, 2 kStep, ... directions: the mean number of images within those.
    std::vector<double> crowding;
  };
  Trial try_on(const Index& index, const Matrix& queries) const;

  double scale() const { return scale_; }
  // At least the norm of their matrix.
  double norm() const { return norm_; }

  // These fill a block: with one of the index, or with the rows from `first` on, the last repeated.
  void centre(const Index& index, std::size_t b, float* block) const;
  void centre(const Matrix& points, std::size_t first, float* block) const;
  // Writes the images of a centred block, by rows.
  void map(const float* block, float* images) const;

 private:
  // coordinate(i, j) gives the points.
  template <class Coordinate>
  void centre_block(const Coordinate& coordinate, float* block) const;
  std::vector<float> sample_blocks(const Index& index, std::size_t first) const;
  void orthonormalise();
  void bound_norm();

  std::size_t d_;
  std::size_t count_;
  std::vector<double> centre_;
  double scale_ = 1;
  std::vector<float> basis_;  // A row for each axis.
  double norm_ = 0;
};

}  // namespace nearstat
