// Local linear fits for the table models: of the responses, and of what a trend leaves of them.
//
// The trend comes in layers, each fitted without one fold of the rows. A query names the layer that
// it uses for all its neighbours, so that a row which is left out is unknown to the trend as well.
#pragma once

#include "estimators/local_linear.hpp"

namespace nearstat {

struct AdjustedSample {
  Matrix responses;            // For each row of the index, its outputs.
  Matrix trends;               // For each row, the outputs of each layer in turn.
  const std::int64_t* layers;  // For each query; or null for the last layer.
  const RowWeights* weights;   // May be null.
  double decay;                // See Design::weigh.
};

// What follows the two estimates of each output: the spread of the residuals about their mean, the
// sum of the neighbours' squared shares, and the k-th distance.
constexpr std::size_t kAdjustedDetails = 3;

// For each query, k and ridge: the fit of each response, that of each residual, and the details.
void adjusted_fits(Search& search, const AdjustedSample& sample, const LocalLadder& ladder,
                   double* results);

struct Share {
  Row row;
  double weight;
};

// For each query, its neighbours' shares in the fit at the ladder's first k and ridge. The rest of
// the neighbours out to its last k follow with no weight.
std::vector<std::vector<Share>> neighbour_shares(Search& search, const RowWeights* weights,
                                                 double decay, const LocalLadder& ladder);

}  // namespace nearstat
