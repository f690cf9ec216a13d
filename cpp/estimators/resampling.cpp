#include "estimators/resampling.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "estimators/weights.hpp"

namespace nearstat {
namespace {

using Random = std::mt19937_64;
using RowList = std::vector<Row>;

// Groups trade their rows with others among this many that are nearest in size.
constexpr std::size_t kGroupsOfOneSize = 10;

// The standard distributions and std::shuffle differ between libraries, and the engine does not.
std::size_t below(std::size_t count, Random& random) { return (random() >> 32) * count >> 32; }

template <class T>
void shuffle(T* values, std::size_t count, Random& random) {
  for (; count > 1; --count) std::swap(values[count - 1], values[below(count, random)]);
}

RowList all_rows(std::size_t n) {
  RowList rows(n);
  std::iota(rows.begin(), rows.end(), Row{0});
  return rows;
}

// Sorts rows by a key, and equal keys by their present order.
template <class KeyOf>
void sort_stably(RowList& rows, KeyOf key_of) {
  std::vector<std::tuple<decltype(key_of(Row{})), std::size_t, Row>> keyed;
  keyed.reserve(rows.size());
  for (const Row row : rows) keyed.emplace_back(key_of(row), keyed.size(), row);
  std::sort(keyed.begin(), keyed.end());
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = std::get<2>(keyed[i]);
}

// The rows of each label, ascending.
std::vector<RowList> members_of(const std::vector<std::int64_t>& labels) {
  RowList rows = all_rows(labels.size());
  sort_stably(rows, [&](Row row) { return labels[row]; });
  std::vector<RowList> members;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i == 0 || labels[rows[i]] != labels[rows[i - 1]]) members.emplace_back();
    members.back().push_back(rows[i]);
  }
  return members;
}

// choose(random, rows) writes which row of x each row gets.
Resampler by_whole_rows(std::size_t n, const std::function<void(Random&, RowList&)>& choose) {
  return {[=](const Matrix& x, Random& random, double* version) {
    if (n != 0 && n != x.rows) throw std::invalid_argument("There must be an entry for each row.");
    RowList rows = all_rows(x.rows);
    choose(random, rows);
    for (std::size_t row = 0; row < x.rows; ++row)
      std::copy_n(x[rows[row]], x.columns, version + row * x.columns);
  }};
}

}  // namespace

void resample(const InformationTerms& terms, const Variable& x, const double* weights,
              const Resampler& resampler, std::uint64_t seed, std::size_t count, double* means,
              Runtime& runtime) {
  constexpr double kRowNanoseconds = 1000;
  const std::size_t n = x.values.rows;
  const std::size_t d = x.values.columns;
  const double total =
      weights == nullptr ? static_cast<double>(n) : std::accumulate(weights, weights + n, 0.0);
  runtime.for_each_with_state(count, kRowNanoseconds * static_cast<double>(n * count), [&] {
    return [&, version = std::vector<double>(n * d),
            values = std::vector<double>(n)](std::size_t i) mutable {
      Random random(seed + i);
      resampler.write(x.values, random, version.data());
      Runtime one_thread(
          {[] { return std::size_t{1}; }, [&](double /*done*/) { runtime.checkpoint(); }});
      terms.write({{version.data(), n, d}, x.periods}, values.data(), one_thread);
      const auto term = [&](std::size_t row) {
        return weights == nullptr ? values[row] : weights[row] * values[row];
      };
      means[i] = sum_of(n, term) / total;
    };
  });
}

Resampler shifting() {
  return by_whole_rows(0, [](Random& random, RowList& rows) {
    std::rotate(rows.begin(),
                rows.begin() + static_cast<std::ptrdiff_t>(below(rows.size(), random)), rows.end());
  });
}

Resampler permuting(const std::vector<std::int64_t>& strata) {
  return by_whole_rows(strata.size(),
                       [members = members_of(strata)](Random& random, RowList& rows) {
                         for (const RowList& own : members) {
                           for (std::size_t count = own.size(); count > 1; --count)
                             std::swap(rows[own[count - 1]], rows[own[below(count, random)]]);
                         }
                       });
}

Resampler permuting_locally(const std::vector<std::int64_t>& donors, std::size_t count) {
  return by_whole_rows(donors.size() / count, [=](Random& random, RowList& rows) {
    RowList turns = rows;
    shuffle(turns.data(), turns.size(), random);
    std::vector<bool> has_given(rows.size());
    RowList own(count);
    for (const Row row : turns) {
      for (std::size_t j = 0; j < count; ++j) own[j] = static_cast<Row>(donors[row * count + j]);
      shuffle(own.data(), count, random);
      rows[row] =
          *std::find_if(own.begin(), own.end() - 1, [&](Row donor) { return !has_given[donor]; });
      has_given[rows[row]] = true;
    }
  });
}

Resampler permuting_groups(const std::vector<std::int64_t>& groups) {
  return by_whole_rows(
      groups.size(), [members = members_of(groups)](Random& random, RowList& rows) {
        RowList takers = all_rows(members.size());
        shuffle(takers.data(), takers.size(), random);
        sort_stably(takers, [&](Row group) { return members[group].size(); });
        RowList givers = takers;
        const std::size_t pools = std::max<std::size_t>(givers.size() / kGroupsOfOneSize, 1);
        for (std::size_t pool = 0; pool < pools; ++pool) {
          const std::size_t begin = pool * givers.size() / pools;
          shuffle(&givers[begin], (pool + 1) * givers.size() / pools - begin, random);
        }
        for (std::size_t g = 0; g < takers.size(); ++g) {
          const RowList& taker = members[takers[g]];
          const RowList& giver = members[givers[g]];
          for (std::size_t i = 0; i < taker.size(); ++i) rows[taker[i]] = giver[i % giver.size()];
        }
      });
}

Resampler simulating(const Autoregression& model, std::size_t columns) {
  const std::size_t order = model.order;
  const std::size_t n = model.series.size() / columns;
  if (n <= order || model.coefficients.size() != columns * (order + 1))
    throw std::invalid_argument("The autoregression does not match its series.");
  // Of column j at time t, from the values before it.
  const auto forecast = [=, coefficients = model.coefficients](const double* values, std::size_t t,
                                                               std::size_t j) {
    const double* own = &coefficients[j * (order + 1)];
    double value = own[0];
    for (std::size_t lag = 1; lag <= order; ++lag)
      value += own[lag] * values[(t - lag) * columns + j];
    return value;
  };
  std::vector<double> residuals(model.series);
  for (std::size_t at = order * columns; at < residuals.size(); ++at)
    residuals[at] -= forecast(model.series.data(), at / columns, at % columns);
  return {[=, series = model.series](const Matrix& x, Random& random, double* version) {
    constexpr double kFarthest = 1e100;  // An explosive fit must not overflow.
    if (x.rows != n || x.columns != columns)
      throw std::invalid_argument("The autoregression does not match x.");
    std::copy_n(&series[below(n - order, random) * columns], order * columns, version);
    for (std::size_t t = order; t < n; ++t) {
      const double* noise = &residuals[(order + below(n - order, random)) * columns];
      for (std::size_t j = 0; j < columns; ++j)
        version[t * columns + j] =
            std::max(-kFarthest, std::min(kFarthest, forecast(version, t, j) + noise[j]));
    }
    std::vector<std::pair<double, Row>> ranked(n);
    std::vector<double> own(n);
    for (std::size_t j = 0; j < columns; ++j) {
      for (Row t = 0; t < n; ++t) {
        ranked[t] = {version[t * columns + j], t};
        own[t] = x[t][j];
      }
      std::sort(ranked.begin(), ranked.end());
      std::sort(own.begin(), own.end());
      for (std::size_t rank = 0; rank < n; ++rank)
        version[ranked[rank].second * columns + j] = own[rank];
    }
  }};
}

}  // namespace nearstat
