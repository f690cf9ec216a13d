// Spanning trees and connected components, by Boruvka's (1926) rounds on any index.
//
// An edge weighs the greatest of its length and its two rows' core distances. In each round,
// components take their least edge to another one. Each row's few nearest neighbours settle most of
// those. For the rest, a row searches with its own component masked, within the least edge that the
// component has so far.
#pragma once

#include <tuple>

#include "search/strategy.hpp"

namespace nearstat {

struct Edge {
  double weight;
  Row low;
  Row high;
};

// A total order, so the spanning tree is unique.
inline bool operator<(const Edge& a, const Edge& b) {
  return std::tie(a.weight, a.low, a.high) < std::tie(b.weight, b.low, b.high);
}

// The tree's edges, ascending; fewer than n - 1 if given distances do not connect the rows. A row's
// core distance is to its `core_rank`-th nearest other row, or zero for rank zero, and is written
// to `cores`.
std::vector<Edge> spanning_tree(const Index& index, std::size_t core_rank, double* cores,
                                Strategy strategy, Runtime& runtime);

// DBSCAN (Ester et al., 1996). A row is a core row if `core_rank` others lie within `reach`, or if
// `is_core` is given already, as it says. Clusters are numbered in the order of their first core
// rows. Another row joins its nearest core row within reach, or gets -1.
void density_clusters(const Index& index, double reach, std::size_t core_rank, bool is_given,
                      bool* is_core, std::int64_t* labels, Strategy strategy, Runtime& runtime);

}  // namespace nearstat
