#include "runtime/isa.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>

#ifdef NEARSTAT_X86_KERNELS
#include <cpuid.h>
#endif

namespace nearstat {
namespace {

constexpr std::array<const char*, 4> kNames{"baseline", "avx2", "avx512", "emulated"};

struct Processor {
  Isa fastest = Isa::baseline;
  bool adds_narrow_products = false;
  bool adds_products = false;
  bool counts_bits = false;
};

// By the instruction itself: __builtin_cpu_supports needs a library that clang-cl does not link.
Processor identify() {
#ifdef NEARSTAT_X86_KERNELS
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  constexpr unsigned kAvxState = 0x06;  // The registers that the system saves.
  constexpr unsigned kAvx512State = 0xE6;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (__get_cpuid(1, &a, &b, &c, &d) == 0 || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  unsigned state = 0;
  __asm__ volatile("xgetbv" : "=a"(state), "=d"(d) : "c"(0));
  if (__get_cpuid_count(7, 0, &a, &b, &c, &d) == 0 || !has(state, kAvxState) ||
      !has(b, bit_AVX2 | bit_BMI | bit_BMI2)) {
    return {};
  }
  constexpr unsigned kAvxVnni = 1U << 4;  // Older compilers have no name for this bit.
  unsigned more = 0;
  unsigned unused = 0;
  if (a >= 1) __get_cpuid_count(7, 1, &more, &unused, &unused, &unused);
  if (has(state, kAvx512State) &&
      has(b, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW)) {
    return {Isa::avx512, has(more, kAvxVnni), has(c, bit_AVX512VNNI), has(c, bit_AVX512VPOPCNTDQ)};
  }
  return {Isa::avx2, has(more, kAvxVnni)};
#else
  return {};
#endif
}

const Processor& processor() {
  static const Processor identified = identify();
  return identified;
}

Isa fastest_isa() { return processor().fastest; }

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

bool has_vnni() { return processor().adds_products; }

bool has_avx_vnni() { return processor().adds_narrow_products; }

bool has_byte_products() {
  const Isa isa = active_isa();
  return isa == Isa::avx512 ? has_vnni() : isa == Isa::avx2 ? has_avx_vnni() : isa == Isa::emulated;
}

bool has_vector_popcount() { return processor().counts_bits; }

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
