// The filter's bounds themselves, for every pair of a point and a query: lower <= true <= upper.
// The kernels are compiled here in portable code, with the layout of AVX-512.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <tuple>
#include <utility>

#include "index/tiles.hpp"
#include "runtime/isa.hpp"
#include "search/searcher.hpp"
#include "support.hpp"

#define NEARSTAT_TARGET under_test
#define NEARSTAT_EMULATED
#include "search/kernels/filter.hpp"

using namespace nearstat;
using namespace nearstat::under_test;

namespace {

constexpr std::size_t kRows = 700;

struct Slack {
  double least = kInfinity;  // Of (true - lower) / (upper - lower), which shows a loose bound.
  std::size_t pairs = 0;
};

void check_query(const Index& index, const Tiles& tiles, const double* query, Slack& slack) {
  const std::size_t d = index.dimension();
  std::vector<double> padded(tiles.padded_dimension());
  std::copy_n(query, d, padded.begin());
  std::vector<double> point(d);
  TileFilter filter(tiles);
  Survivors survivors;
  Runtime runtime;
  Work work(runtime);
  for (std::size_t id = 0; id < tiles.list().size(); ++id) {
    const Tile& tile = tiles.list()[id];
    filter.start(id, 1);
    filter.offer(0, padded.data(), kInfinity);
    filter.quantise_members();
    filter.sweep(0, tile.panels(), work, [&](std::size_t /*first*/, unsigned /*hits*/) {
      survivors.reset(1);
      filter.keep(0, filter.passed(0), survivors);
      for (std::size_t i = 0; i < survivors.size; ++i, ++slack.pairs) {
        index.copy_point(survivors.slots[i], point.data());
        double key = 0;
        for (std::size_t j = 0; j < d; ++j) key += (point[j] - query[j]) * (point[j] - query[j]);
        CHECK(survivors.lower[i] <= key && key <= survivors.upper[i]);
        slack.least = std::min(
            slack.least, (key - survivors.lower[i]) / (survivors.upper[i] - survivors.lower[i]));
      }
    });
  }
}

template <class Draw>
double least_slack(std::size_t d, bool in_bytes, const Draw& draw) {
  const std::size_t n = kRows;
  const std::size_t m = 60;
  std::vector<double> values((n + m) * d);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = draw(i / d);
  Runtime runtime;
  const Index index({values.data(), n, d}, Space(2), runtime);
  const Tiles tiles(index, 1, runtime, in_bytes);
  Slack slack;
  // The last few rows of the data are queries too.
  for (std::size_t row = n - 5; row < n + m; ++row)
    check_query(index, tiles, &values[row * d], slack);
  CHECK(slack.pairs == n * (m + 5));
  return slack.least;
}

// Bytes would blur the other axes' share of every distance beside one that dominates.
void check_precision(std::mt19937& random) {
  const std::size_t n = 20'000;
  const std::size_t d = 256;
  std::normal_distribution<double> normal;
  for (const auto& [first_scale, k, pays] :
       {std::tuple(1.0, 10U, true), {1.0, 1000U, false}, {300.0, 10U, false}}) {
    std::vector<double> values(n * d);
    for (std::size_t i = 0; i < n * d; ++i)
      values[i] = normal(random) * (i % d == 0 ? first_scale : 1);
    Runtime runtime;
    const Index index({values.data(), n, d}, Space(2), runtime);
    CHECK(Tiles(index, k, runtime).are_bytes() == (pays && has_byte_products()));
  }
}

}  // namespace

int main() {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  check_precision(random);
  std::normal_distribution<double> normal;
  for (const auto& [axes, in_bytes] : {std::pair(2, false),
                                       {3, false},
                                       {9, false},
                                       {130, false},
                                       {2, true},
                                       {9, true},
                                       {130, true}}) {
    const auto d = static_cast<std::size_t>(axes);
    const double least = least_slack(d, in_bytes, [&](std::size_t) { return normal(random); });
    CHECK(d > 3 || least < 0.2);
    for (const double scale : {1e-135, 1e140}) {
      least_slack(d, in_bytes, [&](std::size_t) { return scale * normal(random); });
    }
    for (const double away : {1e3, 1e6, 1e10}) {
      least_slack(d, in_bytes,
                  [&](std::size_t row) { return normal(random) + (row < kRows ? 0 : away); });
    }
    least_slack(d, in_bytes, [&](std::size_t) { return normal(random) / normal(random); });
    least_slack(d, in_bytes, [&](std::size_t) { return 1e12 + normal(random); });
    least_slack(d, in_bytes, [&](std::size_t) { return static_cast<double>(random() % 2); });
    least_slack(d, in_bytes, [&](std::size_t row) {
      return static_cast<double>(row % 5) * 1e7 + 1e-4 * normal(random);
    });
    least_slack(d, in_bytes, [&](std::size_t row) {
      return normal(random) * std::pow(10.0, static_cast<double>(row % 31) * 12 - 220);
    });
  }
}
