// Mutual information by counting neighbours in the max-norm: Kraskov, Stoegbauer and Grassberger
// (2004), and with a third variable Frenzel and Pompe (2007).
//
// Strata, such as labels, are columns whose values lie at least kStratumGap apart, while no other
// column is half as wide. A row's ball then never leaves its stratum (Ross, 2014).
#pragma once

#include <memory>
#include <vector>

#include "estimators/sum_tree.hpp"
#include "search/search.hpp"

namespace nearstat {

constexpr double kStratumGap = 0x1p20;

// Some columns of a sample.
struct Variable {
  Matrix values;
  std::vector<double> periods;  // One for each column; infinity for none.
};

// What is known of the rows. Both arrays have an entry for each row, or are null.
struct RowFacts {
  const double* weights = nullptr;
  const std::int64_t* groups = nullptr;  // A row never counts those of its group,
  std::size_t window = 0;                // nor those within this many positions of it.
};

// Which estimate to take.
struct Counting {
  std::size_t k = 0;  // Zero if there are only strata.
  // A ball may take one part in this many of its stratum; zero if there are no strata.
  std::size_t parts_of_stratum = 0;
  // The second estimate of Kraskov et al., in which each variable has a radius of its own. With a
  // third variable it is that of Wibral, Vicente and Lindner (2014). It takes no strata.
  bool boxes = false;
};

// Some variables side by side, ready to be searched.
class Subspace {
 public:
  using Filter = std::function<bool(std::size_t query_row, std::size_t row)>;

  Subspace(const std::vector<Variable>& variables, const RowFacts& rows, bool only_counts,
           Runtime& runtime);

  // Adds to each row's term `sign` times table[m], for the m rows, itself included, that are closer
  // than its radius and pass `filter`, if there is one; with weights, plus the log of their mean
  // weight.
  void add_counts(const double* radii, const Buffer<double>& table, double sign, double* terms,
                  Runtime& runtime, const Filter& filter = {}) const;

  // Finds each row's radius: the distance to its k-th nearest, or a lower rank in a small stratum.
  // Its term starts as that of the rank. A row whose stratum is all that there is to go by (k is
  // zero, or it is alone there) gets the radius of a stratum, and the term of its size.
  void find_radii(const Counting& counting, const Buffer<double>& digammas, double* radii,
                  double* terms, Runtime& runtime) const;

  void search_own_rows(Runtime& runtime, const std::function<void(Search&)>& body) const;

 private:
  void add_all_rows(const Buffer<double>& table, double sign, double* terms,
                    Runtime& runtime) const;

  std::size_t size_;
  RowFacts rows_;
  Buffer<double> sorted_;  // Of a single plain column, which needs no index.
  Buffer<Row> sorted_rows_;
  std::unique_ptr<Index> index_;
  std::unique_ptr<RowWeights> row_weights_;
  std::unique_ptr<LeftOut> left_out_;
};

// The terms of I(x; y | z) for one y and z, and any x: what does not depend on x is built once.
class InformationTerms {
 public:
  // z may have no columns.
  InformationTerms(const Variable& y, const Variable& z, const RowFacts& rows,
                   const Counting& counting, Runtime& runtime);

  // Writes each row's term.
  void write(const Variable& x, double* terms, Runtime& runtime) const;

 private:
  void write_boxes(const Variable& x, double* terms, Runtime& runtime) const;

  Variable y_;
  Variable z_;
  RowFacts rows_;
  Counting counting_;
  Buffer<double> digammas_;  // Of 0, 1, ..., n; the first is unused.
  Subspace yz_;
  Subspace z_alone_;
};

}  // namespace nearstat
