// The searches in spaces that wrap around.
#include "search/kernels/target.hpp"

namespace nearstat::NEARSTAT_TARGET {

std::unique_ptr<Searcher> make_periodic(const Index& index, const Plan& plan, Runtime& runtime) {
  const double p = index.space().p();
  if (index.space().sums_squares(index.dimension()))
    return make_euclidean<true>(index, plan, runtime);
  if (p == 1 || index.dimension() == 1) return make_for<Manhattan, true>(index, plan, runtime);
  return p < kInfinity ? make_rare<Minkowski, true>(index, plan, runtime)
                       : make_rare<Chebyshev, true>(index, plan, runtime);
}

}  // namespace nearstat::NEARSTAT_TARGET
