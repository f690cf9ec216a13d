// The trend of a table model: a sum of terms, each a function of one to three features.
//
// A factor puts each row in one cell, with a value. A term is a product of factors, and has a
// coefficient for each combination of their cells. So one piece of code serves for slopes, for
// curves at every scale, for the effects of labels, and for their interactions.
#pragma once

#include <array>

#include "estimators/curves.hpp"

namespace nearstat {

enum class Basis : std::uint8_t {
  slope,   // One cell, and the curve's value.
  hats,    // Equal parts of [0, 1], each with a triangle: one level of Schauder's basis.
  levels,  // The cell is the curve's value, where that is a whole number that is not negative.
  words,   // A row is in the cell of each of its words. `source` numbers a text, not a curve.
};

struct Factor {
  Basis basis;
  std::size_t source;
  std::size_t cells;
  bool interacts;  // Whether it may join a product.
};

// The words of each row, as a sparse table of ones.
struct Text {
  const std::int64_t* starts;
  const std::int64_t* words;

  // Each word's value, which gives the row a norm of one.
  float value(std::size_t row) const;
};

struct Features {
  Matrix values;
  std::vector<Text> texts;
};

struct Entry {
  std::uint32_t cell;
  float value;
};

struct Dictionary {
  std::vector<Curve> curves;
  std::vector<Factor> factors;

  // For each factor but the words, an entry for each of these rows.
  std::vector<std::vector<Entry>> entries(const Matrix& features, std::size_t begin,
                                          std::size_t end) const;
};

constexpr std::size_t kMostFactors = 3;
// The trend is fitted this many times at once. Layer f leaves out fold f, and the last sees all.
constexpr std::size_t kTrendLayers = 8;

struct Term {
  std::size_t output;
  std::vector<std::size_t> factors;  // With none, it is the intercept.
  // The cells that occurred, ascending. The factors' cells are their digits, the first highest.
  std::vector<std::int64_t> keys;
  std::vector<double> coefficients;  // For each key and layer.
};

struct Trend {
  Dictionary dictionary;
  std::vector<Term> terms;
  std::size_t outputs;
  std::size_t layers;

  // Writes the sum of the terms for each row, layer and output.
  void evaluate(const Features& features, double* sums, Runtime& runtime) const;
};

struct TrendSample {
  Features features;
  Matrix responses;           // Standardised; or zeros and ones, for the logistic model.
  const double* weights;      // In rows' worth.
  const std::int64_t* folds;  // Below kTrendLayers - 1.
  bool logistic;
};

// Backfitting, in which each term's coefficients have a normal prior whose variance is fitted by
// marginal likelihood. Products are added where the residuals give evidence for them.
std::vector<Term> fit_trend(const Dictionary& dictionary, const TrendSample& sample,
                            Runtime& runtime);

}  // namespace nearstat
