// Under the cosine distance a row of zeros has no direction, and is at distance 1 from every row.
#pragma once

#include "search/source.hpp"

namespace nearstat {

// Unit vectors and rows of zeros. A tree holds the former.
std::shared_ptr<Source> make_source_with_zero_rows(const Matrix& directions, Runtime& runtime);

// Answers the queries that are zero, and passes the others on.
std::unique_ptr<Searcher> allowing_zero_queries(const Index& index,
                                                std::unique_ptr<Searcher> searcher,
                                                Runtime& runtime);

}  // namespace nearstat
