#include "estimators/ties.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {
namespace {

// One stretch of slots is looked at for this many rows, which costs about a hundredth of the build.
constexpr std::size_t kRowsToStretch = 4096;
constexpr std::size_t kLeastStretches = 4;
constexpr std::size_t kStretch = 40;
constexpr std::size_t kLargestSet = 400;

std::vector<Row> thinned(const Ball& ball, const Row* rows) {
  const std::size_t step = (ball.size + kLargestSet - 1) / kLargestSet;
  std::vector<Row> kept;
  std::size_t passed = 0;
  ball.for_each_loose_slot([&](Slot slot) {
    if (passed++ % step == 0) kept.push_back(rows[slot]);
  });
  for (const Ball::Run run : ball.runs) {
    for (std::size_t slot = run.begin; slot < run.end; slot += step) kept.push_back(rows[slot]);
  }
  return kept;
}

// Whether two of some slots are equally far from the middle one.
bool tie_about_middle(const Index& index, std::size_t begin, std::size_t end) {
  const double p = index.space().p();
  std::vector<double> centre(index.dimension());
  std::vector<double> point(index.dimension());
  index.copy_point(static_cast<Slot>((begin + end) / 2), centre.data());
  std::array<double, kStretch> keys{};
  for (std::size_t i = 0; i < end - begin; ++i) {
    index.copy_point(static_cast<Slot>(begin + i), point.data());
    double key = 0;
    for (std::size_t j = 0; j < point.size(); ++j) {
      const double gap = std::abs(point[j] - centre[j]);
      key = std::isinf(p) ? std::max(key, gap) : key + (p == 1 ? gap : gap * gap);
    }
    if (std::count(keys.data(), keys.data() + i, key) > 0) return true;
    keys[i] = key;
  }
  return false;
}

}  // namespace

std::size_t heavily_tied_rows(const Index& index) {
  std::size_t rows = 0;
  for (std::size_t id = 0; id < index.node_count(); ++id) {
    const Node& node = index.node(id);
    for (std::size_t lane = 0; node.copies != 0 && lane < node.count; ++lane)
      rows += node.is_copies(lane) ? node.size(lane) : 0;
  }
  return rows;
}

bool has_ties(const Index& index, Runtime& runtime) {
  if (index.source() != nullptr || heavily_tied_rows(index) > 0) return true;
  const std::size_t n = index.size();
  const std::size_t stretches =
      std::min(std::max(n / kRowsToStretch, kLeastStretches), n / kStretch + 1);
  std::atomic<bool> found{false};
  const auto cost = static_cast<double>(kStretch * (30 + index.dimension()));
  runtime.for_pieces(stretches, cost, [&](std::size_t first, std::size_t last) {
    for (std::size_t stretch = first; stretch < last && !found; ++stretch) {
      const std::size_t begin = stretch * n / stretches;
      if (tie_about_middle(index, begin, std::min(begin + kStretch, n))) found = true;
    }
  });
  return found;
}

TiedSets tied_sets(Search& search, std::size_t k) {
  std::vector<std::vector<std::vector<Row>>> by_query(search.size());
  search.run({k, {}, true}, [&](Query query, const Found& found) {
    for_each_tie(found, [&](std::size_t first, std::size_t last, const Ball* rim) {
      if (rim != nullptr) return by_query[query.id].push_back(thinned(*rim, search.index().rows()));
      if (last - first < 2) return;
      std::vector<Row>& set = by_query[query.id].emplace_back();
      for (std::size_t rank = first; rank < last; ++rank) set.push_back(found.ranked[rank].row);
    });
  });
  TiedSets sets;
  std::vector<bool> used(search.index().size());
  for (std::vector<std::vector<Row>>& found : by_query) {
    for (std::vector<Row>& set : found) {
      set.erase(std::remove_if(set.begin(), set.end(), [&](Row row) { return used[row]; }),
                set.end());
      if (set.size() < 2) continue;
      std::sort(set.begin(), set.end());
      for (const Row row : set) used[row] = true;
      sets.rows.insert(sets.rows.end(), set.begin(), set.end());
      sets.sizes.push_back(static_cast<std::int64_t>(set.size()));
    }
  }
  return sets;
}

}  // namespace nearstat
