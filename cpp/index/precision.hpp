// Whether the filter's copy of the points should be in bytes, or in 16 bits.
#pragma once

#include "index/tiles.hpp"

namespace nearstat {

// What bytes would save a query that meets so many points, if they blurred few distances. It is
// counted in points measured, and is not positive where bytes cannot serve.
double saved_by_bytes(const Index& index, double reached, std::size_t k);

// By a trial on a few points. It needs only the tiles' slots and frames.
bool bytes_pay(const Index& index, const Tiles& tiles, std::size_t k, Runtime& runtime);

}  // namespace nearstat
