#pragma once

#include <array>
#include <vector>

#include "index/box.hpp"
#include "index/cuts.hpp"
#include "index/grid.hpp"
#include "runtime/buffer.hpp"

namespace nearstat {

// Finds the end node of a tree of cuts that each row reaches.
//
// With few axes and many rows, every cut is first moved to the nearest line of a grid, so that one
// lookup replaces the walk. nanoflann cuts at midpoints, most of which are such lines already. A
// cut that is too fine for the grid is dropped, and the rows that it would part are cut again
// later.
class Router {
 public:
  // `box` is that of the sample on which the cuts were chosen.
  Router(const std::vector<Cut>& cuts, const Box& box, std::size_t row_count);

  // The rows ascend. It adds one to `arrivals` for each row, at its end node.
  void route(const Coordinates& points, const Row* rows, std::size_t count, std::uint16_t* ends,
             Slot* arrivals) const;

 private:
  static constexpr std::size_t kMostGridAxes = 4;
  using Corner = std::array<std::uint32_t, kMostGridAxes>;

  void fill(std::uint32_t node, Corner& low, Corner& high);
  template <class Rows>
  void walk(const Rows& table, const Row* rows, std::size_t count, std::uint16_t* ends) const;
  template <std::size_t D, class Value>
  void look_up(const Value* values, const Row* rows, std::size_t count, std::uint16_t* ends,
               Slot* arrivals) const;

  const std::vector<Cut>& cuts_;
  std::array<Steps, kMostGridAxes> steps_;
  Corner strides_{};
  Buffer<std::uint16_t> grid_;  // Each cell's end node; empty if there is no grid.
};

}  // namespace nearstat
