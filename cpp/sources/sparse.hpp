// Search among sparse rows, by lists of the rows that have each column.
//
// Each distance follows from the rows' sizes N and their overlap S, a sum over shared columns:
//
//   distance     N            one column's part of S                      key = N + N' - 2 S
//   Euclidean    sum of x^2   x y                                         the squared distance
//   cosine       1            x y, of the unit vectors                    twice the distance
//   Manhattan    sum of |x|   min(|x|, |y|), if their signs agree         the distance
//   Hamming      entries      1 if x = y, else 1/2                        the columns that differ
//   Jaccard      entries      1                                           |either| - |both|
//
// The overlaps are summed in float32, and serve as a filter; the rows that pass are measured
// exactly. For a query of m entries, the parts of S have absolute values that sum to at most
// (N + N') / 2. So rounding the values, the m additions and the key moves the key by less than
// (m + 8) 2^-23 (N + N'), plus what underflows. The filter allows twice that, which also covers the
// rounding of the exact distance.
#pragma once

#include "sources/sparse_rows.hpp"

namespace nearstat {

std::shared_ptr<Source> make_sparse_source(std::shared_ptr<const SparseRows> rows,
                                           Runtime& runtime);

}  // namespace nearstat
