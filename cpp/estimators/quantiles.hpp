#pragma once

#include "estimators/responses.hpp"

namespace nearstat {

// For each query, level and output: the least response at which the neighbours' weight reaches that
// share of its total. A negative weight counts as none.
void quantiles(Search& search, const Responses& y, const WeightRule& rule,
               const std::vector<double>& levels, double* results);

}  // namespace nearstat
