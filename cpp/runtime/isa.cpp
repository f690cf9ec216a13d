#include "runtime/isa.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>

namespace nearstat {
namespace {

constexpr std::array<const char*, 4> kNames{"baseline", "avx2", "avx512", "emulated"};

Isa fastest_isa() {
#ifdef NEARSTAT_X86_KERNELS
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") ||
      !__builtin_cpu_supports("fma")) {
    return Isa::baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

std::atomic<Isa>& active() {
  static std::atomic<Isa> isa{fastest_isa()};
  return isa;
}

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names(kNames.begin(),
                                 kNames.begin() + static_cast<int>(fastest_isa()) + 1);
#ifdef NEARSTAT_EMULATED_KERNELS
  names.emplace_back(kNames.back());
#endif
  return names;
}

Isa active_isa() { return active().load(std::memory_order_relaxed); }

std::string active_isa_name() { return kNames.at(static_cast<std::size_t>(active_isa())); }

void use_isa(const std::string& name) {
  const std::vector<std::string> names = supported_isas();
  if (std::find(names.begin(), names.end(), name) == names.end()) {
    std::string message = "NEARSTAT_ISA is '" + name + "', but this processor runs only:";
    for (const std::string& supported : names) message += " " + supported;
    throw std::invalid_argument(message);
  }
  active() = static_cast<Isa>(std::find(kNames.begin(), kNames.end(), name) - kNames.begin());
}

}  // namespace nearstat
