// The risk of many weight rules from one search (Biau and Devroye, sections 16.2 and 16.3).
// `weights` has one for each query, or is null.
#pragma once

#include "estimators/loss_sums.hpp"
#include "estimators/responses.hpp"
#include "estimators/votes.hpp"

namespace nearstat {

// The loss is the squared error, averaged over the outputs. `targets` has a row for each query.
Risks squared_risks(Search& search, const Responses& y, const std::vector<WeightRule>& rules,
                    const Matrix& targets, const double* weights);

// The Brier score is the squared error of the shares, summed over the classes.
enum class LabelLoss : std::uint8_t { zero_one, brier };

// `targets` has a class number for each query, or any other number for a class that is unknown.
Risks label_risks(Search& search, const Labels& labels, const std::vector<WeightRule>& rules,
                  LabelLoss loss, const std::int64_t* targets, const double* weights);

}  // namespace nearstat
