#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nearstat {

enum class Isa : std::uint8_t { baseline, avx2, avx512, emulated };

// The names of the instruction sets that this processor runs, slowest first. A build with
// NEARSTAT_EMULATE ends the list with "emulated": the layout of AVX-512 in portable code.
std::vector<std::string> supported_isas();

// Whether AVX-512 can multiply 16-bit pairs and add them in one instruction.
bool has_vnni();
// The same instruction on the vectors of AVX2.
bool has_avx_vnni();
// Whether the active set multiplies bytes twice as fast as 16-bit numbers.
bool has_byte_products();
// Whether it can count the bits of each word of a vector.
bool has_vector_popcount();

// The fastest supported set, until `use_isa` names another.
Isa active_isa();
std::string active_isa_name();

// Throws std::invalid_argument unless `name` is supported.
void use_isa(const std::string& name);

}  // namespace nearstat
