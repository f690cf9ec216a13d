#pragma once

#include "index/matrix.hpp"

namespace nearstat {

// A stable radix sort, with threads. `sorted` gets the values, which are not NaN, and `rows` their
// positions in `source`. Value must hold each of them exactly.
template <class Source, class Value>
void sort_with_rows(const Source* source, std::size_t count, Value* sorted, Row* rows,
                    Runtime& runtime);

}  // namespace nearstat
