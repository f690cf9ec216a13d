#include "index/routing.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {
namespace {

// Fewer rows take so few steps that a grid saves nothing.
constexpr std::size_t kLeastGridRows = 384;
// The grid stays in the cache.
constexpr std::size_t kMostGridCells = 1 << 17;
// Rows ahead, which is about as long as a fetch from memory takes.
constexpr std::size_t kLookAhead = 32;

}  // namespace

Router::Router(const std::vector<Cut>& cuts, const Box& box, std::size_t row_count) : cuts_(cuts) {
  const std::size_t d = box.dimension();
  if (d < 2 || d > kMostGridAxes || row_count < kLeastGridRows || cuts.size() == 1) return;
  Corner sides{1, 1, 1, 1};
  for (std::size_t cells = 1; cells < std::min(row_count, kMostGridCells); cells *= 2) {
    std::size_t widest = 0;
    for (std::size_t j = 1; j < d; ++j) {
      if (box.width(j) / sides[j] > box.width(widest) / sides[widest]) widest = j;
    }
    sides[widest] *= 2;
  }
  std::uint32_t cells = 1;
  for (std::size_t j = 0; j < d; ++j) {
    steps_[j] = {box.low(j), sides[j] == 1 ? 0 : sides[j] / box.width(j), sides[j] - 1.0};
    if (!std::isfinite(steps_[j].per_unit)) return;
    strides_[j] = cells;
    cells *= sides[j];
  }
  grid_.resize(cells);
  fill(0, {}, sides);
}

// The node's box is the cells from `low` up to `high`.
void Router::fill(std::uint32_t node, Corner low, Corner high) {
  const Cut& cut = cuts_[node];
  if (cut.below != node && high[cut.axis] - low[cut.axis] > 1) {
    const Steps& steps = steps_[cut.axis];
    const std::uint32_t line = std::clamp(steps.of(cut.threshold + 0.5 / steps.per_unit),
                                          low[cut.axis] + 1, high[cut.axis] - 1);
    Corner middle = high;
    middle[cut.axis] = line;
    fill(cut.below, low, middle);
    low[cut.axis] = line;
    return fill(cut.below + 1, low, high);
  }
  while (cuts_[node].below != node) node = cuts_[node].below;
  for (std::size_t w = low[3]; w < high[3]; ++w) {
    for (std::size_t z = low[2]; z < high[2]; ++z) {
      for (std::size_t y = low[1]; y < high[1]; ++y) {
        std::uint16_t* run = &grid_[w * strides_[3] + z * strides_[2] + y * strides_[1]];
        std::fill(run + low[0], run + high[0], static_cast<std::uint16_t>(node));
      }
    }
  }
}

// Several rows descend at once, which hides the latency of each step.
template <class Rows>
void Router::walk(const Rows& table, const Row* rows, std::size_t count,
                  std::uint16_t* ends) const {
  constexpr std::size_t kAtOnce = 16;
  for (std::size_t first = 0; first < count; first += kAtOnce) {
    std::array<decltype(table[0]), kAtOnce> point{};
    std::array<std::uint32_t, kAtOnce> at{};
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      point[i] = table[rows[std::min(first + i, count - 1)]];
      table.prefetch(rows[std::min(first + i + kLookAhead, count - 1)]);
    }
    for (std::uint32_t moving = 1; moving != 0;) {
      moving = 0;
      for (std::size_t i = 0; i < kAtOnce; ++i) {
        const Cut& cut = cuts_[at[i]];
        at[i] = cut.below + (point[i][cut.axis] > cut.threshold ? 1 : 0);
        moving |= cuts_[at[i]].below ^ at[i];
      }
    }
    std::copy_n(at.begin(), std::min(kAtOnce, count - first), ends + first);
  }
}

template <std::size_t D, class Value>
void Router::look_up(const Value* values, const Row* rows, std::size_t count,
                     std::uint16_t* ends) const {
  const auto steps = steps_;
  const Corner strides = strides_;
  const std::uint16_t* grid = grid_.data();
  for (std::size_t i = 0; i < count; ++i) {
    const Value* upcoming = values + D * rows[std::min(i + kLookAhead, count - 1)];
    __builtin_prefetch(upcoming);
    __builtin_prefetch(upcoming + D - 1);
    std::uint32_t cell = 0;
    for (std::size_t j = 0; j < D; ++j) cell += steps[j].of(values[D * rows[i] + j]) * strides[j];
    ends[i] = grid[cell];
  }
}

void Router::route(const Coordinates& points, const Row* rows, std::size_t count,
                   std::uint16_t* ends) const {
  if (grid_.empty())
    return points.visit([&](const auto& table) { walk(table, rows, count, ends); });
  // Rows with so few axes are never mapped.
  points.given().visit([&](const auto& table) {
    if (table.columns == 2) return look_up<2>(table.data, rows, count, ends);
    if (table.columns == 3) return look_up<3>(table.data, rows, count, ends);
    look_up<4>(table.data, rows, count, ends);
  });
}

}  // namespace nearstat
