#pragma once

#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

// Numbers the distinct rows in order of appearance, and returns the first row of each. `kinds` gets
// each row's number. Zero equals minus zero.
std::vector<std::int64_t> equal_rows(const Matrix& table, std::int64_t* kinds, Runtime& runtime);

}  // namespace nearstat
