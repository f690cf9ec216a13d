#include "search/strategy.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>

// Costs are in rough nanoseconds, fitted to the sweep in bench/. Only their ratios matter.

namespace nearstat {
namespace {

std::atomic<Strategy>& forced() {
  static std::atomic<Strategy> strategy{Strategy::automatic};
  return strategy;
}

double real(std::size_t count) { return static_cast<double>(count); }

double ranked_cost(const Index& index, std::size_t k) {
  if (k == 0) return 0;
  if (index.dimension() == 1) return 30 + 4 * real(k);
  return (100 + 4 * real(k)) * real(index.dimension());
}

// Past a few dimensions no subtree fits inside a ball, and the shell is everything.
bool shell_pays(const Index& index, std::size_t k) {
  return index.dimension() <= 4 && k >= (std::size_t{16} << index.dimension());
}

double ball_cost(const Index& index, std::size_t k) {
  const double d = real(index.dimension());
  if (d == 1) return 40;
  if (!shell_pays(index, k)) return 0.7 * ranked_cost(index, k);
  return 100 * d + 7 * d * d * std::pow(real(k), 1 - 1 / d);
}

bool can_filter(const Index& index, const Plan& plan) { return index.p() == 2 && plan.moderate; }

constexpr double kNanosecondsPerWork = 0.35;

double scan_cost(const Index& index, const Plan& plan, std::size_t k, std::size_t query_count) {
  const double n = real(index.size());
  const double d = real(index.dimension());
  if (!can_filter(index, plan)) return n / kLanes * (d + 4) * kNanosecondsPerWork * 0.7;
  const double packing = index.has_tiles() ? 0 : n * (10 + d) / real(query_count);
  return packing + n * (d + 8) / 220 + real(k) * (30 + d / 2);
}

// The tree's cost for each query, as far as it takes to see that it exceeds `rival`.
double probe_tree(const Index& index, const Plan& plan, std::size_t k, const Matrix& probes,
                  double rival, Runtime& runtime) {
  const auto searcher = make_searcher(index, plan, runtime);
  const double budget = rival * real(probes.rows) / kNanosecondsPerWork;
  searcher->limit_work(static_cast<std::size_t>(budget));
  for (std::size_t i = 0; i < probes.rows && real(searcher->work()) <= budget; ++i) {
    searcher->start({probes[i], 1, probes.columns}, k);
    searcher->nearest(0, k);
  }
  return real(searcher->work()) * kNanosecondsPerWork / real(probes.rows);
}

}  // namespace

void force_strategy(Strategy strategy) { forced() = strategy; }

Request request_for_ladder(const Index& index, const std::vector<std::size_t>& ladder) {
  if (ladder.empty() || ladder[0] == 0 || !std::is_sorted(ladder.begin(), ladder.end())) {
    throw std::invalid_argument("A ladder of k must ascend from at least 1.");
  }
  std::size_t first_ball = ladder.size();
  if (forced() == Strategy::shell || ladder.size() == 1) {
    first_ball = 0;
  } else if (index.dimension() == 1 || shell_pays(index, ladder.back())) {
    double least = ranked_cost(index, ladder.back());
    double balls = 0;
    for (std::size_t rung = ladder.size(); rung-- > 0;) {
      balls += ball_cost(index, ladder[rung]);
      const double cost = balls + ranked_cost(index, rung == 0 ? 0 : ladder[rung - 1]);
      if (cost < least) {
        least = cost;
        first_ball = rung;
      }
    }
  }
  return {first_ball == 0 ? 0 : ladder[first_ball - 1],
          {ladder.begin() + static_cast<std::ptrdiff_t>(first_ball), ladder.end()}};
}

double cost_of(const Index& index, const Request& request) {
  double cost = ranked_cost(index, request.ranked);
  for (const std::size_t k : request.balls) cost += ball_cost(index, k);
  return cost;
}

Plan plan_radius_search(const Index& index, bool moderate_queries) {
  const bool line =
      index.dimension() == 1 && (forced() == Strategy::automatic || forced() == Strategy::line);
  return {line ? Strategy::line : Strategy::tree, moderate_queries && index.is_moderate(), nullptr,
          ranked_cost(index, 32) + real(index.size() * (index.dimension() - 1)) / 1000};
}

Plan plan_search(const Index& index, const Request& request, bool moderate_queries,
                 std::size_t query_count, const std::function<Matrix()>& probes, Runtime& runtime) {
  const std::size_t k = request.largest_k();
  Plan plan = plan_radius_search(index, moderate_queries);
  plan.query_nanoseconds = cost_of(index, request);

  if (forced() != Strategy::automatic) {
    if (forced() != Strategy::line) plan.strategy = forced();
  } else if (plan.strategy == Strategy::line) {
    return plan;
  } else if (!request.balls.empty() && shell_pays(index, k)) {
    plan.strategy = Strategy::shell;
  } else if (index.dimension() > 4) {
    // Real data often lie near a set of low dimension, so measure the pruning.
    const double scan = scan_cost(index, plan, k, query_count);
    plan.query_nanoseconds = scan;
    if (query_count >= 8) {
      const double tree = probe_tree(index, plan, k, probes(), scan, runtime);
      plan.query_nanoseconds = std::min(tree, scan);
      if (tree > scan) plan.strategy = Strategy::scan;
    }
  }
  if (plan.strategy == Strategy::scan && can_filter(index, plan)) plan.tiles = index.tiles(runtime);
  return plan;
}

std::size_t batch_size(const Index& index, const Plan& plan, std::size_t k,
                       std::size_t query_count) {
  // A batch's coordinates, and in a scan its candidates, stay within a few megabytes.
  std::size_t most = (std::size_t{1} << 19) / index.dimension();
  std::size_t wanted = std::min<std::size_t>(query_count / 32, 512);
  if (plan.strategy == Strategy::scan) {
    most = std::min(most, (std::size_t{1} << 17) / k);
    wanted = std::clamp<std::size_t>(query_count / 16 / 6, 4, 40) * 6;
  }
  return std::max<std::size_t>(std::min(wanted, most), 1);
}

}  // namespace nearstat
