// A search for small k with one query to a vector lane.
//
// Close queries form squads, which find their nearest in float32, as squad_lists.hpp derives. Those
// are then measured and ordered exactly. A query that this does not settle is left to another
// traversal.
#pragma once

#include "search/kernels/squad_scan.hpp"
#include "search/kernels/squad_walk.hpp"

namespace nearstat::NEARSTAT_TARGET {

template <class Geometry>
class LaneWalk {
  using Metric = typename Geometry::Metric;
  using Lists = SquadLists<Geometry>;

 public:
  explicit LaneWalk(Workshop& shop)
      : lists_(Geometry(shop.index, shop.wide)),
        walk_(shop),
        scan_(shop),
        shop_(shop),
        index_(shop.index) {}

  void run(const Batch& batch, std::size_t k) {
    k_ = k;
    places_.assign(batch.rows, kUnsettled);
    answers_.at_least((batch.rows + kSquad) * k);
    radius_ = 0;
    scan_.forget();
    std::size_t unsettled = 0;
    settled_most_ = true;
    // Where most queries tie, the walk is wasted.
    for (std::size_t first = 0; first < batch.rows && settled_most_;) {
      const std::size_t count = order_.arrange(batch, first);
      for (std::size_t i = 0; i < kCell; ++i) {
        const double* query = batch[order_.members()[i]];
        for (std::size_t j = 0; j < lists_.dimension(); ++j) queries_[j][i] = query[j];
      }
      sharers_ = {};
      for (std::size_t done = 0; done < count; done += kSquad) {
        const std::uint32_t* members = order_.members() + done;
        lists_.hide(batch.masks, members);
        const unsigned settled = serve_squad(done, first + done);
        for (std::size_t lane = 0; lane < std::min(kSquad, count - done); ++lane) {
          const bool is_settled = (settled >> lane & 1U) != 0;
          places_[members[lane]] = is_settled ? (first + done + lane) * k : kUnsettled;
          unsettled += is_settled ? 0 : 1;
        }
      }
      first += count;
      shop_.work.spend(count * (k + 64));
      settled_most_ = 2 * unsettled <= first;
    }
  }

  bool settled_most() const { return settled_most_; }

  // The nearest to query i in rank order, at least k of them; or null.
  const Neighbour* take(std::size_t i, std::size_t k) const {
    return k > k_ || places_[i] == kUnsettled ? nullptr : &answers_[places_[i]];
  }

 private:
  static constexpr std::size_t kUnsettled = SIZE_MAX;

  // A squad's largest k-th distance seldom exceeds the last squad's by more than this factor.
  static constexpr double kHeadroom = 1.18;
  // With more lanes short of their k, walking the tree together is quicker than one by one.
  static constexpr int kMostIncomplete = 2;

  // Returns the lanes that it settles.
  unsigned serve_squad(std::size_t member, std::size_t place) {
    if (member >= sharers_.end) sharers_ = scan_.share(queries_, member, kHeadroom * radius_, k_);
    if (sharers_.have_points) {
      scan_.fill(lists_, queries_, member, k_);
      if (__builtin_popcount(kAllQueries & ~lists_.complete()) <= kMostIncomplete)
        return finish(scan_.frame(), scan_.slots(), member, place);
    }
    if (!walk_.fill(lists_, queries_, member, k_)) return 0;
    return finish(walk_.frame(), walk_.slots(), member, place);
  }

  unsigned finish(const Frame& frame, const Slot* numbered, std::size_t member, std::size_t place) {
    radius_ = Lists::distance_of(frame, lists_.widest()[0]);
    const unsigned settled = lists_.settled();
    if (settled == 0) return 0;
    index_.floats() != nullptr ? measure(index_.floats(), numbered, member, place)
                               : measure(index_.doubles(), numbered, member, place);
    return settled;
  }

  // Writes every lane's k, in their exact order.
  template <class Value>
  void measure(const Value* values, const Slot* numbered, std::size_t member, std::size_t place) {
    const Row* rows = index_.rows();
    const KeyScale scale = shop_.scale;
    const std::size_t k = k_;
    constexpr std::size_t kUsed = std::min(kLanes, kSquad);
    for (std::size_t first = 0; first < kSquad; first += kLanes) {
      Neighbour* answers = &answers_[(place + first) * k];
      Lanes last = all(-1);
      unsigned disordered = 0;
      for (std::size_t rank = 0; rank < k; ++rank) {
        Slot slots[kLanes];
        const Value* points[kLanes];
        for (std::size_t i = 0; i < kLanes; ++i) {
          slots[i] = numbered[lists_.number(rank, first + i % kUsed)];
          points[i] = values + (slots[i] & -kLanes) * lists_.dimension() + slots[i] % kLanes;
        }
        const auto gap = [&](std::size_t j) {
          return gather(points, j * kLanes) - load(queries_[j] + member + first);
        };
        const Lanes found = distances(scale, Metric(0).keys(gap, lists_.dimension(), kInfinity));
        disordered |= at_most(found, last);
        last = found;
        double measured[kLanes];
        store(found, measured);
        for (std::size_t i = 0; i < kUsed; ++i) {
          answers[i * k + rank] = {measured[i], rows[slots[i]], slots[i]};
        }
      }
      for (disordered &= lanes_below(kUsed); disordered != 0; disordered &= disordered - 1) {
        Neighbour* list = answers + first_lane(disordered) * k;
        sort_neighbours(list, list + k);
      }
    }
  }

  static NEARSTAT_INLINE Lanes distances(const KeyScale& scale, Lanes keys) {
    if (scale.kind() == KeyScale::Kind::root) return sqrt(keys);
    double values[kLanes];
    store(keys, values);
    for (double& value : values) value = scale.distance(value);
    return load(values);
  }

  Lists lists_;
  SquadWalk<Geometry> walk_;
  SquadScan<Geometry> scan_;
  CellQueries queries_;
  SquadOrder order_;

  Workshop& shop_;
  const Index& index_;
  std::size_t k_ = 0;
  double radius_ = 0;  // The last squad's largest k-th distance, or zero.
  Sharers sharers_;
  bool settled_most_ = false;
  std::vector<std::size_t> places_;  // For each query, of its answer.
  Buffer<Neighbour> answers_;
};

}  // namespace nearstat::NEARSTAT_TARGET
