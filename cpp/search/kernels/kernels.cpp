// The entry points of one instruction set, and its Euclidean searches.
#include "search/kernels/target.hpp"

namespace nearstat::NEARSTAT_TARGET {
namespace {

std::unique_ptr<Searcher> make(const Index& index, const Plan& plan, Runtime& runtime) {
  if (index.space().is_periodic()) return make_periodic(index, plan, runtime);
  return index.space().sums_squares(index.dimension()) ? make_euclidean<false>(index, plan, runtime)
                                                       : make_other_norm(index, plan, runtime);
}

}  // namespace

extern const Kernels kKernels;
const Kernels kKernels{make, sum_over, kth_smallest, sort_rows, multiply, fill_shortlists};

}  // namespace nearstat::NEARSTAT_TARGET
