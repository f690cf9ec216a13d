// From the caller's coordinates to those that an index stores. A row's result never depends on
// which other rows come with it. The points must be finite. Directions are in direction.hpp.
#pragma once

#include "index/matrix.hpp"

namespace nearstat {

// map * (point - origin).
void map_linearly(const Matrix& points, const double* origin, const Matrix& map, double* mapped,
                  Runtime& runtime);

// Wraps each coordinate into [0, period), where the period is finite, and multiplies it by its
// scale.
void wrap_and_scale(const Matrix& points, const double* periods, const double* scales,
                    double* mapped, Runtime& runtime);

// From (latitude, longitude) in radians to unit vectors in three dimensions.
void map_to_globe(const Matrix& points, double* mapped, Runtime& runtime);

}  // namespace nearstat
