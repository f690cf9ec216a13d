#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "index/space.hpp"

namespace nearstat {

// The logarithm of a ball's volume by its radius R, up to a constant that the caller adds.
struct BallVolume {
  Space::Kind kind = Space::Kind::norm;
  // The power of R for a norm or the cosine distance.
  double exponent = 1;
  // For the cosine distance: what the sphere's curvature adds, at even steps of R from 0 to 2.
  std::vector<double> curvature;

  double log_of(double radius) const {
    if (kind == Space::Kind::arc) return 2 * std::log(std::sin(radius / 2));
    const double flat = exponent * std::log(radius);
    if (curvature.size() < 2) return flat;
    const double position = std::min(radius / 2, 1.0) * static_cast<double>(curvature.size() - 1);
    const std::size_t below = std::min(static_cast<std::size_t>(position), curvature.size() - 2);
    return flat + curvature[below] +
           (position - static_cast<double>(below)) * (curvature[below + 1] - curvature[below]);
  }
};

}  // namespace nearstat
