// The table models: their coordinates, their trend and their local fits.
#include "bindings/call.hpp"
#include "estimators/adjusted.hpp"
#include "estimators/trend.hpp"

namespace nearstat::bindings {
namespace {

// As nearstat._tables holds them.
using PlainCurve = std::tuple<std::size_t, Doubles, Doubles, double, double>;
using PlainFactor = std::tuple<std::uint8_t, std::size_t, std::size_t, bool>;
using PlainText = std::pair<Integers, Integers>;
// For each term its output, number of keys and factors, padded with -1; all the keys; and for each
// key, a coefficient for each layer.
using PlainTerms = std::tuple<Integers, Integers, Doubles>;
constexpr std::size_t kTermWidth = 2 + kMostFactors;

struct Curves {
  std::vector<Curve> list;
};

bool all_below(const Integers& values, std::size_t limit) {
  return std::all_of(values.data(), values.data() + values.size(),
                     [=](std::int64_t value) { return static_cast<std::size_t>(value) < limit; });
}

Curves make_curves(const std::vector<PlainCurve>& plain) {
  Curves curves;
  for (const auto& [feature, knots, values, at_gap, scale] : plain) {
    require(knots.size() > 0 && (values.size() == 0 || values.size() == knots.size()),
            "A curve needs a value for each knot.");
    curves.list.push_back({feature,
                           {knots.data(), knots.data() + knots.size()},
                           {values.data(), values.data() + values.size()},
                           at_gap,
                           scale});
  }
  return curves;
}

Matrix features_for(const std::vector<Curve>& curves, const Doubles& table) {
  const Matrix features = as_matrix(table);
  for (const Curve& curve : curves)
    require(curve.feature < features.columns, "A feature is missing.");
  return features;
}

Doubles coordinates(const Curves& curves, const Doubles& table, const py::object& host) {
  const Matrix features = features_for(curves.list, table);
  return filled({features.rows, curves.list.size()}, host, [&](Runtime& runtime, double* target) {
    apply_curves(curves.list, features, target, runtime);
  });
}

Dictionary make_dictionary(const Curves& curves, const std::vector<PlainFactor>& factors) {
  Dictionary dictionary{curves.list, {}};
  for (const auto& [basis, source, cells, interacts] : factors) {
    const auto words = static_cast<std::uint8_t>(Basis::words);
    require(basis <= words && (basis == words || source < curves.list.size()) && cells > 0 &&
                cells <= kMaxRows,
            "A factor does not match the curves.");
    dictionary.factors.push_back({static_cast<Basis>(basis), source, cells, interacts});
  }
  return dictionary;
}

Features features_for(const Dictionary& dictionary, const Doubles& table,
                      const std::vector<PlainText>& texts) {
  Features features{features_for(dictionary.curves, table), {}};
  for (const auto& [starts, words] : texts) {
    require(size_of(starts) == features.values.rows + 1 && all_below(starts, size_of(words) + 1) &&
                std::is_sorted(starts.data(), starts.data() + starts.size()),
            "A text does not match the rows.");
    features.texts.push_back({starts.data(), words.data()});
  }
  for (const Factor& factor : dictionary.factors) {
    require(factor.basis != Basis::words || (factor.source < texts.size() &&
                                             all_below(texts[factor.source].second, factor.cells)),
            "A text does not match its words.");
  }
  return features;
}

Trend make_trend(const Dictionary& dictionary, const PlainTerms& plain, std::size_t outputs) {
  const auto& [heads, keys, table] = plain;
  const Matrix coefficients = as_matrix(table);
  require(coefficients.rows == size_of(keys) && size_of(heads) % kTermWidth == 0,
          "The terms are incomplete.");
  Trend trend{dictionary, {}, outputs, coefficients.columns};
  std::size_t start = 0;
  for (const std::int64_t* head = heads.data(); head != heads.data() + heads.size();
       head += kTermWidth) {
    const auto count = static_cast<std::size_t>(head[1]);
    require(static_cast<std::size_t>(head[0]) < outputs && count <= size_of(keys) - start,
            "A term is out of range.");
    Term term{static_cast<std::size_t>(head[0]),
              {},
              {keys.data() + start, keys.data() + start + count},
              {coefficients[start], coefficients[start + count]}};
    for (const std::int64_t* factor = head + 2; factor != head + kTermWidth && *factor >= 0;
         ++factor) {
      const auto f = static_cast<std::size_t>(*factor);
      require(f < dictionary.factors.size() &&
                  (term.factors.empty() || dictionary.factors[f].basis != Basis::words),
              "A term does not match the factors.");
      term.factors.push_back(f);
    }
    trend.terms.push_back(std::move(term));
    start += count;
  }
  return trend;
}

PlainTerms as_plain(const std::vector<Term>& terms) {
  std::vector<std::int64_t> heads;
  std::vector<std::int64_t> keys;
  std::vector<double> coefficients;
  for (const Term& term : terms) {
    heads.push_back(static_cast<std::int64_t>(term.output));
    heads.push_back(static_cast<std::int64_t>(term.keys.size()));
    heads.insert(heads.end(), term.factors.begin(), term.factors.end());
    heads.insert(heads.end(), kMostFactors - term.factors.size(), -1);
    keys.insert(keys.end(), term.keys.begin(), term.keys.end());
    coefficients.insert(coefficients.end(), term.coefficients.begin(), term.coefficients.end());
  }
  return {Integers({terms.size(), kTermWidth}, heads.data()),
          Integers(static_cast<py::ssize_t>(keys.size()), keys.data()),
          Doubles({keys.size(), kTrendLayers}, coefficients.data())};
}

PlainTerms fitted_terms(const Dictionary& dictionary, const Doubles& table,
                        const std::vector<PlainText>& texts, const Doubles& responses,
                        const Doubles& weights, const Integers& folds, bool logistic,
                        const py::object& host) {
  const TrendSample sample{features_for(dictionary, table, texts), as_matrix(responses),
                           weights.data(), folds.data(), logistic};
  const std::size_t n = sample.features.values.rows;
  require(sample.responses.rows == n && size_of(weights) == n && size_of(folds) == n &&
              all_below(folds, kTrendLayers - 1),
          "The arrays do not match the rows.");
  std::vector<Term> terms;
  run(host, [&](Runtime& runtime) { terms = fit_trend(dictionary, sample, runtime); });
  return as_plain(terms);
}

Doubles trend_sums(const Trend& trend, const Doubles& table, const std::vector<PlainText>& texts,
                   const py::object& host) {
  const Features features = features_for(trend.dictionary, table, texts);
  return filled({features.values.rows, trend.layers, trend.outputs}, host,
                [&](Runtime& runtime, double* sums) { trend.evaluate(features, sums, runtime); });
}

void require_ladder(const LocalLadder& ladder) {
  require(!ladder.ks.empty() && ladder.ks[0] > 0 && !ladder.ridges.empty() &&
              std::is_sorted(ladder.ks.begin(), ladder.ks.end()),
          "k must ascend.");
}

Doubles fits_and_details(const py::tuple& description, const RowWeights* weights,
                         const Doubles& responses, const Doubles& trends,
                         const std::optional<Integers>& layers, double decay,
                         const std::vector<std::size_t>& ks, const std::vector<double>& ridges,
                         bool average_ties) {
  const Queries queries = weighted_queries(description, weights);
  const AdjustedSample sample{as_matrix(responses), as_matrix(trends),
                              data_or_null(layers, queries.size()), weights, decay};
  const LocalLadder ladder{ks, ridges, average_ties};
  require_ladder(ladder);
  const std::size_t outputs = sample.responses.columns;
  require(outputs > 0 && sample.trends.columns >= outputs &&
              sample.responses.rows == queries.index().size() &&
              sample.trends.rows == sample.responses.rows &&
              (!layers || all_below(*layers, sample.trends.columns / outputs)),
          "The responses and trends do not match the index.");
  return queries.fill(
      {ks.size(), ridges.size(), 2 * outputs + kAdjustedDetails},
      [&](Search& search, double* target) { adjusted_fits(search, sample, ladder, target); });
}

// As a list of (query, row, share).
py::tuple listed_shares(const py::tuple& description, const RowWeights* weights, double decay,
                        const std::vector<std::size_t>& ks, double ridge, bool average_ties) {
  const LocalLadder ladder{ks, {ridge}, average_ties};
  require_ladder(ladder);
  std::vector<std::vector<Share>> lists;
  weighted_queries(description, weights).run([&](Search& search) {
    lists = neighbour_shares(search, weights, decay, ladder);
  });
  py::ssize_t total = 0;
  for (const std::vector<Share>& list : lists) total += static_cast<py::ssize_t>(list.size());
  Integers queries(total);
  Integers rows(total);
  Doubles shares(total);
  for (std::size_t query = 0, at = 0; query < lists.size(); ++query) {
    for (const Share share : lists[query]) {
      queries.mutable_data()[at] = static_cast<std::int64_t>(query);
      rows.mutable_data()[at] = share.row;
      shares.mutable_data()[at++] = share.weight;
    }
  }
  return py::make_tuple(queries, rows, shares);
}

}  // namespace

void register_tables(py::module_& module) {
  module.attr("TREND_LAYERS") = kTrendLayers;
  py::class_<Curves>(module, "Curves").def(py::init(&make_curves)).def("apply", coordinates);
  py::class_<Dictionary>(module, "Dictionary")
      .def(py::init(&make_dictionary))
      .def("fit", fitted_terms);
  py::class_<Trend>(module, "Trend").def(py::init(&make_trend)).def("sums", trend_sums);
  module.def("adjusted_fits", fits_and_details);
  module.def("neighbour_shares", listed_shares);
}

}  // namespace nearstat::bindings
