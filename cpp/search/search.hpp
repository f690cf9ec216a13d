// The seam between searching and estimating.
//
//   QuerySet --> Search --> plan_search --> Searcher, one a thread --> reducer, once a query
//                           (strategy.cpp)  (line.cpp, or kernels/searcher.hpp)
#pragma once

#include <functional>
#include <optional>

#include "search/query_set.hpp"
#include "search/strategy.hpp"

namespace nearstat {

struct Query {
  std::size_t id;           // Its position among the caller's queries.
  std::size_t task;         // Below Search::kMaxTasks. One thread serves a task, in a fixed order.
  std::size_t upcoming_id;  // Of a query soon to come, whose output is worth prefetching.
  const double* point;      // As the index stores points, if it has any.
  bool repeats;             // Its neighbours are those of the reducer's last query.
};

// The answer to a Request.
struct Found {
  Neighbours ranked;
  const Ball* balls = nullptr;
  const Ball* rim = nullptr;
  const Ball* rims = nullptr;  // One for each ball, if the request was for rims.
  std::size_t query = 0;       // Its position among the caller's queries.
};

// One radius for all queries, or one each.
struct Radii {
  const double* values;
  std::size_t count;
  bool closed = true;
};

// A set of queries against an index. An estimator hands it a reducer, which is called once a query,
// from several threads and in no particular order. Each thread works on a copy of the reducer, so
// whatever it captures by value is private scratch memory. What it is given lasts until it returns.
class Search {
 public:
  static constexpr std::size_t kMaxTasks = 1024;

  // A strategy other than `automatic` is for tests and benchmarks.
  Search(const Index& index, const QuerySet& queries, Runtime& runtime,
         Strategy strategy = Strategy::automatic)
      : index_(index),
        queries_(queries),
        runtime_(runtime),
        planner_(index, queries.left_out(), strategy, queries.are_all_slots()) {}

  const Index& index() const { return index_; }
  std::size_t size() const { return queries_.size(); }
  Runtime& runtime() { return runtime_; }
  const Planner& planner() const { return planner_; }
  bool has_masks() const { return queries_.left_out().has_masks(); }

  // For a reducer whose own work on a query is long; see Runtime::checkpoint.
  void checkpoint() { runtime_.checkpoint(); }

  void run(const Request& request, const std::function<void(const Query&, const Found&)>& reducer) {
    run(request, false, reducer);
  }

  // Gives the distances at an ascending ladder of ranks.
  void run_ladder(const std::vector<std::size_t>& ladder,
                  const std::function<void(const Query&, const double*)>& reducer);

  // Gives the points within a radius: as a set, in rank order, or with distances in no order.
  void run_within(const Radii& radii,
                  const std::function<void(const Query&, const Ball&)>& reducer) {
    run_within(radii, Ball(), reducer);
  }
  // Gives only their number.
  void count_within(const Radii& radii,
                    const std::function<void(const Query&, std::size_t)>& reducer);
  void run_within(const Radii& radii, const std::function<void(const Query&, Neighbours)>& reducer);
  void run_within(
      const Radii& radii,
      const std::function<void(const Query&, Neighbours, const std::vector<Copies>&)>& reducer);

 private:
  // One query of the searcher's current batch.
  struct Turn {
    Query query;
    std::size_t i;
    bool repeats;             // It is the same search as the one before.
    std::optional<Slot> own;  // The slot to drop, if there is one.
  };
  // All those of a batch.
  class Turns;
  using Serve = std::function<void(Searcher&, const Turns&)>;

  // Queries that share a plan: those at the positions listed, or all.
  struct Pass {
    bool rescales;
    std::size_t size;
    std::vector<std::uint32_t> positions;

    std::size_t operator[](std::size_t i) const { return positions.empty() ? i : positions[i]; }
  };

  // What a Batch views.
  struct Room {
    std::vector<double> points;
    std::vector<Mask> masks;
    std::vector<double> radii;
    std::vector<std::size_t> ids;
  };

  // `radii` may be null.
  Batch load(const Pass& pass, const Radii* radii, std::size_t first, std::size_t step,
             std::size_t count, Room& room) const;
  Batch load_probes(const Pass& pass, const Radii* radii, Room& room) const;

  // Dropping a row from a ball changes no radius, so a reducer that reads no more can skip it.
  void run(const Request& request, bool radii_only,
           const std::function<void(const Query&, const Found&)>& reducer);
  void run_within(const Radii& radii, const Ball& scratch,
                  const std::function<void(const Query&, const Ball&)>& reducer);
  std::vector<Pass> passes(bool all_rescale);
  // These call serve_one(searcher, turn) for each query.
  template <class ServeOne>
  void serve_nearest(const Request& request, const ServeOne& serve_one);
  template <class ServeOne>
  void serve_within(const Radii& radii, const ServeOne& serve_one);
  void serve_all(const Pass& pass, const Plan& plan, std::size_t k, const Radii* radii,
                 const Serve& serve);

  const Index& index_;
  const QuerySet& queries_;
  Runtime& runtime_;
  Planner planner_;
};

}  // namespace nearstat
