#pragma once

#include "search/searcher.hpp"

namespace nearstat {

// For an index of dimension one, where every norm is |x - q|.
std::unique_ptr<Searcher> make_line_searcher(const Index& index, Runtime& runtime);

}  // namespace nearstat
