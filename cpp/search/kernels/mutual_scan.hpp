#pragma once

#include "search/kernels/filter.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Filters each pair of an index's own points once, and offers it to both of their shortlists.
class MutualScan {
 public:
  // Points that act as queries together: whole panels, and whole groups of the filter.
  static constexpr std::size_t kBatchPanels = 3;

  MutualScan(const Index& index, const Tiles& tiles, Shortlists& lists, Runtime& runtime)
      : index_(index), tiles_(tiles), lists_(&lists), work_(runtime), filter_(tiles) {}

  // Takes the points of a tile from this panel on.
  void load(std::size_t tile, std::size_t panel) {
    const Tile& home = tiles_.list()[tile];
    count_ = std::min(kBatchPanels * kPanel, home.size() - panel * kPanel);
    first_panel_ = home.first_panel + panel;
    queries_.assign(count_ * tiles_.padded_dimension(), 0.0);
    for (std::size_t i = 0; i < count_; ++i) index_.copy_point(slot(i), query(i));
  }

  // So many points pass in the batch's own tile that they are better thinned out in bulk, though
  // each pair is then filtered from both its ends.
  void meet_own(std::size_t tile) {
    start(tile);
    const std::size_t k = lists_->k();
    Workshop shop(index_, KeyScale(index_.space(), true), work_);
    std::vector<Survivors> found(count_);
    for (Survivors& survivors : found) survivors.reset(k);
    const auto hand_over = [&](std::size_t member) {
      Survivors& own = found[member];
      for (std::size_t s = 0; s < own.size; ++s)
        lists_->add(slot(filter_.id(member)), own.slots[s], own.lower[s], own.upper[s]);
      own.size = 0;
      own.thin_at = k;
    };
    filter_.sweep(0, tiles_.list()[tile].panels(), work_, [&](std::size_t first, unsigned hits) {
      for (; hits != 0; hits &= hits - 1) {
        const std::size_t member = first + first_lane(hits);
        Survivors& own = found[member];
        filter_.keep(member, filter_.passed(member), own);
        if (own.size < own.thin_at) continue;
        own.thin(k, shop);
        if (own.size > Survivors::crowd(k)) hand_over(member);
        filter_.set_limit(member, own.limit);
      }
    });
    for (std::size_t member = 0; member < count_; ++member) {
      found[member].thin(k, shop);
      hand_over(member);
    }
  }

  void meet_other(std::size_t tile) {
    start(tile);
    const Tile& met = tiles_.list()[tile];
    per_area_ = 1 / (met.unit * met.unit);
    filter_.sweep(0, met.panels(), work_, [&](std::size_t first, unsigned hits) {
      for (std::size_t point = 0; first == 0 && point < filter_.points(); ++point)
        load_reach(point);
      for (std::size_t member = first; member < std::min(first + TileFilter::kQueries, count_);
           ++member, hits >>= 1) {
        if ((hits & 1U) != 0) add_to_query(member);
        add_to_points(member);
      }
    });
  }

 private:
  void start(std::size_t tile) {
    filter_.start(tile, count_);
    for (std::size_t i = 0; i < count_; ++i)
      filter_.offer(i, query(i), kInfinity, square_to_centre(tiles_, tile, query(i)));
    filter_.quantise_members();
    for (std::size_t member = 0; member < count_; ++member) tighten(member);
  }

  Slot slot(std::size_t i) const { return tiles_.slots(first_panel_)[i]; }
  double* query(std::size_t i) { return &queries_[i * tiles_.padded_dimension()]; }

  void tighten(std::size_t member) {
    filter_.set_limit(member, lists_->limit(slot(filter_.id(member))));
  }
  void load_reach(std::size_t point) {
    lists_->prefetch(filter_.slot(point));
    reaches_[point] = float_above(lists_->limit(filter_.slot(point)) * per_area_);
  }

  void add_to_query(std::size_t member) {
    const Slot owner = slot(filter_.id(member));
    for (std::uint64_t left = filter_.passed(member); left != 0; left &= left - 1) {
      const std::size_t point = first_bit(left);
      const auto [lower, upper] = filter_.keys(member, point);
      lists_->add(owner, filter_.slot(point), lower, upper);
    }
    tighten(member);
  }

  void add_to_points(std::size_t member) {
    for (std::uint64_t left = filter_.reached_by(member, reaches_); left != 0; left &= left - 1) {
      const std::size_t point = first_bit(left);
      const auto [lower, upper] = filter_.keys(member, point);
      lists_->add(filter_.slot(point), slot(filter_.id(member)), lower, upper);
      load_reach(point);
    }
  }

  const Index& index_;
  const Tiles& tiles_;
  Shortlists* lists_;
  Work work_;
  TileFilter filter_;
  std::size_t first_panel_ = 0;
  std::size_t count_ = 0;
  std::vector<double> queries_;
  double per_area_ = 1;
  float reaches_[TileFilter::kPoints] = {};  // The points' own limits, in the tile's unit.
};

// See Kernels::fill_shortlists.
inline void fill_shortlists(const Index& index, const Tiles& tiles, bool within_tiles,
                            Shortlists& lists, Runtime& runtime) {
  std::vector<std::pair<std::size_t, std::size_t>> batches;
  for (std::size_t tile = 0; tile < tiles.list().size(); ++tile) {
    for (std::size_t panel = 0; panel < tiles.list()[tile].panels();
         panel += MutualScan::kBatchPanels) {
      batches.emplace_back(panel, tile);
    }
  }
  std::sort(batches.begin(), batches.end());  // So that threads seldom meet in one tile.
  const auto nanoseconds = static_cast<double>(index.size() * kTileSize);
  runtime.for_each(batches.size(), nanoseconds, [&](std::size_t task) {
    const auto [panel, home] = batches[task];
    MutualScan scan(index, tiles, lists, runtime);
    scan.load(home, panel);
    if (within_tiles) return scan.meet_own(home);
    for (std::size_t tile = home + 1; tile < tiles.list().size(); ++tile) scan.meet_other(tile);
  });
}

}  // namespace nearstat::NEARSTAT_TARGET
