// With V_j the volume of the ball out to the j-th distance R_j, and M_j the weight of its rows or
// else j, g_j = M_j / V_j is the density estimate of rank j times the weight of all rows (Biau and
// Devroye, Definition 3.1). Everything is in logarithms, since V_j leaves float64 in high
// dimension. `rows` may be null.
#pragma once

#include "estimators/ball_volume.hpp"
#include "estimators/sum_tree.hpp"
#include "search/search.hpp"

namespace nearstat {

// The log of (sum of v_j g_j^power)^(1 / power) over an ascending ladder of ranks (section 5.1),
// and for power zero the sum of v_j log g_j. Where negative weights leave no positive value, the
// first rank's g stands (Remark 6.3).
void log_power_means(Search& search, const BallVolume& volume, const RowWeights* rows,
                     const std::vector<std::size_t>& ladder, const std::vector<double>& weights,
                     double power, double* results);

// Solves sum_i e_i V_j R_j^(2i) = M_j over the ladder (section 6.6). Writes log e_0, and a row of
// the ratios e_i / e_0. Where e_0 is not positive the first rank's g stands, with the other terms
// zero.
void local_expansions(Search& search, const BallVolume& volume, const RowWeights* rows,
                      const std::vector<std::size_t>& ladder, double* log_leading, double* ratios);

}  // namespace nearstat
