// How far a row lies from the others.
#pragma once

#include "estimators/sum_tree.hpp"
#include "search/search.hpp"

namespace nearstat {

// The root mean square distance of the k nearest (Chazal, Cohen-Steiner and Merigot, 2011).
// `weights` may be null.
void distances_to_measure(Search& search, std::size_t k, const RowWeights* weights,
                          double* results);

// What the local outlier factor (Breunig et al., 2000) knows of each row of an index of distinct
// rows. A row stands for `copies` of itself, and those count as its neighbours too.
struct Reachability {
  const double* copies;
  double* kth_distances;
  double* mean_reaches;  // One over the local reachability density.
};

// For a search of all the index's own rows. Fills in `known`.
void fit_outlier_factors(Search& search, std::size_t k, const Reachability& known, double* factors);
// For new rows.
void outlier_factors(Search& search, std::size_t k, const double* copies,
                     const double* kth_distances, const double* mean_reaches, double* factors);

}  // namespace nearstat
