#include "index/routing.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace nearstat {
namespace {

// Fewer rows take so few steps that a grid saves nothing.
constexpr std::size_t kLeastGridRows = 384;
// The grid stays in the cache.
constexpr std::size_t kMostGridCells = 1 << 17;
// A run of cells is filled by whole vectors. What they overwrite is filled later, or is padding.
constexpr std::uint32_t kFilledAtOnce = 8;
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
    steps_[j] = {box.low(j), sides[j] == 1 ? 0 : sides[j] / box.width(j),
                 static_cast<std::int32_t>(sides[j] - 1)};
    if (!std::isfinite(steps_[j].per_unit)) return;
    strides_[j] = cells;
    cells *= sides[j] + (j == 0 ? kFilledAtOnce - 1 : 0);
  }
  grid_ = Buffer<std::uint16_t>(cells);
  Corner origin{};
  fill(0, origin, sides);
}

// The node's box is the cells from `low` up to `high`.
void Router::fill(std::uint32_t node, Corner& low, Corner& high) {
  const Cut& cut = cuts_[node];
  if (cut.below != node && high[cut.axis] - low[cut.axis] > 1) {
    const Steps& steps = steps_[cut.axis];
    const std::uint32_t line = std::clamp(steps.of(cut.threshold + 0.5 / steps.per_unit),
                                          low[cut.axis] + 1, high[cut.axis] - 1);
    const std::uint32_t end = std::exchange(high[cut.axis], line);
    fill(cut.below, low, high);
    high[cut.axis] = end;
    const std::uint32_t start = std::exchange(low[cut.axis], line);
    fill(cut.below + 1, low, high);
    low[cut.axis] = start;
    return;
  }
  while (cuts_[node].below != node) node = cuts_[node].below;
  for (std::size_t w = low[3]; w < high[3]; ++w) {
    for (std::size_t z = low[2]; z < high[2]; ++z) {
      for (std::size_t y = low[1]; y < high[1]; ++y) {
        std::uint16_t* run = &grid_[w * strides_[3] + z * strides_[2] + y * strides_[1]];
        for (std::size_t x = low[0]; x < high[0]; x += kFilledAtOnce)
          std::fill_n(run + x, kFilledAtOnce, static_cast<std::uint16_t>(node));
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
void Router::look_up(const Value* values, const Row* rows, std::size_t count, std::uint16_t* ends,
                     Slot* arrivals) const {
  for_each_cell<D>(
      values, [=](std::size_t i) { return rows[i]; }, count, steps_.data(),
      [strides = strides_](std::size_t axis, std::uint32_t step) { return step * strides[axis]; },
      [=, grid = grid_.data()](std::size_t i, std::uint32_t place) {
        ++arrivals[ends[i] = grid[place]];
      });
}

void Router::route(const Coordinates& points, const Row* rows, std::size_t count,
                   std::uint16_t* ends, Slot* arrivals) const {
  if (grid_.size() == 0) {
    points.visit([&](const auto& table) { walk(table, rows, count, ends); });
    for (std::size_t i = 0; i < count; ++i) ++arrivals[ends[i]];
    return;
  }
  // Rows with so few axes are never mapped.
  points.given().visit([&](const auto& table) {
    if (table.columns == 2) return look_up<2>(table.data, rows, count, ends, arrivals);
    if (table.columns == 3) return look_up<3>(table.data, rows, count, ends, arrivals);
    look_up<4>(table.data, rows, count, ends, arrivals);
  });
}

}  // namespace nearstat
