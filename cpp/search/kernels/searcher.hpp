// Chooses among the traversals for each query, and puts what they find in the form asked for.
#pragma once

#include "search/kernels/byte_scan.hpp"
#include "search/kernels/depth_first.hpp"
#include "search/kernels/forecast.hpp"
#include "search/kernels/group.hpp"
#include "search/kernels/lane_walk.hpp"
#include "search/kernels/pair_walk.hpp"
#include "search/kernels/radius_walk.hpp"
#include "search/kernels/shell.hpp"
#include "search/kernels/split_scan.hpp"

namespace nearstat::NEARSTAT_TARGET {

template <class Geometry>
std::unique_ptr<Scan> make_scan(Workshop& shop, const Plan& plan, Share share) {
  if constexpr (Geometry::kKeysAreSquares && Geometry::kHasFloatKeys) {
    if (plan.tiles) return std::make_unique<FilteredScan<Geometry>>(shop, plan, share);
  }
  if constexpr (Geometry::kIsManhattan) return std::make_unique<ByteScan<Geometry>>(shop, share);
  return std::make_unique<ExactScan<Geometry>>(shop, share);
}

template <class Geometry>
class KernelSearcher final : public Searcher {
  using Group = GroupWalk<Geometry>;

 public:
  KernelSearcher(const Index& index, const Plan& plan, Runtime& runtime)
      : Searcher(index, runtime),
        shop_(index, KeyScale(index.space(), Geometry::kKeysAreSquares), work_),
        found_(shop_),
        sorter_(index.rows(), runtime),
        depth_first_(shop_),
        group_(shop_),
        shell_(shop_),
        uses_shell_(plan.strategy == Strategy::shell) {
    if constexpr (!Geometry::kIsUnrolled) {
      if (plan.shares > 1) {
        scan_ = std::make_unique<SplitScan>(shop_, plan, runtime, make_scan<Geometry>);
      } else if (plan.strategy == Strategy::scan) {
        scan_ = make_scan<Geometry>(shop_, plan, {});
      }
    }
    if constexpr (Geometry::kHasFloatKeys) {
      if (plan.strategy == Strategy::lanes) lanes_ = std::make_unique<LaneWalk<Geometry>>(shop_);
    }
    if constexpr (Geometry::Metric::kSlack == 0) {
      if (plan.strategy == Strategy::parties)
        parties_ = std::make_unique<RadiusWalk<Geometry>>(shop_);
    }
  }

  void start(const Batch& batch, std::size_t k) override {
    Searcher::start(batch, k);
    forecasts_.clear();
    group_.reset();
    group_rung_ = SIZE_MAX;
    if (scan_) scan_->run(batch, k);
    if (parties_) parties_->start(batch);
    if constexpr (Geometry::kHasFloatKeys) {
      if (k > kLaneK) lanes_.reset();  // A source may ask its part for more than was planned.
      if (lanes_) lanes_->run(batch, k);
    }
  }

  void nearest(std::size_t i, std::size_t k, NeighbourList& list) override {
    if (const Neighbour* ranked = lanes_ ? lanes_->take(i, k) : nullptr) {
      Neighbour* target = list.reset(k);
      for (std::size_t rank = 0; rank < k; ++rank) target[rank] = ranked[rank];
      return;
    }
    search_nearest(i, k, list);
  }

  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& list) override {
    if (radius == kInfinity || lanes_ || scan_) return Searcher::nearest_within(i, k, radius, list);
    found_.reset(k, shop_.scale.last_key(radius), batch_.mask(i));
    depth_first_.run(batch_[i], found_);
    if (found_.size() > k) found_.trim();
    sorter_.sort(found_.to_distances(), found_.slots(), found_.size(), list);
  }

  void ball(std::size_t i, std::size_t k, std::size_t rung, Ball& ball) override {
    if (const Neighbour* ranked = lanes_ ? lanes_->take(i, k) : nullptr) {
      ball.clear();
      for (; ball.size < k; ++ball.size) ball.slots.push_back(ranked[ball.size].slot);
      ball.radius = ranked[k - 1].distance;
      return;
    }
    if (!uses_shell_ || !shell_.bracket(batch_, i, k, forecast(rung), found_, ball)) {
      Collector& found = collect(i, k, rung);
      ball.clear();
      if (found.size() < k) return;
      found.complete(ball);
    }
    record(rung, k, ball.radius);
  }

  void ring(std::size_t i, double inner, double outer, Ball& ball) override {
    if (const Collector* found = gathered_within<false>(i)) {
      ball.clear();
      ball.slots.assign(found->slots(), found->slots() + found->size());
      ball.size = found->size();
      return;
    }
    shell_.ring(batch_[i], batch_.mask(i), shop_.scale.last_key(inner), shop_.scale.last_key(outer),
                ball);
  }

  void within(std::size_t i, double radius, NeighbourList& list) override {
    Collector& found = collect_within(i, radius, nullptr);
    sorter_.sort(found.to_distances(), found.slots(), found.size(), list);
  }

  void within(std::size_t i, double radius, NeighbourList& list,
              std::vector<Copies>& copies) override {
    copies.clear();
    Collector& found = collect_within(i, radius, &copies);
    if (const Mask* mask = batch_.mask(i)) mask->remove_from(copies, shop_.runs);
    sorter_.copy(found.to_distances(), found.slots(), found.size(), list);
  }

  std::vector<std::uint64_t> pairs(Branch branch, const std::vector<double>& radii) override {
    return PairWalk<Geometry>(shop_, radii).count(branch);
  }

 private:
  // For smaller k, successive k-th distances differ too much for a forecast to pay.
  static constexpr std::size_t kForecastFrom = 6;

  // Apart, so that taking an answer from the lanes saves no registers.
  [[gnu::noinline]] void search_nearest(std::size_t i, std::size_t k, NeighbourList& list) {
    Collector& found = collect(i, k, 0);
    k = std::min(k, found.size());
    if (found.size() > std::max(k, std::min(kFew, 2 * k)) && index_.size() > kFew) found.trim();
    sorter_.sort(found.to_distances(), found.slots(), found.size(), list);
    list.truncate(k);
    if (k > 0) record(0, k, list.view().back().distance);
  }

  template <bool WithKeys>
  Collector* gathered_within(std::size_t i) {
    if constexpr (Geometry::Metric::kSlack == 0) {
      if (parties_) return parties_->template take<WithKeys>(i);
    }
    return scan_ ? scan_->take(i, Scan::kAll) : nullptr;
  }

  Collector& collect_within(std::size_t i, double radius, std::vector<Copies>* copies) {
    if (Collector* found = gathered_within<true>(i)) return *found;
    found_.reset(Scan::kAll, shop_.scale.last_key(radius), batch_.mask(i));
    depth_first_.run(batch_[i], found_, copies);
    return found_;
  }

  // Candidates that include the k nearest, or all the points if there are fewer.
  Collector& collect(std::size_t i, std::size_t k, std::size_t rung) {
    if (Collector* found = scan_ ? scan_->take(i, k) : nullptr) return *found;
    if (index_.size() <= kFew) {
      found_.reset(k, kInfinity, batch_.mask(i));
      depth_first_.measure_all(batch_[i], found_);
      return found_;
    }
    // What the lanes leave is too scattered for a group.
    if (group_rung_ == SIZE_MAX && k <= Group::kMaxK && !(lanes_ && lanes_->settled_most()) &&
        index_.dimension() <= Group::kMaxDimension) {
      group_rung_ = rung;
    }
    if (Collector* found = rung == group_rung_ ? group_.take(batch_, i, k) : nullptr) return *found;

    double reach = kInfinity;
    if (rung != group_rung_ && k >= kForecastFrom && forecast(rung).is_usable()) {
      reach = forecast(rung).radius() * (1 + forecast(rung).margin());
    }
    for (int attempt = 0;; ++attempt) {
      // A limit between two distances' keys, so that no group of ties is cut in two.
      found_.reset(k, shop_.scale.last_key(reach), batch_.mask(i));
      depth_first_.run(batch_[i], found_);
      work_.spend(k);
      if (found_.size() >= k || reach == kInfinity) return found_;
      reach = attempt < 2 && found_.size() > k / 16
                  ? reach * radius_ratio(found_.size(), k + k / 3, index_.dimension())
                  : kInfinity;
    }
  }

  void record(std::size_t rung, std::size_t k, double kth_distance) {
    if (rung == group_rung_) group_.record(kth_distance);
    if (rung != group_rung_ || uses_shell_)
      forecast(rung).record(kth_distance, k, index_.dimension());
    work_.spend(0);
  }

  Forecast& forecast(std::size_t rung) {
    if (rung >= forecasts_.size()) forecasts_.resize(rung + 1);
    return forecasts_[rung];
  }

  Workshop shop_;
  Collector found_;
  Sorter sorter_;
  DepthFirstWalk<Geometry> depth_first_;
  Group group_;
  ShellWalk<Geometry> shell_;
  std::unique_ptr<Scan> scan_;
  std::unique_ptr<LaneWalk<Geometry>> lanes_;
  std::unique_ptr<RadiusWalk<Geometry>> parties_;
  std::size_t group_rung_ = SIZE_MAX;  // The one rung that the group walk serves.
  bool uses_shell_;
  std::vector<Forecast> forecasts_;
};

}  // namespace nearstat::NEARSTAT_TARGET
