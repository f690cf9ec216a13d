// The density estimate near the edges of the data.
//
// A ball that crosses an edge is partly empty, and what it holds lies to one side of the query. So
// along each axis on which it does, the density is fitted as exp(b t) on the part of the ball that
// is inside, with b such that the neighbours' mean is matched: a local likelihood (Loader, 1996).
// The axes' corrections multiply, which is exact for one axis and for the max-norm.
//
// An edge that follows no axis, such as the rim of a disc, shows as an empty cap of the ball,
// opposite the neighbours' mean. The same fit is then made along that direction.
#pragma once

#include <array>

#include "estimators/ball_volume.hpp"
#include "estimators/responses.hpp"

namespace nearstat {

struct Edges {
  const Responses* coordinates;  // The index's own points, as responses.
  // For each axis: its two ends, and how much further each might lie.
  std::vector<std::array<double, 4>> axes;
  bool curved;  // Whether to look for edges that follow no axis. It takes the Euclidean distance.
};

// Writes four values for each query: log g_k, as in density.hpp; its variance; the size of the bias
// that the neighbours' lying to one side shows along the other axes; and the ball's radius. `rows`
// and `edges` may be null.
void edge_densities(Search& search, const BallVolume& volume, const RowWeights* rows,
                    const Edges* edges, std::size_t k, double* results);

}  // namespace nearstat
