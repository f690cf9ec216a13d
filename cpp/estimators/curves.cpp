#include "estimators/curves.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {
namespace {

// Past this many spreads a value is compressed to its logarithm, so that it cannot tilt a plane.
constexpr double kLinearReach = 4;
constexpr double kNanosecondsPerValue = 15;

double compress(double x) {
  const double near = std::clamp(x, -kLinearReach, kLinearReach);
  return x == near ? x : near + std::asinh(x - near);
}

}  // namespace

double Curve::operator()(double x) const {
  if (std::isnan(x)) return at_gap * scale;
  if (values.empty()) return compress(std::clamp(x, knots.front(), knots.back())) * scale;
  if (x <= knots.front()) return values.front() * scale;
  if (x >= knots.back()) return values.back() * scale;
  // A binary search with no branch to mispredict.
  std::size_t at = 0;
  for (std::size_t left = knots.size() - 1; left > 1; left -= left / 2) {
    at += knots[at + left / 2] <= x ? left / 2 : 0;
  }
  const double slope = (values[at + 1] - values[at]) / (knots[at + 1] - knots[at]);
  return (x == knots[at] ? values[at] : slope * (x - knots[at]) + values[at]) * scale;
}

void apply_curves(const std::vector<Curve>& curves, const Matrix& features, double* table,
                  Runtime& runtime) {
  const std::size_t width = curves.size();
  runtime.for_pieces(features.rows, kNanosecondsPerValue * static_cast<double>(width + 1),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t j = 0; j < width; ++j) {
                         for (std::size_t i = begin; i < end; ++i) {
                           table[i * width + j] = curves[j](features[i][curves[j].feature]);
                         }
                       }
                     });
}

}  // namespace nearstat
