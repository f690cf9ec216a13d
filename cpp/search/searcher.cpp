#include "search/searcher.hpp"

#include "runtime/isa.hpp"
#include "search/line.hpp"
#include "sources/zero_rows.hpp"

namespace nearstat {

namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}
namespace emulated {
extern const Kernels kKernels;
}

const Kernels& kernels() {
#ifdef NEARSTAT_EMULATED_KERNELS
  if (active_isa() == Isa::emulated) return emulated::kKernels;
#endif
#ifdef NEARSTAT_X86_KERNELS
  if (active_isa() == Isa::avx512) return avx512::kKernels;
  if (active_isa() == Isa::avx2) return avx2::kKernels;
#endif
  return baseline::kKernels;
}

std::unique_ptr<Searcher> make_searcher(const Index& index, const Plan& plan, Runtime& runtime) {
  if (plan.make) return plan.make(runtime);
  if (plan.strategy == Strategy::line) return make_line_searcher(index, runtime);
  std::unique_ptr<Searcher> searcher = kernels().make_searcher(index, plan, runtime);
  if (index.space().kind() != Space::Kind::cosine) return searcher;
  return allowing_zero_queries(index, std::move(searcher), runtime);
}

}  // namespace nearstat
