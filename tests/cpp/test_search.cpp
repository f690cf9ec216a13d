// Every strategy under every instruction set, on several threads, against a full sort.
#include <algorithm>
#include <cmath>
#include <string>

#include "estimators/queries.hpp"
#include "estimators/regression.hpp"
#include "estimators/risk.hpp"
#include "runtime/isa.hpp"
#include "support.hpp"

using namespace nearstat;

namespace {

using Ranking = std::vector<std::pair<double, std::size_t>>;

Ranking rank_all(const Matrix& points, const double* query, double p) {
  Ranking ranking;
  for (std::size_t row = 0; row < points.rows; ++row) {
    double key = 0;
    for (std::size_t j = 0; j < points.columns; ++j) {
      const double gap = std::abs(points[row][j] - query[j]);
      key = p == 2 ? key + gap * gap : std::max(key, gap);
    }
    ranking.emplace_back(p == 2 ? std::sqrt(key) : key, row);
  }
  std::sort(ranking.begin(), ranking.end());
  return ranking;
}

void check_reducers(Search& search, const Responses& y, const Labels& labels, std::size_t k,
                    const std::vector<Ranking>& expected) {
  const std::size_t m = search.size();
  std::vector<double> distances(m * k);
  std::vector<std::int64_t> rows(m * k);
  std::vector<double> radii(m);
  std::vector<double> means(m);
  std::vector<std::int64_t> counts(m);
  std::vector<std::int64_t> winners(m);
  WeightRule rule;
  rule.k = k;
  k_nearest(search, k, distances.data(), rows.data());
  kth_distances(search, {k}, radii.data());
  count_within(search, {radii.data(), m}, counts.data());
  regress(search, y, rule, means.data());
  classify(search, labels, rule, {}, winners.data(), nullptr);
  CHECK(label_risks(search, labels, {rule}, LabelLoss::zero_one, winners.data(), nullptr).risk[0] ==
        0);

  for (std::size_t i = 0; i < expected.size(); ++i) {
    std::size_t row_sum = 0;
    std::size_t odd = 0;
    for (std::size_t j = 0; j < k; ++j) {
      const auto [distance, row] = expected[i][j];
      CHECK(distances[i * k + j] == distance && rows[i * k + j] == static_cast<std::int64_t>(row));
      row_sum += row;
      odd += row % 2;
    }
    CHECK(radii[i] == expected[i][k - 1].first);
    CHECK(counts[i] == std::count_if(expected[i].begin(), expected[i].end(),
                                     [&](const auto& entry) { return entry.first <= radii[i]; }));
    CHECK(means[i] == static_cast<double>(row_sum) / static_cast<double>(k));
    CHECK(winners[i] == (2 * odd > k ? 1 : 0));
  }
}

void check_searches(std::size_t d, unsigned levels, double p) {
  const std::size_t n = 4500;
  const Sample points(n, d, levels, 1);
  const Sample queries(200, d, levels + 1, 2);
  std::vector<Ranking> expected;
  for (std::size_t i = 0; i < queries.matrix.rows; i++) {
    expected.push_back(rank_all(points.matrix, queries.matrix[i], p));
  }
  std::vector<double> values(n);
  std::vector<std::int64_t> codes(n);
  for (std::size_t row = 0; row < n; ++row) {
    values[row] = static_cast<double>(row);
    codes[row] = static_cast<std::int64_t>(row % 2);
  }

  Runtime runtime(3);
  const Index index(points.matrix, Space(p), runtime);
  const Responses y(index, {values.data(), n, 1}, nullptr, runtime);
  const Labels labels(codes.data(), index.rows(), n, 2, nullptr, runtime);
  const LeftOut none;
  const QuerySet query_set(index, queries.matrix, none, runtime);
  for (const std::string& isa : supported_isas()) {
    use_isa(isa);
    for (const Strategy strategy :
         {Strategy::automatic, Strategy::lanes, Strategy::shell, Strategy::scan, Strategy::clusters,
          Strategy::projection, Strategy::mutual}) {
      Search search(index, query_set, runtime, strategy);
      for (const std::size_t k : {1, 13, 400}) check_reducers(search, y, labels, k, expected);
    }
  }
}

void check_selection() {
  for (const std::string& isa : supported_isas()) {
    use_isa(isa);
    for (std::size_t count = 1; count < 150; count += 1 + count / 20) {
      const Sample values(count + kLanes, 1, count % 2 == 0 ? 5 : 1000, 3);
      std::vector<double> sorted(values.matrix[0], values.matrix[count]);
      std::sort(sorted.begin(), sorted.end());
      std::vector<double> scratch(3 * (count + kLanes));
      for (std::size_t k = 1; k <= count; ++k) {
        CHECK(kernels().kth_smallest(values.matrix.data, count, k, scratch.data()) ==
              sorted[k - 1]);
      }
    }
  }
}

}  // namespace

int main() {
  check_selection();
  for (const std::size_t d : {1, 2, 9}) {
    check_searches(d, 3, kInfinity);
    check_searches(d, 60, 2);
  }
}
