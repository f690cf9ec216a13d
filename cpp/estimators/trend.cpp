#include "estimators/trend.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/vectors.hpp"
#include "runtime/wide.hpp"

namespace nearstat {
namespace {

// A value this near a level, as a share of the way to the next, is that level. Parsers and float32
// change the last digits of a number.
constexpr double kNearLevel = 1e-3;
constexpr double kNanosecondsPerTerm = 3;
// Rows are evaluated this many at a time, term by term.
constexpr std::size_t kBatchRows = 256;

Entry entry_of(const Factor& factor, double x) {
  if (std::isnan(x)) return {0, 0};
  if (factor.basis == Basis::slope) return {0, static_cast<float>(x)};
  const auto cells = static_cast<double>(factor.cells);
  const double place = factor.basis == Basis::hats ? x * cells : x + 0.5;
  if (std::isnan(place) || place < 0 || place >= cells) return {0, 0};
  const auto cell = static_cast<std::uint32_t>(place);
  const double off_centre = std::abs(place - cell - 0.5);
  if (factor.basis == Basis::hats) return {cell, static_cast<float>(1 - 2 * off_centre)};
  return {cell, off_centre < kNearLevel ? 1.0F : 0.0F};
}

// Null for a cell that did not occur.
const double* coefficients_of(const Term& term, std::int64_t key, std::size_t layers) {
  auto at = static_cast<std::size_t>(key);
  if (at >= term.keys.size() || term.keys[at] != key) {
    at = std::lower_bound(term.keys.begin(), term.keys.end(), key) - term.keys.begin();
    if (at == term.keys.size() || term.keys[at] != key) return nullptr;
  }
  return &term.coefficients[at * layers];
}

// `sums` has the layers of each row from `begin` to `end`.
void add_term(const Trend& trend, const Term& term, const Features& features,
              const std::vector<std::vector<Entry>>& entries, std::size_t begin, std::size_t end,
              double* sums) {
  const std::vector<Factor>& factors = trend.dictionary.factors;
  const auto add = [&](std::size_t row, std::int64_t key, double value) {
    const double* coefficients = value == 0 ? nullptr : coefficients_of(term, key, trend.layers);
    if (coefficients == nullptr) return;
    if (trend.layers == kTrendLayers) {  // A constant count makes it one vector operation.
      add_multiple(sums + row * kTrendLayers, value, coefficients, kTrendLayers);
    } else {
      add_multiple(sums + row * trend.layers, value, coefficients, trend.layers);
    }
  };
  if (!term.factors.empty() && factors[term.factors[0]].basis == Basis::words) {
    const Text& text = features.texts[factors[term.factors[0]].source];
    for (std::size_t i = begin; i < end; ++i) {
      for (std::int64_t at = text.starts[i]; at < text.starts[i + 1]; ++at) {
        add(i - begin, text.words[at], text.value(i));
      }
    }
    return;
  }
  for (std::size_t i = 0; i < end - begin; ++i) {
    std::size_t key = 0;
    float value = 1;
    for (const std::size_t f : term.factors) {
      key = key * factors[f].cells + entries[f][i].cell;
      value *= entries[f][i].value;
    }
    add(i, static_cast<std::int64_t>(key), value);
  }
}

}  // namespace

float Text::value(std::size_t row) const {
  return 1 / std::sqrt(static_cast<float>(starts[row + 1] - starts[row]));
}

std::vector<std::vector<Entry>> Dictionary::entries(const Matrix& features, std::size_t begin,
                                                    std::size_t end) const {
  std::vector<std::vector<Entry>> lists(factors.size());
  std::vector<double> values(end - begin);
  const Curve* evaluated = nullptr;
  for (std::size_t f = 0; f < factors.size(); ++f) {
    if (factors[f].basis == Basis::words) continue;
    const Curve& curve = curves[factors[f].source];
    for (std::size_t i = begin; i < end && evaluated != &curve; ++i) {
      values[i - begin] = curve(features[i][curve.feature]);
    }
    evaluated = &curve;
    lists[f].resize(values.size());
    std::transform(values.begin(), values.end(), lists[f].begin(),
                   [&](double x) { return entry_of(factors[f], x); });
  }
  return lists;
}

void Trend::evaluate(const Features& features, double* sums, Runtime& runtime) const {
  const std::size_t n = features.values.rows;
  const auto cost = static_cast<double>(n * (terms.size() + dictionary.factors.size()));
  runtime.for_each(
      (n + kBatchRows - 1) / kBatchRows, kNanosecondsPerTerm * cost, [&](std::size_t batch) {
        const std::size_t begin = batch * kBatchRows;
        const std::size_t count = std::min(kBatchRows, n - begin);
        const auto entries = dictionary.entries(features.values, begin, begin + count);
        std::vector<double> by_output(outputs * count * layers);
        with_wide_vectors([&] {
          for (const Term& term : terms) {
            add_term(*this, term, features, entries, begin, begin + count,
                     &by_output[term.output * count * layers]);
          }
        });
        for (std::size_t i = 0; i < count * layers; ++i) {
          for (std::size_t o = 0; o < outputs; ++o) {
            sums[(begin * layers + i) * outputs + o] = by_output[o * count * layers + i];
          }
        }
      });
}

}  // namespace nearstat
