#pragma once

#include "search/kernels/forecast.hpp"
#include "search/kernels/group.hpp"
#include "search/kernels/shell.hpp"

namespace nearstat::NEARSTAT_TARGET {

// The tree and shell strategies.
template <class Metric, std::size_t Dimension>
class TreeSearcher : public Searcher {
  using Group = GroupWalk<Metric, Dimension>;

 public:
  TreeSearcher(const Index& index, const Plan& plan, Runtime& runtime)
      : Searcher(index, runtime),
        geometry_(index),
        found_(index.rows(), scratch_),
        sorter_(index.rows(), runtime),
        walk_(index),
        group_(index, scratch_),
        uses_shell_(plan.strategy == Strategy::shell) {}

  void start(const Matrix& batch, std::size_t k) override {
    Searcher::start(batch, k);
    forecasts_.clear();
    group_.reset();
    group_rung_ = SIZE_MAX;
  }

  void nearest(std::size_t i, std::size_t k, NeighbourList& list) final {
    Collector<Metric>& found = collect(i, k, 0);
    if (found.size() < k) return list.truncate(0);
    if (found.size() > std::max(k, std::min(kFew, 2 * k))) found.trim();
    sorter_.sort(to_distances(found), found.slots(), found.size(), list);
    list.truncate(k);
    record(0, k, list.view().back().distance);
  }

  void ball(std::size_t i, std::size_t k, std::size_t rung, Ball& ball) final {
    if (!uses_shell_ || !find_by_shell(i, k, forecast(rung), ball)) {
      Collector<Metric>& found = collect(i, k, rung);
      ball.clear();
      take_nearest(found, found.trim(), ball);
    }
    record(rung, k, ball.radius);
  }

  void ring(std::size_t i, double inner, double outer, Ball& ball) final {
    walk_.ring(batch_[i], Metric::last_key(inner), Metric::last_key(outer), ball);
    spend(walk_.work());
  }

  void within(std::size_t i, double radius, NeighbourList& list) final {
    found_.reset(kMaxRows + 1, Metric::last_key(radius));
    descend(0, batch_[i]);
    sorter_.sort(to_distances(found_), found_.slots(), found_.size(), list);
  }

  void within(std::size_t i, double radius, NeighbourList& list,
              std::vector<Copies>& copies) final {
    found_.reset(kMaxRows + 1, Metric::last_key(radius));
    copies.clear();
    copies_ = &copies;
    descend(0, batch_[i]);
    copies_ = nullptr;
    sorter_.copy(to_distances(found_), found_.slots(), found_.size(), list);
  }

 protected:
  std::size_t dimension() const { return geometry_.dimension(); }

  // Candidates that include the k nearest.
  virtual Collector<Metric>& collect(std::size_t i, std::size_t k, std::size_t rung) {
    if (group_rung_ == SIZE_MAX && k <= Group::kMaxK && dimension() <= Group::kMaxDimension) {
      group_rung_ = rung;
    }
    if (rung == group_rung_) {
      if (Collector<Metric>* found = group_.take(batch_, i, k, work_)) return *found;
    }
    double reach = kInfinity;
    if (rung != group_rung_ && k >= kForecastFrom && forecast(rung).is_usable()) {
      reach = forecast(rung).radius() * (1 + forecast(rung).margin());
    }
    for (int attempt = 0;; ++attempt) {
      // A limit between two distances' keys, so that no group of ties is cut in two.
      found_.reset(k, Metric::last_key(reach));
      descend(0, batch_[i]);
      spend(k);
      if (found_.size() >= k || work_ > work_limit_) return found_;
      reach = attempt < 2 && found_.size() > k / 16 ? reach * radius_ratio(found_.size(), k + k / 3)
                                                    : kInfinity;
    }
  }

  NEARSTAT_INLINE void scan(const double* query, Slot begin, Slot end, Collector<Metric>& found) {
    found.add_within_limit(geometry_, query, begin, end);
    spend(((end - begin) / kLanes + 2) * (dimension() + 4));
    found.thin_if_due();
  }

  Geometry<Metric, Dimension> geometry_;
  Scratch scratch_;

 private:
  // For smaller k, successive k-th distances differ too much for a forecast to pay.
  static constexpr std::size_t kForecastFrom = 6;

  void record(std::size_t rung, std::size_t k, double kth_distance) {
    if (rung == group_rung_) group_.record(kth_distance);
    if (rung != group_rung_ || uses_shell_) forecast(rung).record(kth_distance, k, dimension());
    spend(0);
  }

  Forecast& forecast(std::size_t rung) {
    if (rung >= forecasts_.size()) forecasts_.resize(rung + 1);
    return forecasts_[rung];
  }

  // By how much a ball that holds `count` points must grow to hold `wanted`.
  double radius_ratio(std::size_t count, std::size_t wanted) const {
    return std::pow(static_cast<double>(wanted) / static_cast<double>(count),
                    1 / std::min(static_cast<double>(dimension()), 6.0));
  }

  void descend(std::size_t id, const double* query) {
    const Node& node = index_.node(id);
    const Lanes near = geometry_.near(id, query, found_.limit());
    unsigned open = at_most(near, all(found_.limit())) & lanes_below(node.count);
    work_ += 2 * dimension() + 32;
    if (work_ > work_limit_) return;
    while (open != 0) {
      double bound = 0;
      unsigned closest = at_most(near, all(0)) & open;
      if (closest == 0) {
        bound = least(blend(open, near, all(kInfinity)));
        closest = at_most(near, all(bound)) & open;
      }
      const unsigned lane = first_lane(closest);
      open ^= 1U << lane;
      if (found_.rules_out_by_row(bound, node.first_row[lane])) continue;

      if (node.is_subtree(lane)) {
        descend(node.child[lane], query);
      } else if (!node.is_copies(lane)) {
        scan(query, node.start[lane], node.start[lane + 1], found_);
      } else {
        add_copies(query, node.start[lane], node.start[lane + 1]);
      }
      open &= at_most(near, all(found_.limit()));
    }
  }

  void add_copies(const double* query, Slot begin, Slot end) {
    const double key = geometry_.point(begin, query);
    if (key > found_.limit()) return;
    if (copies_ != nullptr) return copies_->push_back({Metric::distance(key), {begin, end}});
    found_.add_copies(key, begin, end);
    found_.thin_if_due();
  }

  static const double* to_distances(Collector<Metric>& found) {
    double* keys = found.keys();
    for (std::size_t i = 0; i < found.size(); i += kLanes) {
      store(Metric::distances(blend(lanes_below(found.size() - i), load(keys + i), all(0))),
            keys + i);
    }
    return keys;
  }

  static void take_nearest(const Collector<Metric>& found, double kth_key, Ball& ball) {
    ball.slots.assign(found.slots(), found.slots() + found.size());
    ball.size += found.size();
    ball.radius = Metric::distance(kth_key);
  }

  // Brackets the k-th distance, and selects within the shell between the two ends. The ends lie
  // between distances' keys, so ties fall on one side together. Returns false if it cannot bracket.
  bool find_by_shell(std::size_t i, std::size_t k, const Forecast& forecast, Ball& ball) {
    if (i == 0 || !forecast.is_usable()) return false;
    // The k-th distance changes by no more than the query moves.
    const double step = geometry_.distance_between(batch_[i - 1], batch_[i]) / forecast.radius();
    double margin = std::min(forecast.margin(), step + 0x1p-20);
    double inner = forecast.radius() * (1 - margin);
    double outer = forecast.radius() * (1 + margin);
    for (int attempt = 0; attempt < 5; ++attempt) {
      found_.reset(k, kInfinity);
      const bool split = walk_.split(batch_[i], Metric::last_key(inner), Metric::last_key(outer),
                                     16 * k + 64 * index_.leaf_size(), ball, found_);
      spend(walk_.work());
      const std::size_t reached = ball.size + found_.size();
      if (!split || reached == 0) return false;
      if (ball.size < k && k <= reached) {
        found_.set_k(k - ball.size);
        take_nearest(found_, found_.trim(), ball);
        return true;
      }
      // The count at the end that missed tells where to look, to within part of the correction.
      const bool too_large = ball.size >= k;
      const double ratio = radius_ratio(too_large ? ball.size : reached, k);
      margin = std::min(0.5, std::max(2 * margin, std::abs(ratio - 1) / 3));
      if (too_large) {
        outer = inner * std::min(1.0, ratio * (1 + margin));
        inner *= ratio * (1 - margin);
      } else {
        inner = outer * std::max(1.0, ratio * (1 - margin));
        outer *= ratio * (1 + margin);
      }
    }
    return false;
  }

  Collector<Metric> found_;
  Sorter sorter_;
  ShellWalk<Metric, Dimension> walk_;
  Group group_;
  std::size_t group_rung_ = SIZE_MAX;
  bool uses_shell_;
  std::vector<Copies>* copies_ = nullptr;
  std::vector<Forecast> forecasts_;
};

}  // namespace nearstat::NEARSTAT_TARGET
