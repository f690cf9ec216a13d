// The searches in spaces that wrap around.
#include "search/kernels/target.hpp"

namespace nearstat::NEARSTAT_TARGET {

std::unique_ptr<Searcher> make_periodic(const Index& index, const Plan& plan, Runtime& runtime) {
  return index.space().sums_squares(index.dimension()) ? make_euclidean<true>(index, plan, runtime)
                                                       : make_by_power<true>(index, plan, runtime);
}

}  // namespace nearstat::NEARSTAT_TARGET
