#include <algorithm>
#include <cmath>

#include "index/curve.hpp"
#include "index/index.hpp"
#include "support.hpp"

using namespace nearstat;

namespace {

// Checks that each child's box and first row are exactly those of its points. Returns the depth.
std::size_t check_node(const Index& index, const Matrix& points, std::size_t id) {
  const Node& node = index.node(id);
  std::size_t depth = 0;
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    const Row* first = index.rows() + node.start[lane];
    const Row* last = index.rows() + node.start[lane + 1];
    CHECK(first < last && node.first_row[lane] == *std::min_element(first, last));
    for (std::size_t j = 0; j < points.columns; ++j) {
      const auto [low, high] = std::minmax_element(
          first, last, [&](Row a, Row b) { return points[a][j] < points[b][j]; });
      const double* box = index.boxes(id) + 2 * j * kLanes + lane;
      CHECK(box[0] == points[*low][j] && box[kLanes] == points[*high][j]);
      if (node.is_copies(lane)) CHECK(box[0] == box[kLanes]);
    }
    if (node.is_subtree(lane)) {
      depth = std::max(depth, check_node(index, points, node.child[lane]));
    } else if (node.is_copies(lane)) {
      CHECK(std::is_sorted(first, last));
    } else {
      CHECK(static_cast<std::size_t>(last - first) <= index.leaf_size());
    }
  }
  return depth + 1;
}

void check_index(const Sample& points) {
  Runtime one_thread;
  Runtime threads(3);
  const Index index(points.matrix, Space(2), threads);
  CHECK(check_node(index, points.matrix, 0) <= 64);

  std::vector<double> copy(points.values.size(), -1);
  index.copy_points(copy.data(), threads);
  CHECK(copy == points.values);
  const Row* rows = index.rows();
  CHECK(std::equal(rows, rows + index.size(), Index(points.matrix, Space(2), one_thread).rows()));
  if (index.dimension() > 1) return;
  CHECK(std::is_sorted(rows, rows + index.size(), [&](Row a, Row b) {
    return std::pair(points.values[a], a) < std::pair(points.values[b], b);
  }));
}

// A Hilbert curve steps from each cell of a grid to one beside it. This grid is not aligned with
// the curve's, so the steps are only short on average; in a random order they would be half a side.
void check_curve(std::size_t d, std::size_t side, double outlier) {
  const auto n = static_cast<std::size_t>(std::pow(side, d));
  std::vector<double> values(n * d);
  for (std::size_t row = 0; row < n; ++row) {
    for (std::size_t j = 0, cell = row * 7919 % n; j < d; ++j, cell /= side) {
      values[row * d + j] = static_cast<double>(cell % side);
    }
  }
  for (std::size_t row = 0; row < n; row += 20) values[row * d] += outlier;
  Runtime threads(3);
  const Buffer<Row> order = order_along_curve({values.data(), n, d}, threads);
  std::vector<int> visits(n);
  double length = 0;
  for (std::size_t i = 0; i < n; ++i) {
    ++visits.at(order[i]);
    for (std::size_t j = 0; i > 0 && j < d; ++j) {
      length += std::min(std::abs(values[order[i] * d + j] - values[order[i - 1] * d + j]), 100.0);
    }
  }
  CHECK(visits == std::vector<int>(n, 1));
  CHECK(length < 1.5 * static_cast<double>(n));
}

}  // namespace

int main() {
  for (const std::size_t d : {1, 2, 3, 4, 5, 40}) {
    for (const unsigned levels : {1U, 3U, 1U << 30}) {
      for (const std::size_t n : {1, 49, 3000}) check_index(Sample(n, d, levels, 1));
    }
    Sample geometric(5000, d, 2090, 2);
    for (double& value : geometric.values)
      value = std::ldexp(1, static_cast<int>(10 * value) - 1070);
    check_index(geometric);
  }
  for (const std::size_t d : {1, 2}) {
    Sample large(150'000, d, 1000, 3);
    check_index(large);
    for (double& value : large.values)
      value = value < 9 ? 0 * (value - 4) : static_cast<float>(value - 50);
    check_index(large);
  }
  check_curve(1, 20'000, 0);
  for (const double outlier : {0.0, 1e12}) {
    check_curve(2, 150, outlier);
    check_curve(3, 30, outlier);
    check_curve(4, 12, outlier);
  }
}
