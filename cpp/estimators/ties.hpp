// Rows at equal distances from a query.
#pragma once

#include <vector>

#include "search/search.hpp"

namespace nearstat {

// How many rows have so many copies that they fill a leaf of the tree.
std::size_t heavily_tied_rows(const Index& index);

// Calls visit(first, last, rim) for each run of equally distant neighbours, as ranks from zero.
// `rim` is null, or else has all the points at that distance, of which the run is only the first.
template <class Visit>
void for_each_tie(const Found& found, const Visit& visit) {
  const Neighbours ranked = found.ranked;
  for (std::size_t first = 0, last = 0; first < ranked.size(); first = last) {
    while (last < ranked.size() && ranked[last].distance == ranked[first].distance) ++last;
    visit(first, last, last == ranked.size() ? found.rim : nullptr);
  }
}

// Whether rows tie often enough for their order to matter, judged within a few leaves.
bool has_ties(const Index& index, Runtime& runtime);

// Sets of rows that tie among the queries' k nearest. No row is in two sets, and a large set is
// thinned out evenly. Which rows a set has depends on their points alone.
struct TiedSets {
  std::vector<std::int64_t> rows;  // Ascending within each set.
  std::vector<std::int64_t> sizes;
};
TiedSets tied_sets(Search& search, std::size_t k);

}  // namespace nearstat
