// Points rounded to bytes, for the filter of a wide index. tiles.hpp has the notation.
//
// Bytes take half the memory of 16 bits and half the time, and leave more points to be measured. To
// keep those few, each step is as fine as its largest coordinate allows, and the errors of rounding
// are measured. Within a tile |a| / s is at most the tile's own S, and |e| at most its F. Since
//     a.b / (s t) - A.B = e.(b / t) + A.f,
// the bound of tiles.hpp holds with E = F |b| / t + (S + F) |f|, and with a margin for rounding of
// 2^-20 (S + F) (|b| / t + |f|). That product is at least |A.B|, and at least E.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nearstat {

struct Bytes {
  static constexpr double kLargest = 127;
  // A point's bytes are stored plus this, as the processor takes one factor without a sign.
  static constexpr std::int32_t kOffset = 128;
  // With no more axes than this, no sum overflows 32 bits.
  static constexpr std::size_t kMostAxes = 1 << 15;

  // Rounds point - centre in this unit, to whole numbers whose length is at most about `radius`.
  // Each array has `width` entries, a multiple of eight.
  Bytes(const double* point, const double* centre, std::size_t width, double unit, double radius,
        std::int8_t* whole);

  // E, for this query and a tile's S and F.
  std::int32_t dot_error(double radius, double tile_error) const;

  double norm;           // |a|.
  float step = 0;        // s; zero for a point that skips the filter.
  double error = 0;      // At least |e|.
  std::int32_t sum = 0;  // Of A.
};

}  // namespace nearstat
