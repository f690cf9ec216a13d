#include "estimators/weights.hpp"

#include <algorithm>

namespace nearstat {
namespace {

double total_of(const double* weights, std::size_t count) {
  return sum_of(count, [&](std::size_t i) { return weights[i]; });
}

// Keeps what each addition rounds off, so that votes tied in exact arithmetic stay tied.
double careful_total_of(const double* weights, std::size_t count) {
  double sum = 0;
  double lost = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double term = weights[i] - lost;
    const double next = sum + term;
    lost = (next - sum) - term;
    sum = next;
  }
  return sum;
}

}  // namespace

void epanechnikov(double* ratios, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) ratios[i] = 1 - ratios[i] * ratios[i];
}

void tricube(double* ratios, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const double rest = 1 - ratios[i] * ratios[i] * ratios[i];
    ratios[i] = rest * rest * rest;
  }
}

double Weighted::sum_of_squares() const {
  const auto square = [&](double weight) { return (weight / total) * (weight / total); };
  return sum_of(neighbours.size(), [&](std::size_t i) { return square(weights[i]); }) +
         rim_size() * square(rim_weight);
}

Weighted Weigher::operator()(const WeightRule& rule, const Found& found) {
  Weighted weighted{{found.ranked.data, rule.k}};
  if (rule.kind == WeightRule::Kind::by_rank) {
    if (summed_rule_ != &rule) summed_total_ = total_of(rule.rank_weights.data(), rule.k);
    summed_rule_ = &rule;
    weighted.total = summed_total_;
    weighted.weights = rule.rank_weights.data();
    if (!rule.average_ties) return weighted;
    weights_ = rule.rank_weights;
  } else {
    weights_.resize(rule.k);
    if (rule.kind != WeightRule::Kind::uniform) {
      weigh_by_distance(rule, weighted.neighbours);
      weighted.total = total_of(weights_.data(), rule.k);
    }
    if (!(weighted.total > 0)) {
      std::fill(weights_.begin(), weights_.end(), 1.0);
      weighted.total = static_cast<double>(rule.k);
    }
  }
  if (rule.average_ties) share_among_ties(found, weighted);
  weighted.weights = weights_.data();
  return weighted;
}

// Ratios of distances, which neither overflow nor depend on the unit. Equal distances, zero or
// infinite ones too, have ratio one.
void Weigher::weigh_by_distance(const WeightRule& rule, Neighbours nearest) {
  const auto ratio = [](double a, double b) { return a == b ? 1 : a / b; };
  for (std::size_t i = 0; i < rule.k; ++i) {
    weights_[i] = rule.kind == WeightRule::Kind::inverse_distance
                      ? ratio(nearest[0].distance, nearest[i].distance)
                      : ratio(nearest[i].distance, nearest.back().distance);
  }
  if (rule.kind == WeightRule::Kind::by_kernel) rule.kernel(weights_.data(), rule.k);
}

void Weigher::share_among_ties(const Found& found, Weighted& weighted) {
  const Neighbours ranked = found.ranked;
  const std::size_t k = weighted.neighbours.size();
  for (std::size_t first = 0, last = 0; first < k; first = last) {
    while (last < ranked.size() && ranked[last].distance == ranked[first].distance) ++last;
    const double share = careful_total_of(&weights_[first], std::min(last, k) - first);
    if (last == ranked.size() && found.rim != nullptr) {
      weighted.rim = found.rim;
      weighted.rim_weight = share / weighted.rim_size();
      weighted.neighbours.count = first;
      return;
    }
    if (last > k) weights_.resize(last);
    std::fill_n(&weights_[first], last - first, share / static_cast<double>(last - first));
    weighted.neighbours.count = last;
  }
}

}  // namespace nearstat
