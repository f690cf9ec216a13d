#pragma once

#include <vector>

#include "search/search.hpp"

namespace nearstat {

// For each candidate, its mean loss over the queries and the standard error of that mean.
struct Risks {
  std::vector<double> risk;
  std::vector<double> error;
};

// Averages the losses of any predictors. Sums are kept by task and added in order, so the thread
// count does not matter.
class LossSums {
 public:
  // `weights` has one for each query, or is null.
  LossSums(std::size_t candidates, const double* weights)
      : count_(candidates), weights_(weights), tasks_(Search::kMaxTasks) {}

  // From a reducer, with one loss for each candidate.
  void add(Query query, const double* losses);
  Risks risks() const;

 private:
  // Of w, w^2, w l, w^2 l and w^2 l^2.
  struct Sums {
    double mass = 0;
    double squared_mass = 0;
    std::vector<double> losses;
    std::vector<double> heavy_losses;
    std::vector<double> squares;
  };

  std::size_t count_;
  const double* weights_;
  std::vector<Sums> tasks_;
};

}  // namespace nearstat
