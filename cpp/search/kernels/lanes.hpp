// Eight doubles, in as many registers as the target needs, and sets of lanes as bits.
#pragma once

#include "search/kernels/native.hpp"

namespace nearstat::NEARSTAT_TARGET {

using native::count_bits;

constexpr std::size_t kParts = kLanes / native::kDoubles;
constexpr unsigned kAllLanes = (1U << kLanes) - 1;
constexpr unsigned kPartLanes = (1U << native::kDoubles) - 1;

struct Lanes {
  native::Doubles part[kParts];
};

#define NEARSTAT_LANEWISE(expression)                                     \
  Lanes result;                                                           \
  for (std::size_t i = 0; i < kParts; ++i) result.part[i] = (expression); \
  return result

NEARSTAT_INLINE Lanes load(const double* source) {
  NEARSTAT_LANEWISE(native::load<native::Doubles>(source + i * native::kDoubles));
}
NEARSTAT_INLINE Lanes load(const float* source) {
  NEARSTAT_LANEWISE(native::widen(source + i * native::kDoubles));
}
NEARSTAT_INLINE Lanes all(double value) { NEARSTAT_LANEWISE(value - native::Doubles{}); }
NEARSTAT_INLINE Lanes operator+(Lanes a, Lanes b) { NEARSTAT_LANEWISE(a.part[i] + b.part[i]); }
NEARSTAT_INLINE Lanes operator-(Lanes a, Lanes b) { NEARSTAT_LANEWISE(a.part[i] - b.part[i]); }
NEARSTAT_INLINE Lanes operator*(Lanes a, Lanes b) { NEARSTAT_LANEWISE(a.part[i] * b.part[i]); }
NEARSTAT_INLINE Lanes min(Lanes a, Lanes b) {
  NEARSTAT_LANEWISE(native::min(a.part[i], b.part[i]));
}
NEARSTAT_INLINE Lanes max(Lanes a, Lanes b) {
  NEARSTAT_LANEWISE(native::max(a.part[i], b.part[i]));
}
NEARSTAT_INLINE Lanes sqrt(Lanes a) { NEARSTAT_LANEWISE(native::sqrt(a.part[i])); }
NEARSTAT_INLINE Lanes abs(Lanes a) {
  NEARSTAT_LANEWISE(native::Doubles(native::Longs(a.part[i]) & INT64_MAX));
}
NEARSTAT_INLINE Lanes blend(unsigned bits, Lanes a, Lanes b) {
  NEARSTAT_LANEWISE(native::blend(bits >> (i * native::kDoubles), a.part[i], b.part[i]));
}

// A lower bound of x^p for x >= 0, but for rounding and 2^-1000. It is within about (2 p + 1) /
// 1000 of it: each series stops where the rest is positive.
NEARSTAT_INLINE native::Doubles power_from_below(native::Doubles x, double p) {
  using native::Doubles;
  using native::Words;
  constexpr double kLn2 = 0.6931471805599453;
  constexpr unsigned long long kFraction = (1ULL << 52) - 1;
  constexpr unsigned long long kBitsOfOne = 1023ULL << 52;
  constexpr unsigned long long kBitsOfTwoTo52 = (1023ULL + 52) << 52;
  constexpr double kRounder = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.

  const Doubles exponent = Doubles(Words(x) >> 52 | kBitsOfTwoTo52) - (0x1p52 + 1023);
  const auto mantissa = Doubles((Words(x) & kFraction) | kBitsOfOne);
  const Doubles z = (mantissa - 1) / (mantissa + 1);  // ln(mantissa) = 2 (z + z^3 / 3 + ...)
  const Doubles log2 = exponent + z * (2 / kLn2 + z * z * (2 / (3 * kLn2)));
  const Doubles scaled = native::max(p * log2, Doubles{} - 1000);
  const Doubles whole = scaled + kRounder;
  const Doubles u = (scaled - (whole - kRounder)) * kLn2;
  const Doubles exp = 1 + u * (1 + u * (0.5 + u * (1.0 / 6)));
  return Doubles(Words(exp) + (Words(whole) << 52));
}
NEARSTAT_INLINE Lanes power_from_below(Lanes x, double p) {
  NEARSTAT_LANEWISE(power_from_below(x.part[i], p));
}
NEARSTAT_INLINE Lanes reciprocal(Lanes a) { NEARSTAT_LANEWISE(1 / a.part[i]); }

#undef NEARSTAT_LANEWISE

NEARSTAT_INLINE void store(Lanes a, double* target) {
  for (std::size_t i = 0; i < kParts; ++i) {
    std::memcpy(target + i * native::kDoubles, &a.part[i], native::kBytes);
  }
}

NEARSTAT_INLINE void store_floats(Lanes a, float* target) {
  using Narrow = float __attribute__((vector_size(native::kBytes / 2)));
  for (std::size_t i = 0; i < kParts; ++i) {
    const Narrow narrow = __builtin_convertvector(a.part[i], Narrow);
    std::memcpy(target + i * native::kDoubles, &narrow, sizeof narrow);
  }
}

// Lane i gets sources[i][offset].
template <class Value>
NEARSTAT_INLINE Lanes gather(const Value* const* sources, std::size_t offset) {
  Value values[kLanes];
  for (std::size_t i = 0; i < kLanes; ++i) values[i] = sources[i][offset];
  return load(values);
}

NEARSTAT_INLINE unsigned at_most(Lanes a, Lanes b) {
  unsigned bits = 0;
  for (std::size_t i = 0; i < kParts; ++i) {
    bits |= native::at_most(a.part[i], b.part[i]) << (i * native::kDoubles);
  }
  return bits;
}

NEARSTAT_INLINE double least(Lanes a) {
  for (std::size_t i = 1; i < kParts; ++i) a.part[0] = native::min(a.part[0], a.part[i]);
  return native::least(a.part[0]);
}
NEARSTAT_INLINE double greatest(Lanes a) { return 0 - least(all(0) - a); }

// In the same order on every target.
NEARSTAT_INLINE double total(Lanes a) {
  double v[kLanes];
  store(a, v);
  return ((v[0] + v[1]) + (v[2] + v[3])) + ((v[4] + v[5]) + (v[6] + v[7]));
}

// Writes the chosen lanes side by side. The target needs room for kLanes values.
NEARSTAT_INLINE void compress(unsigned bits, Lanes a, double* target) {
  for (std::size_t i = 0; i < kParts; ++i) {
    const unsigned chosen = bits >> (i * native::kDoubles) & kPartLanes;
    native::compress(chosen, a.part[i], target);
    target += count_bits(chosen);
  }
}

NEARSTAT_INLINE unsigned first_lane(unsigned bits) {
  return static_cast<unsigned>(__builtin_ctz(bits));
}

// The lanes below `count`, and those from `first` on.
NEARSTAT_INLINE unsigned lanes_below(std::size_t count) {
  return (1U << std::min(count, kLanes)) - 1;
}
NEARSTAT_INLINE unsigned lanes_from(std::size_t first) { return kAllLanes << first & kAllLanes; }

}  // namespace nearstat::NEARSTAT_TARGET
