#pragma once

#include "estimators/weights.hpp"

namespace nearstat {

// Real responses in tree order, with the partial sums that let a whole subtree count at once.
class Responses {
 public:
  static constexpr double kLargeUnit = 0x1p100;

  // `values` has a row for each row of the index, and a column for each output.
  Responses(const Index& index, const Matrix& values, Runtime& runtime);

  std::size_t size() const { return size_; }
  std::size_t outputs() const { return outputs_; }

  // Values are stored, and all the sums below are given, in this unit. It is one unless a sum of
  // the responses could overflow.
  double unit() const { return unit_; }
  const double* column(std::size_t output) const { return levels_[output * depth_]; }
  double sum(const Ball& ball, std::size_t output) const {
    return kernels().sum_over(ball, &levels_[output * depth_]);
  }
  double mean(const Ball& ball, std::size_t output) const {
    return sum(ball, output) / static_cast<double>(ball.size);
  }
  double mean(const Weighted& weighted, std::size_t output) const;

 private:
  std::size_t size_;
  std::size_t outputs_;
  std::size_t depth_ = 0;
  double unit_ = 1;
  Buffer<double> storage_;
  std::vector<double*> levels_;
};

}  // namespace nearstat
