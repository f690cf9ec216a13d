// Squared distances to the points of a wide index, which holds each point's values together.
//
// A key is summed in the order of the axes, so eight points' squares are transposed before they are
// added. Most points are first screened by a rough key, which is summed in any order, and for which
// one product stands in for the two divisions that give a direction.
//
// That product puts a point within 2^-50 of its direction, and a sum of kMaxColumns squares is off
// by under 2^-32 of itself. As 2ab <= 2^-31 a^2 + 2^31 b^2, a key of at most L has a rough key of
// less than (1 + 2^-28) L + 2^-68, and the other way round. With no directions, the last term need
// only cover underflow.
#pragma once

#include "search/kernels/metrics.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Each thread has its own.
class WideRows {
 public:
  // Eight points, each with a query of its own.
  struct Pairs {
    std::array<Slot, kLanes> slots;
    std::array<const double*, kLanes> queries;
  };

  // Each array needs kLanes of padding.
  struct Screened {
    double limit;
    double* keys;
    Slot* slots;
    std::size_t count = 0;
  };

  explicit WideRows(const Index& index) : index_(index), d_(index.dimension()) {}

  // At least the rough key of a point with this exact one, and the other way round.
  double widened(double key) const {
    return key * (1 + 0x1p-28) + (index_.maps_rows() ? 0x1p-68 : 0x1p-1000);
  }

  // In the layout of a narrow index. It stays valid until another block is read.
  [[gnu::noinline]] const double* block(std::size_t b) {
    if (b != block_) index_.copy_block(b, points_.at_least(kLanes * d_));
    block_ = b;
    return points_.data();
  }

  NEARSTAT_INLINE void prefetch(Slot slot) const {
    index_.floats() != nullptr ? prefetch_row(index_.floats() + slot * d_, d_)
                               : prefetch_row(index_.doubles() + slot * d_, d_);
  }

  [[gnu::noinline]] Lanes squares(const Pairs& pairs) const {
    if (index_.floats() != nullptr) {
      return index_.maps_rows() ? exact<true>(index_.floats(), pairs)
                                : exact<false>(index_.floats(), pairs);
    }
    return index_.maps_rows() ? exact<true>(index_.doubles(), pairs)
                              : exact<false>(index_.doubles(), pairs);
  }

  // Of the first of `count` slots, the last repeated if they are too few.
  Lanes squares(const Slot* slots, std::size_t count, const double* query) const {
    Pairs pairs{};
    for (std::size_t i = 0; i < kLanes; ++i) pairs.slots[i] = slots[std::min(i, count - 1)];
    pairs.queries.fill(query);
    return squares(pairs);
  }

  // Of a block. A key above the limit may come as infinity.
  [[gnu::noinline]] Lanes squares(std::size_t b, const double* query, double limit) const {
    const auto first = static_cast<Slot>(b * kLanes);
    std::array<double, kLanes> keys{};
    std::array<Slot, kLanes> slots{};
    Screened near{limit, keys.data(), slots.data()};
    screen<1>(query, {first, first + Slot{kLanes}}, &near);
    return near.count == 0 ? all(kInfinity) : whole_block(b, query);
  }

  // For each of Count successive queries, lists those of some slots that may be within its
  // limit, with their rough keys.
  template <std::size_t Count>
  [[gnu::noinline]] void screen(const double* queries, Ball::Run run, Screened* lists) const {
    const auto of = [&](const auto* values) __attribute__((always_inline)) {
      index_.maps_rows() ? screen<true, Count>(values, queries, run, lists)
                         : screen<false, Count>(values, queries, run, lists);
    };
    index_.floats() != nullptr ? of(index_.floats()) : of(index_.doubles());
  }

 private:
  using Doubles = native::Doubles;
  static constexpr std::size_t kWidth = native::kDoubles;

  static NEARSTAT_INLINE Doubles read(const double* values) {
    return native::load<Doubles>(values);
  }
  static NEARSTAT_INLINE Doubles read(const float* values) { return native::widen(values); }

  // What Divisors::applied_to gives.
  static NEARSTAT_INLINE Doubles mapped(Doubles values, const Divisors& divisors) {
    const Doubles units = values / divisors.largest / divisors.length;
    const auto sizes = Doubles(native::Longs(units) & INT64_MAX);
    return native::blend(native::at_most(Extremes::kTiny - Doubles{}, sizes), units, Doubles{});
  }

  Lanes whole_block(std::size_t b, const double* query) const {
    std::array<Slot, kLanes> slots{};
    std::iota(slots.begin(), slots.end(), static_cast<Slot>(b * kLanes));
    return squares(slots.data(), kLanes, query);
  }

  // The last vector of a row overlaps the one before. These are its lanes that are new.
  unsigned last_lanes() const { return kPartLanes << (kWidth - d_ % kWidth) & kPartLanes; }

  template <bool Maps, class Value>
  NEARSTAT_INLINE Lanes exact(const Value* values, const Pairs& pairs) const {
    const Value* points[kLanes];
    for (std::size_t i = 0; i < kLanes; ++i) points[i] = values + pairs.slots[i] * d_;
    Lanes sums = all(0);
    const auto add = [&](std::size_t j, unsigned lanes) __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (std::size_t part = 0; part < kParts; ++part) {
        Doubles terms[kWidth];
#pragma GCC unroll 8
        for (std::size_t i = 0; i < kWidth; ++i) {
          const std::size_t lane = part * kWidth + i;
          Doubles point = read(points[lane] + j);
          if constexpr (Maps) point = mapped(point, index_.divisors()[pairs.slots[lane]]);
          const Doubles gaps = point - read(pairs.queries[lane] + j);
          terms[i] = gaps * gaps;
        }
        native::transpose(terms);
#pragma GCC unroll 8
        for (std::size_t i = 0; i < kWidth; ++i) {
          if ((lanes >> i & 1U) != 0) sums.part[part] += terms[i];
        }
      }
    };
    for (std::size_t j = 0; j + kWidth <= d_; j += kWidth) add(j, kPartLanes);
    if (d_ % kWidth != 0) add(d_ - kWidth, last_lanes());
    return sums;
  }

  template <bool Maps, std::size_t Count, class Value>
  NEARSTAT_INLINE void screen(const Value* values, const double* queries, Ball::Run run,
                              Screened* lists) const {
    unsigned lanes = lanes_from(run.begin % kLanes);
    for (std::size_t b = run.begin / kLanes; b * kLanes < run.end; ++b, lanes = kAllLanes) {
      std::array<double, kLanes> factors{};
      std::array<Lanes, Count> keys{};
      if (Maps && !find_factors(b, factors.data())) {
        for (std::size_t q = 0; q < Count; ++q) keys[q] = whole_block(b, queries + q * d_);
      } else {
#pragma GCC unroll 1
        for (std::size_t part = 0; part < kParts; ++part) {
          const auto found = rough<Maps, Count>(values + (b * kLanes + part * kWidth) * d_,
                                                &factors[part * kWidth], queries);
          for (std::size_t q = 0; q < Count; ++q) keys[q].part[part] = found[q];
        }
      }
      lanes &= lanes_below(run.end - b * kLanes);
      for (std::size_t q = 0; q < Count; ++q) {
        Screened& list = lists[q];
        const unsigned near = lanes & at_most(keys[q], all(widened(list.limit)));
        compress(near, keys[q], list.keys + list.count);
        native::compress_slots(near, static_cast<Slot>(b * kLanes), list.slots + list.count);
        list.count += count_bits(near);
      }
    }
  }

  // Returns false if a row is so long or so short that its factor would lose precision.
  NEARSTAT_INLINE bool find_factors(std::size_t b, double* factors) const {
    bool are_moderate = true;
    for (std::size_t i = 0; i < kLanes; ++i) {
      const Divisors own = index_.divisors()[b * kLanes + i];
      are_moderate =
          are_moderate && own.largest >= Extremes::kTiny && own.largest <= Extremes::kHuge;
      factors[i] = own.largest * own.length;
    }
    store(reciprocal(load(factors)), factors);
    return are_moderate;
  }

  // Of kWidth successive points.
  template <bool Maps, std::size_t Count, class Value>
  NEARSTAT_INLINE std::array<Doubles, Count> rough(const Value* points, const double* factors,
                                                   const double* queries) const {
    const std::size_t d = d_;
    Doubles sums[Count][kWidth] = {};
    const auto add = [&](std::size_t j, bool is_last) __attribute__((always_inline)) {
    // The processor would not see that these short rows are followed by as many more.
#pragma GCC unroll 8
      for (std::size_t at = 0; at < kWidth * kWidth; at += kCacheLine / sizeof(Value))
        __builtin_prefetch(points + (d + j) * kWidth + at, 0, 2);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kWidth; ++i) {
        Doubles point = read(points + i * d + j);
        if constexpr (Maps) point *= factors[i];
#pragma GCC unroll 4
        for (std::size_t q = 0; q < Count; ++q) {
          Doubles gaps = point - read(queries + q * d + j);
          if (is_last) gaps = native::blend(last_lanes(), gaps, Doubles{});
          sums[q][i] = native::multiply_add(gaps, gaps, sums[q][i]);
        }
      }
    };
    for (std::size_t j = 0; j + kWidth <= d; j += kWidth) add(j, false);
    if (d % kWidth != 0) add(d - kWidth, true);
    std::array<Doubles, Count> totals{};
#pragma GCC unroll 4
    for (std::size_t q = 0; q < Count; ++q) totals[q] = native::totals(sums[q]);
    return totals;
  }

  const Index& index_;
  std::size_t d_;
  std::size_t block_ = SIZE_MAX;
  Buffer<double> points_;
};

}  // namespace nearstat::NEARSTAT_TARGET
