#include "estimators/entropy.hpp"

#include <atomic>

#include "estimators/rungs.hpp"

namespace nearstat {

void log_volumes(Search& search, const BallVolume& volume, const RowWeights* weights,
                 const std::vector<std::size_t>& ladder, const Matrix& mixtures, double* terms) {
  run_rungs(search, ladder, weights,
            [&, logs = std::vector<double>(ladder.size())](Query query, const Rung* rungs) mutable {
              __builtin_prefetch(terms + query.upcoming_id * mixtures.rows, 1);
              for (std::size_t j = 0; j < ladder.size(); ++j) {
                logs[j] = volume.log_of(rungs[j].radius);
                if (weights == nullptr) continue;
                logs[j] -= log_mean_weight(static_cast<double>(ladder[j]), rungs[j].mass,
                                           rungs[j].squared_mass);
              }
              for (std::size_t m = 0; m < mixtures.rows; ++m) {
                terms[query.id * mixtures.rows + m] = sum_of(ladder.size(), [&](std::size_t j) {
                  return mixtures[m][j] == 0 ? 0 : mixtures[m][j] * logs[j];
                });
              }
            });
}

void dimension_terms(Search& search, std::size_t k, double* terms) {
  search.run({k, {}}, [&](Query query, const Found& found) {
    const double outer = found.ranked.back().distance;
    terms[query.id] =
        sum_of(k - 1, [&](std::size_t j) { return std::log(outer / found.ranked[j].distance); }) /
        static_cast<double>(k - 1);
  });
}

void neighbour_counts(Search& search, std::size_t k, std::int64_t* counts) {
  std::vector<std::atomic<std::uint32_t>> by_slot(search.index().size());
  search.run({0, {k}}, [&](Query /*query*/, const Found& found) {
    found.balls[0].for_each_slot(
        [&](Slot slot) { by_slot[slot].fetch_add(1, std::memory_order_relaxed); });
  });
  for (std::size_t slot = 0; slot < by_slot.size(); ++slot)
    counts[search.index().rows()[slot]] = by_slot[slot];
}

}  // namespace nearstat
