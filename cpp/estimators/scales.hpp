// The leave-one-out risk of a soft neighbour rule, and its gradient in the columns' scales.
//
// A query's neighbour j is at D_j = sum over the columns l of a_l |gap_jl|^p, and has the weight
// exp(-c D_j / mean D) times its row's. The neighbours themselves are held fixed.
#pragma once

#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

struct SoftRule {
  Matrix points;
  Matrix responses;
  const double* row_weights;       // May be null.
  const std::int64_t* queries;     // Rows of `points`.
  const std::int64_t* neighbours;  // k rows for each query.
  std::size_t query_count;
  std::size_t k;
  bool squares;  // Whether p is 2, and not 1.
};

// `logs` has log a_l for each column, and then log c. Returns the derivatives of the mean squared
// error by each of them, and then that error.
std::vector<double> soft_risk(const SoftRule& rule, const std::vector<double>& logs,
                              Runtime& runtime);

}  // namespace nearstat
