#pragma once

#include "search/kernels/centres.hpp"
#include "search/kernels/depth_first.hpp"
#include "search/kernels/projected.hpp"
#include "search/kernels/rechecks.hpp"

namespace nearstat::NEARSTAT_TARGET {

// One of several equal parts of the points.
struct Share {
  std::size_t part = 0;
  std::size_t parts = 1;

  // Of so many things.
  std::size_t begin(std::size_t count) const { return count * part / parts; }
  std::size_t end(std::size_t count) const { return count * (part + 1) / parts; }
};

// Finds the candidates of a whole batch at once, so that each point is fetched from memory once a
// batch.
class Scan {
 public:
  // The k of a radius query.
  static constexpr std::size_t kAll = kMaxRows + 1;

  Scan(Workshop& shop, Share share) : shop_(shop), share_(share), taken_(shop) {}
  Scan(const Scan&) = delete;
  Scan& operator=(const Scan&) = delete;
  virtual ~Scan() = default;

  void run(const Batch& batch, std::size_t k) {
    batch_ = batch;
    k_ = batch.radii == nullptr ? k : kAll;
    while (found_.size() < batch.rows) found_.emplace_back(shop_);
    for (std::size_t i = 0; i < batch.rows; ++i) {
      const double* radii = batch.radii == nullptr ? batch.reaches : batch.radii;
      const double radius = radii == nullptr ? kInfinity : radii[i];
      found_[i].reset(k_, shop_.scale.last_key(radius), batch.mask(i));
    }
    fill();
  }

  // Query i's candidates, or null. Sorting uses them up, so they serve once, and for the batch's k.
  Collector* take(std::size_t i, std::size_t k) {
    if (k != k_ || found_[i].k() != k) return nullptr;
    std::swap(found_[i], taken_);
    found_[i].set_k(0);
    return &taken_;
  }

 protected:
  virtual void fill() = 0;

  // After candidates have been added to query i's.
  void settle(std::size_t i) {
    found_[i].thin_if_due();
    if (k_ == kAll && found_[i].size() > kMostScannedWithin) give_up(i);
  }

  // Leaves query i to another traversal.
  void give_up(std::size_t i) { found_[i].reset(0, -1, nullptr); }

  Workshop& shop_;
  Share share_;
  Batch batch_;
  std::size_t k_ = 0;
  std::vector<Collector> found_;

 private:
  Collector taken_;
};

// Measures every pair.
template <class Geometry>
class ExactScan : public Scan {
 public:
  using Scan::Scan;

 protected:
  // Blocks of one axis that stay in the first-level cache.
  static constexpr std::size_t kCachedBlocks = 384;

  void fill() override {
    const Geometry geometry(shop_.index, shop_.wide);
    const std::size_t step =
        std::max<std::size_t>(kCachedBlocks / geometry.dimension(), 2) * kLanes;
    const std::size_t last = share_.end(shop_.index.size());
    for (std::size_t begin = share_.begin(shop_.index.size()); begin < last; begin += step) {
      const auto end = static_cast<Slot>(std::min(last, begin + step));
      std::size_t i = 0;
      if constexpr (Geometry::kKeysAreSquares) {
        for (; i + kTogether <= batch_.rows; i += kTogether) {
          geometry.is_wide() ? screen_together(i, static_cast<Slot>(begin), end)
                             : scan_together(geometry, i, static_cast<Slot>(begin), end);
          for (std::size_t q = 0; q < kTogether; ++q) settle(i + q);
          shop_.work.spend(kTogether * ((end - begin) / kLanes + 1) * geometry.dimension());
        }
      }
      for (; i < batch_.rows; ++i) {
        found_[i].scan(geometry, batch_[i], static_cast<Slot>(begin), end);
        settle(i);
      }
    }
    for (std::size_t i = 0; i < batch_.rows; ++i) found_[i].make_exact();
  }

 private:
  static constexpr std::size_t kTogether = kParts == 1 ? 3 : 2;

  void scan_together(const Geometry& geometry, std::size_t first, Slot begin, Slot end) {
    unsigned lanes = lanes_from(begin % kLanes);
    for (std::size_t block = begin / kLanes; block * kLanes < end; ++block, lanes = kAllLanes) {
      const auto keys = geometry.template squares<kTogether>(block, batch_[first]);
      lanes &= lanes_below(end - block * kLanes);
      for (std::size_t q = 0; q < kTogether; ++q) {
        Collector& found = found_[first + q];
        const unsigned near = lanes & at_most(keys[q], all(found.limit()));
        if (near == 0) continue;
        auto cursor = found.open(kLanes);
        cursor.add(near, keys[q], block);
        found.close(cursor);
      }
    }
  }

  void screen_together(std::size_t first, Slot begin, Slot end) {
    std::array<WideRows::Screened, kTogether> near{};
    for (std::size_t q = 0; q < kTogether; ++q)
      near[q] = found_[first + q].open_rough(batch_[first + q], end - begin);
    shop_.wide.screen<kTogether>(batch_[first], {begin, end}, near.data());
    for (std::size_t q = 0; q < kTogether; ++q) found_[first + q].close(near[q]);
  }
};

// Filters each tile in low precision, and measures only the survivors. With a projection, the tiles
// hold the points' images.
template <class Geometry>
class FilteredScan final : public Scan {
 public:
  FilteredScan(Workshop& shop, const Plan& plan, Share share)
      : Scan(shop, share),
        geometry_(shop.index, shop.wide),
        tiles_(plan.tiles),
        shortlists_(plan.shortlists),
        rechecks_(shop),
        walk_(shop),
        glanced_(shop) {
    if (plan.projection) projected_.emplace(*plan.projection);
  }

 private:
  void fill() override {
    filter_all();
    if (k_ != kAll) recheck_all();
  }

  void filter_all() {
    const std::size_t width = tiles_->padded_dimension();
    padded_.assign(batch_.rows * width, 0.0);
    if (projected_) projected_->start(batch_, padded_.data());
    survivors_.resize(batch_.rows);
    whole_.resize(batch_.rows);
    open_.clear();
    for (std::size_t i = 0; i < batch_.rows; ++i) {
      if (!projected_) std::copy_n(batch_[i], batch_.columns, &padded_[i * width]);
      whole_[i] =
          !projected_ && tiles_->hold_whole_numbers() && are_whole(batch_[i], batch_.columns);
      survivors_[i].reset(k_ == kAll ? 0 : k_);
      survivors_[i].limit = Quantisation::widen(found_[i].limit());
      if (take_shortlist(i)) continue;
      open_.push_back(i);
      if (glance_pays(shop_.index, k_)) glance(i);
    }
    if (open_.empty()) return;
    TileFilter filter(*tiles_);
    if (tiles_->are_clusters()) return meet_clusters(filter);
    for (const auto& [distance, tile] : tiles_by_distance()) {
      filter.start(tile, batch_.rows);
      for (const std::size_t i : open_) filter.offer(i, &padded_[i * width], filter_limit(i));
      filter_tile(tiles_->list()[tile], filter);
    }
  }

  // A batch may span many clusters, so each query first meets its own. The limit that it finds
  // there rules out most of the others.
  void meet_clusters(TileFilter& filter) {
    centres_.measure(*tiles_, batch_);
    const auto offer = [&](std::size_t tile, std::size_t i) {
      filter.offer(i, &padded_[i * tiles_->padded_dimension()], survivors_[i].limit,
                   centres_.squares(tile)[i]);
    };
    std::sort(open_.begin(), open_.end(), [&](std::size_t a, std::size_t b) {
      return std::pair(centres_.nearest(a), a) < std::pair(centres_.nearest(b), b);
    });
    for (auto next = open_.begin(); next != open_.end();) {
      const std::size_t home = centres_.nearest(*next);
      filter.start(home, batch_.rows);
      for (; next != open_.end() && centres_.nearest(*next) == home; ++next) offer(home, *next);
      filter_tile(tiles_->list()[home], filter);
    }
    std::vector<double> radii(batch_.rows + kLanes);
    for (std::size_t i = 0; i < batch_.rows; ++i)
      radii[i] = std::sqrt(std::max(survivors_[i].limit, 0.0));
    for (const auto& [distance, tile] : tiles_by_distance()) {
      filter.start(tile, batch_.rows);
      for (std::size_t first = 0; first < batch_.rows; first += kLanes) {
        unsigned lanes =
            filter.may_reach(load(centres_.squares(tile) + first), load(&radii[first]));
        for (lanes &= lanes_below(batch_.rows - first); lanes != 0; lanes &= lanes - 1) {
          const std::size_t i = first + first_lane(lanes);
          if (centres_.nearest(i) != tile) offer(tile, i);
        }
      }
      filter_tile(tiles_->list()[tile], filter);
    }
  }

  // A limit from the query's own leaf spares most of the survivors that a falling one would pass.
  void glance(std::size_t i) {
    glanced_.reset(k_, found_[i].limit(), batch_.mask(i));
    walk_.glance(batch_[i], glanced_);
    survivors_[i].limit = std::min(survivors_[i].limit, Quantisation::widen(glanced_.limit()));
  }

  // Returns whether they are all that query i needs.
  bool take_shortlist(std::size_t i) {
    const auto slot = static_cast<Slot>(batch_.first + i);
    if (!shortlists_ || shortlists_->k() != k_) return false;
    Survivors& survivors = survivors_[i];
    survivors.limit = shortlists_->limit(slot);
    if (!shortlists_->is_complete(slot)) return false;
    for (const auto* entry = shortlists_->begin(slot); entry != shortlists_->end(slot); ++entry) {
      survivors.lower[survivors.size] = entry->lower * shortlists_->unit();
      survivors.upper[survivors.size] = entry->upper * shortlists_->unit();
      survivors.slots[survivors.size++] = entry->slot;
    }
    return true;
  }

  double filter_limit(std::size_t i) const {
    return projected_ ? projected_->image_limit(i, survivors_[i].limit) : survivors_[i].limit;
  }

  void thin(std::size_t i) {
    if (projected_) projected_->bound(i, survivors_[i]);
    survivors_[i].thin(k_, shop_);
  }

  // From the batch's mean, so that limits fall early and later tiles can be skipped.
  std::vector<std::pair<double, std::size_t>> tiles_by_distance() const {
    const std::size_t width = tiles_->padded_dimension();
    std::vector<double> mean(width);
    const double share = 1 / static_cast<double>(batch_.rows);
    for (std::size_t i = 0; i < batch_.rows; ++i) {
      for (std::size_t j = 0; j < width; ++j) mean[j] += share * padded_[i * width + j];
    }
    std::vector<std::pair<double, std::size_t>> order(tiles_->list().size());
    for (std::size_t tile = 0; tile < order.size(); ++tile) {
      order[tile] = {square_to_centre(*tiles_, tile, mean.data()), tile};
    }
    std::sort(order.begin(), order.end());
    return order;
  }

  void filter_tile(const Tile& tile, TileFilter& filter) {
    if (filter.size() == 0) return;
    if (tile.copies && !projected_) return add_copies(tile, filter);
    filter.quantise_members();
    const auto keep = [&](std::size_t first, unsigned hits) {
      for (; hits != 0; hits &= hits - 1) {
        const std::size_t member = first + first_lane(hits);
        const std::size_t i = filter.id(member);
        Survivors& survivors = survivors_[i];
        const std::size_t before = survivors.size;
        std::uint64_t passed = filter.passed(member);
        if (batch_.masks != nullptr && !projected_)
          passed = filter.outside_group(batch_.masks[i], passed);
        if (passed == 0) continue;
        filter.keep(member, passed, survivors);
        if (projected_) projected_->trace(survivors, before);
        if (const Mask* mask = batch_.mask(i)) survivors.drop_hidden(*mask, before);
        if (survivors.size < survivors.thin_at) continue;
        thin(i);
        if (k_ == kAll || survivors.size > Survivors::crowd(k_)) recheck_early(i);
        filter.set_limit(member, filter_limit(i));
      }
    };
    filter.sweep(share_.begin(tile.panels()), share_.end(tile.panels()), shop_.work, keep);
  }

  void add_copies(const Tile& tile, const TileFilter& filter) {
    for (std::size_t member = 0; share_.part == 0 && member < filter.size(); ++member) {
      const std::size_t i = filter.id(member);
      const double key = geometry_.point(tile.begin, batch_[i]);
      if (key > found_[i].limit()) continue;
      if (k_ == kAll && tile.size() > kMostScannedWithin) give_up(i);
      found_[i].add_copies(key, {tile.begin, tile.end});
      settle(i);
      survivors_[i].limit = std::min(survivors_[i].limit, Quantisation::widen(found_[i].limit()));
    }
  }

  // Ties, or points too far from the tile's centre for the filter, would fill memory if kept.
  void recheck_early(std::size_t i) {
    Survivors& survivors = survivors_[i];
    if (whole_[i]) survivors.settle_whole_keys(found_[i]);
    rechecks_.measure(batch_[i], survivors.slots.data(), survivors.size, found_[i]);
    settle(i);
    survivors.limit = std::min(survivors.limit, Quantisation::widen(found_[i].limit()));
    survivors.size = 0;
    survivors.thin_at = k_ == kAll ? 0 : k_;
  }

  // Where bounds are wide, the likeliest points go first, and their keys rule out many of the rest.
  void recheck_all() {
    for (std::size_t i = 0; i < batch_.rows; ++i) {
      Survivors& survivors = survivors_[i];
      thin(i);
      if (whole_[i]) survivors.settle_whole_keys(found_[i]);
      const double likely = survivors.size > k_ + kLanes ? survivors.limit : kInfinity;
      for (std::size_t s = 0, end = std::exchange(survivors.size, 0); s < end; ++s)
        survivors.upper[s] <= likely ? rechecks_.add(i, survivors.slots[s]) : survivors.keep(s);
    }
    rechecks_.run(batch_, found_);
    for (std::size_t i = 0; i < batch_.rows; ++i) {
      const Survivors& survivors = survivors_[i];
      if (survivors.size > 0 && found_[i].size() >= k_) found_[i].trim();
      const double limit = Quantisation::widen(found_[i].limit());
      for (std::size_t s = 0; s < survivors.size; ++s) {
        if (survivors.lower[s] <= limit) rechecks_.add(i, survivors.slots[s]);
      }
    }
    rechecks_.run(batch_, found_);
  }

  Geometry geometry_;
  std::shared_ptr<const Tiles> tiles_;
  std::shared_ptr<const Shortlists> shortlists_;
  std::vector<Survivors> survivors_;
  std::vector<std::size_t> open_;  // The queries that no shortlist has settled.
  std::vector<double> padded_;
  Centres centres_;
  std::vector<bool> whole_;  // For each query, whether all its keys are whole numbers.
  Rechecks<Geometry> rechecks_;
  DepthFirstWalk<Geometry> walk_;
  Collector glanced_;
  std::optional<ProjectedBatch> projected_;
};

}  // namespace nearstat::NEARSTAT_TARGET
