// A metric turns the gaps along the axes into a key, which is the distance or, to save a root, its
// square. A point's gaps are differences, and a box's are those of its nearest or farthest corner.
// Both go through the same operations in the same order, and rounding is monotone, so a box's keys
// bound those of its points exactly.
//
// keys(gap, d, limit) may return any value above `limit` for a key that is above it.
#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

struct KeyIsDistance {
  // How far a box's key may be off, for a metric whose rounding is not monotone.
  static constexpr double kSlack = 0;

  static double distance(double key) { return key; }
  static NEARSTAT_INLINE Lanes distances(Lanes keys) { return keys; }
  // The largest key whose distance is at most the given one.
  static double last_key(double distance) { return distance; }
  // At least as large as every key that has the same distance as this one.
  static double tie_limit(double key) { return key; }
};

template <class Gap>
NEARSTAT_INLINE Lanes sum_of_squares(const Gap& gap, std::size_t d) {
  const Lanes first = gap(0);
  Lanes sum = first * first;
  for (std::size_t j = 1; j < d; ++j) {
    const Lanes next = gap(j);
    sum = sum + next * next;
  }
  return sum;
}

// For queries that need no rescaling.
struct Euclidean {
  static constexpr double kSlack = 0;

  explicit Euclidean(double /*p*/) {}

  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double /*limit*/) const {
    return sum_of_squares(gap, d);
  }

  static double distance(double key) { return std::sqrt(key); }
  static NEARSTAT_INLINE Lanes distances(Lanes keys) { return sqrt(keys); }
  static double tie_limit(double key) { return key * (1 + 0x1p-50); }
  static double last_key(double distance) {
    if (distance < 0) return -1;
    // The keys of points that such a search can reach are zero or normal, and finite.
    if (distance < 0x1p-510) return 0;
    if (distance > 0x1p510) return kInfinity;
    double key = tie_limit(distance * distance);
    while (std::sqrt(key) > distance) key *= 1 - 0x1p-53;  // The next float down.
    return key;
  }
};

// The same distance with no limit on the exponent. Scaling by a power of two is exact, so it agrees
// with Euclidean wherever that applies.
struct WideEuclidean : KeyIsDistance {
  static constexpr double kSlack = 0x1p-40;

  explicit WideEuclidean(double /*p*/) {}

  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double /*limit*/) const {
    const Lanes sum = sum_of_squares(gap, d);
    Lanes keys = sqrt(sum);
    if (const unsigned tiny = at_most(sum, all(0x1p-900))) {
      keys = blend(tiny, rescaled(gap, d, 0x1p600), keys);
    }
    if (const unsigned huge = at_most(all(kInfinity), sum)) {
      keys = blend(huge, rescaled(gap, d, 0x1p-600), keys);
    }
    return keys;
  }

 private:
  template <class Gap>
  static NEARSTAT_INLINE Lanes rescaled(const Gap& gap, std::size_t d, double scale) {
    Lanes sum = all(0);
    for (std::size_t j = 0; j < d; ++j) {
      const Lanes scaled = gap(j) * all(scale);
      sum = sum + scaled * scaled;
    }
    return sqrt(sum) * all(1 / scale);
  }
};

struct Manhattan : KeyIsDistance {
  explicit Manhattan(double /*p*/) {}

  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double /*limit*/) const {
    Lanes sum = abs(gap(0));
    for (std::size_t j = 1; j < d; ++j) sum = sum + abs(gap(j));
    return sum;
  }
};

struct Chebyshev : KeyIsDistance {
  explicit Chebyshev(double /*p*/) {}

  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double /*limit*/) const {
    Lanes largest = abs(gap(0));
    for (std::size_t j = 1; j < d; ++j) largest = max(largest, abs(gap(j)));
    return largest;
  }
};

class Minkowski : public KeyIsDistance {
 public:
  static constexpr double kSlack = 0x1p-30;

  explicit Minkowski(double p) : p_(p) {}

  // Powers are slow, so a lane that the max-norm already rules out is left at that.
  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double limit) const {
    const Lanes largest = Chebyshev(p_).keys(gap, d, limit);
    double keys[kLanes];
    store(largest, keys);
    unsigned open = at_most(largest, all(limit * (1 + 4 * kSlack)));
    for (; open != 0; open &= open - 1) {
      const unsigned lane = first_lane(open);
      if (keys[lane] == 0 || keys[lane] == kInfinity) continue;
      const double sum = sum_of_powers(gap, d, lane, 1);
      keys[lane] = sum > 0x1p-900 && sum < kInfinity
                       ? std::pow(sum, 1 / p_)
                       : keys[lane] * std::pow(sum_of_powers(gap, d, lane, keys[lane]), 1 / p_);
    }
    return load(keys);
  }

 private:
  template <class Gap>
  double sum_of_powers(const Gap& gap, std::size_t d, unsigned lane, double unit) const {
    double sum = 0;
    for (std::size_t j = 0; j < d; ++j) {
      double gaps[kLanes];
      store(gap(j), gaps);
      if (gaps[lane] != 0) sum += std::pow(std::abs(gaps[lane]) / unit, p_);
    }
    return sum;
  }

  double p_;
};

struct GapToPoints {
  const double* block;
  const double* query;
  NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
    return load(block + j * kLanes) - all(query[j]);
  }
};

struct GapToNearCorners {
  const double* boxes;
  const double* query;
  NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
    const Lanes q = all(query[j]);
    return min(max(q, load(boxes + 2 * j * kLanes)), load(boxes + (2 * j + 1) * kLanes)) - q;
  }
};

struct GapBetweenBoxes {
  const double* boxes;
  const double* low;
  const double* high;
  NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
    const Lanes above = load(boxes + 2 * j * kLanes) - all(high[j]);
    return max(max(above, all(low[j]) - load(boxes + (2 * j + 1) * kLanes)), all(0));
  }
};

struct GapToFarCorners {
  const double* boxes;
  const double* query;
  NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
    const Lanes q = all(query[j]);
    return max(q - load(boxes + 2 * j * kLanes), load(boxes + (2 * j + 1) * kLanes) - q);
  }
};

// Keys from a query to an index's points and boxes. Dimension is zero unless known when compiling.
template <class Metric, std::size_t Dimension>
class Geometry {
 public:
  explicit Geometry(const Index& index)
      : metric_(index.p()),
        points_(index.block(0)),
        boxes_(index.boxes(0)),
        dimension_(index.dimension()) {}

  std::size_t dimension() const { return Dimension == 0 ? dimension_ : Dimension; }

  NEARSTAT_INLINE Lanes points(std::size_t block, const double* query, double limit) const {
    const GapToPoints gap{points_ + block * kLanes * dimension(), query};
    return metric_.keys(gap, dimension(), limit);
  }

  double point(Slot slot, const double* query) const {
    double keys[kLanes];
    store(points(slot / kLanes, query, kInfinity), keys);
    return keys[slot % kLanes];
  }

  NEARSTAT_INLINE Lanes near(std::size_t node, const double* query, double limit) const {
    return lower_bounds(GapToNearCorners{boxes(node), query}, limit);
  }

  // The same for any query in a box.
  NEARSTAT_INLINE Lanes near_box(std::size_t node, const double* low, const double* high,
                                 double limit) const {
    return lower_bounds(GapBetweenBoxes{boxes(node), low, high}, limit);
  }

  NEARSTAT_INLINE Lanes far(std::size_t node, const double* query, double limit) const {
    const Lanes keys = metric_.keys(GapToFarCorners{boxes(node), query}, dimension(), limit);
    return Metric::kSlack == 0 ? keys : keys * all(1 + Metric::kSlack);
  }

  double distance_between(const double* a, const double* b) const {
    const GapBetween gap{a, b};
    return Metric::distance(least(metric_.keys(gap, dimension(), kInfinity)));
  }

 private:
  struct GapBetween {
    const double* a;
    const double* b;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const { return all(a[j] - b[j]); }
  };

  template <class Gap>
  NEARSTAT_INLINE Lanes lower_bounds(const Gap& gap, double limit) const {
    const Lanes keys = metric_.keys(gap, dimension(), limit);
    return Metric::kSlack == 0 ? keys : keys * all(1 - Metric::kSlack);
  }

  const double* boxes(std::size_t node) const { return boxes_ + node * 2 * kLanes * dimension(); }

  Metric metric_;
  const double* points_;
  const double* boxes_;
  std::size_t dimension_;
};

}  // namespace nearstat::NEARSTAT_TARGET
