#include "search/search.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "search/rescaling.hpp"

namespace nearstat {
namespace {

// The planner tries the tree on one query in kQueriesToProbe, and on at most kProbes.
constexpr std::size_t kProbes = 24;
constexpr std::size_t kQueriesToProbe = 32;

constexpr const char* kTooFew =
    "A query has fewer than k neighbours: too many rows are left out, or too few distances are "
    "given.";

double closed_radius(const Radii& radii, std::size_t id) {
  const double radius = radii.values[radii.count == 1 ? 0 : id];
  return radii.closed ? radius : just_below(radius);
}

// Replaces each ball of the k nearest with the points nearer than its radius, and finds its rim.
// Those rims follow the balls in the list.
void split_at_rims(Searcher& searcher, std::size_t i, std::vector<Ball>& balls) {
  const std::size_t count = balls.size() / 2;
  for (std::size_t rung = 0; rung < count; ++rung) {
    const double radius = balls[rung].radius;
    if (rung > 0 && radius == balls[rung - 1].radius) {
      balls[rung] = balls[rung - 1];
      balls[count + rung] = balls[count + rung - 1];
      continue;
    }
    balls[rung].clear();
    if (radius > 0) searcher.ring(i, -1, just_below(radius), balls[rung]);
    searcher.ring(i, just_below(radius), radius, balls[count + rung]);
    balls[rung].radius = radius;
  }
}

}  // namespace

class Search::Turns {
 public:
  // In place of a task: each query is one.
  static constexpr std::size_t kEachAlone = SIZE_MAX;

  Turns(Search& search, const Pass& pass, const Batch& batch, std::size_t task)
      : search_(search), pass_(pass), batch_(batch), task_(task) {}

  // Makes one call for a whole batch out of a function of one turn, which is inlined.
  template <class ServeOne>
  static Serve each(ServeOne serve) {
    return [serve](Searcher& searcher, const Turns& turns) mutable { turns.take(searcher, serve); };
  }

 private:
  template <class ServeOne>
  void take(Searcher& searcher, ServeOne& serve) const {
    const QuerySet& queries = search_.queries_;
    const Batch batch = batch_;
    const bool may_repeat = batch.masks == nullptr && batch.listed == nullptr;
    const bool drops = queries.left_out().extra() > 0;
    for (std::size_t i = 0; i < batch.rows; ++i) {
      const std::size_t at = batch.first + i;
      // The first writes to a large output can each wait for a huge page.
      if (i % 32 == 31) search_.checkpoint();
      const std::size_t upcoming = pass_[std::min(at + QuerySet::kLookAhead, pass_.size - 1)];
      const bool repeats = i > 0 && may_repeat && std::equal(batch[i - 1], batch[i], batch[i]);
      const Turn turn{{queries.id(pass_[at]), task_ == kEachAlone ? at : task_,
                       queries.id(upcoming), batch[i], repeats && !drops},
                      i,
                      repeats,
                      drops ? std::optional(queries.slot(pass_[at])) : std::nullopt};
      serve(searcher, turn);
    }
  }

  Search& search_;
  const Pass& pass_;
  const Batch& batch_;
  std::size_t task_;
};

std::vector<Search::Pass> Search::passes(bool all_rescale) {
  if (size() == 0) return {};
  if (index_.source() != nullptr) return {{queries_.has_extremes(), size(), {}}};
  if (!index_.space().sums_squares(index_.dimension())) return {{false, size(), {}}};
  if (all_rescale || index_.space().always_rescales()) return {{true, size(), {}}};
  if (!queries_.has_extremes() && !index_.extremes().any) return {{false, size(), {}}};

  std::vector<std::uint8_t> rescales(size());
  const auto cost = static_cast<double>(50 * index_.dimension());
  runtime_.for_pieces(size(), cost, [&](std::size_t begin, std::size_t end) {
    std::vector<double> point(index_.dimension());
    for (std::size_t position = begin; position < end; ++position) {
      queries_.copy(position, 1, point.data());
      rescales[position] = needs_rescaling(index_, point.data()) ? 1 : 0;
    }
  });
  std::vector<Pass> both{{false, 0, {}}, {true, 0, {}}};
  for (std::uint32_t position = 0; position < size(); ++position) {
    Pass& pass = both[rescales[position]];
    pass.positions.push_back(position);
    ++pass.size;
  }
  both.erase(
      std::remove_if(both.begin(), both.end(), [](const Pass& pass) { return pass.size == 0; }),
      both.end());
  return both;
}

Batch Search::load(const Pass& pass, const Radii* radii, std::size_t first, std::size_t step,
                   std::size_t count, Room& room) const {
  const std::size_t d = queries_.listed() == nullptr ? index_.dimension() : 0;
  const bool masked = queries_.left_out().has_masks();
  room.points.resize(count * d);
  room.masks.resize(masked ? count : 0);
  room.radii.resize(radii == nullptr ? 0 : count);
  room.ids.resize(d == 0 ? count : 0);
  for (std::size_t i = 0; i < room.ids.size(); ++i)
    room.ids[i] = queries_.listed_row(pass[first + i * step]);
  if (d > 0 && step == 1 && pass.positions.empty()) {
    queries_.copy(first, count, room.points.data());
  } else {
    for (std::size_t i = 0; d > 0 && i < count; ++i)
      queries_.copy(pass[first + i * step], 1, &room.points[i * d]);
  }
  for (std::size_t i = 0; masked && i < count; ++i) {
    room.masks[i] = queries_.mask(pass[first + i * step]);
  }
  for (std::size_t i = 0; radii != nullptr && i < count; ++i) {
    room.radii[i] = closed_radius(*radii, queries_.id(pass[first + i * step]));
  }
  return {{room.points.data(), count, d},
          masked ? room.masks.data() : nullptr,
          radii == nullptr ? nullptr : room.radii.data(),
          queries_.follows_curve(),
          queries_.listed(),
          room.ids.data(),
          first};
}

Batch Search::load_probes(const Pass& pass, const Radii* radii, Room& room) const {
  const std::size_t count = std::clamp<std::size_t>(pass.size / kQueriesToProbe, 1, kProbes);
  return load(pass, radii, pass.size / count / 2, pass.size / count, count, room);
}

template <class ServeOne>
void Search::serve_nearest(const Request& request, const ServeOne& serve_one) {
  const Serve serve = Turns::each(serve_one);
  const std::size_t reach = request.largest_k() + queries_.left_out().most_hidden();
  for (const Pass& pass : passes(rank_needs_rescaling(index_, reach))) {
    Room room;
    const auto probes = [&] { return load_probes(pass, nullptr, room); };
    Plan plan = planner_.plan(request, pass.rescales, pass.size, std::cref(probes), runtime_);
    planner_.share_out(plan, request, pass.size, runtime_);
    serve_all(pass, plan, request.largest_k(), nullptr, serve);
  }
}

template <class ServeOne>
void Search::serve_within(const Radii& radii, const ServeOne& serve_one) {
  const Serve serve = Turns::each(serve_one);
  const double* end = radii.values + radii.count;
  if ((radii.count != 1 && radii.count != size()) ||
      !std::all_of(radii.values, end, [](double r) { return r >= 0; })) {
    throw std::invalid_argument("There must be one radius, or one for each query, none negative.");
  }
  if (size() == 0) return;
  for (const Pass& pass :
       passes(radius_needs_rescaling(index_, *std::max_element(radii.values, end)))) {
    Room room;
    const auto probes = [&] { return load_probes(pass, &radii, room); };
    serve_all(pass, planner_.plan_within(pass.rescales, pass.size, std::cref(probes), runtime_), 1,
              &radii, serve);
  }
}

void Search::serve_all(const Pass& pass, const Plan& plan, std::size_t k, const Radii* radii,
                       const Serve& serve) {
  const std::size_t size = planner_.batch_size(plan, k, pass.size);
  const std::size_t batches = (pass.size + size - 1) / size;
  const std::size_t tasks = std::min(batches, kMaxTasks);
  static_assert(Planner::kMostSharedOut <= kMaxTasks);
  const auto run_task = [&](std::size_t task, Searcher& searcher, const Serve& own, Room& room) {
    for (std::size_t b = task * batches / tasks; b < (task + 1) * batches / tasks; ++b) {
      const std::size_t first = b * size;
      const Batch batch = load(pass, radii, first, 1, std::min(size, pass.size - first), room);
      searcher.start(batch, k);
      own(searcher, Turns(*this, pass, batch, plan.batches_at_once > 0 ? Turns::kEachAlone : task));
    }
  };
  // Copying the reducer for a thread would take a few queries longer than their search.
  if (tasks == 1 && pass.size == this->size()) {
    Room room;
    return run_task(0, *make_searcher(index_, plan, runtime_), serve, room);
  }
  const double cost = plan.shares > 1 ? 0 : plan.query_nanoseconds * static_cast<double>(pass.size);
  runtime_.for_each_with_state(tasks, cost, [&] {
    const std::shared_ptr<Searcher> searcher = make_searcher(index_, plan, runtime_);
    return [&, searcher, serve, room = Room()](std::size_t task) mutable {
      run_task(task, *searcher, serve, room);
    };
  });
}

void Search::run(const Request& request, bool radii_only,
                 const std::function<void(const Query&, const Found&)>& reducer) {
  const std::size_t extra = queries_.left_out().extra();
  const std::size_t available = index_.size() - extra;
  if (request.largest_k() == 0 || request.largest_k() > available ||
      (!request.balls.empty() && request.balls[0] == 0) ||
      !std::is_sorted(request.balls.begin(), request.balls.end())) {
    throw std::invalid_argument("k must ascend from 1 to at most " + std::to_string(available));
  }
  // One more shows whether ties run past the last rank.
  Request full = request;
  if (request.rim && request.ranked > 0 && request.ranked < available) ++full.ranked;
  if (request.ranked > 0) full.ranked += extra;
  for (std::size_t& k : full.balls) k += extra;

  struct State {
    NeighbourList ranked;
    std::vector<Neighbour> others;
    std::vector<Ball> balls;
    std::vector<Ball> balls_of_others;
    Ball rim;
  };
  serve_nearest(full, [&, reducer, state = State()](Searcher& searcher, const Turn& turn) mutable {
    if (!turn.repeats) {
      if (request.radius < kInfinity) {
        searcher.nearest_within(turn.i, full.ranked, request.radius, state.ranked);
      } else if (full.ranked > 0) {
        searcher.nearest(turn.i, full.ranked, state.ranked);
      }
      bool complete = true;
      state.balls.resize(full.balls.size() * (request.rim ? 2 : 1));
      for (std::size_t rung = 0; rung < full.balls.size(); ++rung) {
        searcher.ball(turn.i, full.balls[rung], rung + 1, state.balls[rung]);
        complete = complete && state.balls[rung].size == full.balls[rung];
      }
      if (!complete) throw std::invalid_argument(kTooFew);
      if (request.rim) split_at_rims(searcher, turn.i, state.balls);
    }
    Found found{state.ranked.view(), state.balls.data()};
    found.query = turn.query.id;
    if (turn.own && full.ranked > 0) {
      found.ranked = LeftOut::drop(*turn.own, found.ranked, state.others);
      found.ranked.count = std::min(found.ranked.count, full.ranked - extra);
    }
    if (found.ranked.size() < request.ranked && request.radius == kInfinity)
      throw std::invalid_argument(kTooFew);
    if (turn.own && !radii_only) {
      state.balls_of_others = state.balls;
      for (Ball& ball : state.balls_of_others) {
        if (request.rim) {
          ball.erase(*turn.own);
        } else if (index_.source() != nullptr) {
          // Its balls are in rank order, and a row need not be at distance zero from
          // itself.
          if (!ball.erase(*turn.own)) ball.erase(ball.slots.back());
        } else {
          LeftOut::drop(*turn.own, ball, index_.rows());
        }
      }
      found.balls = state.balls_of_others.data();
    }
    if (request.rim) found.rims = found.balls + full.balls.size();
    if (found.ranked.size() > request.ranked) {
      const double next = found.ranked[--found.ranked.count].distance;
      if (next == found.ranked.back().distance) {
        searcher.ring(turn.i, just_below(next), next, state.rim);
        if (turn.own) state.rim.erase(*turn.own);
        found.rim = &state.rim;
      }
    }
    reducer(turn.query, found);
    searcher.work().spend(16 * request.ranked + full.largest_k() / 8 +
                          (found.rim ? found.rim->size : 0));
  });
}

void Search::run_ladder(const std::vector<std::size_t>& ladder,
                        const std::function<void(const Query&, const double*)>& reducer) {
  const Request request = planner_.request_for_ladder(ladder);
  const std::size_t first_ball = ladder.size() - request.balls.size();
  run(request, true,
      [&, reducer, radii = std::vector<double>(ladder.size())](Query query,
                                                               const Found& found) mutable {
        for (std::size_t rung = 0; rung < ladder.size(); ++rung) {
          radii[rung] = rung < first_ball ? found.ranked[ladder[rung] - 1].distance
                                          : found.balls[rung - first_ball].radius;
        }
        reducer(query, radii.data());
      });
}

void Search::count_within(const Radii& radii,
                          const std::function<void(const Query&, std::size_t)>& reducer) {
  Ball scratch;
  scratch.counts_only = true;
  run_within(radii, scratch,
             [reducer](Query query, const Ball& ball) { reducer(query, ball.size); });
}

void Search::run_within(const Radii& radii, const Ball& scratch,
                        const std::function<void(const Query&, const Ball&)>& reducer) {
  serve_within(radii, [&, reducer, ball = scratch](Searcher& searcher, const Turn& turn) mutable {
    searcher.ring(turn.i, -1, closed_radius(radii, turn.query.id), ball);
    if (turn.own) ball.erase(*turn.own);
    reducer(turn.query, ball);
  });
}

void Search::run_within(const Radii& radii,
                        const std::function<void(const Query&, Neighbours)>& reducer) {
  serve_within(radii, [&, reducer, list = NeighbourList(), others = std::vector<Neighbour>()](
                          Searcher& searcher, const Turn& turn) mutable {
    searcher.within(turn.i, closed_radius(radii, turn.query.id), list);
    reducer(turn.query, turn.own ? LeftOut::drop(*turn.own, list.view(), others) : list.view());
    searcher.work().spend(16 * list.size());
  });
}

void Search::run_within(
    const Radii& radii,
    const std::function<void(const Query&, Neighbours, const std::vector<Copies>&)>& reducer) {
  serve_within(radii, [&, reducer, list = NeighbourList(), copies = std::vector<Copies>()](
                          Searcher& searcher, const Turn& turn) mutable {
    searcher.within(turn.i, closed_radius(radii, turn.query.id), list, copies);
    if (turn.own) LeftOut::drop(*turn.own, list, copies);
    reducer(turn.query, list.view(), copies);
    searcher.work().spend(16 * (list.size() + copies.size()));
  });
}

}  // namespace nearstat
