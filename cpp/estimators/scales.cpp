#include "estimators/scales.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/wide.hpp"

namespace nearstat {
namespace {

// Sums are taken by task, so that they do not depend on the threads.
constexpr std::size_t kTasks = 32;

class SoftQuery {
 public:
  SoftQuery(const SoftRule& rule, const std::vector<double>& factors)
      : rule_(rule),
        factors_(factors),
        d_(rule.points.columns),
        terms_(rule.k * d_),
        distances_(rule.k),
        weights_(rule.k),
        pulls_(rule.k) {}

  // Adds to the derivatives, the error and the total weight, in that order.
  void add(std::size_t query, double* sums) {
    const auto own = static_cast<std::size_t>(rule_.queries[query]);
    const std::int64_t* rows = rule_.neighbours + query * rule_.k;
    const double mean = measure(own, rows);
    const double sharpness = mean > 0 ? factors_[d_] / mean : 0;
    weigh(rows, sharpness);
    const double mass = weight_of(own);
    sums[d_ + 1] += mass * pull(own, rows);
    sums[d_ + 2] += mass;
    if (sharpness == 0) return;

    const double along = std::inner_product(pulls_.begin(), pulls_.end(), distances_.begin(), 0.0);
    sums[d_] -= mass * sharpness * along;
    for (std::size_t j = 0; j < rule_.k; ++j) {
      const double factor =
          mass * sharpness * (along / (mean * static_cast<double>(rule_.k)) - pulls_[j]);
      for (std::size_t l = 0; l < d_; ++l) sums[l] += factor * terms_[j * d_ + l];
    }
  }

 private:
  double weight_of(std::size_t row) const {
    return rule_.row_weights == nullptr ? 1 : rule_.row_weights[row];
  }

  double measure(std::size_t own, const std::int64_t* rows) {
    const double* point = rule_.points[own];
    double total = 0;
    for (std::size_t j = 0; j < rule_.k; ++j) {
      const double* other = rule_.points[static_cast<std::size_t>(rows[j])];
      double* terms = &terms_[j * d_];
      for (std::size_t l = 0; l < d_; ++l) {
        const double gap = std::abs(other[l] - point[l]);
        terms[l] = factors_[l] * gap * (rule_.squares ? gap : 1);
      }
      total += distances_[j] = std::reduce(terms, terms + d_);
    }
    return total / static_cast<double>(rule_.k);
  }

  void weigh(const std::int64_t* rows, double sharpness) {
    const double nearest = *std::min_element(distances_.begin(), distances_.end());
    double total = 0;
    for (std::size_t j = 0; j < rule_.k; ++j) {
      total += weights_[j] = weight_of(static_cast<std::size_t>(rows[j])) *
                             std::exp(sharpness * (nearest - distances_[j]));
    }
    for (double& weight : weights_) weight /= total;
  }

  // Finds the error's derivative by each neighbour's log-weight, and returns the error.
  double pull(std::size_t own, const std::int64_t* rows) {
    std::fill(pulls_.begin(), pulls_.end(), 0.0);
    double squares = 0;
    for (std::size_t output = 0; output < rule_.responses.columns; ++output) {
      const auto response = [&](std::size_t j) {
        return rule_.responses[static_cast<std::size_t>(rows[j])][output];
      };
      double estimate = 0;
      for (std::size_t j = 0; j < rule_.k; ++j) estimate += weights_[j] * response(j);
      const double error = estimate - rule_.responses[own][output];
      squares += error * error;
      for (std::size_t j = 0; j < rule_.k; ++j) {
        pulls_[j] += 2 * error * weights_[j] * (response(j) - estimate);
      }
    }
    return squares;
  }

  const SoftRule& rule_;
  const std::vector<double>& factors_;
  std::size_t d_;
  std::vector<double> terms_;
  std::vector<double> distances_;
  std::vector<double> weights_;
  std::vector<double> pulls_;
};

}  // namespace

std::vector<double> soft_risk(const SoftRule& rule, const std::vector<double>& logs,
                              Runtime& runtime) {
  std::vector<double> factors(logs.size());
  std::transform(logs.begin(), logs.end(), factors.begin(), [](double x) { return std::exp(x); });
  std::vector<std::vector<double>> parts(kTasks);
  const auto cost = static_cast<double>(rule.query_count * rule.k * (10 + rule.points.columns));
  runtime.for_each(kTasks, cost, [&](std::size_t task) {
    SoftQuery query(rule, factors);
    std::vector<double> sums(logs.size() + 2);
    with_wide_vectors([&] {
      for (std::size_t i = task; i < rule.query_count; i += kTasks) query.add(i, sums.data());
    });
    parts[task] = std::move(sums);
  });
  std::vector<double> totals(logs.size() + 2);
  for (const std::vector<double>& part : parts) {
    for (std::size_t l = 0; l < totals.size(); ++l) totals[l] += part[l];
  }
  const double mass = totals.back();
  totals.pop_back();
  for (double& total : totals) total /= mass;
  return totals;
}

}  // namespace nearstat
