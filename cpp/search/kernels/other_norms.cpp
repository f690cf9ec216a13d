// The searches in the norms other than the Euclidean.
#include "search/kernels/target.hpp"

namespace nearstat::NEARSTAT_TARGET {

std::unique_ptr<Searcher> make_other_norm(const Index& index, const Plan& plan, Runtime& runtime) {
  const double p = index.space().p();
  if (p == 1 || index.dimension() == 1) return make_for<Manhattan, false>(index, plan, runtime);
  return p < kInfinity ? make_for<Minkowski, false>(index, plan, runtime)
                       : make_unrolled<Chebyshev, false>(index, plan, runtime);
}

}  // namespace nearstat::NEARSTAT_TARGET
