// Filling gaps from the nearest rows that have the column (Troyanskaya et al., 2001).
//
// Two rows are compared by their mean squared difference over the columns that both have (Dixon,
// 1979), and ties go to the lower row. Where many rows have one pattern of gaps, a tree on the
// shared columns searches them. The rest are scanned in float32, which only rules rows out.
#pragma once

#include "index/matrix.hpp"

namespace nearstat {

// A gap is NaN. `filled` gets the receivers, with each gap filled by the mean of its k donors, or
// by their mean under inverse distances. A gap stays if no donor shares a column with its row.
void impute(const Matrix& donors, const Matrix& receivers, std::size_t k, bool by_distance,
            double* filled, Runtime& runtime);

}  // namespace nearstat
