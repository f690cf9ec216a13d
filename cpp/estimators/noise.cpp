#include "estimators/noise.hpp"

#include <atomic>
#include <cmath>

namespace nearstat {
namespace {

double mean_product(const Responses& y, const double* target, const Neighbour& a,
                    const Neighbour& b) {
  const auto product = [&](std::size_t output) {
    return (target[output] - y.column(output)[a.slot]) *
           (target[output] - y.column(output)[b.slot]);
  };
  return sum_of(y.outputs(), product) / static_cast<double>(y.outputs());
}

}  // namespace

void difference_terms(Search& search, const Responses& y, const Matrix& targets,
                      const double* query_weights, const std::vector<double>& rank_weights,
                      const std::vector<double>& centres, const DifferenceTerms& results) {
  // Sums in fixed point do not depend on the order in which threads add to them. No summand is over
  // 8 |w_j| times a weight below 2, and no row has more of them than there are queries.
  double heaviest = 0;
  for (const double weight : rank_weights) heaviest = std::max(heaviest, std::abs(weight));
  const double scale = 0x1p57 / heaviest / static_cast<double>(search.size());
  std::vector<std::atomic<std::int64_t>> sums(y.size());
  search.run({rank_weights.size(), {}}, [&](Query query, const Found& found) {
    __builtin_prefetch(targets[query.upcoming_id]);
    const double own_weight = query_weights == nullptr ? 1 : query_weights[query.id];
    double term = 0;
    double squares = 0;
    for (std::size_t j = 0; j < rank_weights.size(); ++j) {
      const double half = mean_product(y, targets[query.id], found.ranked[j], found.ranked[j]) / 2;
      const double summand = own_weight * rank_weights[j] * (half - centres[j]);
      term += rank_weights[j] * half;
      squares += summand * summand;
      sums[found.ranked[j].slot].fetch_add(static_cast<std::int64_t>(summand * scale),
                                           std::memory_order_relaxed);
    }
    results.terms[query.id] = term;
    results.squares[query.id] = squares;
  });
  for (std::size_t slot = 0; slot < y.size(); ++slot) {
    results.as_neighbour[search.index().rows()[slot]] =
        static_cast<double>(sums[slot].load()) / scale;
  }
}

void halved_squares(Search& search, const Responses& y, const Matrix& targets, std::size_t k,
                    double* halves) {
  search.run({k, {}}, [&](Query query, const Found& found) {
    for (std::size_t j = 0; j < k; ++j) {
      halves[query.id * k + j] =
          mean_product(y, targets[query.id], found.ranked[j], found.ranked[j]) / 2;
    }
  });
}

void product_terms(Search& search, const Responses& y, const Matrix& targets, double* terms) {
  search.run({2, {}}, [&](Query query, const Found& found) {
    terms[query.id] = mean_product(y, targets[query.id], found.ranked[0], found.ranked[1]);
  });
}

}  // namespace nearstat
