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
#include <utility>
#include <vector>

#include "index/tiles.hpp"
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

#include "search/kernels/scan.hpp"
#include "search/kernels/sums.hpp"

namespace nearstat::NEARSTAT_TARGET {
namespace {

template <class Metric>
std::unique_ptr<Searcher> make_for(const Index& index, const Plan& plan, Runtime& runtime) {
  if (plan.strategy == Strategy::scan) {
    return std::make_unique<ScanSearcher<Metric>>(index, plan, runtime);
  }
  return std::make_unique<TreeSearcher<Metric, 0>>(index, plan, runtime);
}

// With the loops over axes unrolled in low dimension.
template <class Metric>
std::unique_ptr<Searcher> make_unrolled(const Index& index, const Plan& plan, Runtime& runtime) {
  switch (plan.strategy == Strategy::scan ? 0 : index.dimension()) {
    case 2:
      return std::make_unique<TreeSearcher<Metric, 2>>(index, plan, runtime);
    case 3:
      return std::make_unique<TreeSearcher<Metric, 3>>(index, plan, runtime);
    default:
      return make_for<Metric>(index, plan, runtime);
  }
}

std::unique_ptr<Searcher> make(const Index& index, const Plan& plan, Runtime& runtime) {
  if (index.p() == 1 || index.dimension() == 1) return make_for<Manhattan>(index, plan, runtime);
  if (index.p() == 2 && !plan.rescales) return make_unrolled<Euclidean>(index, plan, runtime);
  if (index.p() == 2) return make_for<WideEuclidean>(index, plan, runtime);
  if (index.p() == kInfinity) return make_unrolled<Chebyshev>(index, plan, runtime);
  return make_for<Minkowski>(index, plan, runtime);
}

}  // namespace

extern const Kernels kKernels;
const Kernels kKernels{make, sum_over, kth_smallest};

}  // namespace nearstat::NEARSTAT_TARGET

#if (defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)) && defined(__clang__)
#pragma clang attribute pop
#elif defined(NEARSTAT_AVX512) || defined(NEARSTAT_AVX2)
#pragma GCC pop_options
#endif
