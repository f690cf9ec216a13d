// The public header against brute force and closed forms.
#include <algorithm>
#include <cmath>
#include <nearstat.hpp>
#include <numeric>
#include <stdexcept>

#include "support.hpp"

using namespace nearstat;

namespace {

bool is_close(double a, double b) { return std::abs(a - b) < 1e-12; }

template <class Body>
bool is_refused(const Body& body) {
  try {
    body();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

void check_search_on_tied_rows() {
  const std::size_t n = 500;
  const std::size_t k = 7;
  const Sample sample(n, 2, 6, 1);
  const PointView points{sample.values.data(), n, 2};
  const KDTree tree(points, 1, 2);
  const QueryResult with_self = tree.query(points, k);
  const QueryResult without = tree.query_own_rows(k);
  const std::vector<std::int64_t> counts = tree.count_within(points, 0.25);
  for (std::size_t i = 0; i < n; ++i) {
    const auto distance = [&](std::int64_t row) {
      const double* other = sample.matrix[static_cast<std::size_t>(row)];
      return std::abs(other[0] - sample.matrix[i][0]) + std::abs(other[1] - sample.matrix[i][1]);
    };
    std::vector<std::int64_t> rows(n);
    std::iota(rows.begin(), rows.end(), 0);
    std::sort(rows.begin(), rows.end(), [&](std::int64_t a, std::int64_t b) {
      return std::pair(distance(a), a) < std::pair(distance(b), b);
    });
    CHECK(std::equal(&rows[0], &rows[k], &with_self.rows[i * k]));
    CHECK(with_self.distances[i * k + k - 1] == distance(rows[k - 1]));
    CHECK(counts[i] ==
          std::count_if(rows.begin(), rows.end(), [&](auto row) { return distance(row) <= 0.25; }));
    rows.erase(std::find(rows.begin(), rows.end(), static_cast<std::int64_t>(i)));
    CHECK(std::equal(&rows[0], &rows[k], &without.rows[i * k]));
  }
}

void check_estimates() {
  const double line[] = {0, 0, 0, 5};
  const KDTree tied({line, 4, 1});
  const PointView origin{line, 1, 1};
  const KNNRegressor regressor(tied, {1, 2, 6, 9});
  CHECK(is_close(regressor.predict(origin, 2)[0], 3));
  CHECK(is_close(regressor.predict(origin, 2, Ties::by_row)[0], 1.5));
  const Votes votes = KNNClassifier(tied, {0, 1, 1, 2}, 3).predict(origin, 2);
  CHECK(votes.winners[0] == 1 && is_close(votes.shares[0], 1.0 / 3) && votes.shares[2] == 0);

  // The corners of a square of side two: each is two from the next, and sqrt(2) from the centre.
  const double corners[] = {-1, -1, -1, 1, 1, -1, 1, 1};
  const PointView centre{line, 1, 2};
  const double pi = std::acos(-1.0);
  const KDTree round({corners, 4, 2});
  CHECK(is_close(round.log_density(centre, 2)[0], std::log(2 / (4 * 2 * pi))));
  CHECK(is_close(round.entropy(1), std::log(4 * pi) + 1 + 1.0 / 2 + 1.0 / 3));
  CHECK(is_close(KDTree({corners, 4, 2}, 1).log_density(centre, 4)[0], -std::log(8)));
  CHECK(is_close(KDTree({corners, 4, 2}, kInfinity).log_density(centre, 4)[0], -std::log(4)));

  CHECK(is_refused([&] { tied.entropy(2); }));
  CHECK(is_refused([&] { tied.query(centre, 1); }));
  CHECK(is_refused([&] { tied.query({nullptr, 1, 1}, 1); }));
  CHECK(is_refused([&] { tied.count_within(origin, -1); }));
  CHECK(is_refused([&] { tied.query_own_rows(4); }));
  CHECK(is_refused([&] { KDTree({line, 0, 1}); }));
  CHECK(is_refused([&] { KNNRegressor(tied, {1, 2}); }));
  CHECK(is_refused([&] { KNNRegressor(tied, {1, 2, 3, std::nan("")}); }));
  CHECK(is_refused([&] { KNNClassifier(tied, {0, 1, -1, 0}, 2); }));
  CHECK(is_refused([&] { KNNClassifier(tied, {0, 0, 0, 0}, 0); }));
  for (const std::size_t k : {std::size_t{0}, std::size_t{5}, SIZE_MAX}) {
    CHECK(is_refused([&] { tied.query(origin, k); }));
    CHECK(is_refused([&] { regressor.predict(origin, k); }));
    CHECK(is_refused([&] { round.log_density(centre, k); }));
    CHECK(is_refused([&] { round.entropy(k); }));
  }
}

}  // namespace

int main() {
  check_search_on_tied_rows();
  check_estimates();
}
