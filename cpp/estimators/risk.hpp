// The risk of many weight rules from one search (Biau and Devroye, sections 16.2 and 16.3).
#pragma once

#include "estimators/responses.hpp"
#include "estimators/votes.hpp"

namespace nearstat {

// For each rule, the mean over the queries of the loss and of its square.
struct Risks {
  std::vector<double> loss;
  std::vector<double> squared_loss;
};

// The loss is the squared error, averaged over the outputs. `targets` has a row for each query.
Risks squared_risks(Search& search, const Responses& y, const std::vector<WeightRule>& rules,
                    const Matrix& targets);

// `targets` has a class number for each query, or any other number for a class that is unknown.
Risks zero_one_risks(Search& search, const Labels& labels, const std::vector<WeightRule>& rules,
                     const std::int64_t* targets);

}  // namespace nearstat
