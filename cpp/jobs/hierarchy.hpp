// The clusters of a spanning tree (Campello, Moulavi and Sander, 2013).
//
// As the distance falls, the tree falls apart. Parts of fewer than `least_size` rows leave their
// cluster, and two or more larger ones are new clusters. All edges of one weight are cut at once.
// Density is one over the distance. Copies, whose density would be infinite, count as only a little
// denser than the place where they first meet other rows.
#pragma once

#include "jobs/spanning.hpp"

namespace nearstat {

struct Cluster {
  std::int64_t parent = -1;
  double birth = kInfinity;  // The distance below which it is apart from its siblings.
  double death = kInfinity;  // That at which its last rows leave it.
  std::size_t size = 0;
  double stability =
      0;  // The sum over its rows of the range of densities for which they are in it.
};

struct Hierarchy {
  std::vector<Cluster> clusters;   // Children come before their parents, and the root is last.
  std::vector<std::int64_t> last;  // For each row, the last cluster that it is in; or -1.
  std::vector<double> exits;       // And the distance at which it leaves that.
};

// `edges` ascend, and span the rows.
Hierarchy condense(const std::vector<Edge>& edges, std::size_t least_size, Runtime& runtime);

struct ClusterChoice {
  bool takes_leaves;  // Or else those of greatest total stability.
  bool allows_root;
  std::size_t most_size;
  double least_birth;  // A cluster that is born below this distance gives way to its parent.
};

// For each cluster, the chosen one that it is or lies in; or -1.
std::vector<std::int64_t> choose_clusters(const std::vector<Cluster>& clusters,
                                          const ClusterChoice& choice);

}  // namespace nearstat
