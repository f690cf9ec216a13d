// The one place that decides how a search runs. No choice made here changes the neighbours.
#pragma once

#include <vector>

#include "search/rivals.hpp"

namespace nearstat {

// Past this k a mean is taken over a set, in an order that depends on the strategy.
constexpr std::size_t kMostSummedByRank = 128;

// What a reducer needs for each query.
struct Request {
  std::size_t ranked = 0;          // This many nearest, in rank order.
  std::vector<std::size_t> balls;  // For each of these k, ascending, the k nearest as a set.
  // All points tied with the last ranked one, if any lie past it. Each ball then comes in two
  // parts: the points nearer than its k-th distance, and all those at that distance.
  bool rim = false;
  // If finite, the ranked list ends at this distance, and so may be shorter.
  double radius = kInfinity;

  std::size_t largest_k() const {
    return balls.empty() || ranked > balls.back() ? ranked : balls.back();
  }
};

class Planner {
 public:
  // `forced` is followed wherever the space allows it.
  Planner(const Index& index, const LeftOut& left_out, Strategy forced,
          bool serves_all_slots = false);

  // The cheapest request that reaches every k of an ascending ladder. Its balls are the ladder's
  // last rungs, and its ranked list covers the others.
  Request request_for_ladder(const std::vector<std::size_t>& ladder) const;

  Plan plan(const Request& request, bool rescales, std::size_t query_count, const Probes& probes,
            Runtime& runtime) const;
  Plan plan_within(bool rescales, std::size_t query_count, const Probes& probes,
                   Runtime& runtime) const;

  // Sets how the threads share a scan of at most kMostSharedOut queries.
  static constexpr std::size_t kMostSharedOut = 80 * kFilterGroup;
  void share_out(Plan& plan, const Request& request, std::size_t query_count,
                 Runtime& runtime) const;

  // How many queries a searcher takes at once. Unless the plan was shared out, it ignores the
  // thread count, which therefore cannot change a sum.
  std::size_t batch_size(const Plan& plan, std::size_t k, std::size_t query_count) const;

 private:
  double ranked_cost(std::size_t k) const;
  double ball_cost(std::size_t k) const;
  bool shell_pays(std::size_t k) const;
  bool lanes_apply(std::size_t k, bool rescales) const;
  bool is_dense(std::size_t query_count) const;
  Plan first_plan(bool rescales) const;
  void weigh_scan(Plan& plan, std::size_t k, std::size_t query_count, const Probes& probes,
                  Runtime& runtime) const;
  void equip_scan(Plan& plan, std::size_t k, std::size_t query_count, const Probes& probes,
                  Runtime& runtime) const;

  const Index& index_;
  Strategy forced_;
  bool on_line_;
  bool hides_few_;
  bool pairs_are_mutual_;
};

}  // namespace nearstat
