#include "jobs/outliers.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {
namespace {

// The mean of value(rank) over a query's k neighbours and their copies, and `twins` of its own,
// which have the value `own`.
template <class RowAt, class Value>
double mean_over(std::size_t k, const double* copies, double twins, double own, const RowAt& row_at,
                 const Value& value) {
  double total = twins > 0 ? twins * own : 0;
  for (std::size_t rank = 0; rank < k; ++rank) {
    total += copies[row_at(rank)] * value(rank);
    twins += copies[row_at(rank)];
  }
  return total / twins;
}

// Two reaches of zero are equal densities.
double ratio(double a, double b) { return a == b ? 1 : a / b; }

}  // namespace

void distances_to_measure(Search& search, std::size_t k, const RowWeights* weights,
                          double* results) {
  search.run({k, {}}, [=](Query query, const Found& found) {
    const double unit = found.ranked.back().distance;
    double squares = 0;
    double mass = 0;
    for (const Neighbour& one : found.ranked) {
      const double weight = weights == nullptr ? 1 : weights->plain[one.slot];
      squares += weight * ratio(one.distance, unit) * ratio(one.distance, unit);
      mass += weight;
    }
    results[query.id] = unit * std::sqrt(squares / mass);
  });
}

void fit_outlier_factors(Search& search, std::size_t k, const Reachability& known,
                         double* factors) {
  // In slot order, in which a row's neighbours are near it in memory too.
  const std::size_t n = search.size();
  const Row* rows = search.index().rows();
  Buffer<Slot> slot_of(n);
  Buffer<double> copies(n);
  for (Slot slot = 0; slot < n; ++slot) {
    slot_of[rows[slot]] = slot;
    copies[slot] = known.copies[rows[slot]];
  }
  Buffer<double> distances(n * k);
  Buffer<Slot> neighbours(n * k);
  Buffer<double> kths(n);
  Buffer<double> reaches(n);
  search.run({k, {}}, [&](Query query, const Found& found) {
    const std::size_t slot = slot_of[query.id];
    for (std::size_t rank = 0; rank < k; ++rank) {
      distances[slot * k + rank] = found.ranked[rank].distance;
      neighbours[slot * k + rank] = found.ranked[rank].slot;
    }
    kths[slot] = found.ranked.back().distance;
  });
  const auto for_slots = [&](const auto& visit) {
    search.runtime().for_pieces(
        n, 2.0 * static_cast<double>(k), [&](std::size_t begin, std::size_t end) {
          for (std::size_t slot = begin; slot < end; ++slot) {
            visit(slot, [&](std::size_t rank) { return neighbours[slot * k + rank]; });
          }
        });
  };
  for_slots([&](std::size_t slot, const auto& at) {
    const auto reach = [&](std::size_t rank) {
      return std::max(distances[slot * k + rank], kths[at(rank)]);
    };
    reaches[slot] = mean_over(k, copies.data(), copies[slot] - 1, kths[slot], at, reach);
  });
  for_slots([&](std::size_t slot, const auto& at) {
    const auto denser = [&](std::size_t rank) { return ratio(reaches[slot], reaches[at(rank)]); };
    factors[rows[slot]] = mean_over(k, copies.data(), copies[slot] - 1, 1, at, denser);
    known.kth_distances[rows[slot]] = kths[slot];
    known.mean_reaches[rows[slot]] = reaches[slot];
  });
}

void outlier_factors(Search& search, std::size_t k, const double* copies,
                     const double* kth_distances, const double* mean_reaches, double* factors) {
  search.run({k, {}}, [&](Query query, const Found& found) {
    const auto at = [&](std::size_t rank) { return found.ranked[rank].row; };
    const double reach = mean_over(k, copies, 0, 0, at, [&](std::size_t rank) {
      return std::max(found.ranked[rank].distance, kth_distances[at(rank)]);
    });
    factors[query.id] = mean_over(k, copies, 0, 0, at, [&](std::size_t rank) {
      return ratio(reach, mean_reaches[at(rank)]);
    });
  });
}

}  // namespace nearstat
