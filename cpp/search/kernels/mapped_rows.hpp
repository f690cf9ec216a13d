// Squared distances to the directions of an index that holds only the rows.
//
// A direction takes two divisions for each axis, so a block is first screened with one product.
// That puts a point within 2^-50 of its direction, and a sum of kMaxColumns squares, in any order,
// is off by under 2^-32 of itself. As 2ab <= 2^-31 a^2 + 2^31 b^2, a key of at most L has a rough
// key of less than (1 + 2^-28) L + 2^-68.
#pragma once

#include "search/kernels/metrics.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Each thread has its own.
class MappedRows {
 public:
  explicit MappedRows(const Index& index) : index_(index), d_(index.dimension()) {}

  // They stay valid until another block is read.
  [[gnu::noinline]] const double* directions(std::size_t block) {
    if (block != block_) index_.map_block(block, directions_.at_least(kLanes * d_));
    block_ = block;
    return directions_.data();
  }

  // A key above the limit may come as any value above it.
  [[gnu::noinline]] Lanes squares(std::size_t block, const double* query, double limit) {
    const Lanes rough = index_.floats() != nullptr ? rough_squares(index_.floats(), block, query)
                                                   : rough_squares(index_.doubles(), block, query);
    const unsigned far = at_most(all(limit * (1 + 0x1p-28) + 0x1p-68), rough);
    return far == kAllLanes ? rough : squares_in(kAllLanes & ~far, block, query);
  }

  // The other lanes may come as infinity.
  [[gnu::noinline]] Lanes squares_in(unsigned lanes, std::size_t block, const double* query) {
    asked_ = count_bits(lanes) + (std::exchange(last_asked_, block) == block ? asked_ : 0);
    if (block == block_ || asked_ > kMostSingly)
      return sum_of_squares(Gaps{directions(block), query}, d_);
    double keys[kLanes];
    store(all(kInfinity), keys);
    double* point = point_.at_least(d_);
    for (; lanes != 0; lanes &= lanes - 1) {
      index_.copy_point(static_cast<Slot>(block * kLanes + first_lane(lanes)), point);
      double sum = 0;
      for (std::size_t j = 0; j < d_; ++j) sum += (point[j] - query[j]) * (point[j] - query[j]);
      keys[first_lane(lanes)] = sum;
    }
    return load(keys);
  }

 private:
  // For more of a block's points in a row, mapping all of them is quicker.
  static constexpr std::size_t kMostSingly = 3;

  struct Gaps {
    const double* block;
    const double* query;
    NEARSTAT_INLINE Lanes operator()(std::size_t j) const {
      return load(block + j * kLanes) - all(query[j]);
    }
  };

  // NaN for a row so long or so short that its factor would lose precision.
  template <class Value>
  NEARSTAT_INLINE Lanes rough_squares(const Value* values, std::size_t block,
                                      const double* query) const {
    double lengths[kLanes];
    for (std::size_t i = 0; i < kLanes; ++i) {
      const Divisors own = index_.divisors()[block * kLanes + i];
      const bool is_moderate = own.largest >= Extremes::kTiny && own.largest <= Extremes::kHuge;
      lengths[i] = is_moderate ? own.largest * own.length : NAN;
    }
    const Lanes factors = reciprocal(load(lengths));
    values += block * kLanes * d_;
    Lanes even = all(0);
    Lanes odd = all(0);
    for (std::size_t j = 0; j + 1 < d_; j += 2) {
      const Lanes first = load(values + j * kLanes) * factors - all(query[j]);
      const Lanes second = load(values + (j + 1) * kLanes) * factors - all(query[j + 1]);
      even = even + first * first;
      odd = odd + second * second;
    }
    // An odd last axis is left out, which can only lower the sum.
    return even + odd;
  }

  const Index& index_;
  std::size_t d_;
  std::size_t block_ = SIZE_MAX;
  std::size_t last_asked_ = SIZE_MAX;
  std::size_t asked_ = 0;  // Of that block's points.
  Buffer<double> directions_;
  Buffer<double> point_;
};

}  // namespace nearstat::NEARSTAT_TARGET
