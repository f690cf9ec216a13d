#include "estimators/regression.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/ties.hpp"

namespace nearstat {
namespace {

template <class Neighbourhood>
void write_means(const Responses& y, const Neighbourhood& neighbourhood, double* row) {
  for (std::size_t output = 0; output < y.outputs(); ++output) {
    row[output] = y.mean(neighbourhood, output) * y.unit();
  }
}

// How far, in bandwidths squared, past the nearest point a Gaussian weight can still matter: there
// all points together, with the largest response, fall below 1e-13 of a typical response's weight.
double gaussian_reach(const Responses& y) {
  constexpr std::size_t kSample = 101;
  double orders = 0;
  for (std::size_t output = 0; output < y.outputs(); ++output) {
    const double* values = y.column(output);
    double largest = 0;
    for (std::size_t slot = 0; slot < y.size(); ++slot) {
      largest = std::max(largest, std::abs(values[slot]));
    }
    std::vector<double> sizes;
    for (std::size_t i = 0; i < kSample; ++i) {
      const double size = std::abs(values[i * y.size() / kSample]);
      if (size > 0) sizes.push_back(size);
    }
    if (sizes.empty()) continue;
    std::sort(sizes.begin(), sizes.end());
    orders = std::max(orders, std::log(largest) - std::log(sizes[sizes.size() / 2]));
  }
  return 2 * (30 + std::log(static_cast<double>(y.size())) + orders);
}

// weigh(query, distances) replaces each distance within the query's radius with its weight.
template <class Weigh>
void regress_within(Search& search, const Responses& y, const Radii& radii, const Weigh& weigh,
                    double* estimates) {
  const RowWeights* rows = y.row_weights();
  search.run_within(radii, [&, weights = std::vector<double>()](
                               Query query, Neighbours found,
                               const std::vector<Copies>& copies) mutable {
    weights.resize(found.size() + copies.size());
    double* copy_weights = weights.data() + found.size();
    for (std::size_t i = 0; i < found.size(); ++i) weights[i] = found[i].distance;
    for (std::size_t i = 0; i < copies.size(); ++i) copy_weights[i] = copies[i].distance;
    weigh(query, weights);
    double total = sum_of(found.size(), [&](std::size_t i) {
      return rows == nullptr ? weights[i] : weights[i] * rows->plain[found[i].slot];
    });
    total += sum_of(copies.size(), [&](std::size_t i) {
      const Ball::Run run = copies[i].slots;
      return copy_weights[i] * (rows == nullptr ? run.end - run.begin : rows->plain.sum(run));
    });
    for (std::size_t output = 0; output < y.outputs(); ++output) {
      const SumTree& sums = y.sums(output);
      const double sum =
          sum_of(found.size(), [&](std::size_t i) { return weights[i] * sums[found[i].slot]; }) +
          sum_of(copies.size(),
                 [&](std::size_t i) { return copy_weights[i] * sums.sum(copies[i].slots); });
      estimates[query.id * y.outputs() + output] = sum / total * y.unit();
    }
  });
}

}  // namespace

void regress(Search& search, const Responses& y, const WeightRule& rule, double* estimates) {
  // A few responses are cheap to sum in rank order, which fixes even the last bit.
  run_rule(search, rule, y.row_weights(), kMostSummedByRank, [&](Query query, const auto& near) {
    write_means(y, near, estimates + query.id * y.outputs());
  });
}

void regress_ranked(const double* values, std::size_t queries, std::size_t outputs,
                    const WeightRule& rule, double* estimates) {
  const std::vector<Neighbour> ranks(rule.k);
  Weigher weigh(nullptr);
  const Weighted weighted = weigh(rule, {{ranks.data(), rule.k}});
  for (std::size_t i = 0; i < queries * outputs; ++i) {
    const double* first = values + i / outputs * rule.k * outputs + i % outputs;
    const auto sum = [&](double unit) {
      return sum_of(
                 rule.k,
                 [&](std::size_t j) { return weighted.weights[j] * (first[j * outputs] / unit); }) /
             weighted.total * unit;
    };
    estimates[i] = sum(1);
    if (!std::isfinite(estimates[i])) estimates[i] = sum(Responses::kLargeUnit);
  }
}

void regress_with_error(Search& search, const Responses& y, const WeightRule& rule,
                        double* estimates, double* errors, double* squares) {
  WeightRule equal;
  equal.k = std::max<std::size_t>(rule.k, 2);
  equal.average_ties = rule.average_ties;
  search.run({equal.k, {}, rule.average_ties},
             [&, weigh = Weigher(y.row_weights())](Query query, const Found& found) mutable {
               const std::size_t row = query.id * y.outputs();
               const Weighted weighted = weigh(rule, found);
               write_means(y, weighted, estimates + row);
               squares[query.id] = weighted.sum_of_squares();
               const double factor = std::sqrt(squares[query.id]) * y.unit();
               const Weighted plain = weigh(equal, found);
               const double freedom = std::sqrt(std::max(1 - plain.sum_of_squares(), 0x1p-52));
               for (std::size_t output = 0; output < y.outputs(); ++output) {
                 errors[row + output] = factor * (y.deviation(plain, output) / freedom);
               }
             });
}

void running_means(Search& search, const Responses& y, std::size_t k, bool average_ties,
                   double* means) {
  const RowWeights* rows = y.row_weights();
  search.run({k, {}, average_ties}, [&](Query query, const Found& found) {
    double* mean = means + query.id * y.outputs() * k;
    for (std::size_t output = 0; output < y.outputs(); ++output) {
      const SumTree& values = y.sums(output);
      double sum = 0;
      double mass = 0;
      // Each rank of a run gets an equal part of the whole set that ties there.
      const auto add = [&](std::size_t first, std::size_t last, const Ball* rim) {
        const auto size = static_cast<double>(rim == nullptr ? last - first : rim->size);
        double tied_sum = rim == nullptr ? 0 : values.sum(*rim);
        double tied_mass = rim == nullptr ? 0 : mass_of(*rim, rows);
        for (std::size_t rank = first; rim == nullptr && rank < last; ++rank) {
          tied_sum += values[found.ranked[rank].slot];
          tied_mass += rows == nullptr ? 1 : rows->plain[found.ranked[rank].slot];
        }
        for (std::size_t rank = first; rank < last; ++rank) {
          *mean++ = (sum += tied_sum / size) / (mass += tied_mass / size) * y.unit();
        }
      };
      if (average_ties) for_each_tie(found, add);
      for (std::size_t rank = 0; !average_ties && rank < k; ++rank) add(rank, rank + 1, nullptr);
    }
  });
}

void kernel_regress(Search& search, const Responses& y, Window window, double bandwidth,
                    double* estimates) {
  if (window == Window::naive) {
    search.run_within({&bandwidth, 1}, [&](Query query, const Ball& ball) {
      write_means(y, ball, estimates + query.id * y.outputs());
    });
    return;
  }
  if (window == Window::epanechnikov) {
    const auto weigh = [=](Query /*query*/, std::vector<double>& distances) {
      for (double& value : distances) value = 1 - (value / bandwidth) * (value / bandwidth);
    };
    regress_within(search, y, {&bandwidth, 1, false}, weigh, estimates);
    return;
  }
  // Other weights are taken relative to the nearest point's, so that they stay in range.
  std::vector<double> nearest(search.size());
  std::vector<double> radii(search.size());
  const double reach = bandwidth * std::sqrt(gaussian_reach(y));
  search.run_ladder({1}, [&](Query query, const double* distance) {
    nearest[query.id] = *distance;
    radii[query.id] = std::hypot(*distance, reach);
  });
  if (window == Window::inverse) std::fill(radii.begin(), radii.end(), bandwidth);
  const auto weight = [&](Query query, double distance) {
    const double least = nearest[query.id];
    if (distance == least) return 1.0;
    if (window == Window::inverse) return least / distance;
    return std::exp(-0.5 * ((distance - least) / bandwidth) * ((distance + least) / bandwidth));
  };
  const auto weigh = [&](Query query, std::vector<double>& distances) {
    for (double& value : distances) value = weight(query, value);
  };
  regress_within(search, y, {radii.data(), radii.size()}, weigh, estimates);
}

void kernel_regress(Search& search, const Responses& y, const WeightRule::Kernel& kernel,
                    double bandwidth, double* estimates) {
  const auto weigh = [&](Query /*query*/, std::vector<double>& distances) {
    for (double& value : distances) value /= bandwidth;
    if (!distances.empty()) kernel(distances.data(), distances.size());
  };
  regress_within(search, y, {&bandwidth, 1}, weigh, estimates);
}

}  // namespace nearstat
