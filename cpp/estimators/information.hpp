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

// Some variables side by side, ready to be searched.
class Subspace {
 public:
  // `weights` has one for each row, or is null.
  Subspace(const std::vector<Variable>& variables, const double* weights, bool only_counts,
           Runtime& runtime);

  // Adds to each row's term `sign` times the digamma function of the number of rows, itself
  // included, that are closer than its radius; with weights, plus the log of their mean weight.
  void add_counts(const double* radii, const std::vector<double>& digammas, double sign,
                  double* terms, Runtime& runtime) const;

  // Finds each row's radius: the distance to its k-th nearest, or a lower rank in a small stratum.
  // Its term starts as that of the rank. A row whose stratum is all that there is to go by (k is
  // zero, or it is alone there) gets the radius of a stratum, and the term of its size.
  void find_radii(std::size_t k, bool stratified, const std::vector<double>& digammas,
                  double* radii, double* terms, Runtime& runtime) const;

 private:
  std::size_t size_;
  const double* weights_;
  Buffer<double> sorted_;  // Of a single plain column, which needs no index.
  Buffer<Row> sorted_rows_;
  std::unique_ptr<Index> index_;
  std::unique_ptr<RowWeights> row_weights_;
};

// The terms of I(x; y | z) for one y and z, and any x: what does not depend on x is built once.
class InformationTerms {
 public:
  // z may have no columns. `weights` may be null.
  InformationTerms(const Variable& y, const Variable& z, const double* weights, std::size_t k,
                   bool stratified, Runtime& runtime);

  // Writes each row's term, and its radius.
  void write(const Variable& x, double* terms, double* radii, Runtime& runtime) const;

 private:
  Variable y_;
  Variable z_;
  const double* weights_;
  std::size_t k_;
  bool stratified_;
  std::vector<double> digammas_;  // Of 0, 1, ..., n; the first is unused.
  Subspace yz_;
  Subspace z_alone_;
};

}  // namespace nearstat
