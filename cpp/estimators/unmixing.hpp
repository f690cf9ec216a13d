// Independent components: the linear map that makes the columns most nearly independent.
//
// It descends the sum of the columns' entropies by Newton steps in relative coordinates (Ablin,
// Cardoso and Gramfort, 2018). Each column's density is a kernel estimate whose bandwidth shrinks
// as the descent goes on, so that in the end a sharp edge pins an axis down.
#pragma once

#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

// For rows that are about white. Row j of the d x d result gives the j-th component.
std::vector<double> unmixing_matrix(const Matrix& white, Runtime& runtime);

}  // namespace nearstat
