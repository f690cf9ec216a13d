// How often a row's neighbours are from its own sample (Schilling, 1986; Henze, 1988).
#pragma once

#include "search/search.hpp"

namespace nearstat {

struct TwoSampleResults {
  double* shares_of_second;  // For each row, among its neighbours.
  double* statistics;        // The samples' own, and then one for each permutation.
};

// For a search of all the index's own rows. `is_second` has an entry for each.
void two_sample_statistics(Search& search, std::size_t k, const bool* is_second, std::uint64_t seed,
                           std::size_t permutations, const TwoSampleResults& results);

}  // namespace nearstat
