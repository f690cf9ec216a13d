#pragma once

#include "search/kernels/filter.hpp"

namespace nearstat::NEARSTAT_TARGET {

// A batch of queries, as a Projection sees them. search/projection.hpp derives the bounds.
class ProjectedBatch {
 public:
  explicit ProjectedBatch(const Projection& projection) : projection_(projection) {}

  // Writes the queries' images.
  void start(const Matrix& batch, double* images) {
    lengths_.resize(batch.rows);
    projection_.map(batch, images, centred_.at_least(batch.rows * projection_.width()),
                    lengths_.data());
  }

  double image_limit(std::size_t i, double limit) const {
    return Quantisation::widen(projection_.image_limit(limit, lengths_[i]));
  }

  // Turns the survivors from `first` on, which are images, into their points.
  void trace(Survivors& survivors, std::size_t first) const {
    for (std::size_t s = first; s < survivors.size; ++s) {
      survivors.slots[s] = projection_.slot_of_image(survivors.slots[s]);
      survivors.upper[s] = kUnbounded;
    }
  }

  // Bounds the keys of query i's survivors that have been traced since the last call.
  void bound(std::size_t i, Survivors& survivors) const {
    const std::size_t width = projection_.width();
    std::size_t first = survivors.size;
    for (; first > 0 && survivors.upper[first - 1] == kUnbounded; --first) {
      const std::int8_t* sketch = projection_.sketch(survivors.slots[first - 1]);
      for (std::size_t j = 0; j < width; j += Projection::kPadding)
        __builtin_prefetch(sketch + j, 0, 2);
    }
    for (std::size_t s = survivors.size; s-- > first;) {
      const Slot slot = survivors.slots[s];
      const auto [lower, upper] =
          projection_.bound(slot, square(slot, &centred_[i * width]), lengths_[i]);
      survivors.lower[s] = lower;
      survivors.upper[s] = upper;
    }
  }

 private:
  static constexpr double kUnbounded = -1;

  NEARSTAT_INLINE float square(Slot slot, const float* query) const {
    using native::Floats;
    constexpr std::size_t kSums = 4;
    const std::int8_t* sketch = projection_.sketch(slot);
    const Floats step = projection_.step(slot) - Floats{};
    Floats sums[kSums] = {};
    for (const float* end = query + projection_.width(); query != end;) {
#pragma GCC unroll 4
      for (Floats& sum : sums) {
        const Floats gaps =
            native::multiply_add(native::widen(sketch), step, -native::load<Floats>(query));
        sum = native::multiply_add(gaps, gaps, sum);
        sketch += native::kFloats;
        query += native::kFloats;
      }
    }
    return native::total((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }

  const Projection& projection_;
  Buffer<float> centred_;
  std::vector<double> lengths_;
};

}  // namespace nearstat::NEARSTAT_TARGET
