#include "search/rivals.hpp"

#include <algorithm>
#include <cmath>

#include "index/precision.hpp"
#include "runtime/isa.hpp"
#include "search/projection.hpp"

namespace nearstat {
namespace {

// Up to this many, finding directions takes milliseconds.
constexpr std::size_t kMostDirections = 128;
constexpr std::size_t kAxesToDirection = 4;
// The images are held twice over for a while. Beside float32 rows, more of them would take half as
// much memory again, where the plain scan in bytes takes a quarter and is about as fast.
constexpr std::size_t kAxesToLeanDirection = 6;
constexpr double kDirectionsNanoseconds = 250;  // For each entry of their matrix.
// The cost with a projection is known only roughly, so it must be under this share.
constexpr double kPromisedShare = 0.6;
// Trying clusters may take this share of the plain scan's time.
constexpr double kTrialShare = 0.01;
// The tree may take as long as a scan on each of this many queries, before it has to catch up.
constexpr std::size_t kFirstProbes = 8;
// A limit that is still falling passes several times as many images as the last one does.
constexpr double kPassedPerCrowded = 5;

double real(std::size_t count) { return static_cast<double>(count); }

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

}  // namespace

bool can_filter(const Index& index, const Plan& plan) {
  return index.space().allows_filter(index.dimension()) && !plan.rescales;
}

Rivals::Rivals(const Index& index, const Plan& plan, std::size_t k, std::size_t query_count)
    : index_(index),
      plan_(plan),
      n_(real(index.size())),
      k_(real(k)),
      d_(real(index.dimension())),
      queries_(real(query_count)) {}

// A wide index's leaves seldom stay in the cache.
double Rivals::tree(double work) const {
  return work * (index_.is_wide() ? 1.1 : 0.85 + 3.5 / (d_ + 4)) + 350;
}

double Rivals::exact_scan() const {
  return n_ * (0.5 + d_ / (index_.is_wide() ? 25 : 15)) + 15 * k_;
}

// Each query's share of making the filter's copy of the points.
double Rivals::packing() const {
  if (index_.has_tiles()) return 0;
  return n_ * (index_.is_wide() ? 110 + d_ : 13 + 2.7 * d_) / queries_;
}

bool Rivals::filter_pays() const { return can_filter(index_, plan_) && packing() < exact_scan(); }

double Rivals::scan(double reached, double tiles) const {
  const double exact = exact_scan();
  if (index_.space().p() == 1 && !index_.space().is_periodic() && queries_ >= 32) {
    return n_ * (0.2 + d_ / 150) + std::min(k_ * (100 + 8 * d_), exact);
  }
  if (!filter_pays()) return exact;
  // The points that pass while a limit is still falling.
  const double early = glance_pays(index_, static_cast<std::size_t>(k_))
                           ? 150 * std::sqrt(k_) + 350
                           : 650 * std::sqrt(k_) + 700;
  const double filtering = packing() + reached * (d_ + 2) / 80 + early;
  if (!index_.is_wide()) return filtering + tiles * (33 + 3.5 * d_) + k_ * (24 + 0.5 * d_);
  // In a query's own tile, bytes may lose all that they save.
  const double saved = saved_by_bytes(index_, reached - kTileSize, static_cast<std::size_t>(k_));
  return filtering + tiles * (100 + 1.2 * d_) + k_ * (30 + 0.25 * d_) -
         std::max(saved, 0.0) * d_ / 6;
}

Rivals::Probe Rivals::try_tree(Searcher& searcher, const Batch& probes, std::size_t i,
                               double budget) const {
  const auto k = static_cast<std::size_t>(k_);
  const std::size_t before = searcher.work().done();
  searcher.work().set_limit(before + static_cast<std::size_t>(budget));
  searcher.start({{probes[i], 1, probes.columns}, probes.mask(i)}, k);
  Probe probe;
  if (probes.radii == nullptr) {
    NeighbourList found;
    searcher.nearest(0, k, found);
    probe.radius = found.size() == 0 ? kInfinity : found.view().back().distance;
  } else {
    Ball ball;
    probe.radius = probes.radii[i];
    searcher.ring(0, -1, probe.radius, ball);
    probe.listing = real(ball.size > kMostScannedWithin ? index_.size() : ball.size) * (10 + d_);
  }
  probe.work = real(searcher.work().done() - before);
  probe.is_done = probe.work <= budget;
  return probe;
}

Rivals::Verdict Rivals::probe(const Batch& probes, Runtime& runtime) const {
  const Verdict lost{Strategy::scan, whole_scan(), filter_pays()};
  const std::size_t first = std::min(probes.rows, kFirstProbes);
  std::vector<Probe> tried(probes.rows);
  // Where the tree is hopeless, these show it at once.
  runtime.for_each_with_state(first, 2 * whole_scan() * real(first), [&] {
    const std::shared_ptr<Searcher> own = kernels().make_searcher(index_, plan_, runtime);
    return [&, own](std::size_t turn) {
      const std::size_t i = turn * probes.rows / first;
      tried[i] = try_tree(*own, probes, i, whole_scan());
    };
  });
  const auto may_win = [&](const Probe& probe) {
    return probe.work > 0 && probe.work <= whole_scan() + probe.listing;
  };
  if (std::none_of(tried.begin(), tried.end(), may_win)) return lost;

  const auto searcher = kernels().make_searcher(index_, plan_, runtime);
  std::vector<double> radii(probes.rows);
  double work = 0;
  double listing = 0;
  for (std::size_t i = 0; i < probes.rows; ++i) {
    // Enough that one hard query does not decide.
    const double budget = whole_scan() * real(std::min(probes.rows, kFirstProbes + 2 * i));
    if (!tried[i].is_done) tried[i] = try_tree(*searcher, probes, i, std::max(budget - work, 0.0));
    work += tried[i].work;
    listing += tried[i].listing;
    if (work > budget + listing) return lost;
    radii[i] = chord(index_.space(), tried[i].radius);
  }
  const double by_tree = tree(work / real(probes.rows));
  const double by_scan = scan(reached_by_boxes(probes, radii)) + listing / real(probes.rows);
  if (by_tree <= by_scan) return {Strategy::tree, by_tree, false};
  return {Strategy::scan, by_scan, filter_pays()};
}

// It skips nothing, and each point that lowers a limit is put in its place in a list.
double Rivals::mutual_scan() const {
  return scan(n_ / 2) + n_ / 16 + k_ * std::log(n_ / k_) * (60 + 1.5 * k_);
}

std::optional<Clusters> Rivals::cluster(const Probes& load_probes, bool is_forced, double& cost,
                                        Runtime& runtime) const {
  const double count = real(Clusters::count_for(index_));
  const double trial = (d_ + 8) * count * (3 * count + 200);
  if (index_.extremes().any ||
      (!is_forced && trial > kTrialShare * queries_ * std::min(cost, whole_scan()))) {
    return std::nullopt;
  }
  Clusters clusters(index_, runtime);
  const Batch probes = load_probes();
  std::vector<double> radii = clusters.radii(probes, static_cast<std::size_t>(k_));
  for (std::size_t i = 0; probes.radii != nullptr && i < probes.rows; ++i) {
    radii[i] = chord(index_.space(), std::max(probes.radii[i], 0.0));
  }
  const double setup = n_ * (90 + 2.3 * d_ + count * (d_ + 32) / 64);  // Beyond the packing.
  const double share = clusters.share_reached(probes, radii);
  // Fewer of a batch's queries meet each panel than in the plain scan, so a point costs more.
  const double own =
      setup / queries_ + count * (3 + d_ / 10) + share * n_ / 8 + scan(share * n_, share * count);
  cost = std::min(cost, scan(reached_by_boxes(probes, radii)));
  if (!is_forced && own >= cost) return std::nullopt;
  cost = own;
  return clusters;
}

std::shared_ptr<const Projection> Rivals::project(const Probes& load_probes, bool is_forced,
                                                  double rival, Runtime& runtime) const {
  constexpr std::size_t kStep = Directions::kStep;
  const std::size_t d = index_.dimension();
  const bool is_lean = index_.floats() != nullptr && has_byte_products();
  const std::size_t apart = is_lean ? kAxesToLeanDirection : kAxesToDirection;
  const std::size_t most = std::clamp(d / (apart * kStep) * kStep, kStep, kMostDirections);
  if (index_.extremes().any || d > Projection::kMostAxes) return nullptr;
  if (!is_forced && (d < apart * kStep ||
                     projected_scan(most, n_, 1) > std::min(rival, kPromisedShare * whole_scan()) ||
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
  return Projection::of(index_, std::move(directions), static_cast<std::size_t>(k_), runtime);
}

double Rivals::reached_by_boxes(const Batch& probes, const std::vector<double>& radii) const {
  std::size_t reached = 0;
  for (std::size_t i = 0; i < probes.rows; ++i) {
    reached += reached_by_scan(index_, 0, probes[i], radii[i]);
  }
  return real(reached) / real(probes.rows);
}

double Rivals::projected_scan(std::size_t directions, double reached, double crowding) const {
  const double r = real(directions);
  const double setup = kDirectionsNanoseconds * d_ * r + n_ * (d_ * (0.7 + r / 50) + 4 * r);
  const double sketched = std::min(kPassedPerCrowded * (k_ + 4) * crowding, reached);
  return setup / queries_ + reached * (r + 16) / 100 + sketched * (50 + d_ / 10);
}

}  // namespace nearstat
