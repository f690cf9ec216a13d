#include "search/strategy.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <stdexcept>

#include "index/tiles.hpp"
#include "search/clusters.hpp"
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

// Up to this many, finding directions takes milliseconds.
constexpr std::size_t kMostDirections = 128;
constexpr double kDirectionsNanoseconds = 250;  // For each entry of their matrix.
// The cost with clusters or a projection is known only roughly, so it must be under this share.
constexpr double kPromisedShare = 0.8;
// Trying clusters may take this share of the plain scan's time.
constexpr double kTrialShare = 0.01;
// A limit that is still falling passes several times as many images as the last one does.
constexpr double kPassedPerCrowded = 5;

// The filter takes queries in sixes, and this many stay in the cache with their candidates.
constexpr std::size_t kFilterGroup = 6;
constexpr std::size_t kFullBatch = 40 * kFilterGroup;
// A scan's batches come in multiples of this, which keeps up to as many cores equally busy.
constexpr std::size_t kBatchesAtOnce = 16;
// Each share of a scan finds its own k nearest, which costs about as much as filtering this many
// points for each of them.
constexpr std::size_t kSharedRowsToNeighbour = 256;

std::size_t parts_of(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

double real(std::size_t count) { return static_cast<double>(count); }

bool can_filter(const Index& index, const Plan& plan) {
  return index.space().allows_filter(index.dimension()) && !plan.rescales;
}

double chord(const Space& space, double distance) {
  return space.kind() == Space::Kind::cosine ? std::sqrt(2 * distance) : distance;
}

// How many points lie in tiles that a Euclidean ball reaches.
std::size_t reached_by_scan(const Index& index, std::size_t id, const double* query,
                            double radius) {
  const Node& node = index.node(id);
  std::size_t count = 0;
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    double square = 0;
    for (std::size_t j = 0; j < index.dimension(); ++j) {
      const double* box = index.boxes(id) + 2 * j * kLanes + lane;
      const double gap = std::clamp(query[j], box[0], box[kLanes]) - query[j];
      square += gap * gap;
    }
    if (square > radius * radius) continue;
    count += is_several_tiles(index, id, lane)
                 ? reached_by_scan(index, node.child[lane], query, radius)
                 : std::min<std::size_t>(node.size(lane), kTileSize);
  }
  return count;
}

// The costs for one query of the strategies that compete past a few dimensions.
class Rivals {
 public:
  Rivals(const Index& index, const Plan& plan, std::size_t k, std::size_t query_count)
      : index_(index),
        plan_(plan),
        k_(real(k)),
        d_(real(index.dimension())),
        queries_(real(query_count)) {}

  double tree(double work) const { return work * (0.85 + 3.5 / (d_ + 4)) + 350; }

  double exact_scan() const { return real(index_.size()) * (0.5 + d_ / 15) + 15 * k_; }

  // Each query's share of making the filter's copy of the points.
  double packing() const {
    return index_.has_tiles() ? 0 : real(index_.size()) * (13 + 2.7 * d_) / queries_;
  }

  bool filter_pays() const { return can_filter(index_, plan_) && packing() < exact_scan(); }

  double scan(double reached) const {
    const double n = real(index_.size());
    const double exact = exact_scan();
    if (index_.space().p() == 1 && !index_.space().is_periodic() && queries_ >= 32) {
      return n * (0.2 + d_ / 150) + std::min(k_ * (100 + 8 * d_), exact);
    }
    if (!filter_pays()) return exact;
    return packing() + n / kTileSize * (33 + 3.5 * d_) + reached * (d_ + 2) / 80 +
           k_ * (24 + 0.5 * d_) + 650 * std::sqrt(k_) + 700;
  }

  // Runs the tree on a few queries, for as long as it may still win. Returns the winner's cost.
  double probe(const Batch& probes, Runtime& runtime, Strategy& winner) const {
    const auto k = static_cast<std::size_t>(k_);
    const double worst_scan = scan(real(index_.size()));

    const auto searcher = kernels().make_searcher(index_, plan_, runtime);

    winner = Strategy::scan;
    std::size_t reached = 0;
    double listing = 0;
    NeighbourList found;
    Ball ball;
    for (std::size_t i = 0; i < probes.rows; ++i) {
      // Enough that one hard query does not decide.
      const double budget = worst_scan * real(std::min(probes.rows, 8 + 2 * i));
      searcher->work().set_limit(static_cast<std::size_t>(budget));
      searcher->start({{probes[i], 1, probes.columns}, probes.mask(i)}, k);
      if (probes.radii == nullptr) {
        searcher->nearest(0, k, found);
      } else {
        searcher->ring(0, -1, probes.radii[i], ball);
        listing += real(ball.size > kMostScannedWithin ? index_.size() : ball.size) * (10 + d_);
      }
      if (real(searcher->work().done()) > budget + listing) return worst_scan;
      const double last = found.size() == 0 ? kInfinity : found.view().back().distance;
      const double radius = probes.radii ? probes.radii[i] : last;
      reached += reached_by_scan(index_, 0, probes[i], chord(index_.space(), radius));
    }
    const double by_tree = tree(real(searcher->work().done()) / real(probes.rows));
    // A scan that skips most tiles runs with fewer queries to each, and so less efficiently.
    const double points = real(reached) / real(probes.rows);
    const double by_scan = scan(points) * (points < 0.1 * real(index_.size()) ? 1.35 : 1) +
                           listing / real(probes.rows);
    if (by_tree <= by_scan) winner = Strategy::tree;
    return std::min(by_tree, by_scan);
  }

  // It skips nothing, and each point that lowers a limit is put in its place in a list.
  double mutual_scan() const {
    const double n = real(index_.size());
    return scan(n / 2) + n / 16 + k_ * std::log(n / k_) * (60 + 1.5 * k_);
  }

  // Nothing where the plain scan, or a rival of this cost, is about as fast. After a trial, `cost`
  // is that of the winner.
  std::optional<Clusters> cluster(const Planner::Probes& load_probes, bool is_forced, double& cost,
                                  Runtime& runtime) const {
    const double n = real(index_.size());
    const double count = real(Clusters::count_for(index_));
    const double trial = (d_ + 8) * count * (3 * count + 200);
    if (index_.extremes().any ||
        (!is_forced && trial > kTrialShare * queries_ * std::min(cost, scan(n)))) {
      return std::nullopt;
    }
    Clusters clusters(index_, runtime);
    const Batch probes = load_probes();
    std::vector<double> radii = clusters.radii(probes, static_cast<std::size_t>(k_));
    for (std::size_t i = 0; probes.radii != nullptr && i < probes.rows; ++i) {
      radii[i] = chord(index_.space(), std::max(probes.radii[i], 0.0));
    }
    const double setup = n * (90 + 2.3 * d_ + count * (d_ + 32) / 64);  // Beyond the packing.
    const double own =
        setup / queries_ + count * (10 + d_ / 3) + scan(n * clusters.share_reached(probes, radii));
    cost = std::min(cost, scan(reached_by_boxes(probes, radii)));
    const double common = scan(0);
    if (!is_forced && own - common > kPromisedShare * (cost - common)) return std::nullopt;
    cost = own;
    return clusters;
  }

  // Null where the plain scan, or one of the cost `rival`, is about as fast. Like clusters, it
  // serves one call, so it suits that call's queries.
  std::shared_ptr<const Projection> project(const Planner::Probes& load_probes, bool is_forced,
                                            double rival, Runtime& runtime) const {
    constexpr std::size_t kStep = Directions::kStep;
    const std::size_t d = index_.dimension();
    const std::size_t most = std::clamp(d / (4 * kStep) * kStep, kStep, kMostDirections);
    const double n = real(index_.size());
    if (index_.extremes().any || d > Projection::kMostAxes) return nullptr;
    if (!is_forced &&
        (d < 4 * kStep || projected_scan(most, n, 1) > std::min(rival, kPromisedShare * scan(n)) ||
         !Directions::stand_out(index_))) {
      return nullptr;
    }

    Directions directions(index_, most, runtime);
    const Batch probes = load_probes();
    const Directions::Trial trial = directions.try_on(index_, probes);
    const double reached = reached_by_boxes(probes, trial.radii);
    double least = is_forced ? kInfinity : std::min(rival, kPromisedShare * scan(reached));
    std::size_t best = 0;
    for (std::size_t count = kStep; count <= most; count += kStep) {
      const double cost = projected_scan(count, reached, trial.crowding[count / kStep - 1]);
      if (cost < least) best = count;
      least = std::min(least, cost);
    }
    if (best == 0) return nullptr;
    directions.keep_first(best);
    return Projection::of(index_, std::move(directions), runtime);
  }

 private:
  double reached_by_boxes(const Batch& probes, const std::vector<double>& radii) const {
    std::size_t reached = 0;
    for (std::size_t i = 0; i < probes.rows; ++i) {
      reached += reached_by_scan(index_, 0, probes[i], radii[i]);
    }
    return real(reached) / real(probes.rows);
  }

  double projected_scan(std::size_t directions, double reached, double crowding) const {
    const double n = real(index_.size());
    const double r = real(directions);
    const double setup = kDirectionsNanoseconds * d_ * r + n * (d_ * (0.7 + r / 50) + 4 * r);
    const double sketched = std::min(kPassedPerCrowded * (k_ + 4) * crowding, reached);
    return setup / queries_ + reached * (r + 16) / 100 + sketched * (50 + d_ / 10);
  }

  const Index& index_;
  const Plan& plan_;
  double k_;
  double d_;
  double queries_;
};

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
  if (forced_ == Strategy::automatic && plan.strategy == Strategy::tree && index_.dimension() > 4) {
    Strategy winner = Strategy::tree;
    Index::SmallCalls& calls = index_.small_calls();
    plan.query_nanoseconds = real(index_.size() * index_.dimension()) / kLanes;
    if (query_count >= kLeastProbed) {
      // A copy serves later calls too, so it is made once all the queries so far would repay it.
      // But a sum over a large ball must not change from one call to the next with the strategy.
      const bool is_ranked = k > 0 && k <= kMostSummedByRank;
      const std::size_t so_far = calls.queries += query_count;
      const Rivals rivals(index_, plan, k, is_ranked ? so_far : query_count);
      // A run of short calls that all scan is probed again each time its queries have doubled.
      const bool has_doubled = (so_far ^ (so_far - query_count)) > so_far - query_count;
      if (is_ranked && query_count <= kFullBatch && !has_doubled && calls.prefer_scan) {
        winner = Strategy::scan;
        plan.query_nanoseconds = rivals.scan(real(index_.size()));
      } else {
        plan.query_nanoseconds = rivals.probe(probes(), runtime, winner);
        calls.prefer_scan = winner == Strategy::scan && is_ranked && rivals.filter_pays();
      }
      if (winner == Strategy::scan && !rivals.filter_pays()) {
        plan.strategy = winner;
        return;
      }
      // Where boxes prune much in many dimensions, clusters often prune more.
      if (winner == Strategy::tree && is_ranked && can_filter(index_, plan)) {
        double cost = plan.query_nanoseconds;
        if (const auto clusters =
                Rivals(index_, plan, k, query_count).cluster(probes, false, cost, runtime)) {
          plan.strategy = Strategy::scan;
          plan.tiles = clusters->tiles(runtime);
          return;
        }
      }
    } else if (k > 0 && k <= kMostSummedByRank && can_filter(index_, plan)) {
      if (const std::size_t count = ++calls.count;
          count >= kFirstVerdictAt && (count & (count - 1)) == 0) {
        Rivals(index_, plan, k, count).probe(probes(), runtime, winner);
        calls.prefer_scan = winner == Strategy::scan;
      }
      winner = calls.prefer_scan ? Strategy::scan : Strategy::tree;
      if (winner == Strategy::scan && index_.has_tiles())
        plan.query_nanoseconds = Rivals(index_, plan, k, query_count).scan(real(index_.size()));
    }
    plan.strategy = winner;
  }
  if (plan.strategy == Strategy::scan && can_filter(index_, plan))
    equip_scan(plan, k, query_count, probes, runtime);
}

// Chooses what the filter runs over.
void Planner::equip_scan(Plan& plan, std::size_t k, std::size_t query_count, const Probes& probes,
                         Runtime& runtime) const {
  const Rivals rivals(index_, plan, k, query_count);
  const auto is_tried = [&](Strategy strategy) {
    return forced_ == strategy || (forced_ == Strategy::automatic && query_count >= kLeastProbed);
  };
  double cost = kInfinity;
  const std::optional<Clusters> clusters =
      is_tried(Strategy::clusters)
          ? rivals.cluster(probes, forced_ == Strategy::clusters, cost, runtime)
          : std::nullopt;
  // Without a cost, nothing is known of how much the other scans would skip.
  const bool is_mutual =
      is_tried(Strategy::mutual) && pairs_are_mutual_ && query_count == index_.size() && k > 0 &&
      k <= kMostSummedByRank &&
      (forced_ == Strategy::mutual || (cost < kInfinity && rivals.mutual_scan() < cost));
  if (is_mutual) cost = rivals.mutual_scan();
  if (is_tried(Strategy::projection)) {
    plan.projection = rivals.project(probes, forced_ == Strategy::projection, cost, runtime);
  }
  if (plan.projection) {
    plan.tiles = plan.projection->images().tiles(runtime);
  } else if (is_mutual) {
    plan.tiles = index_.tiles(runtime);
    plan.shortlists = Shortlists::of(index_, *plan.tiles, k, runtime);
  } else if (clusters) {
    plan.tiles = clusters->tiles(runtime);
  } else {
    plan.tiles = index_.tiles(runtime);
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
std::size_t Planner::shares(const Plan& plan, const Request& request, std::size_t query_count,
                            Runtime& runtime) const {
  if (plan.strategy != Strategy::scan || plan.shortlists || !request.balls.empty() ||
      query_count > 2 * kFullBatch) {
    return 0;
  }
  const std::size_t most = index_.size() / (kSharedRowsToNeighbour * request.ranked);
  return most < 2 ? 0 : runtime.threads_for(most, plan.query_nanoseconds * real(query_count));
}

std::size_t Planner::batch_size(const Plan& plan, std::size_t k, std::size_t query_count) const {
  if (plan.make) return plan.batch_size;
  // A batch's coordinates, and in a scan its candidates, stay within a few megabytes.
  std::size_t most = (std::size_t{1} << 19) / index_.dimension();
  std::size_t wanted = std::clamp<std::size_t>(query_count / 32, 1024 / (k + 4), 512);
  if (plan.strategy == Strategy::scan) {
    most = std::min(most, (std::size_t{1} << 17) / k);
    const std::size_t at_once = plan.shares > 0 ? 1 : kBatchesAtOnce;
    const std::size_t batches = parts_of(query_count, at_once * kFullBatch) * at_once;
    // The filter is so quick that it needs more queries to each pass.
    const std::size_t least = !plan.tiles && index_.space().p() != 1 ? 1 : 4;
    wanted = std::max(parts_of(query_count, batches * kFilterGroup), least) * kFilterGroup;
  } else if (plan.strategy == Strategy::lanes || plan.strategy == Strategy::parties) {
    wanted = parts_of(wanted, kLeastLaneQueries) * kLeastLaneQueries;
  }
  return std::max<std::size_t>(std::min({wanted, most, query_count}), 1);
}

}  // namespace nearstat
