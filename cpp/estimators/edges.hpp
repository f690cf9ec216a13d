// The density estimate near the edges of the data.
//
// A ball that crosses an edge is partly empty, and what it holds lies to one side of the query. So
// along each axis on which it does, the density is fitted as exp(b t) on the part of the ball that
// is inside, with b such that the neighbours' mean is matched: a local likelihood (Loader, 1996).
// The axes' corrections multiply, which is exact for one axis and for the max-norm.
#pragma once

#include <array>

#include "estimators/ball_volume.hpp"
#include "estimators/responses.hpp"

namespace nearstat {

struct Edges {
  const Responses* coordinates;  // The index's own points, as responses.
  // For each axis: its two ends, and how much further each might lie.
  std::vector<std::array<double, 4>> axes;
};

// Writes log g_k, as in density.hpp, and its variance. `slopes` gets the size of the bias that the
// neighbours' lying to one side shows along the other axes. `rows` and `edges` may be null.
void edge_densities(Search& search, const BallVolume& volume, const RowWeights* rows,
                    const Edges* edges, std::size_t k, double* logs, double* variances,
                    double* slopes);

}  // namespace nearstat
