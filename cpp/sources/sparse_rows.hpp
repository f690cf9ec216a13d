// Sparse rows, and the distance between two of them.
#pragma once

#include "sources/overlaps.hpp"

namespace nearstat {

// A view of a matrix in compressed rows.
struct Compressed {
  const std::int64_t* starts;
  const std::int32_t* columns;
  const double* values;
  std::size_t rows;
  std::size_t width;
  std::size_t entries;

  // Throws std::invalid_argument unless every index is in range, and each row's ascend.
  void check(Runtime& runtime) const;
};

class SparseRows : public Rows {
 public:
  struct View {
    const std::int32_t* columns;
    const double* values;
    std::size_t size;
  };

  // No value is zero. Under the cosine, it holds a copy of the values with each row normalised.
  SparseRows(const Compressed& matrix, RowMetric kind, Runtime& runtime);

  View operator[](std::size_t row) const {
    const std::int64_t start = matrix_.starts[row];
    return {matrix_.columns + start, matrix_.values + start,
            static_cast<std::size_t>(matrix_.starts[row + 1] - start)};
  }
  std::size_t entries() const { return matrix_.entries; }
  std::size_t bytes() const { return directions_.bytes(); }

  // It is that of the dense rows to the bit: the same operations in the same order, less the zeros.
  double distance(View a, View b) const;

  const RowMetric metric;

 private:
  Compressed matrix_;
  Buffer<double> directions_;
};

}  // namespace nearstat
