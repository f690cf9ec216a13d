#include "search/search.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "index/partition.hpp"
#include "search/rescaling.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kProbes = 24;
constexpr std::size_t kLookAhead = 12;

// A row is left out by finding one neighbour more and dropping it. If it is not among them, they
// are all copies of it with smaller rows, and the last one goes.
Neighbours without(Neighbours found, Slot own, std::vector<Neighbour>& scratch) {
  if (found.size() == 0) return found;
  if (found[0].slot == own) return {found.data + 1, found.size() - 1};
  scratch.resize(found.size());
  std::copy_if(found.begin(), found.end(), scratch.begin(),
               [&](const Neighbour& neighbour) { return neighbour.slot != own; });
  return {scratch.data(), found.size() - 1};
}

void leave_out(Ball& ball, Slot own, const Row* rows) {
  if (ball.erase(own)) return;
  std::optional<Slot> last;
  ball.for_each_slot([&](Slot slot) {
    if (!last || rows[slot] > rows[*last]) last = slot;
  });
  if (last) ball.erase(*last);
}

void leave_out(NeighbourList& list, std::vector<Copies>& copies, Slot own) {
  for (Copies& run : copies) {
    if (own < run.slots.begin || own >= run.slots.end) continue;
    const Copies after{run.distance, {own + 1, std::exchange(run.slots.end, own)}};
    return copies.push_back(after);
  }
  const Neighbour* end =
      std::remove_if(list.data(), list.data() + list.size(),
                     [&](const Neighbour& neighbour) { return neighbour.slot == own; });
  list.truncate(static_cast<std::size_t>(end - list.data()));
}

double closed_radius(const Radii& radii, std::size_t id) {
  const double radius = radii.values[radii.count == 1 ? 0 : id];
  return radii.closed ? radius : just_below(radius);
}

void check_radii(const Radii& radii, std::size_t query_count) {
  if ((radii.count != 1 && radii.count != query_count) ||
      !std::all_of(radii.values, radii.values + radii.count, [](double r) { return r >= 0; })) {
    throw std::invalid_argument("There must be one radius, or one for each query, none negative.");
  }
}

}  // namespace

Search::Search(const Index& index, const Matrix& points, Runtime& runtime)
    : index_(index), runtime_(runtime), points_(points), count_(points.rows), left_out_(false) {
  if (points.columns != index.dimension()) {
    throw std::invalid_argument("Q has " + std::to_string(points.columns) + " columns, but X has " +
                                std::to_string(index.dimension()) + ".");
  }
  if (count_ > kMaxRows) {
    throw std::invalid_argument("Q has more than " + std::to_string(kMaxRows) +
                                " rows. Pass it in parts.");
  }
  extreme_queries_ = find_extremes(points, "Q", runtime).any;
  // Successive queries then share cache lines, and have much the same k-th distance.
  constexpr std::size_t kQueriesToCell = 48;
  if (count_ > 2 * kQueriesToCell) {
    ids_ = partition(points, kQueriesToCell, runtime).rows;
  }
}

Search::Search(const Index& index, const std::int64_t* rows, std::size_t count, Runtime& runtime)
    : index_(index),
      runtime_(runtime),
      count_(rows == nullptr ? index.size() : count),
      left_out_(true) {
  if (rows == nullptr) return;
  std::vector<bool> wanted(index.size());
  for (std::size_t id = 0; id < count; ++id) {
    if (rows[id] < 0 || static_cast<std::size_t>(rows[id]) >= index.size() ||
        (id > 0 && rows[id] <= rows[id - 1])) {
      throw std::invalid_argument("The rows to leave out must ascend and lie within X.");
    }
    wanted[static_cast<std::size_t>(rows[id])] = true;
  }
  ids_ = Buffer<std::uint32_t>(count);
  slots_.reserve(count);
  for (Slot slot = 0; slot < index.size(); ++slot) {
    if (slot % (1U << 20) == 0) runtime.checkpoint();
    const Row row = index.rows()[slot];
    if (!wanted[row]) continue;
    ids_[slots_.size()] =
        static_cast<std::uint32_t>(std::lower_bound(rows, rows + count, row) - rows);
    slots_.push_back(slot);
  }
}

std::size_t Search::id_at(std::size_t position) const {
  if (ids_.size() > 0) return ids_[position];
  return left_out_ ? index_.rows()[position] : position;
}

Slot Search::slot_at(std::size_t position) const {
  return slots_.empty() ? static_cast<Slot>(position) : slots_[position];
}

void Search::copy_query(std::size_t position, double* point) const {
  if (left_out_) return index_.copy_point(slot_at(position), point);
  const double* source = points_[id_at(position)];
  for (std::size_t j = 0; j < points_.columns; ++j) point[j] = source[j];
}

std::vector<Search::Pass> Search::passes(bool all_rescale) {
  const bool squares = index_.p() == 2 && index_.dimension() > 1;
  if (!squares || all_rescale || !(extreme_queries_ || index_.extremes().any)) {
    return {{squares && all_rescale, count_, {}}};
  }
  std::vector<std::uint8_t> rescales(count_);
  const auto cost = static_cast<double>(50 * index_.dimension());
  runtime_.for_pieces(count_, cost, [&](std::size_t begin, std::size_t end) {
    std::vector<double> point(index_.dimension());
    for (std::size_t position = begin; position < end; ++position) {
      copy_query(position, point.data());
      rescales[position] = needs_rescaling(index_, point.data()) ? 1 : 0;
    }
  });
  std::vector<Pass> both{{false, 0, {}}, {true, 0, {}}};
  for (std::uint32_t position = 0; position < count_; ++position) {
    Pass& pass = both[rescales[position]];
    pass.positions.push_back(position);
    ++pass.size;
  }
  both.erase(
      std::remove_if(both.begin(), both.end(), [](const Pass& pass) { return pass.size == 0; }),
      both.end());
  return both;
}

void Search::serve_within(const Radii& radii, const Serve& serve) {
  check_radii(radii, count_);
  const double widest = *std::max_element(radii.values, radii.values + radii.count);
  for (const Pass& pass : passes(radius_needs_rescaling(index_, widest))) {
    serve_all(pass, plan_radius_search(index_, pass.rescales), 1, serve);
  }
}

void Search::serve_all(const Pass& pass, const Plan& plan, std::size_t k, const Serve& serve) {
  const std::size_t d = index_.dimension();
  const std::size_t size = batch_size(index_, plan, k, pass.size);
  const std::size_t batches = (pass.size + size - 1) / size;
  const std::size_t tasks = std::min(batches, kMaxTasks);
  const double nanoseconds = plan.query_nanoseconds * static_cast<double>(pass.size);
  runtime_.for_each_with_state(tasks, nanoseconds, [&] {
    const std::shared_ptr<Searcher> searcher = make_searcher(index_, plan, runtime_);
    return [&, searcher, serve, points = std::vector<double>(size * d)](std::size_t task) mutable {
      for (std::size_t b = task * batches / tasks; b < (task + 1) * batches / tasks; ++b) {
        const std::size_t first = b * size;
        const Matrix batch{points.data(), std::min(size, pass.size - first), d};
        for (std::size_t i = 0; i < batch.rows; ++i) copy_query(pass[first + i], &points[i * d]);
        searcher->start(batch, k);
        for (std::size_t i = 0; i < batch.rows; ++i) {
          const std::size_t position = pass[first + i];
          // The first writes to a large output can each wait for a huge page.
          if (i % 16 == 15) runtime_.checkpoint();
          const Query query{id_at(position), task,
                            id_at(pass[std::min(first + i + kLookAhead, pass.size - 1)])};
          const bool repeats = i > 0 && std::equal(batch[i - 1], batch[i], batch[i]);
          serve(*searcher,
                {query, i, repeats, left_out_ ? std::optional(slot_at(position)) : std::nullopt});
        }
      }
    };
  });
}

void Search::run(const Request& request, bool radii_only,
                 const std::function<void(Query, const Found&)>& reducer) {
  if (request.largest_k() == 0 || request.largest_k() > available() ||
      (!request.balls.empty() && request.balls[0] == 0) ||
      !std::is_sorted(request.balls.begin(), request.balls.end())) {
    throw std::invalid_argument("k must ascend from 1 to at most " + std::to_string(available()));
  }
  // One more shows whether ties run past the last rank, and one more makes up for a row left out.
  const std::size_t extra = left_out_ ? 1 : 0;
  Request full = request;
  if (request.rim && request.ranked < available()) ++full.ranked;
  if (request.ranked > 0) full.ranked += extra;
  for (std::size_t& k : full.balls) k += extra;

  struct State {
    NeighbourList ranked;
    std::vector<Neighbour> others;
    std::vector<Ball> balls;
    std::vector<Ball> balls_of_others;
    Ball rim;
  };
  const Serve serve = [&, reducer, state = State()](Searcher& searcher, const Turn& turn) mutable {
    if (!turn.repeats) {
      if (full.ranked > 0) searcher.nearest(turn.i, full.ranked, state.ranked);
      state.balls.resize(full.balls.size());
      for (std::size_t rung = 0; rung < full.balls.size(); ++rung) {
        searcher.ball(turn.i, full.balls[rung], rung + 1, state.balls[rung]);
      }
    }
    Found found{state.ranked.view(), state.balls.data()};
    if (turn.own) found.ranked = without(found.ranked, *turn.own, state.others);
    if (turn.own && !radii_only) {
      state.balls_of_others = state.balls;
      for (Ball& ball : state.balls_of_others) leave_out(ball, *turn.own, index_.rows());
      found.balls = state.balls_of_others.data();
    }
    if (found.ranked.size() > request.ranked) {
      const double next = found.ranked[--found.ranked.count].distance;
      if (next == found.ranked.back().distance) {
        searcher.ring(turn.i, just_below(next), next, state.rim);
        if (turn.own) state.rim.erase(*turn.own);
        found.rim = &state.rim;
      }
    }
    reducer(turn.query, found);
    searcher.spend(16 * request.ranked + full.largest_k() / 8 + (found.rim ? found.rim->size : 0));
  };
  for (const Pass& pass : passes(rank_needs_rescaling(index_, full.largest_k()))) {
    std::vector<double> probe_points;
    const auto probes = [&] {
      const std::size_t d = index_.dimension();
      const std::size_t count = std::clamp<std::size_t>(pass.size / 32, 1, kProbes);
      probe_points.resize(count * d);
      for (std::size_t i = 0; i < count; ++i) {
        copy_query(pass[(2 * i + 1) * pass.size / (2 * count)], &probe_points[i * d]);
      }
      return Matrix{probe_points.data(), count, d};
    };
    serve_all(pass, plan_search(index_, full, pass.rescales, pass.size, probes, runtime_),
              full.largest_k(), serve);
  }
}

void Search::run_ladder(const std::vector<std::size_t>& ladder,
                        const std::function<void(Query, const double*)>& reducer) {
  const Request request = request_for_ladder(index_, ladder);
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

void Search::run_within(const Radii& radii,
                        const std::function<void(Query, const Ball&)>& reducer) {
  serve_within(radii, [&, reducer, ball = Ball()](Searcher& searcher, const Turn& turn) mutable {
    if (radii.count > 1) __builtin_prefetch(radii.values + turn.query.upcoming_id);
    searcher.ring(turn.i, -1, closed_radius(radii, turn.query.id), ball);
    if (turn.own) ball.erase(*turn.own);
    reducer(turn.query, ball);
  });
}

void Search::run_within(const Radii& radii, const std::function<void(Query, Neighbours)>& reducer) {
  serve_within(radii, [&, reducer, list = NeighbourList(), others = std::vector<Neighbour>()](
                          Searcher& searcher, const Turn& turn) mutable {
    searcher.within(turn.i, closed_radius(radii, turn.query.id), list);
    const Neighbours found = list.view();
    reducer(turn.query, turn.own ? without(found, *turn.own, others) : found);
    searcher.spend(16 * found.size());
  });
}

void Search::run_within(
    const Radii& radii,
    const std::function<void(Query, Neighbours, const std::vector<Copies>&)>& reducer) {
  serve_within(radii, [&, reducer, list = NeighbourList(), copies = std::vector<Copies>()](
                          Searcher& searcher, const Turn& turn) mutable {
    searcher.within(turn.i, closed_radius(radii, turn.query.id), list, copies);
    if (turn.own) leave_out(list, copies, *turn.own);
    reducer(turn.query, list.view(), copies);
    searcher.spend(16 * (list.size() + copies.size()));
  });
}

}  // namespace nearstat
