// The residual variance, from the differences between neighbours' responses (Biau and Devroye,
// section 9.1). `targets` has each query's own responses, which like y must be at most 2 in size.
// Squares and products are averaged over the outputs, and with `average_ties` over the orders
// of the rows.
#pragma once

#include "estimators/responses.hpp"

namespace nearstat {

// Writes for each query the sum over the ranks j of w_j (target - Y_j)^2 / 2.
//
// A pair's term varies with the rows at both of its ends. So `as_neighbour` gets, for each row of
// the index, the sum of w_j ((target - Y_j)^2 / 2 - centre) times the query's weight over the
// queries that have it at a rank j, and `squares` the sum of the squares of each query's summands.
struct DifferenceTerms {
  double* terms;
  double* squares;
  double* as_neighbour;
};
void difference_terms(Search& search, const Responses& y, const Matrix& targets, bool average_ties,
                      const double* query_weights, const std::vector<double>& rank_weights,
                      const std::vector<double>& centres, const DifferenceTerms& results);

// For each query and j = 1..k: (target - Y_j)^2 / 2. It is for a few queries, to find the centres.
void halved_squares(Search& search, const Responses& y, const Matrix& targets, bool average_ties,
                    std::size_t k, double* halves);

// For each query, (target - Y_1)(target - Y_2).
void product_terms(Search& search, const Responses& y, const Matrix& targets, bool average_ties,
                   double* terms);

}  // namespace nearstat
