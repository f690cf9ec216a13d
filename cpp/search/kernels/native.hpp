// The target's own vector registers. Nothing else in the kernels depends on the instruction set.
#pragma once

// Under AddressSanitizer, forced inlining would multiply the time of a build.
#ifdef __SANITIZE_ADDRESS__
#define NEARSTAT_INLINE inline
#else
#define NEARSTAT_INLINE inline __attribute__((always_inline))
#endif

namespace nearstat::NEARSTAT_TARGET::native {

// The target `emulated` has the vectors of AVX-512 and none of its instructions, so that tests can
// run that layout on any processor.
#if defined(NEARSTAT_AVX512) || defined(NEARSTAT_EMULATED)
constexpr std::size_t kBytes = 64;
#elif defined(NEARSTAT_AVX2)
constexpr std::size_t kBytes = 32;
#else
constexpr std::size_t kBytes = 16;
#endif
constexpr std::size_t kDoubles = kBytes / 8;
constexpr std::size_t kFloats = kBytes / 4;

using Doubles = double __attribute__((vector_size(kBytes)));
using Longs = long long __attribute__((vector_size(kBytes)));
using Words = unsigned long long __attribute__((vector_size(kBytes)));
using Floats = float __attribute__((vector_size(kBytes)));
using Ints = std::int32_t __attribute__((vector_size(kBytes)));

template <class Vector>
NEARSTAT_INLINE Vector load(const void* source) {
  Vector vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

// Each target defines:
//   min, max, sqrt       lane by lane
//   at_most, at_least    one bit for each lane where the comparison holds
//   blend                `a` in the lanes whose bit is set, and `b` in the others
//   least                the smallest lane
//   count_below          adds one to each count where a < b
//   compress             writes the lanes whose bit is set side by side, or up to a whole vector
//   byte_distances       in each 64-bit lane, the sum of the absolute differences of its bytes
//   multiply_pairs       reads each 32-bit lane as two 16-bit numbers: a0 * b0 + a1 * b1
//   multiply_add         a * b + c, fused or not

#if defined(NEARSTAT_AVX512)

// The masked forms avoid a false warning that GCC 12 gives inside the plain ones.
NEARSTAT_INLINE Doubles min(Doubles a, Doubles b) { return _mm512_maskz_min_pd(0xFF, a, b); }
NEARSTAT_INLINE Doubles max(Doubles a, Doubles b) { return _mm512_maskz_max_pd(0xFF, a, b); }
NEARSTAT_INLINE Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
NEARSTAT_INLINE Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
NEARSTAT_INLINE Longs byte_distances(Longs a, Longs b) { return _mm512_sad_epu8(a, b); }
NEARSTAT_INLINE Doubles sqrt(Doubles a) { return _mm512_maskz_sqrt_pd(0xFF, a); }
NEARSTAT_INLINE unsigned at_most(Doubles a, Doubles b) {
  return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ);
}
NEARSTAT_INLINE unsigned at_least(Floats a, Floats b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
}
NEARSTAT_INLINE Doubles blend(unsigned bits, Doubles a, Doubles b) {
  return _mm512_mask_blend_pd(static_cast<__mmask8>(bits), b, a);
}
NEARSTAT_INLINE double least(Doubles a) {
  a = min(a, _mm512_maskz_shuffle_f64x2(0xFF, a, a, 0x4E));
  a = min(a, _mm512_maskz_permutex_pd(0xFF, a, 0x4E));
  return min(a, _mm512_maskz_permute_pd(0xFF, a, 0x55))[0];
}
NEARSTAT_INLINE Longs count_below(Longs counts, Doubles a, Doubles b) {
  return _mm512_mask_add_epi64(counts, _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), counts,
                               _mm512_set1_epi64(1));
}
// On AMD's processors, the form that zeroes the other lanes waits for its register's last value.
NEARSTAT_INLINE void compress(unsigned bits, Doubles a, double* target) {
  _mm512_storeu_pd(target, _mm512_mask_compress_pd(a, static_cast<__mmask8>(bits), a));
}
NEARSTAT_INLINE Ints multiply_pairs(Ints a, Ints b) {
  return Ints(_mm512_madd_epi16(__m512i(a), __m512i(b)));
}
NEARSTAT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}

#else

// For each set of eight bits, the numbers of the set ones, in order.
struct LaneLists {
  alignas(32) std::uint32_t lanes[256][8];
  alignas(32) std::uint32_t halves[16][8];  // The same for the 32-bit halves of four doubles.
};
constexpr LaneLists make_lane_lists() {
  LaneLists lists{};
  for (unsigned bits = 0; bits < 256; ++bits) {
    unsigned count = 0;
    for (unsigned lane = 0; lane < 8; ++lane) {
      if ((bits >> lane & 1U) != 0) lists.lanes[bits][count++] = lane;
    }
  }
  for (unsigned bits = 0; bits < 16; ++bits) {
    for (unsigned i = 0; i < 8; ++i) lists.halves[bits][i] = 2 * lists.lanes[bits][i / 2] + i % 2;
  }
  return lists;
}
inline constexpr LaneLists kLaneLists = make_lane_lists();

NEARSTAT_INLINE Longs count_below(Longs counts, Doubles a, Doubles b) {
  return counts - Longs(a < b);
}

#endif

#if defined(NEARSTAT_AVX2)

NEARSTAT_INLINE Doubles min(Doubles a, Doubles b) { return _mm256_min_pd(a, b); }
NEARSTAT_INLINE Doubles max(Doubles a, Doubles b) { return _mm256_max_pd(a, b); }
NEARSTAT_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
NEARSTAT_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
NEARSTAT_INLINE Longs byte_distances(Longs a, Longs b) { return _mm256_sad_epu8(a, b); }
NEARSTAT_INLINE Doubles sqrt(Doubles a) { return _mm256_sqrt_pd(a); }
NEARSTAT_INLINE unsigned at_most(Doubles a, Doubles b) {
  return static_cast<unsigned>(_mm256_movemask_pd(Doubles(a <= b)));
}
NEARSTAT_INLINE unsigned at_least(Floats a, Floats b) {
  return static_cast<unsigned>(_mm256_movemask_ps(Floats(a >= b)));
}
NEARSTAT_INLINE Doubles blend(unsigned bits, Doubles a, Doubles b) {
  const __m256i signs = _mm256_sllv_epi64(_mm256_set1_epi64x(bits), Longs{63, 62, 61, 60});
  return _mm256_blendv_pd(b, a, Doubles(signs));
}
NEARSTAT_INLINE double least(Doubles a) {
  a = min(a, _mm256_permute2f128_pd(a, a, 1));
  return min(a, _mm256_permute_pd(a, 5))[0];
}
NEARSTAT_INLINE void compress(unsigned bits, Doubles a, double* target) {
  const auto halves = load<__m256i>(kLaneLists.halves[bits]);
  _mm256_storeu_pd(target, Doubles(_mm256_permutevar8x32_ps(Floats(a), halves)));
}
NEARSTAT_INLINE Ints multiply_pairs(Ints a, Ints b) {
  return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b)));
}
NEARSTAT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

#elif !defined(NEARSTAT_AVX512)

NEARSTAT_INLINE Doubles min(Doubles a, Doubles b) { return a < b ? a : b; }
NEARSTAT_INLINE Doubles max(Doubles a, Doubles b) { return a > b ? a : b; }
NEARSTAT_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
NEARSTAT_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }
NEARSTAT_INLINE Doubles sqrt(Doubles a) {
  for (std::size_t i = 0; i < kDoubles; ++i) a[i] = std::sqrt(a[i]);
  return a;
}
NEARSTAT_INLINE Doubles blend(unsigned bits, Doubles a, Doubles b) {
  for (std::size_t i = 0; i < kDoubles; ++i) a[i] = (bits >> i & 1U) != 0 ? a[i] : b[i];
  return a;
}
NEARSTAT_INLINE double least(Doubles a) {
  double low = a[0];
  for (std::size_t i = 1; i < kDoubles; ++i) low = low < a[i] ? low : a[i];
  return low;
}
NEARSTAT_INLINE void compress(unsigned bits, Doubles a, double* target) {
  // As much as the real instructions write, for the sanitizer to see.
  if (kDoubles > 2) std::memcpy(target, &a, sizeof a);
  for (std::size_t i = 0; i < kDoubles; target += bits >> i++ & 1U) *target = a[i];
}

#if defined(NEARSTAT_NEON) && !defined(NEARSTAT_EMULATED)
NEARSTAT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
NEARSTAT_INLINE unsigned at_most(Doubles a, Doubles b) {
  return static_cast<unsigned>(vaddvq_u64(vcleq_f64(a, b) & uint64x2_t{1, 2}));
}
NEARSTAT_INLINE unsigned at_least(Floats a, Floats b) {
  return vaddvq_u32(vcgeq_f32(a, b) & uint32x4_t{1, 2, 4, 8});
}
NEARSTAT_INLINE Ints multiply_pairs(Ints a, Ints b) {
  const auto x = int16x8_t(a);
  const auto y = int16x8_t(b);
  return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}
NEARSTAT_INLINE Longs byte_distances(Longs a, Longs b) {
  return Longs(vpaddlq_u32(vpaddlq_u16(vpaddlq_u8(vabdq_u8(uint8x16_t(a), uint8x16_t(b))))));
}
#elif defined(__x86_64__) && !defined(NEARSTAT_EMULATED)
NEARSTAT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
NEARSTAT_INLINE unsigned at_most(Doubles a, Doubles b) {
  return static_cast<unsigned>(_mm_movemask_pd(Doubles(a <= b)));
}
NEARSTAT_INLINE unsigned at_least(Floats a, Floats b) {
  return static_cast<unsigned>(_mm_movemask_ps(Floats(a >= b)));
}
NEARSTAT_INLINE Ints multiply_pairs(Ints a, Ints b) {
  return Ints(_mm_madd_epi16(__m128i(a), __m128i(b)));
}
NEARSTAT_INLINE Longs byte_distances(Longs a, Longs b) { return _mm_sad_epu8(a, b); }
#else
NEARSTAT_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
NEARSTAT_INLINE Longs byte_distances(Longs a, Longs b) {
  using Bytes = std::uint8_t __attribute__((vector_size(kBytes)));
  const auto x = Bytes(a);
  const auto y = Bytes(b);
  auto sums = Words(x > y ? x - y : y - x);
  sums = (sums & 0x00FF00FF00FF00FF) + (sums >> 8 & 0x00FF00FF00FF00FF);
  sums += sums >> 16;
  return Longs((sums + (sums >> 32)) & 0xFFFF);
}
NEARSTAT_INLINE unsigned at_most(Doubles a, Doubles b) {
  const auto holds = Longs(a <= b);
  unsigned bits = 0;
  for (unsigned i = 0; i < kDoubles; ++i) bits |= static_cast<unsigned>(holds[i]) & 1U << i;
  return bits;
}
NEARSTAT_INLINE unsigned at_least(Floats a, Floats b) {
  const auto holds = Ints(a >= b);
  unsigned bits = 0;
  for (unsigned i = 0; i < kFloats; ++i) bits |= static_cast<unsigned>(holds[i]) & 1U << i;
  return bits;
}
NEARSTAT_INLINE Ints multiply_pairs(Ints a, Ints b) {
  using Unsigned = std::uint32_t __attribute__((vector_size(kBytes)));
  return (Ints(Unsigned(a) << 16) >> 16) * (Ints(Unsigned(b) << 16) >> 16) + (a >> 16) * (b >> 16);
}
#endif

#endif

// As many floats as a vector has doubles.
NEARSTAT_INLINE Doubles widen(const float* source) {
#if defined(NEARSTAT_AVX512)
  return _mm512_maskz_cvtps_pd(0xFF, _mm256_loadu_ps(source));
#elif defined(NEARSTAT_AVX2)
  return _mm256_cvtps_pd(_mm_loadu_ps(source));
#else
  Doubles wide{};
  for (std::size_t i = 0; i < kDoubles; ++i) wide[i] = source[i];
  return wide;
#endif
}

NEARSTAT_INLINE Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
#if defined(NEARSTAT_AVX512)
  return _mm512_fmadd_pd(a, b, c);
#elif defined(NEARSTAT_AVX2)
  return _mm256_fmadd_pd(a, b, c);
#else
  return a * b + c;
#endif
}

// Lanes are numbered through a and on through b.
template <std::size_t... Lane>
NEARSTAT_INLINE Doubles pick(Doubles a, Doubles b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Lane...);
#else
  return __builtin_shuffle(a, b, Longs{Lane...});
#endif
}

// Swaps every other run of Width lanes between two vectors.
template <std::size_t Width, std::size_t... Lane>
NEARSTAT_INLINE void swap_runs(Doubles& a, Doubles& b, std::index_sequence<Lane...> /*lanes*/) {
  const Doubles first = pick<((Lane & Width) == 0 ? Lane : kDoubles + Lane - Width)...>(a, b);
  b = pick<((Lane & Width) == 0 ? Lane + Width : kDoubles + Lane)...>(a, b);
  a = first;
}

template <std::size_t Width = 1>
NEARSTAT_INLINE void transpose(Doubles (&rows)[kDoubles]) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kDoubles; ++i) {
    if ((i & Width) == 0)
      swap_runs<Width>(rows[i], rows[i ^ Width], std::make_index_sequence<kDoubles>());
  }
  if constexpr (2 * Width < kDoubles) transpose<2 * Width>(rows);
}

// Lane i gets the sum of row i's lanes. The rows are used up.
template <std::size_t Width = 1>
NEARSTAT_INLINE Doubles totals(Doubles (&rows)[kDoubles]) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < kDoubles; i += 2 * Width) {
    swap_runs<Width>(rows[i], rows[i + Width], std::make_index_sequence<kDoubles>());
    rows[i] += rows[i + Width];
  }
  if constexpr (2 * Width < kDoubles) return totals<2 * Width>(rows);
  return rows[0];
}

// As many bytes as a vector has floats.
NEARSTAT_INLINE Floats widen(const std::int8_t* source) {
#if defined(NEARSTAT_AVX512)
  const auto whole = Ints(_mm512_maskz_cvtepi8_epi32(0xFFFF, load<__m128i>(source)));
#elif defined(NEARSTAT_AVX2)
  const auto whole = Ints(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load<long long>(source))));
#else
  Ints whole{};
  for (std::size_t i = 0; i < kFloats; ++i) whole[i] = std::int32_t{source[i]};
#endif
  return __builtin_convertvector(whole, Floats);
}

NEARSTAT_INLINE Ints min(Ints a, Ints b) { return a < b ? a : b; }
NEARSTAT_INLINE Ints max(Ints a, Ints b) { return a > b ? a : b; }
NEARSTAT_INLINE Floats abs(Floats a) { return Floats(Ints(a) & INT32_MAX); }

NEARSTAT_INLINE float greatest(Floats a) {
  using Four = float __attribute__((vector_size(16)));
  Four parts[kFloats / 4];
  std::memcpy(parts, &a, sizeof a);
  Four high = parts[0];
  for (std::size_t i = 1; i < kFloats / 4; ++i) high = high > parts[i] ? high : parts[i];
  return std::max(std::max(high[0], high[1]), std::max(high[2], high[3]));
}

NEARSTAT_INLINE float total(Floats a) {
  using Four = float __attribute__((vector_size(16)));
  Four parts[kFloats / 4];
  std::memcpy(parts, &a, sizeof a);
  for (std::size_t i = 1; i < kFloats / 4; ++i) parts[0] += parts[i];
  return (parts[0][0] + parts[0][1]) + (parts[0][2] + parts[0][3]);
}

// Reads no more than eight floats. Any further lanes are zero.
NEARSTAT_INLINE Floats load_eight(const float* source) {
#if defined(NEARSTAT_AVX512)
  return _mm512_maskz_insertf32x8(0xFFFF, Floats{}, _mm256_loadu_ps(source), 0);
#else
  Floats vector{};
  std::memcpy(&vector, source, std::min(sizeof vector, 8 * sizeof(float)));
  return vector;
#endif
}

// sum + multiply_pairs(a, b). Fused takes can_fuse_products().
template <bool Fused>
NEARSTAT_INLINE Ints add_pairs(Ints sum, Ints a, Ints b) {
#if defined(NEARSTAT_AVX512)
  if constexpr (Fused) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#elif defined(NEARSTAT_AVX2) && defined(NEARSTAT_ASSEMBLES_AVX_VNNI)
  if constexpr (Fused) {
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
#endif
  return sum + multiply_pairs(a, b);
}
// The same with four bytes to a lane, those of `a` without a sign.
template <bool Fused>
NEARSTAT_INLINE Ints add_fours(Ints sum, Ints a, Ints b) {
#if defined(NEARSTAT_AVX512)
  if constexpr (Fused) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#elif defined(NEARSTAT_AVX2) && defined(NEARSTAT_ASSEMBLES_AVX_VNNI)
  if constexpr (Fused) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
  }
#endif
  using Signed = std::int16_t __attribute__((vector_size(kBytes)));
  using Unsigned = std::uint16_t __attribute__((vector_size(kBytes)));
  return sum + multiply_pairs(Ints(Unsigned(a) & 255), Ints(Signed(Unsigned(b) << 8) >> 8)) +
         multiply_pairs(Ints(Unsigned(a) >> 8), Ints(Signed(b) >> 8));
}
NEARSTAT_INLINE bool can_fuse_products() {
#if defined(NEARSTAT_AVX512)
  return has_vnni();
#elif defined(NEARSTAT_AVX2)
  return has_avx_vnni();
#else
  return false;
#endif
}

// Writes those of eight slots whose bit is set side by side, and may write all eight.
NEARSTAT_INLINE void compress_slots(unsigned bits, const Slot* slots, Slot* target) {
#if defined(NEARSTAT_AVX512)
  const auto each = load<__m256i>(slots);
  const __m256i kept = _mm256_mask_compress_epi32(each, static_cast<__mmask8>(bits), each);
#elif defined(NEARSTAT_AVX2)
  const __m256i kept =
      _mm256_permutevar8x32_epi32(load<__m256i>(slots), load<__m256i>(kLaneLists.lanes[bits]));
#else
  Slot kept[8];
  for (std::size_t i = 0; i < 8; ++i) kept[i] = slots[kLaneLists.lanes[bits][i]];
#endif
  std::memcpy(target, &kept, sizeof kept);
}

// The same for the slots first, first + 1, ...
NEARSTAT_INLINE void compress_slots(unsigned bits, Slot first, Slot* target) {
#if defined(NEARSTAT_AVX512)
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  const __m256i kept =
      _mm256_add_epi32(_mm256_mask_compress_epi32(lanes, static_cast<__mmask8>(bits), lanes),
                       _mm256_set1_epi32(static_cast<int>(first)));
#else
  using Slots = Slot __attribute__((vector_size(32)));
  Slots kept;
  std::memcpy(&kept, kLaneLists.lanes[bits], sizeof kept);
  kept += first;
#endif
  std::memcpy(target, &kept, sizeof kept);
}

// Of at most eight bits.
NEARSTAT_INLINE unsigned count_bits(unsigned bits) {
#if defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)
  return static_cast<unsigned>(__builtin_popcount(bits));
#else
  constexpr std::uint64_t kCounts = 0x4332322132212110;
  return (kCounts >> (bits % 16 * 4) & 15U) + (kCounts >> (bits / 16 * 4) & 15U);
#endif
}

}  // namespace nearstat::NEARSTAT_TARGET::native
