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
  const double listed =
      sum_of(neighbours.size(), [&](std::size_t i) { return square(weights[i]); });
  if (rim == nullptr) return listed;
  return listed + square(rim_weight) * (row_weights == nullptr ? static_cast<double>(rim->size)
                                                               : row_weights->squared.sum(*rim));
}

Weighted Weigher::operator()(const WeightRule& rule, const Found& found) {
  Weighted weighted = weigh_ranks(rule, found);
  if (row_weights_ == nullptr || weigh_rows(weighted)) return weighted;
  // Heavy rows at ranks of negative weight have left no positive total.
  weighted = weigh_ranks({WeightRule::Kind::uniform, rule.k, rule.average_ties, {}, {}}, found);
  weigh_rows(weighted);
  return weighted;
}

bool Weigher::weigh_rows(Weighted& weighted) {
  const std::size_t count = weighted.neighbours.size();
  if (weights_.size() < count) weights_.resize(count);
  weighted.total = sum_of(count, [&](std::size_t i) {
    return weights_[i] = weighted.weights[i] * row_weights_->plain[weighted.neighbours[i].slot];
  });
  if (weighted.rim != nullptr)
    weighted.total += weighted.rim_weight * mass_of(*weighted.rim, row_weights_);
  weighted.weights = weights_.data();
  weighted.row_weights = row_weights_;
  return weighted.total > 0;
}

Weighted Weigher::weigh_ranks(const WeightRule& rule, const Found& found) {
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
    if (rule.kind == WeightRule::Kind::by_query) {
      if ((found.query + 1) * rule.k > rule.rank_weights.size())
        throw std::invalid_argument("A query has no weights.");
      std::copy_n(&rule.rank_weights[found.query * rule.k], rule.k, weights_.begin());
      weighted.total = total_of(weights_.data(), rule.k);
    } else if (rule.kind != WeightRule::Kind::uniform) {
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
      weighted.rim_weight = share / static_cast<double>(found.rim->size);
      weighted.neighbours.count = first;
      return;
    }
    if (last > k) weights_.resize(last);
    std::fill_n(&weights_[first], last - first, share / static_cast<double>(last - first));
    weighted.neighbours.count = last;
  }
}

}  // namespace nearstat
