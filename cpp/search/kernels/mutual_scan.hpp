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

  // Meets the panels of a tile that do not come before the batch.
  void meet(std::size_t tile) {
    filter_.start(tile, count_);
    for (std::size_t i = 0; i < count_; ++i) {
      filter_.offer(i, query(i), kInfinity);
    }
    filter_.quantise_members();
    for (std::size_t member = 0; member < count_; ++member) tighten(member);

    const Tile& met = tiles_.list()[tile];
    area_ = met.unit * met.unit;
    const std::size_t skipped = std::max(first_panel_, met.first_panel) - met.first_panel;
    filter_.sweep(skipped, met.panels(), work_, [&](std::size_t first, unsigned hits) {
      if (first == 0) load_reaches(met);
      for (std::size_t member = first; member < std::min(first + TileFilter::kQueries, count_);
           ++member, hits >>= 1) {
        if ((hits & 1U) != 0) add_to_query(member);
        if (is_mutual_) add_to_points(member);
      }
    });
  }

 private:
  Slot slot(std::size_t i) const { return tiles_.slots(first_panel_)[i]; }
  double* query(std::size_t i) { return &queries_[i * tiles_.padded_dimension()]; }

  void tighten(std::size_t member) {
    filter_.set_limit(member, lists_->limit(slot(filter_.id(member))));
  }
  void load_reach(std::size_t point) {
    reaches_[point] = float_above(lists_->limit(filter_.slot(point)) / area_);
  }

  // A pair within the batch is scored both ways, so there each end looks after itself.
  void load_reaches(const Tile& met) {
    is_mutual_ = met.first_panel > first_panel_ || filter_.panel() >= first_panel_ + kBatchPanels;
    for (std::size_t point = 0; is_mutual_ && point < filter_.points(); ++point) load_reach(point);
  }

  void add_to_query(std::size_t member) {
    const Slot owner = slot(filter_.id(member));
    for (std::uint64_t left = filter_.passed(member); left != 0; left &= left - 1) {
      const std::size_t point = first_bit(left);
      const auto [lower, upper] = filter_.keys(member, point);
      if (lower <= lists_->limit(owner)) lists_->add(owner, filter_.slot(point), lower, upper);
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
  double area_ = 1;
  bool is_mutual_ = false;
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
    if (within_tiles) return scan.meet(home);
    for (std::size_t tile = home + 1; tile < tiles.list().size(); ++tile) scan.meet(tile);
  });
}

}  // namespace nearstat::NEARSTAT_TARGET
