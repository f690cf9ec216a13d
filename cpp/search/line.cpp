#include "search/line.hpp"

#include <algorithm>
#include <cmath>

#include "search/lowest_rows.hpp"

namespace nearstat {
namespace {

// The first position in [low, high) at which `holds` fails, or `high`. It holds for a prefix.
// Three independent probes a step take hardly longer than one, and adding them up needs no branch.
template <class Predicate>
Slot bisect(std::size_t low, std::size_t high, const Predicate& holds) {
  const auto count = [&](std::size_t position) {
    return static_cast<std::size_t>(holds(position));
  };
  std::size_t length = high - low;
  for (; length >= 4; length -= length / 4 * 3) {
    const std::size_t step = length / 4;
    low += step * (count(low + step - 1) + count(low + 2 * step - 1) + count(low + 3 * step - 1));
  }
  std::size_t position = low;
  for (std::size_t i = 0; i < length; ++i) position += count(low + i);
  return static_cast<Slot>(position);
}

// The same over [0, count), in time logarithmic in the distance from `guess`.
template <class Predicate>
Slot gallop(std::size_t guess, std::size_t count, const Predicate& holds) {
  guess = std::min(guess, count);
  for (std::size_t reach = 128;; reach *= 64) {
    const std::size_t low = guess - std::min(guess, reach);
    const std::size_t high = std::min(count, guess + reach);
    if ((low == 0 || holds(low - 1)) && (high == count || !holds(high))) {
      return bisect(low, high, holds);
    }
  }
}

constexpr std::size_t kInStep = 16;

// bisect() over [first, first + size) for several queries in step, so that their latencies overlap.
template <class Predicate>
std::array<std::size_t, kInStep> bisect_in_step(std::size_t first, std::size_t size,
                                                const Predicate& holds) {
  std::array<std::size_t, kInStep> low{};
  low.fill(first);
  for (std::size_t length = size; length > 1; length -= length / 2) {
    const std::size_t half = length / 2;
    for (std::size_t i = 0; i < kInStep; ++i)
      low[i] += half * static_cast<std::size_t>(holds(i, low[i] + half));
  }
  for (std::size_t i = 0; i < kInStep; ++i) low[i] += static_cast<std::size_t>(holds(i, low[i]));
  return low;
}

// Rounding is monotone, so the computed distance falls and then rises along the sorted points, and
// any ball is a run of slots.
template <class Value>
class LineSearcher final : public Searcher {
 public:
  LineSearcher(const Index& index, const Value* x, Runtime& runtime)
      : Searcher(index, runtime), x_(x), rows_(index.rows()), n_(index.size()) {}

  // What a mask hides is found and then dropped. Often that is the query's own row alone.
  void nearest(std::size_t i, std::size_t k, NeighbourList& found) override {
    const Mask* mask = batch_.mask(i);
    if (mask == nullptr) return rank_nearest(i, k, found);
    for (const std::size_t extra : {crowded_ ? mask->most_hidden() : 1, mask->most_hidden()}) {
      const std::size_t fetched = std::min(k + extra, n_);
      rank_nearest(i, fetched, found);
      crowded_ = std::count_if(
                     found.data(), found.data() + std::min(k + 1, fetched),
                     [&](const Neighbour& neighbour) { return mask->hides(neighbour.slot); }) > 1;
      mask->remove_from(found);
      if (found.size() >= k) return found.truncate(k);
    }
  }

  void ball(std::size_t i, std::size_t k, std::size_t /*rung*/, Ball& ball) override {
    const Mask* mask = batch_.mask(i);
    if (mask == nullptr) return find_ball(i, k, ball);
    if (k < mask->most_hidden()) {
      nearest(i, k, listed_);
      ball.clear();
      for (const Neighbour& neighbour : listed_.view()) ball.slots.push_back(neighbour.slot);
      ball.size = listed_.size();
      if (ball.size > 0) ball.radius = listed_.view().back().distance;
      return;
    }
    // Growing by what is missing never overshoots, so the last point is not a hidden one.
    for (std::size_t size = k; size <= n_; size += k - ball.size) {
      find_ball(i, size, ball);
      mask->remove_from(ball, runs_);
      if (ball.size == k) return;
    }
  }

  void ring(std::size_t i, double inner, double outer, Ball& ball) override {
    select(i);
    const Ball::Run all = run_within(outer);
    const Ball::Run hole = inner < 0 ? Ball::Run{all.end, all.end} : run_within(inner);
    ball.clear();
    ball.add_run(all.begin, hole.begin);
    ball.add_run(hole.end, all.end);
    if (const Mask* mask = batch_.mask(i)) mask->remove_from(ball, runs_);
  }

  void within(std::size_t i, double radius, NeighbourList& found) override {
    select(i);
    const Ball::Run run = run_within(radius);
    rank(run, found.reset(run.end - run.begin));
    if (const Mask* mask = batch_.mask(i)) mask->remove_from(found);
  }

  void within(std::size_t i, double radius, NeighbourList& found,
              std::vector<Copies>& copies) override {
    constexpr Slot kLongRun = 32;
    select(i);
    const Ball::Run run = run_within(radius);
    Neighbour* next = found.reset(run.end - run.begin);
    copies.clear();
    for (Slot slot = run.begin, end = 0; slot < run.end; slot = end) {
      end = std::min(slot + kLongRun, run.end);
      if (x_[slot] == x_[end - 1]) {
        end = bisect(end, run.end, [&](std::size_t s) { return x_[s] == x_[slot]; });
        copies.push_back({distance(slot), {slot, end}});
      } else {
        for (; slot < end; ++slot) *next++ = neighbour(slot);
      }
    }
    found.truncate(static_cast<std::size_t>(next - found.data()));
    if (const Mask* mask = batch_.mask(i)) {
      mask->remove_from(found);
      mask->remove_from(copies, runs_);
    }
  }

 private:
  void rank_nearest(std::size_t i, std::size_t k, NeighbourList& found) {
    find_ball(i, k, members_);
    Neighbour* first = found.reset(k);
    if (members_.runs.size() == 1 && members_.slots.empty()) return rank(members_.runs[0], first);
    // The members tied at the edge follow those strictly inside.
    const Ball::Run inside = run_within(just_below(members_.radius));
    rank(inside, first);
    Neighbour* edge = first + (inside.end - inside.begin);
    Neighbour* next = edge;
    members_.for_each_slot([&](Slot slot) {
      if (slot < inside.begin || slot >= inside.end) *next++ = neighbour(slot);
    });
    sort_neighbours(edge, next);
  }

  void find_ball(std::size_t i, std::size_t k, Ball& ball) {
    select(i);
    const Slot begin = gallop(centre_ - std::min<std::size_t>(centre_, k / 2), n_ - k,
                              [&](std::size_t s) { return q_ - x_[s] > x_[s + k] - q_; });
    const auto end = static_cast<Slot>(begin + k);
    centre_ = static_cast<Slot>(begin + k / 2);
    ball.clear();
    ball.radius = std::max(distance(begin), distance(end - 1));
    if ((begin > 0 && distance(begin - 1) == ball.radius) ||
        (end < n_ && distance(end) == ball.radius)) {
      break_ties(k, ball);
    } else {
      ball.add_run(begin, end);
    }
  }

  void select(std::size_t i) {
    q_ = batch_.data[i];
    work_.spend(64);
  }

  double distance(std::size_t slot) const { return std::abs(x_[slot] - q_); }
  Neighbour neighbour(Slot slot) const { return {distance(slot), rows_[slot], slot}; }

  Ball::Run run_within(double radius) {
    if (radius < 0) {
      const Slot position = gallop(centre_, n_, [&](std::size_t s) { return x_[s] < q_; });
      return {position, position};
    }
    // Recent runs tell how many points a unit of radius holds here.
    const double expected = radius * density_;
    const std::size_t half =
        expected < static_cast<double>(n_) ? static_cast<Slot>(expected) / 2 : 0;
    const Ball::Run run{
        gallop(centre_ - std::min<std::size_t>(centre_, half), n_,
               [&](std::size_t s) { return q_ - x_[s] > radius; }),
        gallop(centre_ + half, n_, [&](std::size_t s) { return x_[s] - q_ <= radius; })};
    // Only now and then, so that the searches in between need not wait for each other.
    if (++searches_ % 8 == 0 && radius < kInfinity) {
      centre_ = run.begin + (run.end - run.begin) / 2;
      recent_points_ = 0.75 * recent_points_ + (run.end - run.begin + 1);
      recent_radii_ = 0.75 * recent_radii_ + radius + 0x1p-900;
      density_ = recent_points_ / recent_radii_;
    }
    return run;
  }

  void break_ties(std::size_t k, Ball& ball) {
    const Ball::Run all = run_within(ball.radius);
    const Ball::Run inside = run_within(just_below(ball.radius));
    const std::size_t wanted = k - (inside.end - inside.begin);
    const std::size_t left = inside.begin - all.begin;
    const std::size_t right = all.end - inside.end;
    if ((left == 0 || x_[all.begin] == x_[inside.begin - 1]) &&
        (right == 0 || x_[inside.end] == x_[all.end - 1])) {
      // Each side is copies of one point, so its rows ascend: take the first of the two merged.
      const Slot from_left =
          bisect(wanted - std::min(wanted, right), std::min(wanted, left), [&](std::size_t taken) {
            return rows_[all.begin + taken] < rows_[inside.end + wanted - taken - 1];
          });
      ball.add_run(all.begin, all.begin + from_left);
      ball.add_run(inside.begin, static_cast<Slot>(inside.end + wanted - from_left));
      return;
    }
    // Distinct points whose distances round to the same number.
    ball.add_run(inside.begin, inside.end);
    lowest_rows_.add({{{all.begin, inside.begin}, {inside.end, all.end}}}, wanted, ball);
    work_.spend(16 * (wanted + index_.leaf_size()));
  }

  // Merges inwards from the two ends, farthest first, then puts each group of ties in row order.
  void rank(Ball::Run run, Neighbour* found) const {
    const std::size_t count = run.end - run.begin;
    Slot left = run.begin;
    Slot right = run.end - 1;
    bool tied = false;
    double previous = -1;
    for (std::size_t place = count; place-- > 0;) {
      const auto from_left = static_cast<Slot>(distance(left) > distance(right));
      found[place] = neighbour(right + ((left - right) & (0U - from_left)));
      left += from_left;
      right -= 1 - from_left;
      tied |= found[place].distance == previous;
      previous = found[place].distance;
    }
    for (std::size_t first = 0, last = 0; tied && first < count; first = last) {
      while (last < count && found[last].distance == found[first].distance) ++last;
      if (last - first > 1) sort_neighbours(found + first, found + last);
    }
  }

  const Value* x_;
  const Row* rows_;
  std::size_t n_;
  double q_ = 0;
  // Where the next search starts. A bad guess costs only time.
  Slot centre_ = 0;
  double recent_points_ = 0;
  double recent_radii_ = 0;
  double density_ = 0;
  unsigned searches_ = 0;
  bool crowded_ = false;  // Whether the last query's mask hid several of its nearest.
  Ball members_;
  NeighbourList listed_;
  std::vector<Ball::Run> runs_;
  LowestRows lowest_rows_{index_};
};

}  // namespace

std::unique_ptr<Searcher> make_line_searcher(const Index& index, Runtime& runtime) {
  if (index.floats() != nullptr) {
    return std::make_unique<LineSearcher<float>>(index, index.floats(), runtime);
  }
  return std::make_unique<LineSearcher<double>>(index, index.doubles(), runtime);
}

void count_closer(const double* x, std::size_t size, std::size_t begin, std::size_t end,
                  const double* radii, Slot* counts) {
  std::size_t left = begin;
  std::size_t right = end;
  for (std::size_t first = begin; first < end; first += kInStep) {
    const std::size_t present = std::min(kInStep, end - first);
    std::array<double, kInStep> q{};
    std::array<double, kInStep> r{};
    for (std::size_t i = 0; i < kInStep; ++i) {
      q[i] = x[first + std::min(i, present - 1)];
      r[i] = radii[first - begin + std::min(i, present - 1)];
    }
    // All their runs lie within the widest radius of the two outer values.
    const double widest = *std::max_element(r.begin(), r.end());
    left = gallop(left, first, [&](std::size_t s) { return q.front() - x[s] >= widest; });
    right = gallop(right, size, [&](std::size_t s) { return x[s] - q.back() < widest; });
    const auto low =
        bisect_in_step(left, first + present - left,
                       [&](std::size_t i, std::size_t s) { return q[i] - x[s] >= r[i]; });
    const auto high =
        bisect_in_step(first, std::max(right, first + 1) - first,
                       [&](std::size_t i, std::size_t s) { return x[s] - q[i] < r[i]; });
    for (std::size_t i = 0; i < present; ++i) {
      counts[first - begin + i] = static_cast<Slot>(high[i] - std::min(high[i], low[i]));
    }
  }
}

}  // namespace nearstat
