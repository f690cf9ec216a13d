// Rows known only by their distances, which the caller has computed.
#pragma once

#include "sources/sparse_rows.hpp"

namespace nearstat {

// For each query, its distances to the rows: all of them, or if sparse the only ones that count.
class GivenDistances : public Rows {
 public:
  explicit GivenDistances(const Matrix& table) : Rows(table.rows, table.columns), dense_(table) {}
  GivenDistances(const Compressed& graph, Runtime& runtime)
      : Rows(graph.rows, graph.width), sparse_(graph) {
    graph.check(runtime);
  }

  // Returns how many it offered.
  std::size_t offer(std::size_t query, NearestRows& nearest) const;

 private:
  Matrix dense_;
  Compressed sparse_{};
};

// `own` holds the distances between the rows themselves.
std::shared_ptr<Source> make_given_source(std::shared_ptr<const GivenDistances> own);

}  // namespace nearstat
