#include "estimators/backfitting.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/wide.hpp"

namespace nearstat {
namespace {

// Fisher scoring of a prior variance. Within the sweeps it starts from the last one's value.
constexpr int kScoringSteps = 3;
// Keeps the logistic model's steps bounded where it is sure.
constexpr float kLeastCurvature = 0.01F;
// The noise of a standardised response is taken to be at least this, which float32 resolves.
constexpr float kLeastNoise = 1e-7F;
constexpr float kTiny = 1e-20F;
// A term that is zero in every layer is looked at again in one sweep of this many.
constexpr std::size_t kIdleSweeps = 3;

float& value_of(float& x) { return x; }
float value_of(const float& x) { return x; }
LayerValues& value_of(Layers& x) { return x.of; }
const LayerValues& value_of(const Layers& x) { return x.of; }

// For floats, or for layers. With no term a score has the variance s, and with one s (1 + s tau).
template <class Number>
void fit_variance(const Number* scores, const Number* informations, std::size_t cells, int steps,
                  Number& variance) {
  auto& tau = value_of(variance);
  for (int step = 0; step < steps; ++step) {
    Number excess{};
    Number total{};
    for (std::size_t c = 0; c < cells; ++c) {
      const auto& b = value_of(scores[c]);
      const auto& s = value_of(informations[c]);
      const auto damping = 1 / (1 + tau * s);
      value_of(excess) += (b * damping) * (b * damping) - s * damping * damping;
      value_of(total) += (s * damping) * (s * damping);
    }
    const auto ratio = value_of(excess) / (value_of(total) + kTiny);
    tau = ratio > 0 ? ratio : 0;
  }
}

// `read(c)` gives a cell's score and information.
template <class Read>
float log_likelihood_ratio(std::size_t cells, double tau, const Read& read) {
  constexpr double kLargeProduct = 1e200;  // One logarithm serves all the cells up to it.
  double total = 0;
  double product = 1;
  for (std::size_t c = 0; c < cells && tau > 0; ++c) {
    const auto [b, s] = read(c);
    total += tau * b * b / (1 + tau * s);
    product *= 1 + tau * s;
    if (product < kLargeProduct) continue;
    total -= std::log(product);
    product = 1;
  }
  return static_cast<float>((total - std::log(product)) / 2);
}

float logistic(float x) { return 1 / (1 + std::exp(-std::clamp(x, -30.0F, 30.0F))); }

}  // namespace

float evidence_for(const std::vector<float>& scores, const std::vector<float>& informations) {
  float variance = 0;
  fit_variance(scores.data(), informations.data(), scores.size(), 1, variance);
  if (variance == 0) return 0;
  fit_variance(scores.data(), informations.data(), scores.size(), kScoringSteps - 1, variance);
  return log_likelihood_ratio(scores.size(), variance,
                              [&](std::size_t c) { return std::pair(scores[c], informations[c]); });
}

Backfitting::Backfitting(const TrendSample& sample, std::size_t output)
    : sample_(sample), output_(output), weights_(sample.responses.rows), pulls_(weights_.size()) {
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    weights_[i].of += static_cast<float>(sample.weights[i]);
    weights_[i].of[sample.folds[i]] = 0;
    total_weight_.of += weights_[i].of;
    intercept_.of += weights_[i].of * static_cast<float>(sample.responses[i][output]);
  }
  precision_.of += 1;
  if (sample.logistic) {
    for (std::size_t l = 0; l < kTrendLayers; ++l) {
      const float misses = std::max(total_weight_.of[l] - intercept_.of[l], 0.0F);
      intercept_.of[l] = std::log((intercept_.of[l] + 0.5F) / (misses + 0.5F));
    }
    targets_.assign(weights_.size(), intercept_);
    return;
  }
  intercept_.of /= total_weight_.of + kTiny;
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    pulls_[i].of =
        weights_[i].of * (static_cast<float>(sample.responses[i][output]) - intercept_.of);
  }
}

void Backfitting::add(SharedLayout layout, float price) {
  Part& part = parts_.emplace_back();
  part.cells.resize(layout->keys.size());
  if (!layout->word_starts.empty()) part.variance.of += 1;
  part.layout = std::move(layout);
  part.price = price;
}

// One step of iteratively reweighted least squares.
void Backfitting::reweigh() {
  total_weight_ = total_pull_ = {};
  // Newton's first steps overshoot for a rare class, so they start at the greatest curvature.
  const float least = std::max(kLeastCurvature, std::ldexp(0.25F, -static_cast<int>(sweeps_)));
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    const LayerValues logits = targets_[i].of - pulls_[i].of / (weights_[i].of + kTiny);
    LayerValues chances;
    for (std::size_t l = 0; l < kTrendLayers; ++l) chances[l] = logistic(logits[l]);
    LayerValues curvatures = chances * (1 - chances);
    curvatures = curvatures > least ? curvatures : least;
    const LayerValues errors = static_cast<float>(sample_.responses[i][output_]) - chances;
    LayerValues own = LayerValues{} + static_cast<float>(sample_.weights[i]);
    own[sample_.folds[i]] = 0;
    targets_[i].of = logits + errors / curvatures;
    total_weight_.of += weights_[i].of = own * curvatures;
    total_pull_.of += pulls_[i].of = own * errors;
  }
  for (Part& part : parts_) part.is_weighed = false;
}

void Backfitting::estimate_noise() {
  LayerValues squares{};
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    squares += pulls_[i].of * pulls_[i].of / (weights_[i].of + kTiny);
  }
  LayerValues freedom = total_weight_.of - 1;
  for (const Part& part : parts_) freedom -= part.freedom.of;
  // Terms that overlap count the same parameter more than once, so the count has a floor.
  const LayerValues least = total_weight_.of / 4 + kTiny;
  precision_.of = 1 / (squares / (freedom > least ? freedom : least) + kLeastNoise);
}

// Leaves in `sums_` each cell's total of what addend(row, value, sum) adds.
template <class Addend>
void Backfitting::sum_by_cell(const Layout& layout, const Addend& addend) {
  const std::size_t cells = layout.keys.size();
  const std::size_t copies = copies_for(cells);
  sums_.assign(cells * copies, {});
  Layers* __restrict sums = sums_.data();
  const Entry* entries = layout.entries.data();
  for (std::size_t i = 0, n = layout.entries.size(); i < n; ++i) {
    addend(i, entries[i].value, sums[entries[i].cell + (i & (copies - 1)) * cells].of);
  }
  for (std::size_t c = cells; c < cells * copies; ++c) sums[c % cells].of += sums[c].of;
}

void Backfitting::weigh(Part& part) {
  const Layers* weights = weights_.data();
  sum_by_cell(*part.layout,
              [=](std::size_t i, float v, LayerValues& sum) { sum += weights[i].of * v; });
  for (std::size_t c = 0; c < part.cells.size(); ++c) part.cells[c].mass = sums_[c];
  sum_by_cell(*part.layout,
              [=](std::size_t i, float v, LayerValues& sum) { sum += weights[i].of * (v * v); });
  for (std::size_t c = 0; c < part.cells.size(); ++c) part.cells[c].squares = sums_[c];
  part.is_weighed = true;
}

// The term and the intercept are solved for together, since no term is centred.
void Backfitting::update(Part& part) {
  const int steps = part.is_zero ? kScoringSteps : 1;
  if (!part.is_weighed) weigh(part);
  const std::size_t count = part.cells.size();
  Layers* pulls = pulls_.data();
  sum_by_cell(*part.layout,
              [=](std::size_t i, float v, LayerValues& sum) { sum += pulls[i].of * v; });
  informations_.resize(count);
  LayerValues unexplained = total_pull_.of;
  for (std::size_t c = 0; c < count; ++c) {
    const Cell& cell = part.cells[c];
    sums_[c].of = (sums_[c].of + cell.squares.of * cell.coefficient.of) * precision_.of;
    informations_[c].of = cell.squares.of * precision_.of;
    unexplained += cell.mass.of * cell.coefficient.of;
  }
  fit_variance(sums_.data(), informations_.data(), count, steps, part.variance);
  LayerValues gated{};  // The prior variance, times the chance that the term is real.
  bool is_zero = true;
  for (std::size_t l = 0; l < kTrendLayers; ++l) {
    part.evidence = log_likelihood_ratio(count, part.variance.of[l], [&](std::size_t c) {
      const float sum = sums_[c].of[l];
      const float information = informations_[c].of[l];
      return std::pair(sum, information);
    });
    gated[l] = part.variance.of[l] * logistic(part.evidence - part.price);
    is_zero = is_zero && gated[l] == 0;
  }
  if (std::exchange(part.is_zero, is_zero) && is_zero) return;

  LayerValues free_weight = total_weight_.of;
  part.freedom = {};
  for (std::size_t c = 0; c < count; ++c) {
    const LayerValues gain = gated / (1 + part.variance.of * informations_[c].of);
    const LayerValues& mass = part.cells[c].mass.of;
    part.freedom.of += gain * informations_[c].of;
    sums_[c].of *= gain;
    informations_[c].of = gain * precision_.of * mass;  // Now: its fall as the intercept rises.
    unexplained -= mass * sums_[c].of;
    free_weight -= mass * informations_[c].of;
  }
  // A term that spans the constant leaves the intercept all but free, and rounding would move it.
  const LayerValues least = total_weight_.of / 100 + kTiny;
  const LayerValues rise = unexplained / (free_weight > least ? free_weight : least);
  total_pull_.of = unexplained - rise * free_weight;
  intercept_.of += rise;
  for (std::size_t c = 0; c < count; ++c) {
    const LayerValues coefficient = sums_[c].of - rise * informations_[c].of;
    sums_[c].of = coefficient - part.cells[c].coefficient.of;
    part.cells[c].coefficient.of = coefficient;
  }
  const Entry* entries = part.layout->entries.data();
  const Layers* changes = sums_.data();
  const Layers* weights = weights_.data();
  for (std::size_t i = 0, n = pulls_.size(); i < n; ++i) {
    pulls[i].of -= weights[i].of * (changes[entries[i].cell].of * entries[i].value + rise);
  }
}

// Words share rows, so they are fitted one by one, and their variance by MacKay's (1992) rule.
void Backfitting::update_words(Part& part) {
  const Layout& layout = *part.layout;
  const LayerValues penalty = 1 / (part.variance.of * precision_.of + kTiny);
  LayerValues size{};
  part.freedom = {};
  for (std::size_t word = 0; word < part.cells.size(); ++word) {
    const Entry* first = layout.entries.data() + layout.word_starts[word];
    const Entry* last = layout.entries.data() + layout.word_starts[word + 1];
    LayerValues pull{};
    LayerValues squares{};
    for (const Entry* entry = first; entry != last; ++entry) {
      pull += pulls_[entry->cell].of * entry->value;
      squares += weights_[entry->cell].of * (entry->value * entry->value);
    }
    LayerValues& coefficient = part.cells[word].coefficient.of;
    const LayerValues change = (pull - penalty * coefficient) / (squares + penalty);
    coefficient += change;
    size += coefficient * coefficient;
    part.freedom.of += squares / (squares + penalty);
    for (const Entry* entry = first; entry != last; ++entry) {
      pulls_[entry->cell].of -= weights_[entry->cell].of * change * entry->value;
    }
  }
  part.variance.of = size / (part.freedom.of + kTiny);
  part.is_zero = false;
  total_pull_ = {};
  for (const Layers& pull : pulls_) total_pull_.of += pull.of;
}

void Backfitting::sweep(Runtime& runtime) {
  with_wide_vectors([&] {
    if (sample_.logistic) {
      reweigh();
    } else {
      estimate_noise();
    }
    for (Part& part : parts_) {
      runtime.checkpoint();
      if (!part.layout->word_starts.empty()) {
        update_words(part);
      } else if (!part.is_zero || sweeps_ % kIdleSweeps == 0 || sweeps_ < kIdleSweeps ||
                 part.layout->factors.size() > 1) {
        update(part);
      }
    }
  });
  ++sweeps_;
}

void Backfitting::append_terms(std::vector<Term>& terms) const {
  const auto append = [&](const Layers& layers) {
    for (std::size_t l = 0; l < kTrendLayers; ++l)
      terms.back().coefficients.push_back(layers.of[l]);
  };
  terms.push_back({output_, {}, {0}, {}});
  append(intercept_);
  for (const Part& part : parts_) {
    if (part.is_zero) continue;
    terms.push_back({output_, part.layout->factors, part.layout->keys, {}});
    for (const Cell& cell : part.cells) append(cell.coefficient);
  }
}

}  // namespace nearstat
