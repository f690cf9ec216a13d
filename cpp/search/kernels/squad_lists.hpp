// The nearest points so far of a squad of queries, one query to a vector lane, in float32.
//
// Each lane keeps its k + 1 least keys in order. A point x is read as a = s (x - c), for a frame's
// centre c and scale s, and a query as b. That map and every later operation are monotone, so boxes
// bound their points' float keys exactly, and a search can be exact by those keys.
//
// The bound. Rounding a and b moves a distance D by at most 2^-24 (|a| + |b|) <= 2^-24 (2 |b| + D),
// and summing the gaps by under 2^-21 D. The scale makes every |b_j| <= 1/2, so with at most four
// axes |b| <= 2 in any norm. Two distances are therefore in their true order, and far apart by the
// standard of float64, if the computed D' exceeds (1 + 2^-19) D + e, for e = 2^-20; e covers
// underflow too. A kept key loses under 2^-13 of itself to the candidate's number in its last bits.
// For squares, (D + e)^2 <= (1 + 2^-14) D^2 + 2^15 e^2. So every point whose key exceeds
//     limit = (1 + 2^-12) (the k-th key) + (e, or 2^15 e^2 for squares)
// is truly farther than those k. If the next key exceeds it, the k are right, and are then measured
// and ordered in float64. Otherwise, as on a tie, the query is left to another traversal.
#pragma once

#include "search/kernels/squads.hpp"

namespace nearstat::NEARSTAT_TARGET {

// One cell's queries, squad after squad.
struct CellQueries {
  alignas(64) double columns[kLaneDimension][kCell + kLanes] = {};

  double* operator[](std::size_t axis) { return columns[axis]; }
  const double* operator[](std::size_t axis) const { return columns[axis]; }
};

// The box of some close queries, and the map that takes it into [-1/2, 1/2].
struct Frame {
  double low[kLaneDimension] = {};
  double high[kLaneDimension] = {};
  double centre[kLaneDimension] = {};
  double scale = 1;

  // Of `count` queries from `first` on. Returns false if the box is too small or too large to use.
  bool fit(const CellQueries& queries, std::size_t d, std::size_t first, std::size_t count) {
    // Within these, no float64 key of a point in float32's range overflows or is lost to underflow.
    constexpr double kLeastWidth = 0x1p-400;
    constexpr double kMostWidth = 0x1p400;
    double width = 0;
    for (std::size_t j = 0; j < d; ++j) {
      Lanes lows = all(queries[j][first]);
      Lanes highs = lows;
      for (std::size_t i = 0; i < count; i += kLanes) {
        Lanes values = load(queries[j] + first + i);
        if (kSquad < kLanes) values = blend(lanes_below(count - i), values, lows);
        lows = min(lows, values);
        highs = max(highs, values);
      }
      low[j] = least(lows);
      high[j] = greatest(highs);
      centre[j] = low[j] / 2 + high[j] / 2;
      width = std::max({width, high[j] - centre[j], centre[j] - low[j]});
    }
    scale = 0.5 / width;
    return width >= kLeastWidth && width <= kMostWidth;
  }

  NEARSTAT_INLINE void convert(Lanes values, std::size_t axis, float* target) const {
    store_floats((values - all(centre[axis])) * all(scale), target);
  }
};

NEARSTAT_INLINE native::Floats every(float value) { return value - native::Floats{}; }

// So many points can be told apart by the last bits of their keys.
constexpr std::int32_t kNumbers = 1 << 10;

constexpr unsigned kAllQueries = (1U << kSquad) - 1;

// A point that is offered to a squad.
struct Candidate {
  const float* point;  // Its coordinates lie a stride apart.
  Slot slot;
  std::size_t number;
};

template <class Geometry>
class SquadLists {
  using Floats = native::Floats;
  using Ints = native::Ints;
  using Metric = typename Geometry::Metric;

 public:
  static constexpr std::size_t kMostOffered = 64;

  // A box in a frame, in every lane.
  struct Ends {
    Floats low[kLaneDimension];
    Floats high[kLaneDimension];
  };

  explicit SquadLists(const Geometry& geometry) : geometry_(geometry) {}

  std::size_t dimension() const { return geometry_.dimension(); }
  const Floats* queries() const { return queries_; }
  const Ends& box() const { return box_; }
  Floats limits() const { return limits_; }
  Floats widest() const { return every(native::greatest(limits_)); }
  std::size_t number(std::size_t rank, std::size_t lane) const {
    return static_cast<std::size_t>(best_[rank][lane] & (kNumbers - 1));
  }

  // A key that every point beyond this distance exceeds, and its rough inverse.
  static float key_below(const Frame& frame, double distance) {
    const double scaled = std::min(distance * frame.scale, 0x1p60);
    const double key = Metric::kKeysAreSquares ? scaled * scaled : scaled;
    return static_cast<float>(key * (1 - 0x1p-12) - 2 * kSlack);
  }
  static double distance_of(const Frame& frame, float key) {
    return (Metric::kKeysAreSquares ? std::sqrt(key) : key) / frame.scale;
  }

  template <class Gap>
  NEARSTAT_INLINE Floats key(const Gap& gap) const {
    Floats keys{};
#pragma GCC unroll 4
    for (std::size_t j = 0; j < kLaneDimension; ++j) {
      if (j < dimension()) keys = Metric::join(keys, gap(j));
    }
    return keys;
  }

  // From a vector of points, whose columns lie `stride` apart, to a box.
  NEARSTAT_INLINE Floats to_box(const float* points, std::size_t stride, const Ends& box) const {
    return key([&](std::size_t j) {
      const auto values = native::load<Floats>(points + j * stride);
      return values - native::min(native::max(values, box.low[j]), box.high[j]);
    });
  }

  // Takes the queries from `first` on.
  void place(const Frame& frame, const CellQueries& queries, std::size_t first) {
    for (std::size_t j = 0; j < dimension(); ++j) {
      float values[kSquadRoom];
      for (std::size_t i = 0; i < kSquadRoom; i += kLanes)
        frame.convert(load(queries[j] + first + i), j, values + i);
      queries_[j] = native::load<Floats>(values);
      box_.low[j] = every(-native::greatest(-queries_[j]));
      box_.high[j] = every(native::greatest(queries_[j]));
    }
  }

  // Takes the masks of these members of a batch, if it has any.
  void hide(const Mask* masks, const std::uint32_t* members) {
    masked_ = masks != nullptr;
    for (std::size_t lane = 0; masked_ && lane < kSquad; ++lane)
      masks_.set(lane, masks[members[lane]]);
  }
  bool is_masked() const { return masked_; }

  // Empties the lists. No key beyond `limit` need be offered.
  void reset(std::size_t k, float limit) {
    k_ = k;
    std::fill_n(best_, k + 1, kInfiniteKey + Ints{});
    limits_ = every(limit);
  }

  // Of at most kMostOffered candidates: `source` has done(), candidate() and advance(kept).
  template <class Source>
  NEARSTAT_INLINE void offer(Source& source) {
    Floats queries[kLaneDimension];
    std::copy_n(queries_, dimension(), queries);
    const Floats limits = limits_;
    const bool masked = masked_;
    const auto run = [&](const auto& keep) __attribute__((always_inline)) {
      while (!source.done()) {
        const Candidate candidate = source.candidate();
        Floats keys = key([&](std::size_t j) {
          return queries[j] - every(candidate.point[j * Source::kStride]);
        });
        if (masked) keys = masks_.infinite_where_hidden(candidate.slot, keys);
        const auto number = static_cast<std::int32_t>(candidate.number);
        source.advance(keep(keys, (Ints(keys) & -kNumbers) | number));
      }
    };
    if (k_ == 1) {  // Then a key costs less to insert than to test.
      Ints first = best_[0];
      Ints second = best_[1];
      run([&](Floats /*keys*/, Ints numbered) {
        second = native::min(second, native::max(first, numbered));
        first = native::min(first, numbered);
        return std::size_t{1};
      });
      best_[0] = first;
      best_[1] = second;
    } else {
      Ints* next = pending_;
      run([&](Floats keys, Ints numbered) {
        // One if any lane wants it. Given a test, GCC would branch.
        const std::size_t kept = (native::at_least(limits, keys) + kAllQueries) >> kSquad;
        *next = numbered;
        next += kept;
        return kept;
      });
      std::fill_n(next, kAtOnce, kInfiniteKey + Ints{});
      for (const Ints* keys = pending_; keys < next; keys += kAtOnce) insert(keys);
    }
    limits_ = native::min(limits, own_limits());
  }

  // The lanes whose k-th key needs no more than the limit that they were given.
  unsigned complete() const { return native::at_least(limits_, own_limits()); }
  // Those whose next key is past their limit too.
  unsigned settled() const {
    return complete() & ~native::at_least(limits_, Floats(best_[k_] & -kNumbers));
  }

 private:
  static constexpr std::int32_t kInfiniteKey = 0x7F800000;
  static constexpr float kSlack = Metric::kKeysAreSquares ? 0x1p-25F : 0x1p-20F;
  // Keys that pass down the sorted lists together, which keeps the lists in registers meanwhile.
  static constexpr std::size_t kAtOnce = 4;

  NEARSTAT_INLINE Floats own_limits() const {
    return Floats(best_[k_ - 1] & -kNumbers) * (1 + 0x1p-12F) + kSlack;
  }

  NEARSTAT_INLINE void insert(const Ints* keys) {
    Ints moving[kAtOnce];
    for (std::size_t i = 0; i < kAtOnce; ++i) moving[i] = keys[i];
    for (Ints *place = best_, *last = best_ + k_; place <= last; ++place) {
      Ints kept = *place;
#pragma GCC unroll 4
      for (Ints& other : moving) {
        const Ints larger = native::max(kept, other);
        kept = native::min(kept, other);
        other = larger;
      }
      *place = kept;
    }
  }

  Floats queries_[kLaneDimension] = {};
  Ends box_{};
  Floats limits_{};
  Ints best_[kLaneK + 1] = {};
  Ints pending_[kMostOffered + kAtOnce] = {};
  MaskLanes masks_;
  Geometry geometry_;
  std::size_t k_ = 0;
  bool masked_ = false;
};

}  // namespace nearstat::NEARSTAT_TARGET
