// Each row's term in an entropy or a divergence (Biau and Devroye, section 7.2).
#pragma once

#include "estimators/ball_volume.hpp"
#include "estimators/sum_tree.hpp"
#include "search/search.hpp"

namespace nearstat {

// With V_j the volume of the ball that reaches rank j, and w_j the mean weight of its rows, writes
// for each query and each row of `mixtures` the sum over the ladder of mixture_j log(V_j / w_j).
// A ball of no volume gives a result that is not finite. `weights` may be null.
void log_volumes(Search& search, const BallVolume& volume, const RowWeights* weights,
                 const std::vector<std::size_t>& ladder, const Matrix& mixtures, double* terms);

// For each query, the mean of log(R_k / R_j) over j < k, whose expectation is one over the
// dimension (Levina and Bickel, 2004).
void dimension_terms(Search& search, std::size_t k, double* terms);

// For each row of the index, how many queries have it among their k nearest.
void neighbour_counts(Search& search, std::size_t k, std::int64_t* counts);

}  // namespace nearstat
