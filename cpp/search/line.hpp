#pragma once

#include "search/searcher.hpp"

namespace nearstat {

// For an index of dimension one, where every norm is |x - q|.
std::unique_ptr<Searcher> make_line_searcher(const Index& index, Runtime& runtime);

// For each of the positions from `begin` to `end` in `size` ascending values, how many of the
// values are closer to its own than its radius. The radii and the counts start at `begin`.
void count_closer(const double* x, std::size_t size, std::size_t begin, std::size_t end,
                  const double* radii, Slot* counts);

}  // namespace nearstat
