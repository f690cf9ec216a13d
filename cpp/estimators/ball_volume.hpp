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
  // What a sphere's curvature or an axis's period adds, at even steps from `first` to `last`. These
  // are steps of R for the cosine distance, and of log R for a norm. The last step's slope goes on.
  std::vector<double> corrections;
  double first = 0;
  double last = 0;

  double log_of(double radius) const {
    if (kind == Space::Kind::arc) return 2 * std::log(std::sin(radius / 2));
    const double log_radius = std::log(radius);
    if (corrections.size() < 2 || !std::isfinite(log_radius)) return exponent * log_radius;
    const auto steps = static_cast<double>(corrections.size() - 1);
    const double at = kind == Space::Kind::norm ? log_radius : radius;
    const double position = std::max((at - first) / (last - first), 0.0) * steps;
    const auto below = static_cast<std::size_t>(std::min(position, steps - 1));
    return exponent * log_radius + corrections[below] +
           (position - static_cast<double>(below)) * (corrections[below + 1] - corrections[below]);
  }
};

}  // namespace nearstat
