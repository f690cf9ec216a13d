#pragma once

#include <memory>

#include "estimators/weights.hpp"

namespace nearstat {

// Real responses in tree order, with the partial sums that let a whole subtree count at once.
class Responses {
 public:
  static constexpr double kLargeUnit = 0x1p100;

  // `values` has a row for each row of the index, and a column for each output. `weights` may be
  // null.
  Responses(const Index& index, const Matrix& values, std::shared_ptr<const RowWeights> weights,
            Runtime& runtime);

  std::size_t size() const { return size_; }
  std::size_t outputs() const { return sums_.size(); }
  const RowWeights* row_weights() const { return weights_.get(); }

  // Values are stored, and all the results below are given, in this unit. It is one unless a sum of
  // the responses could overflow.
  double unit() const { return unit_; }
  const double* column(std::size_t output) const {
    return weights_ ? &unweighted_[output * size_] : sums_[output].values();
  }
  // Of each response times its row's weight.
  const SumTree& sums(std::size_t output) const { return sums_[output]; }

  double mean(const Ball& ball, std::size_t output) const {
    return sums_[output].sum(ball) / mass_of(ball, row_weights());
  }
  double mean(const TiedBall& ball, std::size_t output) const {
    const double share = ball.rim_share();
    return (sums_[output].sum(ball.inside) + share * sums_[output].sum(ball.rim)) /
           (mass_of(ball.inside, row_weights()) + share * mass_of(ball.rim, row_weights()));
  }
  double mean(const Weighted& weighted, std::size_t output) const;
  // A ball's rows, with their own weights alone.
  Weighted whole(const Ball& ball) const {
    return {{}, nullptr, &ball, 1, mass_of(ball, row_weights()), row_weights()};
  }
  // The root mean square of the deviations from that mean. The weights must not be negative.
  double deviation(const Weighted& weighted, std::size_t output) const;

 private:
  // For each output and each level of its sums: the deviation within each entry.
  using Deviations = std::vector<std::vector<std::vector<double>>>;

  std::shared_ptr<const Deviations> deviations() const;
  template <class Visit>
  void visit_entry(const Deviations& deviations, std::size_t output, std::size_t level,
                   std::size_t entry, const Visit& visit) const;

  std::size_t size_;
  double unit_ = 1;
  std::shared_ptr<const RowWeights> weights_;
  std::vector<SumTree> sums_;
  Buffer<double> unweighted_;
  mutable std::shared_ptr<const Deviations> deviations_;  // Made on first use.
};

}  // namespace nearstat
