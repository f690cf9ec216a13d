#include "jobs/boruvka.hpp"

#include <algorithm>
#include <cmath>

#include "sources/part.hpp"

namespace nearstat {
namespace {

// Each row lists this many neighbours beyond its core, up to a limit that keeps memory linear. A
// scan's cost hardly depends on k, so there longer lists are worth their while.
constexpr std::size_t kExtraListed = 5;
constexpr std::size_t kExtraScanned = 12;
constexpr std::size_t kMostListed = 32;
// A search costs a pass over all the rows, so it waits until fewer components than one in this many
// are settled without it.
constexpr std::size_t kSettledOneIn = 4;
constexpr std::size_t kSearchTasks = 256;
constexpr std::size_t kJoinedRun = 1 << 15;
constexpr double kFarthest = std::numeric_limits<double>::max();

std::size_t wanted_in_list(const Index& index, std::size_t core_rank, double reach) {
  const std::size_t extra = index.dimension() <= kLaneDimension ? kExtraListed : kExtraScanned;
  // Where any edge serves, a few are enough.
  return std::min(reach < kInfinity ? std::max(core_rank, extra) : core_rank + extra, kMostListed);
}

double just_above(double x) { return std::nextafter(x, kInfinity); }

// The chord, or the norm, of the diagonal of a child's box.
double diagonal(const Index& index, Branch branch) {
  const double p = index.space().p();
  double total = 0;
  for (std::size_t j = 0; j < index.dimension(); ++j) {
    const double* box = index.boxes(branch.node) + 2 * j * kLanes + branch.lane;
    const double side = box[kLanes] - box[0];
    total = p >= 2 ? std::hypot(total, side) : total + side;  // Neither is below the p-norm.
  }
  return total;
}

// At least the distance to any point within `radius` of another that is within `span`.
double widened(const Space& space, double radius, double span) {
  constexpr double kRounding = 1e-7;  // Covers the arc's loss of precision near opposite points.
  constexpr double kArcPerChord = 1.5707963267948966;
  if (space.kind() == Space::Kind::cosine) {
    const double chord = std::sqrt(2 * radius) + span;
    return chord * chord / 2 * (1 + kRounding);
  }
  // A gap across the edge of a box is rounded relative to its period.
  for (const double period : space.periods()) span += period < kInfinity ? period * 0x1p-50 : 0;
  return (radius + span * (space.kind() == Space::Kind::arc ? kArcPerChord : 1)) * (1 + kRounding);
}

}  // namespace

// One thread's searches for edges out of components.
class Boruvka::Scout {
 public:
  Scout(Boruvka& state, const LeftOut& masks, const Plan& plan,
        const std::vector<std::uint8_t>& chosen)
      : state_(state),
        index_(state.index_),
        masks_(masks),
        chosen_(chosen),
        d_(index_.source() != nullptr && index_.source()->own_rows() != nullptr
               ? 0
               : index_.dimension()),
        batched_(make_searcher(index_, plan, state.runtime_)),
        alone_(make_searcher(index_, plan_for_one(plan), state.runtime_)) {}

  bool is_wanted(Slot slot) const {
    return chosen_[state_.labels_[slot]] != 0 && state_.is_in_doubt(slot);
  }

  // One search from a leaf's first point can show that none of the leaf is near another component.
  void visit_leaf(Branch leaf) {
    const Slot begin = index_.node(leaf.node).start[leaf.lane];
    const Slot end = index_.node(leaf.node).start[leaf.lane + 1];
    slots_.clear();
    for (Slot slot = begin; slot < end; ++slot) {
      if (is_wanted(slot)) slots_.push_back(slot);
    }
    const auto shares_first = [&](Slot slot) {
      return state_.labels_[slot] == state_.labels_[slots_[0]];
    };
    if (slots_.size() > kLanes / 2 && std::all_of(slots_.begin(), slots_.end(), shares_first)) {
      const double bound = state_.bound(slots_[0]);
      search_alone(slots_[0], 1, widened(index_.space(), bound, diagonal(index_, leaf)));
      if (list_.size() == 0) {
        for (const Slot slot : slots_) state_.lowers_[slot] = just_above(bound);
        return;
      }
    }
    for (const Slot slot : slots_) {
      if (!is_wanted(slot)) continue;
      const double radius = state_.bound(slot);
      search_alone(slot, first_k(), radius);
      settle(slot, radius);
    }
  }

  void visit_batch(const Slot* slots, std::size_t count) {
    Batch batch = load(slots, count, batch_room_);
    reaches_.resize(count);
    for (std::size_t i = 0; i < count; ++i) reaches_[i] = state_.bound(slots[i]);
    batch.reaches = reaches_.data();
    batched_->start(batch, first_k());
    for (std::size_t i = 0; i < count; ++i) {
      if (!is_wanted(slots[i])) continue;
      const double radius = state_.bound(slots[i]);
      batched_->nearest_within(i, first_k(), radius, list_);
      settle(slots[i], radius);
    }
  }

 private:
  struct Room {
    std::vector<double> points;
    std::vector<Mask> masks;
    std::vector<std::size_t> ids;
  };

  // With cores, the nearest row need not give the least edge, and a second one usually tells.
  std::size_t first_k() const { return std::min<std::size_t>(2, state_.n_); }

  Batch load(const Slot* slots, std::size_t count, Room& room) const {
    room.points.resize(count * d_);
    room.masks.resize(count);
    room.ids.assign(slots, slots + count);
    for (std::size_t i = 0; i < count; ++i) {
      room.masks[i] = masks_.mask_of_slot(slots[i]);
      if (d_ > 0) copy_own_point(index_, slots[i], &room.points[i * d_]);
    }
    Batch batch{{room.points.data(), count, d_}, room.masks.data()};
    batch.listed = d_ == 0 ? index_.source()->own_rows() : nullptr;
    batch.ids = room.ids.data();
    return batch;
  }

  void search_alone(Slot slot, std::size_t k, double radius) {
    alone_->start(load(&slot, 1, room_), k);
    alone_->nearest_within(0, k, radius, list_);
  }

  // Takes the edges in `list_`, and searches further until no other row could give a lesser one.
  void settle(Slot slot, double radius) {
    Point& point = state_.points_[slot];
    for (std::size_t k = first_k();; k = std::min(4 * k, state_.n_)) {
      for (const Neighbour& one : list_.view()) {
        state_.offer(slot, {state_.weight_of(slot, one.slot, one.distance), one.slot});
      }
      if (list_.size() == k && k < state_.n_) {
        const Link last{list_.view().back().distance, list_.view().back().slot};
        if (state_.is_less(last, point.best)) {
          radius = state_.bound(slot);
          if (last.weight <= radius) {
            search_alone(slot, std::min(4 * k, state_.n_), radius);
            continue;
          }
        }
      }
      point.is_exact = point.best.to != kNone && point.best.weight <= radius;
      double& lower = state_.lowers_[slot];
      lower = std::max(lower, point.is_exact ? point.best.weight : just_above(radius));
      return;
    }
  }

  Boruvka& state_;
  const Index& index_;
  const LeftOut& masks_;
  const std::vector<std::uint8_t>& chosen_;
  std::size_t d_;  // Zero if the queries are not points.
  std::unique_ptr<Searcher> batched_;
  std::unique_ptr<Searcher> alone_;
  Room batch_room_;
  Room room_;
  std::vector<Slot> slots_;
  std::vector<double> reaches_;
  NeighbourList list_;
};

Boruvka::Boruvka(const Index& index, std::size_t core_rank, const double* given_cores, double reach,
                 Strategy strategy, Runtime& runtime)
    : index_(index),
      rows_(index.rows()),
      n_(index.size()),
      listed_(std::min(wanted_in_list(index, core_rank, reach), n_ - 1)),
      reach_(reach),
      strategy_(strategy),
      runtime_(runtime),
      cores_(n_),
      weights_(n_ * listed_),
      neighbours_(n_ * listed_),
      points_(n_),
      lowers_(n_),
      has_links_(n_),
      components_(n_),
      labels_(n_),
      bounds_(n_),
      least_(n_),
      in_doubt_(n_) {
  std::iota(labels_.begin(), labels_.end(), Slot{0});
  roots_ = labels_;
  list_neighbours(core_rank, given_cores);
}

void Boruvka::list_neighbours(std::size_t core_rank, const double* given_cores) {
  Buffer<Slot> slot_of(n_);
  runtime_.for_pieces(n_, 5, [&](std::size_t begin, std::size_t end) {
    for (std::size_t slot = begin; slot < end; ++slot) {
      slot_of[rows_[slot]] = static_cast<Slot>(slot);
      cores_[slot] = given_cores == nullptr ? 0 : given_cores[rows_[slot]];
      points_[slot] = {{kInfinity, kNone}, 0, false};
      lowers_[slot] = kInfinity;
      has_links_[slot] = true;
    }
  });
  if (listed_ == 0) return;
  const LeftOut self = LeftOut::self();
  const QuerySet queries(index_, nullptr, 0, self, runtime_);
  Search search(index_, queries, runtime_, strategy_);
  const bool finds_cores = given_cores == nullptr && core_rank > 0;
  if (finds_cores && core_rank > listed_) {
    search.run_ladder({core_rank}, [&](Query query, const double* distance) {
      cores_[slot_of[query.id]] = *distance;
    });
  }
  // A sparse table of distances may have fewer for a row than are asked for.
  const double radius = index_.source() != nullptr ? std::min(reach_, kFarthest) : kInfinity;
  search.run({listed_, {}, false, radius}, [&](Query query, const Found& found) {
    __builtin_prefetch(&slot_of[query.upcoming_id]);
    const std::size_t slot = slot_of[query.id];
    for (std::size_t rank = 0; rank < listed_; ++rank) {
      const bool is_found = rank < found.ranked.size();
      weights_[slot * listed_ + rank] = is_found ? found.ranked[rank].distance : kInfinity;
      neighbours_[slot * listed_ + rank] =
          is_found ? found.ranked[rank].slot : static_cast<Slot>(slot);
    }
    if (finds_cores && core_rank <= listed_)
      cores_[slot] = weights_[slot * listed_ + core_rank - 1];
    lowers_[slot] = std::max(cores_[slot], weights_[slot * listed_ + listed_ - 1]);
  });
}

// From distances to weights.
void Boruvka::weigh_lists() {
  runtime_.for_pieces(n_, 2.0 * static_cast<double>(listed_),
                      [&](std::size_t begin, std::size_t end) {
                        for (auto slot = static_cast<Slot>(begin); slot < end; ++slot) {
                          for (std::size_t at = slot * listed_; at < (slot + 1) * listed_; ++at) {
                            weights_[at] = weight_of(slot, neighbours_[at], weights_[at]);
                          }
                          points_[slot].listed = static_cast<std::uint8_t>(listed_);
                        }
                      });
}

// Most edges stay within a run of slots, and the runs can be joined up at the same time.
void Boruvka::join_listed() {
  const std::size_t runs = (n_ + kJoinedRun - 1) / kJoinedRun;
  std::vector<std::vector<std::pair<Slot, Slot>>> crossing(runs);
  runtime_.for_each(runs, 3.0 * static_cast<double>(n_ * listed_), [&](std::size_t run) {
    const std::size_t end = std::min(n_, (run + 1) * kJoinedRun);
    for (auto slot = static_cast<Slot>(run * kJoinedRun); slot < end; ++slot) {
      for (std::size_t at = slot * listed_; at < (slot + 1) * listed_ && cores_[slot] <= reach_;
           ++at) {
        const Slot other = neighbours_[at];
        if (weight_of(slot, other, weights_[at]) > reach_) continue;
        if (other / kJoinedRun == run) {
          components_.join(slot, other);
        } else {
          crossing[run].emplace_back(slot, other);
        }
      }
    }
  });
  for (const auto& pairs : crossing) {
    runtime_.checkpoint();
    for (const auto& [slot, other] : pairs) components_.join(slot, other);
  }
}

// Drops the listed neighbours that have joined its component, and returns the least edge left.
Boruvka::Link Boruvka::least_listed(Slot slot) {
  double* weights = weights_.data() + slot * listed_;
  Slot* neighbours = neighbours_.data() + slot * listed_;
  std::size_t kept = 0;
  for (std::size_t i = 0, count = points_[slot].listed; i < count; ++i) {
    weights[kept] = weights[i];
    neighbours[kept] = neighbours[i];
    kept += labels_[neighbours[i]] == labels_[slot] ? 0 : 1;
  }
  points_[slot].listed = static_cast<std::uint8_t>(kept);
  double least = kInfinity;
  for (std::size_t i = 0; i < kept; ++i) least = std::min(least, weights[i]);
  // The row above the slot, so that a plain minimum breaks ties without a branch.
  std::uint64_t first = UINT64_MAX;
  for (std::size_t i = 0; i < kept; ++i) {
    const std::uint64_t both = std::uint64_t{rows_[neighbours[i]]} << 32 | neighbours[i];
    first = std::min(first, both | (0 - std::uint64_t{weights[i] != least}));
  }
  return {least, static_cast<Slot>(first)};
}

std::optional<Slot> Boruvka::nearest_core(Slot slot) const {
  for (std::size_t at = slot * listed_; at < (slot + 1) * listed_; ++at) {
    if (weights_[at] > reach_) return slot;
    if (cores_[neighbours_[at]] <= reach_) return neighbours_[at];
  }
  return std::nullopt;
}

void Boruvka::offer(Slot slot, const Link& link) {
  if (link.weight > reach_ || !is_less(link, points_[slot].best)) return;
  points_[slot].best = link;
  has_links_[slot] = true;
  // Where any edge serves, the first ends its component's search.
  const double weight = reach_ < kInfinity ? -1 : link.weight;
  std::atomic<double>& least = bounds_[labels_[slot]];
  for (double seen = least.load(std::memory_order_relaxed); weight < seen;) {
    if (least.compare_exchange_weak(seen, weight, std::memory_order_relaxed)) break;
  }
}

void Boruvka::start_round() {
  const auto is_merged = [&](Slot root) { return components_.root(root) != root; };
  roots_.erase(std::remove_if(roots_.begin(), roots_.end(), is_merged), roots_.end());
  for (const Slot root : roots_) {
    bounds_[root].store(reach_, std::memory_order_relaxed);
    least_[root].store(kNone, std::memory_order_relaxed);
    in_doubt_[root].store(false, std::memory_order_relaxed);
  }
  for_slots([&](Slot slot) { labels_[slot] = components_.read_root(labels_[slot]); });
  for_slots([&](Slot slot) {
    if (!has_links_[slot]) return;
    Point& point = points_[slot];
    Link link = std::exchange(point.best, {kInfinity, kNone});
    if (link.to == kNone || labels_[link.to] == labels_[slot]) {
      link = least_listed(slot);
      point.is_exact = link.weight < lowers_[slot];
    }
    if (link.to != kNone) {
      offer(slot, link);
    } else {
      has_links_[slot] = false;
    }
  });
  for_slots([&](Slot slot) {
    std::atomic<bool>& flag = in_doubt_[labels_[slot]];
    if (!flag.load(std::memory_order_relaxed) && is_in_doubt(slot)) {
      flag.store(true, std::memory_order_relaxed);
    }
  });
}

void Boruvka::search(const std::vector<std::uint8_t>& chosen) {
  // A row that can have no edge is masked with the rows beside it, so that whole boxes are hidden.
  std::vector<Slot> groups = labels_;
  for (Slot slot = 1; reach_ < kInfinity && slot < n_; ++slot) {
    if (cores_[slot] > reach_) groups[slot] = groups[slot - 1];
  }
  const LeftOut masks = LeftOut::groups_by_slot(index_, groups.data(), runtime_);
  std::vector<Slot> wanted;
  for (Slot slot = 0; slot < n_; ++slot) {
    if (chosen[labels_[slot]] != 0 && is_in_doubt(slot)) wanted.push_back(slot);
  }
  const Plan plan = plan_for_own_rows(index_, wanted, masks, strategy_, runtime_);
  const bool by_leaves = index_.source() == nullptr && plan.strategy == Strategy::tree;
  const std::size_t items =
      by_leaves ? index_.node_count() : (wanted.size() + plan.batch_size - 1) / plan.batch_size;
  const std::size_t tasks = std::min(items, kSearchTasks);
  runtime_.for_each_with_state(
      tasks, plan.query_nanoseconds * static_cast<double>(wanted.size()), [&] {
        return [&, scout = std::make_shared<Scout>(*this, masks, plan, chosen)](std::size_t task) {
          for (std::size_t item = task * items / tasks; item < (task + 1) * items / tasks; ++item) {
            runtime_.checkpoint();
            const std::size_t first = item * plan.batch_size;
            if (!by_leaves)
              scout->visit_batch(&wanted[first], std::min(plan.batch_size, wanted.size() - first));
            for (std::size_t lane = 0; by_leaves && lane < index_.node(item).count; ++lane) {
              if (!index_.node(item).is_subtree(lane)) scout->visit_leaf({item, lane});
            }
          }
        };
      });
  for (const Slot root : roots_) in_doubt_[root] = in_doubt_[root] && chosen[root] == 0;
}

// Each component that is not in doubt takes its least edge.
void Boruvka::join_settled(std::vector<Edge>& edges) {
  const auto edge_of = [&](Slot slot) {
    const auto [low, high] = std::minmax(rows_[slot], rows_[points_[slot].best.to]);
    return Edge{points_[slot].best.weight, low, high};
  };
  for_slots([&](Slot slot) {
    if (!has_links_[slot]) return;
    const Link& link = points_[slot].best;
    if (link.to == kNone || (reach_ == kInfinity && link.weight > bound(slot)) ||
        in_doubt_[labels_[slot]]) {
      return;
    }
    std::atomic<Slot>& own = least_[labels_[slot]];
    for (Slot seen = own.load(std::memory_order_relaxed);
         seen == kNone || edge_of(slot) < edge_of(seen);) {
      if (own.compare_exchange_weak(seen, slot, std::memory_order_relaxed)) break;
    }
  });
  for (const Slot root : roots_) {
    const Slot slot = least_[root];
    if (slot != kNone && components_.join(slot, points_[slot].best.to))
      edges.push_back(edge_of(slot));
  }
  // One that is settled and has no edge is complete.
  const auto is_complete = [&](Slot root) {
    return least_[root] == kNone && !in_doubt_[root] && components_.root(root) == root;
  };
  roots_.erase(std::remove_if(roots_.begin(), roots_.end(), is_complete), roots_.end());
}

std::vector<Edge> Boruvka::run() {
  reach_ < kInfinity ? join_listed() : weigh_lists();
  std::vector<Edge> edges;
  for (start_round(); roots_.size() > 1; start_round()) {
    const auto is_settled = [&](Slot root) { return !in_doubt_[root]; };
    const auto settled =
        static_cast<std::size_t>(std::count_if(roots_.begin(), roots_.end(), is_settled));
    if (kSettledOneIn * settled < roots_.size()) {
      // The others' edges reach the large components too, and those have the most rows to search.
      std::vector<Slot> by_size = roots_;
      const auto end = by_size.begin() + static_cast<std::ptrdiff_t>(
                                             by_size.size() - by_size.size() / kSettledOneIn - 1);
      std::nth_element(by_size.begin(), end, by_size.end(),
                       [&](Slot a, Slot b) { return components_.size(a) < components_.size(b); });
      std::vector<std::uint8_t> chosen(n_);
      std::for_each(by_size.begin(), end, [&](Slot root) { chosen[root] = 1; });
      search(chosen);
    }
    join_settled(edges);
  }
  return edges;
}

}  // namespace nearstat
