// Compiled once for each instruction set, with NEARSTAT_TARGET naming the namespace.
//
// The target is switched on by a pragma, after every shared header, and not by a compiler flag. So
// no inline function outside that namespace is compiled for it, and the linker cannot hand such a
// copy to an older processor.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "index/tiles.hpp"
#include "runtime/isa.hpp"
#include "search/projection.hpp"
#include "search/searcher.hpp"

#ifdef __x86_64__
#include <immintrin.h>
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
#include "search/kernels/products.hpp"
#include "search/kernels/searcher.hpp"
#include "search/kernels/sums.hpp"

namespace nearstat::NEARSTAT_TARGET {
namespace {

template <class Metric, bool Periodic, std::size_t Dimension = 0>
std::unique_ptr<Searcher> make_for(const Index& index, const Plan& plan, Runtime& runtime) {
  return std::make_unique<KernelSearcher<Geometry<Metric, Dimension, Periodic>>>(index, plan,
                                                                                 runtime);
}

// With the loops over axes unrolled in low dimension.
template <class Metric, bool Periodic>
std::unique_ptr<Searcher> make_unrolled(const Index& index, const Plan& plan, Runtime& runtime) {
  switch (plan.strategy == Strategy::scan ? 0 : index.dimension()) {
    case 2:
      return make_for<Metric, Periodic, 2>(index, plan, runtime);
    case 3:
      return make_for<Metric, Periodic, 3>(index, plan, runtime);
    default:
      return make_for<Metric, Periodic>(index, plan, runtime);
  }
}

template <bool Periodic>
std::unique_ptr<Searcher> make_in_space(const Index& index, const Plan& plan, Runtime& runtime) {
  const double p = index.space().p();
  if (index.space().sums_squares(index.dimension())) {
    return plan.rescales ? make_for<WideEuclidean, Periodic>(index, plan, runtime)
                         : make_unrolled<Euclidean, Periodic>(index, plan, runtime);
  }
  if (p == 1 || index.dimension() == 1) return make_for<Manhattan, Periodic>(index, plan, runtime);
  if (p < kInfinity) return make_for<Minkowski, Periodic>(index, plan, runtime);
  if constexpr (Periodic) return make_for<Chebyshev, true>(index, plan, runtime);
  return make_unrolled<Chebyshev, false>(index, plan, runtime);
}

std::unique_ptr<Searcher> make(const Index& index, const Plan& plan, Runtime& runtime) {
  return index.space().is_periodic() ? make_in_space<true>(index, plan, runtime)
                                     : make_in_space<false>(index, plan, runtime);
}

}  // namespace

extern const Kernels kKernels;
const Kernels kKernels{make, sum_over, kth_smallest, sort_rows, multiply};

}  // namespace nearstat::NEARSTAT_TARGET

#if (defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)) && defined(__clang__)
#pragma clang attribute pop
#elif defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)
#pragma GCC pop_options
#endif
