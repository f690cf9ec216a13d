// With R_j the j-th distance, g_j = j / R_j^d is the density estimate of rank j times n V (Biau and
// Devroye, Definition 3.1). Everything is in logarithms, since R^d leaves float64 in high
// dimension.
#pragma once

#include "search/search.hpp"

namespace nearstat {

// The log of (sum of v_j g_j^power)^(1 / power) over an ascending ladder of ranks (section 5.1),
// and for power zero the sum of v_j log g_j, which is also each row's term in an entropy
// (section 7.2). Where negative weights leave no positive value, the first rank's g stands
// (Remark 6.3).
void log_power_means(Search& search, const std::vector<std::size_t>& ladder,
                     const std::vector<double>& weights, double power, double* results);

// Solves sum_i e_i R_j^(d + 2i) = j over the ladder (section 6.6). Writes log e_0, and a row of the
// ratios e_i / e_0. Where e_0 is not positive the first rank's g stands, with the other terms zero.
void local_expansions(Search& search, const std::vector<std::size_t>& ladder, double* log_leading,
                      double* ratios);

}  // namespace nearstat
