#include "estimators/resampling.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "estimators/weights.hpp"

namespace nearstat {
namespace {

// std::shuffle differs between standard libraries, and the engine does not.
template <class T>
void shuffle(T* values, std::size_t count, std::mt19937_64& random) {
  for (; count > 1; --count) std::swap(values[count - 1], values[(random() >> 32) * count >> 32]);
}

}  // namespace

void resample(const InformationTerms& terms, const Variable& x, const double* weights,
              const Rearrangement& order, std::size_t count, double* means, Runtime& runtime) {
  constexpr double kRowNanoseconds = 1000;
  const std::size_t n = x.values.rows;
  const std::size_t d = x.values.columns;
  const double total =
      weights == nullptr ? static_cast<double>(n) : std::accumulate(weights, weights + n, 0.0);
  runtime.for_each_with_state(count, kRowNanoseconds * static_cast<double>(n * count), [&] {
    return
        [&, rows = std::vector<Row>(n), moved = std::vector<double>(n * d),
         values = std::vector<double>(n), radii = std::vector<double>(n)](std::size_t i) mutable {
          order(i, rows);
          for (std::size_t row = 0; row < n; ++row)
            std::copy_n(x.values[rows[row]], d, &moved[row * d]);
          Runtime one_thread(
              {[] { return std::size_t{1}; }, [&](double /*done*/) { runtime.checkpoint(); }});
          terms.write({{moved.data(), n, d}, x.periods}, values.data(), radii.data(), one_thread);
          means[i] = sum_of(n,
                            [&](std::size_t row) {
                              return weights == nullptr ? values[row] : weights[row] * values[row];
                            }) /
                     total;
        };
  });
}

Rearrangement shifting(const std::vector<std::size_t>& shifts) {
  return [shifts](std::size_t i, std::vector<Row>& rows) {
    std::iota(rows.begin(), rows.end(), Row{0});
    std::rotate(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(shifts[i] % rows.size()),
                rows.end());
  };
}

Rearrangement permuting(const std::int64_t* strata, std::size_t n, std::uint64_t seed) {
  std::vector<Row> by_stratum(n);
  std::iota(by_stratum.begin(), by_stratum.end(), Row{0});
  std::sort(by_stratum.begin(), by_stratum.end(),
            [&](Row a, Row b) { return std::pair(strata[a], a) < std::pair(strata[b], b); });
  return [=](std::size_t i, std::vector<Row>& rows) {
    std::mt19937_64 random(seed + i);
    std::vector<Row> shuffled = by_stratum;
    for (std::size_t begin = 0, end = 0; begin < n; begin = end) {
      while (end < n && strata[by_stratum[end]] == strata[by_stratum[begin]]) ++end;
      shuffle(&shuffled[begin], end - begin, random);
    }
    for (std::size_t j = 0; j < n; ++j) rows[by_stratum[j]] = shuffled[j];
  };
}

Rearrangement permuting_locally(const std::int64_t* donors, std::size_t count, std::uint64_t seed) {
  return [=](std::size_t i, std::vector<Row>& rows) {
    std::mt19937_64 random(seed + i);
    std::vector<Row> turns(rows.size());
    std::iota(turns.begin(), turns.end(), Row{0});
    shuffle(turns.data(), turns.size(), random);
    std::vector<bool> has_given(rows.size());
    std::vector<Row> own(count);
    for (const Row row : turns) {
      for (std::size_t j = 0; j < count; ++j) own[j] = static_cast<Row>(donors[row * count + j]);
      shuffle(own.data(), count, random);
      rows[row] =
          *std::find_if(own.begin(), own.end() - 1, [&](Row donor) { return !has_given[donor]; });
      has_given[rows[row]] = true;
    }
  };
}

}  // namespace nearstat
