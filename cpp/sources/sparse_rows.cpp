#include "sources/sparse_rows.hpp"

#include <cmath>

#include "index/direction.hpp"

namespace nearstat {
namespace {

// The sum of term(x, y) over the columns that either row has, in their order.
template <class Term>
double sum_over_union(SparseRows::View a, SparseRows::View b, const Term& term) {
  double sum = 0;
  std::size_t i = 0;
  std::size_t j = 0;
  while (i < a.size && j < b.size) {
    // Which row is next is unpredictable, so it is not a branch. The values are finite.
    const bool in_a = a.columns[i] <= b.columns[j];
    const bool in_b = b.columns[j] <= a.columns[i];
    sum += term(a.values[i] * static_cast<double>(in_a), b.values[j] * static_cast<double>(in_b));
    i += static_cast<std::size_t>(in_a);
    j += static_cast<std::size_t>(in_b);
  }
  for (; i < a.size; ++i) sum += term(a.values[i], 0);
  for (; j < b.size; ++j) sum += term(0, b.values[j]);
  return sum;
}

double sum_of_squares(SparseRows::View a, SparseRows::View b, double scale) {
  return sum_over_union(a, b, [=](double x, double y) {
    const double gap = (x - y) * scale;
    return gap * gap;
  });
}

double mean_cost(const Compressed& matrix) {
  return 5 + 5 * static_cast<double>(matrix.entries) / static_cast<double>(matrix.rows + 1);
}

}  // namespace

void Compressed::check(Runtime& runtime) const {
  if (starts[0] != 0 || static_cast<std::size_t>(starts[rows]) != entries ||
      !std::is_sorted(starts, starts + rows + 1)) {
    throw std::invalid_argument("A sparse matrix has invalid row pointers.");
  }
  runtime.for_pieces(rows, mean_cost(*this), [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      std::int64_t last = -1;
      for (std::int64_t at = starts[row]; at < starts[row + 1]; last = columns[at++]) {
        if (columns[at] <= last || static_cast<std::size_t>(columns[at]) >= width ||
            !std::isfinite(values[at])) {
          throw std::invalid_argument("A sparse matrix has an invalid index or value.");
        }
      }
    }
  });
}

SparseRows::SparseRows(const Compressed& matrix, RowMetric kind, Runtime& runtime)
    : Rows(matrix.rows, matrix.width), metric(kind), matrix_(matrix) {
  matrix.check(runtime);
  if (metric != RowMetric::cosine) return;
  directions_ = Buffer<double>(matrix.entries);
  runtime.for_pieces(size, mean_cost(matrix), [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) {
      const View own = (*this)[row];
      map_to_direction(own.values, own.size, directions_.data() + matrix.starts[row]);
    }
  });
  matrix_.values = directions_.data();
}

double SparseRows::distance(View a, View b) const {
  switch (metric) {
    case RowMetric::cosine:
      return a.size == 0 || b.size == 0 ? 1 : std::min(sum_of_squares(a, b, 1) / 2, 2.0);
    case RowMetric::manhattan:
      return sum_over_union(a, b, [](double x, double y) { return std::abs(x - y); });
    case RowMetric::hamming:
      return sum_over_union(a, b, [](double x, double y) { return x != y ? 1.0 : 0.0; }) /
             static_cast<double>(dimension);
    case RowMetric::jaccard:
      return jaccard_distance(
          sum_over_union(a, b, [](double x, double y) { return x != 0 && y != 0 ? 1.0 : 0.0; }),
          static_cast<double>(a.size), static_cast<double>(b.size));
    case RowMetric::euclidean:
      break;
  }
  // As WideEuclidean in kernels/metrics.hpp.
  const double sum = sum_of_squares(a, b, 1);
  if (sum > 0x1p-900 && sum < kInfinity) return std::sqrt(sum);
  const double scale = sum < 1 ? 0x1p600 : 0x1p-600;
  return std::sqrt(sum_of_squares(a, b, scale)) * (1 / scale);
}

}  // namespace nearstat
