// Functions of one column each, which turn a table's features into coordinates.
#pragma once

#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

// Straight lines between knots, and constant beyond them.
struct Curve {
  std::size_t feature;
  std::vector<double> knots;   // Ascending.
  std::vector<double> values;  // One for each knot. With none, see `compress`.
  double at_gap;               // The value for NaN.
  double scale;                // Multiplies the result.

  double operator()(double x) const;
};

// The table has a row for each row of `features`, and a column for each curve.
void apply_curves(const std::vector<Curve>& curves, const Matrix& features, double* table,
                  Runtime& runtime);

}  // namespace nearstat
