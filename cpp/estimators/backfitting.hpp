// One output's trend while it is being fitted. See trend.hpp for the model.
//
// Every quantity is a vector with an entry for each layer, so all the layers cost as much as one.
#pragma once

#include <memory>

#include "estimators/trend.hpp"

namespace nearstat {

using LayerValues = float __attribute__((vector_size(kTrendLayers * sizeof(float))));

// Containers would not align the bare vector type.
struct alignas(sizeof(LayerValues)) Layers {
  LayerValues of{};
};

// Where the rows fall in a term. Cells are numbered by their position in `keys`.
struct Layout {
  std::vector<std::size_t> factors;
  std::vector<std::int64_t> keys;
  std::vector<Entry> entries;  // One for each row; for words, (row, value) word by word.
  std::vector<std::size_t> word_starts;
};
using SharedLayout = std::shared_ptr<const Layout>;

// Successive rows add to different copies of a small table, so that no sum waits for the last.
inline std::size_t copies_for(std::size_t cells) {
  constexpr std::size_t kCopies = 4;
  constexpr std::size_t kSmallTable = 64;
  return cells <= kSmallTable ? kCopies : 1;
}

// The log of how much likelier a term makes the data than no term, under the prior variance that
// makes them likeliest. A cell has a score b and an information s, in units of the noise.
float evidence_for(const std::vector<float>& scores, const std::vector<float>& informations);

class Backfitting {
 public:
  Backfitting(const TrendSample& sample, std::size_t output);

  // The term counts for half where its evidence equals `price`.
  void add(SharedLayout layout, float price);
  // Fits each term once to what the others leave.
  void sweep(Runtime& runtime);
  void append_terms(std::vector<Term>& terms) const;

  // These are of the layer that sees all the rows.
  std::size_t size() const { return parts_.size(); }
  const Layout& layout(std::size_t part) const { return *parts_[part].layout; }
  float evidence(std::size_t part) const { return parts_[part].evidence; }
  float score(std::size_t row) const { return pulls_[row].of[kAll] * precision_.of[kAll]; }
  float information(std::size_t row) const { return weights_[row].of[kAll] * precision_.of[kAll]; }

 private:
  static constexpr std::size_t kAll = kTrendLayers - 1;

  // Sums over a cell's rows, of their weights w and values v.
  struct Cell {
    Layers coefficient;
    Layers squares;  // Of w v v.
    Layers mass;     // Of w v.
  };
  struct Part {
    Layers variance;  // Of the prior.
    Layers freedom;   // How many parameters it is worth.
    SharedLayout layout;
    std::vector<Cell> cells;
    float price = 0;
    float evidence = 0;
    bool is_weighed = false;  // Whether the cells' sums are up to date.
    bool is_zero = true;
  };

  void reweigh();
  void estimate_noise();
  template <class Addend>
  void sum_by_cell(const Layout& layout, const Addend& addend);
  void weigh(Part& part);
  void update(Part& part);
  void update_words(Part& part);

  const TrendSample& sample_;
  std::size_t output_;
  std::size_t sweeps_ = 0;
  std::vector<Part> parts_;
  std::vector<Layers> weights_;
  std::vector<Layers> pulls_;    // Each row's residual times its weight.
  std::vector<Layers> targets_;  // The logistic model's working responses.
  std::vector<Layers> sums_;     // Scratch, for each cell.
  std::vector<Layers> informations_;
  Layers intercept_;
  Layers total_weight_;
  Layers total_pull_;
  Layers precision_;  // One over the variance of the noise.
};

}  // namespace nearstat
