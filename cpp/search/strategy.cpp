#include "search/strategy.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "search/projection.hpp"
#include "search/shortlists.hpp"
#include "search/source.hpp"

// Costs are in rough nanoseconds, fitted to bench/strategies.py. Only their ratios matter.

namespace nearstat {
namespace {

// The line and the lanes find what a mask hides and then drop it, which pays only while that is
// little.
constexpr std::size_t kFewHidden = 128;
// With more rows than this to a query, a squad's lanes seldom want the same leaves.
constexpr std::size_t kRowsToLaneQuery = 8;
constexpr std::size_t kLeastLaneQueries = 64;
// Calls with fewer queries share a verdict, which is reached again each time their number doubles.
constexpr std::size_t kLeastProbed = 4;
constexpr std::size_t kFirstVerdictAt = 8;

// This many queries stay in the cache with their candidates.
constexpr std::size_t kFullBatch = 40 * kFilterGroup;
// A scan's batches come in multiples of this, which keeps up to as many cores equally busy.
constexpr std::size_t kBatchesAtOnce = 16;
// So many queries repay a thread's fetching all the points for them alone.
constexpr std::size_t kLeastOwnBatch = 8 * kFilterGroup;
// Each share of a scan finds its own k nearest, which costs about as much as filtering this many
// points for each of them.
constexpr std::size_t kSharedRowsToNeighbour = 256;

std::size_t parts_of(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

double real(std::size_t count) { return static_cast<double>(count); }

// A sum over a large ball depends on the strategy, so only ranked lists may change theirs freely.
bool is_ranked(std::size_t k) { return k > 0 && k <= kMostSummedByRank; }

// A copy for the filter serves later calls too, so it is made once all the queries so far would
// repay it. Single queries and short batches have a verdict each, since a scan suits batches
// better.
Rivals::Verdict judge_by_all_calls(const Index& index, const Plan& plan, std::size_t k,
                                   std::size_t query_count, const Probes& probes,
                                   Runtime& runtime) {
  const bool is_batch = query_count >= kLeastProbed;
  Index::History& calls = index.history(is_batch);
  const std::size_t so_far = calls.queries += query_count;
  const bool has_doubled = (so_far ^ (so_far - query_count)) > so_far - query_count;
  const Rivals rivals(index, plan, k, so_far);
  if (is_batch ? has_doubled || !calls.prefer_scan || query_count > kFullBatch
               : has_doubled && so_far >= kFirstVerdictAt) {
    const Rivals::Verdict verdict = rivals.probe(probes(), runtime);
    // For single queries the rival is the tree, beside which the copy is soon repaid.
    calls.prefer_scan = is_batch ? verdict.filters : verdict.winner == Strategy::scan;
    if (is_batch) return verdict;
  }
  if (calls.prefer_scan) return {Strategy::scan, rivals.whole_scan(), true};
  return {Strategy::tree, plan.query_nanoseconds, false};
}

}  // namespace

Planner::Planner(const Index& index, const LeftOut& left_out, Strategy forced,
                 bool serves_all_slots)
    : index_(index),
      forced_(forced),
      on_line_(index.source() == nullptr && index.space().allows_line(index.dimension()) &&
               (forced == Strategy::line ||
                (forced == Strategy::automatic && left_out.most_hidden() <= kFewHidden))),
      hides_few_(left_out.most_hidden() <= kFewHidden),
      pairs_are_mutual_(serves_all_slots && !left_out.has_masks()) {}

double Planner::ranked_cost(std::size_t k) const {
  if (k == 0) return 0;
  return on_line_ ? 30 + 4 * real(k) : (100 + 4 * real(k)) * real(index_.dimension());
}

double Planner::ball_cost(std::size_t k) const {
  if (on_line_) return 40;
  const double d = real(index_.dimension());
  const double by_list = 0.7 * ranked_cost(k);
  return shell_pays(k) || d > 1 ? std::min(by_list, 100 * d + 200 / (d * d * d) +
                                                        18 * d * d * std::pow(real(k), 1 - 1 / d))
                                : by_list;
}

// A ball must be several leaves wide before any fit inside it.
bool Planner::shell_pays(std::size_t k) const {
  return k > kMostSummedByRank && real(k) >= std::pow(8.0, real(index_.dimension()));
}

Request Planner::request_for_ladder(const std::vector<std::size_t>& ladder) const {
  if (ladder.empty() || ladder[0] == 0 || !std::is_sorted(ladder.begin(), ladder.end())) {
    throw std::invalid_argument("A ladder of k must ascend from at least 1.");
  }
  std::size_t first_ball = ladder.size();
  if (index_.source() != nullptr) return {ladder.back(), {}};
  if (forced_ == Strategy::shell || ladder.size() == 1) {
    first_ball = 0;
  } else if (on_line_ || shell_pays(ladder.back())) {
    double least = ranked_cost(ladder.back());
    double balls = 0;
    for (std::size_t rung = ladder.size(); rung-- > 0;) {
      balls += ball_cost(ladder[rung]);
      const double cost = balls + ranked_cost(rung == 0 ? 0 : ladder[rung - 1]);
      if (cost < least) {
        least = cost;
        first_ball = rung;
      }
    }
  }
  return {first_ball == 0 ? 0 : ladder[first_ball - 1],
          {ladder.begin() + static_cast<std::ptrdiff_t>(first_ball), ladder.end()}};
}

bool Planner::lanes_apply(std::size_t k, bool rescales) const {
  return k <= kLaneK && index_.dimension() <= kLaneDimension && !rescales;
}

bool Planner::is_dense(std::size_t query_count) const {
  return query_count >= std::max(kLeastLaneQueries, index_.size() / kRowsToLaneQuery);
}

Plan Planner::first_plan(bool rescales) const {
  Plan plan;
  if (forced_ == Strategy::shell) plan.strategy = Strategy::shell;
  if (forced_ == Strategy::scan || forced_ == Strategy::clusters ||
      forced_ == Strategy::projection || forced_ == Strategy::mutual)
    plan.strategy = Strategy::scan;
  if (on_line_) plan.strategy = Strategy::line;
  plan.rescales = rescales;
  plan.query_nanoseconds = ranked_cost(16) + real(index_.size() * (index_.dimension() - 1)) / 1000;
  return plan;
}

// Real data often lie near a set of low dimension, so this measures the pruning.
void Planner::weigh_scan(Plan& plan, std::size_t k, std::size_t query_count, const Probes& probes,
                         Runtime& runtime) const {
  if (forced_ != Strategy::automatic || plan.strategy != Strategy::tree ||
      index_.dimension() <= kLaneDimension) {
    if (plan.strategy == Strategy::scan && can_filter(index_, plan))
      equip_scan(plan, k, query_count, probes, runtime);
    return;
  }
  const bool is_remembered = is_ranked(k) && can_filter(index_, plan);
  plan.query_nanoseconds = real(index_.size() * index_.dimension()) / kLanes;
  if (!is_remembered && query_count < kLeastProbed) return;
  const Rivals::Verdict verdict =
      is_remembered ? judge_by_all_calls(index_, plan, k, query_count, probes, runtime)
                    : Rivals(index_, plan, k, query_count).probe(probes(), runtime);
  plan.strategy = verdict.winner;
  plan.query_nanoseconds = verdict.cost;
  if (verdict.filters || (is_remembered && verdict.winner == Strategy::tree))
    equip_scan(plan, k, query_count, probes, runtime);
}

// Chooses what the filter runs over. Where the tree has won, only clusters may yet beat it: where
// boxes prune much in many dimensions, they often prune more.
void Planner::equip_scan(Plan& plan, std::size_t k, std::size_t query_count, const Probes& probes,
                         Runtime& runtime) const {
  const Rivals rivals(index_, plan, k, query_count);
  const auto is_tried = [&](Strategy strategy) {
    return forced_ == strategy || (forced_ == Strategy::automatic && query_count >= kLeastProbed);
  };
  double cost = plan.strategy == Strategy::tree ? plan.query_nanoseconds : kInfinity;
  const std::optional<Clusters> clusters =
      is_tried(Strategy::clusters)
          ? rivals.cluster(probes, forced_ == Strategy::clusters, cost, runtime)
          : std::nullopt;
  if (plan.strategy == Strategy::tree) {
    if (!clusters) return;
    plan.strategy = Strategy::scan;
    plan.tiles = clusters->tiles(k, runtime);
    return;
  }
  // Without a cost, nothing is known of how much the other scans would skip.
  const bool is_mutual =
      is_tried(Strategy::mutual) && pairs_are_mutual_ && query_count == index_.size() &&
      is_ranked(k) &&
      (forced_ == Strategy::mutual || (cost < kInfinity && rivals.mutual_scan() < cost));
  if (is_mutual) cost = rivals.mutual_scan();
  if (is_tried(Strategy::projection)) {
    plan.projection = rivals.project(probes, forced_ == Strategy::projection, cost, runtime);
  }
  if (plan.projection) {
    plan.tiles = plan.projection->tiles();
  } else if (is_mutual) {
    plan.tiles = index_.tiles(k, runtime);
    plan.shortlists = Shortlists::of(index_, *plan.tiles, k, runtime);
  } else if (clusters) {
    plan.tiles = clusters->tiles(k, runtime);
  } else {
    plan.tiles = index_.tiles(k, runtime);
  }
}

Plan Planner::plan_within(bool rescales, std::size_t query_count, const Probes& probes,
                          Runtime& runtime) const {
  if (const Source* source = index_.source())
    return source->plan(index_, {0, query_count, rescales, forced_, probes, runtime});
  Plan plan = first_plan(rescales);
  const bool is_wanted =
      forced_ == Strategy::parties || (forced_ == Strategy::automatic && is_dense(query_count));
  if (is_wanted && !on_line_ && index_.dimension() <= kLaneDimension)
    plan.strategy = Strategy::parties;
  weigh_scan(plan, 0, query_count, probes, runtime);
  return plan;
}

Plan Planner::plan(const Request& request, bool rescales, std::size_t query_count,
                   const Probes& probes, Runtime& runtime) const {
  const std::size_t k = request.largest_k();
  if (const Source* source = index_.source())
    return source->plan(index_, {k, query_count, rescales, forced_, probes, runtime});
  Plan plan = first_plan(rescales);
  plan.query_nanoseconds = ranked_cost(request.ranked);
  for (const std::size_t size : request.balls) plan.query_nanoseconds += ball_cost(size);
  if (on_line_) return plan;

  const bool automatic = forced_ == Strategy::automatic;
  if (lanes_apply(k, rescales) &&
      (forced_ == Strategy::lanes || (automatic && is_dense(query_count) && hides_few_))) {
    plan.strategy = Strategy::lanes;
  } else if (automatic && !request.balls.empty() && shell_pays(k)) {
    plan.strategy = Strategy::shell;
  }
  weigh_scan(plan, k, query_count, probes, runtime);
  return plan;
}

// Few queries would make batches too small to repay fetching the points. The order of a ball's
// members, and so a sum over them, would depend on the shares, so this is for ranked lists alone.
void Planner::share_out(Plan& plan, const Request& request, std::size_t query_count,
                        Runtime& runtime) const {
  if (plan.strategy != Strategy::scan || plan.shortlists || !request.balls.empty() ||
      query_count > kMostSharedOut) {
    return;
  }
  const std::size_t most = index_.size() / (kSharedRowsToNeighbour * request.ranked);
  if (most < 2) return;
  const std::size_t threads = runtime.threads_for(most, plan.query_nanoseconds * real(query_count));
  const bool splits_queries = query_count >= threads * kLeastOwnBatch;
  plan.batches_at_once = splits_queries ? threads : 1;
  plan.shares = splits_queries ? 1 : threads;
}

std::size_t Planner::batch_size(const Plan& plan, std::size_t k, std::size_t query_count) const {
  if (plan.make) return plan.batch_size;
  // A batch's coordinates, and in a scan its candidates, stay within a few megabytes.
  std::size_t most = (std::size_t{1} << 19) / index_.dimension();
  std::size_t wanted = std::clamp<std::size_t>(query_count / 32, 1024 / (k + 4), 512);
  if (plan.strategy == Strategy::shell)
    wanted = std::min<std::size_t>(wanted, 256);  // To end together.
  if (plan.shortlists && !index_.is_wide()) {
    // Only the exact measuring is left, in which more queries share each block that is fetched.
    most = std::min(most, (std::size_t{1} << 15) / k);
    wanted = parts_of(query_count, 2 * kBatchesAtOnce);
  } else if (plan.strategy == Strategy::scan) {
    most = std::min(most, (std::size_t{1} << 17) / k);
    const std::size_t at_once = plan.batches_at_once > 0 ? plan.batches_at_once : kBatchesAtOnce;
    const std::size_t batches = parts_of(query_count, at_once * kFullBatch) * at_once;
    // The filter is so quick that it needs more queries to each pass.
    const std::size_t least = !plan.tiles && index_.space().p() != 1 ? 1 : 4;
    wanted = std::max(parts_of(query_count, batches * kFilterGroup), least) * kFilterGroup;
  } else if (plan.strategy == Strategy::lanes || plan.strategy == Strategy::parties) {
    // The first squad of a batch has no forecast.
    wanted = std::max(wanted, std::min(query_count / 256, 1024 / (k / 16 + 1)));
    wanted = parts_of(wanted, kLeastLaneQueries) * kLeastLaneQueries;
  }
  return std::max<std::size_t>(std::min({wanted, most, query_count}), 1);
}

}  // namespace nearstat
