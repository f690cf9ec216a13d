#pragma once

#include "index/matrix.hpp"
#include "runtime/buffer.hpp"

namespace nearstat {

constexpr std::size_t kMostCurveAxes = 4;

// The rows in their order along a Hilbert curve, so that any run of them is compact. It costs a
// fraction of a partition.
Buffer<Row> order_along_curve(const Points& points, Runtime& runtime);

}  // namespace nearstat
