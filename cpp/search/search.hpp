#pragma once

#include <functional>
#include <optional>

#include "search/strategy.hpp"

namespace nearstat {

struct Query {
  std::size_t id;           // Its position among the caller's queries.
  std::size_t task;         // Below Search::kMaxTasks. One thread serves a task, in a fixed order.
  std::size_t upcoming_id;  // Of a query soon to come, whose output is worth prefetching.
};

// The answer to a Request.
struct Found {
  Neighbours ranked;
  const Ball* balls = nullptr;
  const Ball* rim = nullptr;
};

// One radius for all queries, or one each.
struct Radii {
  const double* values;
  std::size_t count;
  bool closed = true;
};

// A set of queries against an index. An estimator hands it a reducer, which is called once a query,
// from several threads and in no particular order. Each thread works on a copy of the reducer, so
// whatever it captures by value is private scratch memory.
class Search {
 public:
  static constexpr std::size_t kMaxTasks = 1024;

  Search(const Index& index, const Matrix& points, Runtime& runtime);
  // The index's own rows, each left out of its neighbours: those listed, or all if `rows` is null.
  Search(const Index& index, const std::int64_t* rows, std::size_t count, Runtime& runtime);

  const Index& index() const { return index_; }
  std::size_t size() const { return count_; }
  // How many neighbours each query has.
  std::size_t available() const { return index_.size() - (left_out_ ? 1 : 0); }

  // For a reducer whose own work on a query is long; see Runtime::checkpoint.
  void checkpoint() { runtime_.checkpoint(); }

  void run(const Request& request, const std::function<void(Query, const Found&)>& reducer) {
    run(request, false, reducer);
  }

  // Gives the distances at an ascending ladder of ranks.
  void run_ladder(const std::vector<std::size_t>& ladder,
                  const std::function<void(Query, const double*)>& reducer);

  void run_within(const Radii& radii, const std::function<void(Query, const Ball&)>& reducer);
  void run_within(const Radii& radii, const std::function<void(Query, Neighbours)>& reducer);
  void run_within(
      const Radii& radii,
      const std::function<void(Query, Neighbours, const std::vector<Copies>&)>& reducer);

 private:
  // One query of the searcher's current batch.
  struct Turn {
    Query query;
    std::size_t i;
    bool repeats;  // It is the same point as the one before.
    std::optional<Slot> own;
  };
  using Serve = std::function<void(Searcher&, const Turn&)>;

  // Leaving a row out of a ball changes no radius, so a reducer that reads no more can skip it.
  void run(const Request& request, bool radii_only,
           const std::function<void(Query, const Found&)>& reducer);
  // Queries that share a plan: those at the positions listed, or all.
  struct Pass {
    bool rescales;
    std::size_t size;
    std::vector<std::uint32_t> positions;

    std::size_t operator[](std::size_t i) const { return positions.empty() ? i : positions[i]; }
  };

  std::vector<Pass> passes(bool all_rescale);
  void serve_within(const Radii& radii, const Serve& serve);
  void serve_all(const Pass& pass, const Plan& plan, std::size_t k, const Serve& serve);
  std::size_t id_at(std::size_t position) const;
  Slot slot_at(std::size_t position) const;
  void copy_query(std::size_t position, double* point) const;

  const Index& index_;
  Runtime& runtime_;
  Matrix points_;
  std::size_t count_;
  bool left_out_;
  bool extreme_queries_ = false;
  // The queries in the order served, close ones together. Empty where that order is implied.
  Buffer<std::uint32_t> ids_;
  std::vector<Slot> slots_;
};

}  // namespace nearstat
