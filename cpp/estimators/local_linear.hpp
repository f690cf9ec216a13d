// Ridge fits of a plane to each query's neighbours (Stone, 1977; Biau and Devroye, ch. 14).
//
// A neighbour at distance r has the weight (1 - (r / h)^3)^3, for h = 1.05 times the k-th distance,
// times its row's. The intercept is free. The slopes are penalised by `ridge` times the mean local
// variance of the columns. The estimate is clipped to the range of the neighbours' responses.
#pragma once

#include "estimators/responses.hpp"

namespace nearstat {

struct LocalLadder {
  std::vector<std::size_t> ks;  // Ascending.
  std::vector<double> ridges;   // Infinity gives the weighted mean.
  bool average_ties;
};

// Tables with an entry for each query, k, ridge and output, in that order. All but the first may be
// null.
struct LocalResults {
  double* estimates;
  double* noises = nullptr;     // The standard deviation of the responses about the plane.
  double* errors = nullptr;     // That of the estimate.
  double* gradients = nullptr;  // With a further axis for the columns.
};

// One search serves the whole ladder, and one set of moments all the ridges of a k.
void local_linear(Search& search, const Responses& y, const LocalLadder& ladder,
                  const LocalResults& results);

}  // namespace nearstat
