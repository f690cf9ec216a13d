// Keys from a query to an index's points and boxes.
//
// A point's gaps are differences, and a box's are those of its nearest or farthest corner. Both go
// through the same operations in the same order, and rounding is monotone, so a box's keys bound
// those of its points exactly.
//
// Along a periodic axis a gap g counts as min(g, period - g). With g between a box's least gap n
// and its greatest f, that lies between min(n, period - f) and min(f, period - n), after rounding
// too.
#pragma once

#include "search/kernels/wide_rows.hpp"

// In the fallback's short vectors these functions are long, and inlining them everywhere would
// lengthen everyone's build.
#ifdef NEARSTAT_FALLBACK
#define NEARSTAT_KEYS [[gnu::noinline]]
#else
#define NEARSTAT_KEYS NEARSTAT_INLINE
#endif

namespace nearstat::NEARSTAT_TARGET {

// Dimension is zero unless known when compiling.
template <class MetricType, std::size_t Dimension, bool Periodic>
class Geometry {
 public:
  using Metric = MetricType;
  static constexpr bool kIsManhattan = !Periodic && std::is_same_v<Metric, Manhattan>;
  static constexpr bool kHasFloatKeys = !Periodic && Metric::kSlack == 0;
  static constexpr bool kIsUnrolled = Dimension != 0;
  static constexpr bool kKeysAreSquares = Metric::kKeysAreSquares;

  Geometry(const Index& index, WideRows& wide)
      : metric_(index.space().p()),
        doubles_(index.doubles()),
        floats_(index.is_wide() ? nullptr : index.floats()),
        wide_(index.is_wide() ? &wide : nullptr),
        boxes_(index.boxes(0)),
        periods_(index.space().periods().data()),
        dimension_(index.dimension()) {}

  std::size_t dimension() const { return Dimension == 0 ? dimension_ : Dimension; }
  bool is_wide() const { return kMayBeWide && wide_ != nullptr; }

  NEARSTAT_KEYS Lanes points(std::size_t block, const double* query, double limit) const {
    if (kKeysAreSquares && is_wide()) return wide_->squares(block, query, limit);
    const std::size_t at = block * kLanes * dimension();
    return floats_ != nullptr ? to_block(floats_ + at, query, limit)
                              : to_block(doubles(block), query, limit);
  }

  // What points() gives for a block that lies elsewhere.
  template <class Value>
  NEARSTAT_INLINE Lanes to_block(const Value* block, const double* query, double limit) const {
    return metric_.keys(ToPoints<Value>{block, query, periods_}, dimension(), limit);
  }

  // What points() gives for several queries, where the keys are sums of squares and the index is
  // not wide. Each sum must be taken in order, so only different sums can keep the processor busy.
  template <std::size_t Count>
  NEARSTAT_INLINE std::array<Lanes, Count> squares(std::size_t block, const double* queries) const {
    std::array<Lanes, Count> sums{};
    const auto add_up = [&](const auto* values) {
      using Gap = ToPoints<std::decay_t<decltype(*values)>>;
      for (std::size_t j = 0; j < dimension(); ++j) {
#pragma GCC unroll 4
        for (std::size_t q = 0; q < Count; ++q) {
          const Lanes gap = Gap{values, queries + q * dimension(), periods_}(j);
          sums[q] = sums[q] + gap * gap;
        }
      }
    };
    const std::size_t at = block * kLanes * dimension();
    floats_ != nullptr ? add_up(floats_ + at) : add_up(doubles_ + at);
    return sums;
  }

  // A block's coordinates along an axis.
  NEARSTAT_INLINE Lanes column(std::size_t block, std::size_t axis) const {
    const std::size_t at = (block * dimension() + axis) * kLanes;
    return floats_ != nullptr ? load(floats_ + at) : load(doubles(block) + axis * kLanes);
  }

  // Of an index that is not wide.
  NEARSTAT_INLINE void prefetch(std::size_t block) const {
    for (std::size_t j = 0, at = block * dimension() * kLanes; j < dimension(); ++j, at += kLanes)
      floats_ != nullptr ? __builtin_prefetch(floats_ + at) : __builtin_prefetch(doubles_ + at);
  }

  double point(Slot slot, const double* query) const {
    double keys[kLanes];
    store(points(slot / kLanes, query, kInfinity), keys);
    return keys[slot % kLanes];
  }

  NEARSTAT_KEYS Lanes near(std::size_t node, const double* query, double limit) const {
    return lower_bounds(ToCorners<false>{boxes(node), query, periods_}, limit);
  }

  // The same for any query in a box.
  NEARSTAT_KEYS Lanes near_box(std::size_t node, const double* low, const double* high,
                               double limit) const {
    return lower_bounds(BetweenBoxes<false>{boxes(node), low, high, periods_}, limit);
  }

  NEARSTAT_KEYS Lanes points_to_box(std::size_t block, const double* low, const double* high,
                                    double limit) const {
    return lower_bounds(PointsToBox{*this, block, low, high}, limit);
  }

  NEARSTAT_KEYS Lanes far_box(std::size_t node, const double* low, const double* high,
                              double limit) const {
    return upper_bounds(BetweenBoxes<true>{boxes(node), low, high, periods_}, limit);
  }

  NEARSTAT_KEYS Lanes far(std::size_t node, const double* query, double limit) const {
    return upper_bounds(ToCorners<true>{boxes(node), query, periods_}, limit);
  }

  double between(const double* a, const double* b) const {
    return least(metric_.keys(Between{a, b, periods_}, dimension(), kInfinity));
  }

 private:
  static constexpr bool kMayBeWide =
      !Periodic && !kIsUnrolled && (kKeysAreSquares || std::is_same_v<Metric, WideEuclidean>);

  NEARSTAT_INLINE const double* doubles(std::size_t block) const {
    if (is_wide()) return wide_->block(block);
    return doubles_ + block * kLanes * dimension();
  }

  // If both are infinite, min passes over the NaN in its first argument.
  static NEARSTAT_INLINE Lanes wrapped(Lanes gap, Lanes opposite, double period) {
    return min(all(period) - opposite, gap);
  }

  template <class Value>
  struct ToPoints {
    const Value* block;
    const double* query;
    const double* periods;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
      const Lanes gap = load(block + j * kLanes) - all(query[j]);
      if constexpr (Periodic) return wrapped(abs(gap), abs(gap), periods[j]);
      return gap;
    }
  };

  template <bool Farthest>
  struct ToCorners {
    const double* boxes;
    const double* query;
    const double* periods;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
      const Lanes q = all(query[j]);
      const Lanes low = load(boxes + 2 * j * kLanes);
      const Lanes high = load(boxes + (2 * j + 1) * kLanes);
      const Lanes near = min(max(q, low), high) - q;
      const Lanes far = max(q - low, high - q);
      if constexpr (!Periodic) return Farthest ? far : near;
      return Farthest ? wrapped(far, abs(near), periods[j]) : wrapped(abs(near), far, periods[j]);
    }
  };

  template <bool Farthest>
  static NEARSTAT_INLINE Lanes gap_between(Lanes low, Lanes high, double other_low,
                                           double other_high, const double* periods,
                                           std::size_t j) {
    const Lanes near = max(max(low - all(other_high), all(other_low) - high), all(0));
    const Lanes far = max(all(other_high) - low, high - all(other_low));
    if constexpr (!Periodic) return Farthest ? far : near;
    return Farthest ? wrapped(far, near, periods[j]) : wrapped(near, far, periods[j]);
  }

  template <bool Farthest>
  struct BetweenBoxes {
    const double* boxes;
    const double* query_low;
    const double* query_high;
    const double* periods;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
      const Lanes low = load(boxes + 2 * j * kLanes);
      const Lanes high = load(boxes + (2 * j + 1) * kLanes);
      return gap_between<Farthest>(low, high, query_low[j], query_high[j], periods, j);
    }
  };

  struct PointsToBox {
    const Geometry& geometry;
    std::size_t block;
    const double* low;
    const double* high;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
      const Lanes x = geometry.column(block, j);
      return gap_between<false>(x, x, low[j], high[j], geometry.periods_, j);
    }
  };

  struct Between {
    const double* a;
    const double* b;
    const double* periods;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
      const Lanes gap = abs(all(a[j] - b[j]));
      if constexpr (Periodic) return wrapped(gap, gap, periods[j]);
      return gap;
    }
  };

  template <class Gap>
  NEARSTAT_INLINE Lanes lower_bounds(const Gap& gap, double limit) const {
    if constexpr (std::is_same_v<Metric, Minkowski>) {
      return metric_.rough_keys(gap, dimension(), limit) * all(1 - Metric::kSlack);
    } else {
      const Lanes keys = metric_.keys(gap, dimension(), limit);
      return Metric::kSlack == 0 ? keys : keys * all(1 - Metric::kSlack);
    }
  }

  template <class Gap>
  NEARSTAT_INLINE Lanes upper_bounds(const Gap& gap, double limit) const {
    const Lanes keys = metric_.keys(gap, dimension(), limit);
    return Metric::kSlack == 0 ? keys : keys * all(1 + Metric::kSlack);
  }

  const double* boxes(std::size_t node) const { return boxes_ + node * 2 * kLanes * dimension(); }

  Metric metric_;
  const double* doubles_;
  const float* floats_;
  WideRows* wide_;  // Null unless the index is wide.
  const double* boxes_;
  const double* periods_;
  std::size_t dimension_;
};

}  // namespace nearstat::NEARSTAT_TARGET
