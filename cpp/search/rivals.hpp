#pragma once

#include <functional>
#include <optional>

#include "search/clusters.hpp"
#include "search/searcher.hpp"

namespace nearstat {

// Gives a few of a call's queries, spread over all of them.
using Probes = std::function<Batch()>;

bool can_filter(const Index& index, const Plan& plan);

// The costs for one query of the strategies that compete past a few dimensions. They are in rough
// nanoseconds, fitted to bench/strategies.py, and only their ratios matter.
class Rivals {
 public:
  Rivals(const Index& index, const Plan& plan, std::size_t k, std::size_t query_count);

  // Of a scan that skips nothing.
  double whole_scan() const { return scan(n_); }
  double mutual_scan() const;

  struct Verdict {
    Strategy winner;  // The tree or the scan.
    double cost;
    bool filters;  // Whether it is the scan, and the queries repay the filter's copy of the points.
  };
  // Runs the tree on a few queries, for as long as it may still win.
  Verdict probe(const Batch& probes, Runtime& runtime) const;

  // Nothing where the plain scan, or a rival of this cost, is as fast. After a trial, `cost`
  // is that of the winner.
  std::optional<Clusters> cluster(const Probes& load_probes, bool is_forced, double& cost,
                                  Runtime& runtime) const;

  // Null where the plain scan, or one of the cost `rival`, is about as fast. Like clusters, it
  // serves one call, so it suits that call's queries.
  std::shared_ptr<const Projection> project(const Probes& load_probes, bool is_forced, double rival,
                                            Runtime& runtime) const;

 private:
  struct Probe {
    double work = 0;
    double listing = 0;  // What a scan would spend on the points within its radius.
    double radius = 0;
    bool is_done = false;
  };
  // It gives up after this much work.
  Probe try_tree(Searcher& searcher, const Batch& probes, std::size_t i, double budget) const;

  double tree(double work) const;
  double exact_scan() const;
  double packing() const;
  bool filter_pays() const;
  // Of one that meets this many tiles, and filters `reached` points in them.
  double scan(double reached, double tiles) const;
  double scan(double reached) const { return scan(reached, n_ / kTileSize); }
  double projected_scan(std::size_t directions, double reached, double crowding) const;
  double reached_by_boxes(const Batch& probes, const std::vector<double>& radii) const;

  const Index& index_;
  const Plan& plan_;
  double n_;
  double k_;
  double d_;
  double queries_;
};

}  // namespace nearstat
