#pragma once

#include <functional>
#include <vector>

#include "index/direction.hpp"
#include "runtime/buffer.hpp"

namespace nearstat {

// A node of the binary tree: the slots [begin, end).
struct Cell {
  Slot begin = 0;
  Slot end = 0;
  std::uint32_t left = 0;  // Zero in a leaf. The right child follows the left one.
  bool copies = false;     // A leaf of any size whose points are all the same.

  std::size_t size() const { return end - begin; }
  bool is_leaf() const { return left == 0; }
};

// Rows in k-d tree order. Rows ascend within each leaf.
struct Partition {
  Buffer<Row> rows;
  std::vector<Cell> cells;  // The root is first, and children come after their parent.
};

// Called once for each leaf, from any thread, while its points are still in the cache.
using LeafVisitor = std::function<void(const Cell& leaf, const Row* rows)>;

// Splits the points until no leaf, other than one of copies, has more than `leaf_size` of them.
//
// nanoflann builds a tree on a sample, its cuts route all the rows, and each cell that is still too
// large is treated likewise. So nanoflann's work stays in the cache, the cells are independent
// tasks, and copies of a point stay together.
Partition partition(const Coordinates& points, std::size_t leaf_size, Runtime& runtime,
                    const LeafVisitor& visit_leaf = {});

}  // namespace nearstat
