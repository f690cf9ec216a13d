#include "estimators/density.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/rungs.hpp"

namespace nearstat {
namespace {

void write_log_estimates(const BallVolume& volume, const Rung* rungs, std::vector<double>& logs) {
  for (std::size_t j = 0; j < logs.size(); ++j)
    logs[j] = std::log(rungs[j].mass) - volume.log_of(rungs[j].radius);
}

double log_power_mean(const std::vector<double>& logs, const std::vector<double>& weights,
                      double power) {
  if (power == 0) return sum_of(logs.size(), [&](std::size_t j) { return weights[j] * logs[j]; });
  const double dominant = power > 0 ? *std::max_element(logs.begin(), logs.end())
                                    : *std::min_element(logs.begin(), logs.end());
  if (std::isinf(dominant)) return dominant;
  const double sum = sum_of(logs.size(), [&](std::size_t j) {
    return weights[j] * std::exp(power * (logs[j] - dominant));
  });
  return sum > 0 ? dominant + std::log(sum) / power : logs[0];
}

// Turns the values at `nodes` into the coefficients of the polynomial through them, lowest first,
// by way of Newton's divided differences.
void interpolate(const std::vector<double>& nodes, double* values) {
  const std::size_t count = nodes.size();
  for (std::size_t order = 1; order < count; ++order) {
    for (std::size_t j = count - 1; j >= order; --j) {
      values[j] = (values[j] - values[j - 1]) / (nodes[j] - nodes[j - order]);
    }
  }
  for (std::size_t order = count - 1; order-- > 0;) {
    for (std::size_t j = order; j + 1 < count; ++j) values[j] -= nodes[order] * values[j + 1];
  }
}

}  // namespace

void log_power_means(Search& search, const BallVolume& volume, const RowWeights* rows,
                     const std::vector<std::size_t>& ladder, const std::vector<double>& weights,
                     double power, double* results) {
  run_rungs(search, ladder, rows,
            [&, logs = std::vector<double>(ladder.size())](Query query, const Rung* rungs) mutable {
              __builtin_prefetch(results + query.upcoming_id, 1);
              write_log_estimates(volume, rungs, logs);
              const double mean = log_power_mean(logs, weights, power);
              results[query.id] = std::isnan(mean) ? logs[0] : mean;
            });
}

// Dividing equation j by V_j shows the e_i to be the polynomial in R^2 through the g_j.
void local_expansions(Search& search, const BallVolume& volume, const RowWeights* rows,
                      const std::vector<std::size_t>& ladder, double* log_leading, double* ratios) {
  const std::size_t count = ladder.size();
  // The series is in squared lengths, and a cosine distance is half a squared chord already.
  const bool is_square = volume.kind == Space::Kind::cosine;
  run_rungs(search, ladder, rows,
            [&, logs = std::vector<double>(ladder.size()), nodes = std::vector<double>(count)](
                Query query, const Rung* rungs) mutable {
              write_log_estimates(volume, rungs, logs);
              double* terms = ratios + query.id * count;
              for (std::size_t j = 0; j < count; ++j) {
                const double ratio = rungs[j].radius / rungs[0].radius;
                nodes[j] = is_square ? ratio : ratio * ratio;
                terms[j] = std::exp(logs[j] - logs[0]);
              }
              interpolate(nodes, terms);
              const double leading = terms[0];
              const bool usable = leading > 0 && leading < kInfinity;
              log_leading[query.id] = logs[0] + (usable ? std::log(leading) : 0);
              terms[0] = 1;
              const double square = rungs[0].radius * (is_square ? 1 : rungs[0].radius);
              for (std::size_t i = 1; i < count; ++i) {
                terms[i] =
                    usable ? terms[i] / leading / std::pow(square, static_cast<double>(i)) : 0;
              }
            });
}

}  // namespace nearstat
