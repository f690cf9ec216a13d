#include "estimators/queries.hpp"

#include <algorithm>
#include <stdexcept>

namespace nearstat {
namespace {

// Results are scattered over the output, so each would otherwise wait for memory.
template <class T>
[[gnu::always_inline]] inline void prefetch_row(T* row, std::size_t length) {
  for (std::size_t i = 0; i < std::min<std::size_t>(length, 32); i += 8) {
    __builtin_prefetch(row + i, 1);
  }
  __builtin_prefetch(row + length - 1, 1);
}

[[gnu::always_inline]] inline void write(Search& search, Neighbours found, double* distances,
                                         std::int64_t* rows) {
  constexpr std::size_t kPiece = std::size_t{1} << 18;
  for (std::size_t begin = 0; begin < found.size(); begin += kPiece) {
    if (begin > 0) search.checkpoint();
    const std::size_t end = std::min(found.size(), begin + kPiece);
    for (std::size_t i = begin; i < end; ++i) rows[i] = found[i].row;
    if (distances == nullptr) continue;
    for (std::size_t i = begin; i < end; ++i) distances[i] = found[i].distance;
  }
}

}  // namespace

void k_nearest(Search& search, std::size_t k, double* distances, std::int64_t* rows) {
  search.run({k, {}}, [=, &search](Query query, const Found& found) {
    prefetch_row(rows + query.upcoming_id * k, k);
    if (distances != nullptr) prefetch_row(distances + query.upcoming_id * k, k);
    write(search, found.ranked, distances == nullptr ? nullptr : distances + query.id * k,
          rows + query.id * k);
  });
}

void k_nearest_within(Search& search, std::size_t k, double radius, std::int64_t missing,
                      double* distances, std::int64_t* rows) {
  search.run({k, {}, false, radius}, [=, &search](Query query, const Found& found) {
    const std::size_t first = query.id * k;
    write(search, found.ranked, distances + first, rows + first);
    std::fill(distances + first + found.ranked.size(), distances + first + k, kInfinity);
    std::fill(rows + first + found.ranked.size(), rows + first + k, missing);
  });
}

void sum_within(Search& search, const Radii& radii, const SumTree& values, double* sums) {
  search.run_within(
      radii, [=, &values](Query query, const Ball& ball) { sums[query.id] = values.sum(ball); });
}

void kth_distances(Search& search, const std::vector<std::size_t>& ladder, double* distances) {
  const std::size_t rungs = ladder.size();
  search.run_ladder(ladder, [=](Query query, const double* radii) {
    prefetch_row(distances + query.upcoming_id * rungs, rungs);
    std::copy_n(radii, rungs, distances + query.id * rungs);
  });
}

void count_within(Search& search, const Radii& radii, std::int64_t* counts) {
  search.count_within(radii, [=](Query query, std::size_t count) {
    prefetch_row(counts + query.upcoming_id, 1);
    counts[query.id] = static_cast<std::int64_t>(count);
  });
}

void list_within(Search& search, const Radii& radii, const std::int64_t* offsets, double* distances,
                 std::int64_t* rows) {
  search.run_within(radii, [=, &search](Query query, Neighbours found) {
    const std::int64_t first = offsets[query.id];
    if (static_cast<std::int64_t>(found.size()) != offsets[query.id + 1] - first) {
      throw std::runtime_error("The queries or radii changed during the search.");
    }
    write(search, found, distances + first, rows + first);
  });
}

}  // namespace nearstat
