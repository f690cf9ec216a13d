// The information between y and versions of x that are independent of it, for tests. Each version
// is one task, and none depends on the thread count.
#pragma once

#include <random>

#include "estimators/information.hpp"

namespace nearstat {

// Writes a random version of x, in x's shape.
struct Resampler {
  std::function<void(const Matrix& x, std::mt19937_64& random, double* version)> write;
};

// Writes the mean of the terms for each of `count` versions. `weights` may be null.
void resample(const InformationTerms& terms, const Variable& x, const double* weights,
              const Resampler& resampler, std::uint64_t seed, std::size_t count, double* means,
              Runtime& runtime);

// Moves x along in time by a random number of rows, and around the end.
Resampler shifting();

// Permutes x within each stratum. `strata` has a number for each row.
Resampler permuting(const std::vector<std::int64_t>& strata);

// Gives each row the x of one of its `count` donors, which are its neighbours in the third
// variable, and as far as it can of one that has not given yet (Runge, 2018).
Resampler permuting_locally(const std::vector<std::int64_t>& donors, std::size_t count);

// Gives each group the x of another of about its size, in that group's order, and from its start
// again if it runs out.
Resampler permuting_groups(const std::vector<std::int64_t>& groups);

// An autoregression for each column of x.
struct Autoregression {
  std::size_t order;
  std::vector<double> coefficients;  // For each column: the intercept, and then lags 1, 2, ...
  std::vector<double> series;        // What was fitted, row by row.
};

// Runs it from a random start with resampled residuals, and then puts each column's own values in
// the order of the result. So x keeps its memory and its marginal laws (Theiler et al., 1992).
Resampler simulating(const Autoregression& model, std::size_t columns);

}  // namespace nearstat
