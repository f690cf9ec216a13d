// Plain loops, compiled a second time for AVX2.
#pragma once

#include "runtime/isa.hpp"

namespace nearstat {

#ifdef NEARSTAT_X86_KERNELS
template <class Body>
__attribute__((target("avx2,popcnt"), flatten)) void run_with_avx2(const Body& body) {
  body();
}

template <class Body>
__attribute__((target("avx512f,avx512vl,avx512dq,avx512bw"), flatten)) void run_with_avx512(
    const Body& body) {
  body();
}
#endif

// Runs `body` with AVX2 if the processor has it. No operation is fused or reordered, so the result
// is the same either way. Functions that it calls must not pass vector types by value.
template <class Body>
void with_wide_vectors(const Body& body) {
#ifdef NEARSTAT_X86_KERNELS
  if (active_isa() == Isa::avx2 || active_isa() == Isa::avx512) return run_with_avx2(body);
#endif
  body();
}

// The same with AVX-512 too, for a body that is written in vectors of that size.
template <class Body>
void with_widest_vectors(const Body& body) {
#ifdef NEARSTAT_X86_KERNELS
  if (active_isa() == Isa::avx512) return run_with_avx512(body);
#endif
  with_wide_vectors(body);
}

}  // namespace nearstat
