#pragma once

#include <vector>

#include "search/centring.hpp"
#include "search/searcher.hpp"

namespace nearstat {

// An index's first principal directions, estimated on a sample. They apply to centred blocks.
class Directions {
 public:
  // Their number is a multiple of this.
  static constexpr std::size_t kStep = kProductColumns;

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

  const Centring& centring() const { return centring_; }
  // At least the norm of their matrix.
  double norm() const { return norm_; }

  // Writes the images of a centred block, by rows.
  void map(const float* block, float* images) const;

 private:
  void orthonormalise();
  void bound_norm();

  std::size_t d_;
  std::size_t count_;
  Centring centring_;
  std::vector<float> basis_;  // A row for each axis.
  double norm_ = 0;
};

}  // namespace nearstat
