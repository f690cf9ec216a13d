// The searches in the norms other than the Euclidean.
#include "search/kernels/target.hpp"

namespace nearstat::NEARSTAT_TARGET {

std::unique_ptr<Searcher> make_other_norm(const Index& index, const Plan& plan, Runtime& runtime) {
  return make_by_power<false>(index, plan, runtime);
}

}  // namespace nearstat::NEARSTAT_TARGET
