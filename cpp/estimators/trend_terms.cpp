// Which terms a trend gets: every factor, and the products that the residuals call for.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "estimators/backfitting.hpp"

namespace nearstat {
namespace {

// Products are looked for after every few sweeps, and the last sweeps only settle them.
constexpr std::size_t kRounds = 6;
constexpr std::size_t kSweepsInRound = 3;
constexpr std::size_t kLastSweeps = 8;
// A candidate is one of the strongest terms times one of the strongest factors.
constexpr std::size_t kParents = 12;
constexpr std::size_t kPartners = 40;
constexpr std::size_t kProductsInRound = 12;
// Products of the same features are near copies, so a round takes few of them.
constexpr std::size_t kProductsOfSameFeatures = 3;
// The evidence that a term needs, in nats: about the log of the number that it is the best of.
constexpr float kProductPrice = 6;
constexpr float kHatsPrice = 1.5;
// A product is tried with less, since its evidence grows as the other terms make room for it.
constexpr float kLeastEvidence = 4;
// A product with more possible cells than this for each row has too few rows in each.
constexpr std::size_t kCellsPerRow = 4;
// The outputs whose state is held at once.
constexpr std::size_t kOutputsAtOnce = 8;
constexpr double kNanosecondsPerEntry = 2;

// Numbers the cells that occur. `key_of` gives a cell's key.
template <class KeyOf>
SharedLayout compacted(std::vector<std::size_t> factors, std::vector<Entry> entries,
                       std::size_t cells, const KeyOf& key_of) {
  std::vector<std::uint32_t> numbers(cells);
  for (const Entry entry : entries) numbers[entry.cell] |= entry.value != 0 ? 1 : 0;
  std::vector<std::int64_t> keys;
  for (std::size_t cell = 0; cell < cells; ++cell) {
    if (numbers[cell] == 0) continue;
    numbers[cell] = static_cast<std::uint32_t>(keys.size());
    keys.push_back(key_of(cell));
  }
  for (Entry& entry : entries) entry.cell = numbers[entry.cell];
  return std::make_shared<Layout>(
      Layout{std::move(factors), std::move(keys), std::move(entries), {}});
}

SharedLayout layout_of_words(std::size_t factor, std::size_t words, const Text& text,
                             std::size_t n) {
  Layout layout{
      {factor}, std::vector<std::int64_t>(words), {}, std::vector<std::size_t>(words + 1)};
  std::iota(layout.keys.begin(), layout.keys.end(), 0);
  for (std::int64_t at = text.starts[0]; at < text.starts[n]; ++at)
    ++layout.word_starts[text.words[at] + 1];
  std::partial_sum(layout.word_starts.begin(), layout.word_starts.end(),
                   layout.word_starts.begin());
  layout.entries.resize(layout.word_starts.back());
  std::vector<std::size_t> next = layout.word_starts;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::int64_t at = text.starts[i]; at < text.starts[i + 1]; ++at) {
      layout.entries[next[text.words[at]]++] = {static_cast<std::uint32_t>(i), text.value(i)};
    }
  }
  return std::make_shared<Layout>(std::move(layout));
}

std::vector<SharedLayout> single_layouts(const Dictionary& dictionary, const Features& features) {
  const std::size_t n = features.values.rows;
  std::vector<std::vector<Entry>> entries = dictionary.entries(features.values, 0, n);
  std::vector<SharedLayout> layouts;
  for (std::size_t f = 0; f < entries.size(); ++f) {
    const Factor& factor = dictionary.factors[f];
    SharedLayout layout =
        factor.basis == Basis::words
            ? layout_of_words(f, factor.cells, features.texts[factor.source], n)
            : compacted({f}, std::move(entries[f]), factor.cells,
                        [](std::size_t cell) { return static_cast<std::int64_t>(cell); });
    if (!layout->keys.empty()) layouts.push_back(std::move(layout));
  }
  return layouts;
}

struct Candidate {
  const Layout* parent;
  const Layout* partner;
  float evidence;
};

// The search for one output's products.
class Products {
 public:
  Products(const Dictionary& dictionary, Backfitting& fit) : dictionary_(dictionary), fit_(fit) {
    std::vector<std::size_t> parents;
    std::vector<std::size_t> partners;
    std::set<std::vector<std::size_t>> seen;
    for (std::size_t part = 0; part < fit.size(); ++part) {
      const std::vector<std::size_t>& factors = fit.layout(part).factors;
      seen.insert(sorted(factors));
      const Factor& first = dictionary.factors[factors[0]];
      if (first.basis == Basis::words) continue;
      if (factors.size() < kMostFactors && first.interacts) parents.push_back(part);
      if (factors.size() == 1 && first.interacts) partners.push_back(part);
    }
    const auto evidence = [&](std::size_t part) { return fit.evidence(part); };
    keep_best(parents, kParents, evidence);
    keep_best(partners, kPartners, evidence);
    for (const std::size_t parent : parents) {
      for (const std::size_t partner : partners) {
        const Candidate candidate{&fit.layout(parent), &fit.layout(partner), 0};
        const std::vector<std::size_t> factors = factors_of(candidate);
        if (features_of(factors).size() == factors.size() &&
            cells_of(candidate) <= kCellsPerRow * candidate.parent->entries.size() &&
            seen.insert(sorted(factors)).second) {
          candidates_.push_back(candidate);
        }
      }
    }
    rows_.resize(candidates_.empty() ? 0 : candidates_[0].parent->entries.size());
    for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i] = {fit.score(i), fit.information(i)};
  }

  // Weighs every `step`-th candidate. Several threads may, from different starts.
  void weigh(std::size_t start, std::size_t step, Runtime& runtime) {
    std::vector<Sums> sums;
    std::vector<float> scores;
    std::vector<float> informations;
    for (std::size_t at = start; at < candidates_.size(); at += step) {
      runtime.checkpoint();
      Candidate& candidate = candidates_[at];
      sum_by_cell(candidate, sums);
      scores.clear();
      informations.clear();
      for (const Sums& cell : sums) {
        if (cell.information == 0) continue;
        scores.push_back(cell.score);
        informations.push_back(cell.information);
      }
      candidate.evidence = evidence_for(scores, informations);
    }
  }

  void add_best() {
    std::vector<std::size_t> order(candidates_.size());
    std::iota(order.begin(), order.end(), 0);
    keep_best(order, order.size(), [&](std::size_t at) { return candidates_[at].evidence; });
    std::map<std::set<std::size_t>, std::size_t> taken;
    std::size_t added = 0;
    for (const std::size_t at : order) {
      const Candidate& candidate = candidates_[at];
      if (!(candidate.evidence > kLeastEvidence) || added == kProductsInRound) break;
      if (++taken[features_of(factors_of(candidate))] > kProductsOfSameFeatures) continue;
      fit_.add(layout_of(candidate), kProductPrice);
      ++added;
    }
  }

 private:
  struct Sums {
    float score = 0;
    float information = 0;
  };

  static std::vector<std::size_t> sorted(std::vector<std::size_t> values) {
    std::sort(values.begin(), values.end());
    return values;
  }
  template <class Strength>
  static void keep_best(std::vector<std::size_t>& items, std::size_t count,
                        const Strength& strength) {
    std::vector<std::pair<float, std::size_t>> ranked;
    ranked.reserve(items.size());
    for (const std::size_t item : items)
      ranked.emplace_back(-std::fmax(strength(item), 0.0F), item);
    std::sort(ranked.begin(), ranked.end());
    items.resize(std::min(count, items.size()));
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = ranked[i].second;
  }
  static std::vector<std::size_t> factors_of(const Candidate& candidate) {
    std::vector<std::size_t> factors = candidate.parent->factors;
    factors.push_back(candidate.partner->factors[0]);
    return factors;
  }
  static std::size_t cells_of(const Candidate& candidate) {
    return candidate.parent->keys.size() * candidate.partner->keys.size();
  }
  std::size_t feature_of(std::size_t factor) const {
    return dictionary_.curves[dictionary_.factors[factor].source].feature;
  }
  std::set<std::size_t> features_of(const std::vector<std::size_t>& factors) const {
    std::set<std::size_t> features;
    for (const std::size_t factor : factors) features.insert(feature_of(factor));
    return features;
  }

  // Calls visit(row, its entry in the product).
  template <class Visit>
  static void for_each_entry(const Candidate& candidate, const Visit& visit) {
    const Entry* first = candidate.parent->entries.data();
    const Entry* second = candidate.partner->entries.data();
    const auto width = static_cast<std::uint32_t>(candidate.partner->keys.size());
    for (std::size_t i = 0, n = candidate.parent->entries.size(); i < n; ++i) {
      visit(i, Entry{first[i].cell * width + second[i].cell, first[i].value * second[i].value});
    }
  }

  void sum_by_cell(const Candidate& candidate, std::vector<Sums>& sums) const {
    const std::size_t cells = cells_of(candidate);
    const std::size_t copies = copies_for(cells);
    sums.assign(cells * copies, {});
    for_each_entry(candidate,
                   [=, rows = rows_.data(), table = sums.data()](std::size_t i, Entry entry) {
                     Sums& cell = table[entry.cell + (i & (copies - 1)) * cells];
                     cell = {cell.score + rows[i].score * entry.value,
                             cell.information + rows[i].information * (entry.value * entry.value)};
                   });
    for (std::size_t c = cells; c < sums.size(); ++c) {
      sums[c % cells].score += sums[c].score;
      sums[c % cells].information += sums[c].information;
    }
    sums.resize(cells);
  }

  SharedLayout layout_of(const Candidate& candidate) const {
    std::vector<Entry> entries(rows_.size());
    for_each_entry(candidate, [&](std::size_t i, Entry entry) { entries[i] = entry; });
    const std::vector<std::int64_t>& digits = candidate.partner->keys;
    const auto base =
        static_cast<std::int64_t>(dictionary_.factors[candidate.partner->factors[0]].cells);
    return compacted(
        factors_of(candidate), std::move(entries), cells_of(candidate), [&](std::size_t cell) {
          return candidate.parent->keys[cell / digits.size()] * base + digits[cell % digits.size()];
        });
  }

  const Dictionary& dictionary_;
  Backfitting& fit_;
  std::vector<Candidate> candidates_;
  std::vector<Sums> rows_;
};

void add_products(const Dictionary& dictionary, std::vector<Backfitting>& fits, std::size_t rows,
                  Runtime& runtime) {
  std::vector<Products> searches;
  searches.reserve(fits.size());
  for (Backfitting& fit : fits) searches.emplace_back(dictionary, fit);
  const std::size_t tasks = fits.size() * kParents;
  runtime.for_each(tasks, kNanosecondsPerEntry * static_cast<double>(tasks * kPartners * rows),
                   [&](std::size_t task) {
                     searches[task / kParents].weigh(task % kParents, kParents, runtime);
                   });
  for (Products& search : searches) search.add_best();
}

}  // namespace

std::vector<Term> fit_trend(const Dictionary& dictionary, const TrendSample& sample,
                            Runtime& runtime) {
  const std::vector<SharedLayout> singles = single_layouts(dictionary, sample.features);
  const std::size_t n = sample.responses.rows;
  const std::size_t outputs = sample.responses.columns;
  std::vector<Term> terms;
  for (std::size_t first = 0; first < outputs; first += kOutputsAtOnce) {
    std::vector<Backfitting> fits;
    for (std::size_t output = first; output < std::min(first + kOutputsAtOnce, outputs); ++output) {
      Backfitting& fit = fits.emplace_back(sample, output);
      for (const SharedLayout& layout : singles) {
        fit.add(layout,
                dictionary.factors[layout->factors[0]].basis == Basis::hats ? kHatsPrice : 0);
      }
    }
    const auto sweep = [&](std::size_t times) {
      const auto entries = static_cast<double>(times * fits.size() * singles.size() * n);
      runtime.for_each(fits.size(), kNanosecondsPerEntry * entries, [&](std::size_t i) {
        for (std::size_t time = 0; time < times; ++time) fits[i].sweep(runtime);
      });
    };
    for (std::size_t round = 0; round < kRounds; ++round) {
      sweep(kSweepsInRound);
      add_products(dictionary, fits, n, runtime);
    }
    sweep(kLastSweeps);
    for (const Backfitting& fit : fits) fit.append_terms(terms);
  }
  return terms;
}

}  // namespace nearstat
