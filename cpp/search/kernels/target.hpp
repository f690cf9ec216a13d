// Brings in the kernels for one instruction set, with NEARSTAT_TARGET naming the namespace. The
// source files beside this one share out the metrics, so that they compile in parallel.
//
// The target is switched on by a pragma, after every shared header, and not by a compiler flag. So
// no inline function outside that namespace is compiled for it, and the linker cannot hand such a
// copy to an older processor.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "index/tiles.hpp"
#include "runtime/isa.hpp"
#include "search/projection.hpp"
#include "search/searcher.hpp"
#include "search/shortlists.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#define NEARSTAT_NEON
#endif

#if defined(NEARSTAT_AVX512) && defined(__clang__)
#pragma clang attribute push(                                                        \
    __attribute__((target("avx2,bmi,bmi2,fma,avx512f,avx512vl,avx512dq,avx512bw"))), \
    apply_to = function)
#elif defined(NEARSTAT_AVX512)
#pragma GCC push_options
#pragma GCC target("avx2,bmi,bmi2,fma,avx512f,avx512vl,avx512dq,avx512bw")
#elif defined(NEARSTAT_AVX2) && defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,fma"))), apply_to = function)
#elif defined(NEARSTAT_AVX2)
#pragma GCC push_options
#pragma GCC target("avx2,bmi,bmi2,fma")
#endif

#include "search/kernels/geometry.hpp"
#include "search/kernels/mutual_scan.hpp"
#include "search/kernels/products.hpp"
#include "search/kernels/searcher.hpp"
#include "search/kernels/sums.hpp"

#if (defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)) && defined(__clang__)
#pragma clang attribute pop
#elif defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)
#pragma GCC pop_options
#endif

#ifdef NEARSTAT_AVX512
namespace nearstat::avx2 {
extern const Kernels kKernels;
}
#endif

namespace nearstat::NEARSTAT_TARGET {

std::unique_ptr<Searcher> make_periodic(const Index& index, const Plan& plan, Runtime& runtime);
std::unique_ptr<Searcher> make_other_norm(const Index& index, const Plan& plan, Runtime& runtime);

template <class Metric, bool Periodic, std::size_t Dimension = 0>
std::unique_ptr<Searcher> make_for(const Index& index, const Plan& plan, Runtime& runtime) {
  return std::make_unique<KernelSearcher<Geometry<Metric, Dimension, Periodic>>>(index, plan,
                                                                                 runtime);
}

// With the loops over axes unrolled in low dimension. A fallback, which only processors without
// AVX2 run, goes without, to shorten everyone's build.
template <class Metric, bool Periodic>
std::unique_ptr<Searcher> make_unrolled(const Index& index, const Plan& plan, Runtime& runtime) {
#ifndef NEARSTAT_FALLBACK
  if (plan.strategy != Strategy::scan) {
    if (index.dimension() == 2) return make_for<Metric, Periodic, 2>(index, plan, runtime);
    if (index.dimension() == 3) return make_for<Metric, Periodic, 3>(index, plan, runtime);
  }
#endif
  return make_for<Metric, Periodic>(index, plan, runtime);
}

// Rescaled distances, and periodic ones in other norms than 1 and 2, are seldom asked for. So
// AVX-512 leaves them to AVX2, which shortens the build too.
template <class Metric, bool Periodic>
std::unique_ptr<Searcher> make_rare(const Index& index, const Plan& plan, Runtime& runtime) {
#ifdef NEARSTAT_AVX512
  return avx2::kKernels.make_searcher(index, plan, runtime);
#else
  return make_for<Metric, Periodic>(index, plan, runtime);
#endif
}

template <bool Periodic>
std::unique_ptr<Searcher> make_euclidean(const Index& index, const Plan& plan, Runtime& runtime) {
  return plan.rescales ? make_rare<WideEuclidean, Periodic>(index, plan, runtime)
                       : make_unrolled<Euclidean, Periodic>(index, plan, runtime);
}

}  // namespace nearstat::NEARSTAT_TARGET
