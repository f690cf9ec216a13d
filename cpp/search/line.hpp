#pragma once

#include "search/searcher.hpp"

namespace nearstat {

// For an index of dimension one, where every norm is |x - q|.
std::unique_ptr<Searcher> make_line_searcher(const Index& index, Runtime& runtime);

// How many of `ordered`, which ascend, lie closer to each query than its radius. Where the data are
// sorted anyway, this is a few times faster than building an index for one use.
void count_closer(const double* ordered, std::size_t size, const double* queries,
                  const double* radii, std::size_t count, std::int64_t* counts, Runtime& runtime);

}  // namespace nearstat
