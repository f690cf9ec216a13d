// The tree's own queries, as reducers.
#pragma once

#include "estimators/sum_tree.hpp"
#include "search/search.hpp"

namespace nearstat {

// Fills two tables of k columns. `distances` may be null.
void k_nearest(Search& search, std::size_t k, double* distances, std::int64_t* rows);

// Fills a table with one column for each rank of an ascending ladder.
void kth_distances(Search& search, const std::vector<std::size_t>& ladder, double* distances);

void count_within(Search& search, const Radii& radii, std::int64_t* counts);

// Query i fills the positions [offsets[i], offsets[i + 1]), as sized by count_within.
void list_within(Search& search, const Radii& radii, const std::int64_t* offsets, double* distances,
                 std::int64_t* rows);

// The k nearest within a closed, finite radius. Infinity and the row `missing` fill the other
// ranks.
void k_nearest_within(Search& search, std::size_t k, double radius, std::int64_t missing,
                      double* distances, std::int64_t* rows);
// Of a value for each row.
void sum_within(Search& search, const Radii& radii, const SumTree& values, double* sums);

}  // namespace nearstat
