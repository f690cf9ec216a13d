// The information between y and rearrangements of x, for tests and for the bias of a series. Each
// rearrangement is one task, and none depends on the thread count.
#pragma once

#include "estimators/information.hpp"

namespace nearstat {

// order(i, rows) writes, for resample i, which row of x each row gets.
using Rearrangement = std::function<void(std::size_t, std::vector<Row>&)>;

// Writes the mean of the terms for each resample. `weights` may be null.
void resample(const InformationTerms& terms, const Variable& x, const double* weights,
              const Rearrangement& order, std::size_t count, double* means, Runtime& runtime);

// Moves x along, by one of `shifts` each time, and around the end.
Rearrangement shifting(const std::vector<std::size_t>& shifts);

// Permutes x within each stratum. `strata` has a number below n for each of the n rows.
Rearrangement permuting(const std::int64_t* strata, std::size_t n, std::uint64_t seed);

// Gives each row the x of one of its `count` donors, which are its neighbours in the third
// variable, and as far as it can of one that has not given yet (Runge, 2018).
Rearrangement permuting_locally(const std::int64_t* donors, std::size_t count, std::uint64_t seed);

}  // namespace nearstat
