// Results have a row for each query and a column for each output, unless stated.
#pragma once

#include "estimators/responses.hpp"

namespace nearstat {

// The weighted mean of the neighbours' responses (Biau and Devroye, Definition 8.1).
void regress(Search& search, const Responses& y, const WeightRule& rule, double* estimates);

// The same for neighbours that were found elsewhere: `values` has the responses of each query's k
// nearest, in rank order. The rule must depend on ranks alone.
void regress_ranked(const double* values, std::size_t queries, std::size_t outputs,
                    const WeightRule& rule, double* estimates);

// The same as regress, with the standard error s(x) sqrt(sum of v^2) of Theorem 14.2. s(x) is the
// standard deviation of the responses of the k nearest, or of two if k is one. `squares` gets
// each query's sum of v^2.
void regress_with_error(Search& search, const Responses& y, const WeightRule& rule,
                        double* estimates, double* errors, double* squares);

// For each query, output and j = 1..k: the mean of the j nearest responses.
void running_means(Search& search, const Responses& y, std::size_t k, bool average_ties,
                   double* means);

enum class Window : std::uint8_t { naive, epanechnikov, gaussian, inverse };

// The Nadaraya-Watson estimate (section 10.2). A query whose points all lack weight gets NaN.
void kernel_regress(Search& search, const Responses& y, Window window, double bandwidth,
                    double* estimates);
// The same for any kernel of the distance over the bandwidth, from zero up to and including one.
void kernel_regress(Search& search, const Responses& y, const WeightRule::Kernel& kernel,
                    double bandwidth, double* estimates);

}  // namespace nearstat
