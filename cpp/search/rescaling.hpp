// Which queries need the Euclidean kernel that rescales, so that the others can keep the fast one.
//
// The two agree on a pair of points whose sum of squares is over 2^-900 and finite, and on
// identical points. So the fast one serves a query unless some other point is within 2^-450 of it
// on every axis, or the search must reach points whose squares overflow.
#pragma once

#include "index/index.hpp"

namespace nearstat {

bool needs_rescaling(const Index& index, const double* query);

// Whether every query does, in a search out to this rank or this radius.
bool rank_needs_rescaling(const Index& index, std::size_t k);
bool radius_needs_rescaling(const Index& index, double radius);

}  // namespace nearstat
