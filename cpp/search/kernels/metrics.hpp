// A metric says how the gaps along the axes combine into a key (see KeyScale), and nothing else.
//
// keys(gap, d, limit) may return any value above `limit` for a key that is above it.
// join(key, gap) takes one more axis into a float32 key, for the metrics that walk by lanes.
#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

struct KeyIsDistance {
  // How far a box's key may be off, for a metric whose rounding is not monotone.
  static constexpr double kSlack = 0;
  static constexpr bool kKeysAreSquares = false;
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
  static constexpr bool kKeysAreSquares = true;

  explicit Euclidean(double /*p*/) {}

  static NEARSTAT_INLINE native::Floats join(native::Floats key, native::Floats gap) {
    return native::multiply_add(gap, gap, key);
  }

  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double /*limit*/) const {
    return sum_of_squares(gap, d);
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

  static NEARSTAT_INLINE native::Floats join(native::Floats key, native::Floats gap) {
    return key + native::abs(gap);
  }

  template <class Gap>
  NEARSTAT_INLINE Lanes keys(const Gap& gap, std::size_t d, double /*limit*/) const {
    Lanes sum = abs(gap(0));
    for (std::size_t j = 1; j < d; ++j) sum = sum + abs(gap(j));
    return sum;
  }
};

struct Chebyshev : KeyIsDistance {
  explicit Chebyshev(double /*p*/) {}

  static NEARSTAT_INLINE native::Floats join(native::Floats key, native::Floats gap) {
    return native::max(key, native::abs(gap));
  }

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

  // Lower bounds of the keys, but for rounding, with no call of std::pow.
  template <class Gap>
  [[gnu::noinline]] Lanes rough_keys(const Gap& gap, std::size_t d, double limit) const {
    const Lanes largest = Chebyshev(p_).keys(gap, d, limit);
    const unsigned open =
        at_most(all(0x1p-900), largest) & at_most(largest, all(std::min(limit, 0x1p900)));
    if (open == 0) return largest;
    const Lanes scale = reciprocal(largest);
    Lanes sum = all(0);
    for (std::size_t j = 0; j < d; ++j) {
      sum = sum + power_from_below(min(abs(gap(j)) * scale, all(1)), p_);
    }
    return blend(open, largest * power_from_below(max(sum, all(1)), 1 / p_), largest);
  }

  // Exact powers are slow, so a lane that its bound already rules out is left at that.
  template <class Gap>
  [[gnu::noinline]] Lanes keys(const Gap& gap, std::size_t d, double limit) const {
    const Lanes bounds = rough_keys(gap, d, limit);
    unsigned open = at_most(bounds, all(limit * (1 + 4 * kSlack)));
    if (open == 0) return bounds;
    double keys[kLanes];
    store(blend(open, Chebyshev(p_).keys(gap, d, limit), bounds), keys);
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

}  // namespace nearstat::NEARSTAT_TARGET
