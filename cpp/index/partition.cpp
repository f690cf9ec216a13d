#include "index/partition.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>

#include "index/routing.hpp"

namespace nearstat {
namespace {

// Past this depth cells are halved at a median, which bounds the depth of any tree.
constexpr int kMedianDepth = 80;
// A sample has this many points for each full leaf, and nanoflann cuts it down to half as many. So
// most cells that would overflow a leaf are cut, and those that need not be are joined again.
constexpr std::size_t kSamplePerLeaf = 4;
// A cell too large for such a sample is first cut coarsely, since many small cells cost more to cut
// than a few large ones.
constexpr std::size_t kRowsToCoarseSample = 1024;
constexpr std::size_t kLeastCoarseSample = 32;
// Rows that one task routes. Wide ones wait for memory at every cut, and so take longer.
constexpr std::size_t kRoutingPiece = 1 << 13;
constexpr std::size_t kMostSlowdown = 8;

struct OpenCell {
  std::uint32_t id;
  int depth;
};

class Splitter {
 public:
  Splitter(const Coordinates& points, std::size_t leaf_size, Row* rows)
      : points_(points),
        leaf_size_(leaf_size),
        rows_(rows),
        moved_(points.rows()),
        destination_(points.rows()) {}

  // Grows a subtree under `open`, and appends its leaves to `opened`. Returns false if the cell is
  // a leaf for good. Calls for different cells may run at once, each with a runtime of its own.
  bool split(OpenCell open, std::vector<Cell>& cells, std::vector<OpenCell>& opened,
             Runtime& runtime) {
    const Cell cell = cells[open.id];
    if (cell.size() <= leaf_size_) return false;
    const Row* other = first_other_point(cell);
    if (other == rows_ + cell.end) {
      cells[open.id].copies = true;
      return false;
    }
    if (open.depth >= kMedianDepth || !split_by_cuts(open, *other, cells, opened, runtime)) {
      const std::size_t axis = Box(points_, draw_sample(cell, *other)).widest_axes(1)[0];
      const Slot middle = halve(cell, axis, runtime);
      const auto left = add_children(cells, open.id, middle);
      for (const std::uint32_t id : {left, left + 1}) opened.push_back({id, open.depth + 1});
    }
    return true;
  }

 private:
  const Row* first_other_point(const Cell& cell) const {
    return points_.visit([&](const auto& table) {
      const auto first = table[rows_[cell.begin]];
      return std::find_if(rows_ + cell.begin, rows_ + cell.end, [&](Row row) {
        for (std::size_t j = 0; j < points_.columns(); ++j) {
          if (table[row][j] != first[j]) return true;
        }
        return false;
      });
    });
  }

  // It holds two distinct points.
  std::vector<Row> draw_sample(const Cell& cell, Row other) const {
    std::size_t count = std::max(cell.size() * kSamplePerLeaf / leaf_size_, kSamplePerLeaf + 1);
    if (count > kMaxSample)
      count = std::clamp(cell.size() / kRowsToCoarseSample, kLeastCoarseSample, kMaxSample);
    std::vector<Row> sample(count);
    for (std::size_t i = 0; i < count; ++i) {
      sample[i] = rows_[cell.begin + spread_position(i, count, cell.size())];
    }
    sample.back() = other;
    return sample;
  }

  // A stable counting sort of the cell's rows by the end node that each reaches.
  bool split_by_cuts(OpenCell open, Row other, std::vector<Cell>& cells,
                     std::vector<OpenCell>& opened, Runtime& runtime) {
    const Cell cell = cells[open.id];
    const std::vector<Row> sample = draw_sample(cell, other);
    const Box box(points_, sample);
    const std::vector<Cut> cuts = choose_cuts(points_, sample, box, kSamplePerLeaf / 2);
    const Router router(cuts, box, cell.size());
    const std::size_t nodes = cuts.size();
    const std::size_t slowdown = std::min(points_.columns() / 8 + 1, kMostSlowdown);
    const std::size_t length = kRoutingPiece / slowdown;
    const std::size_t pieces = (cell.size() + length - 1) / length;
    const auto for_pieces = [&](double row_nanoseconds, const auto& task) {
      const auto run = [&](std::size_t piece) {
        const std::size_t begin = cell.begin + piece * length;
        task(piece, begin, std::min<std::size_t>(cell.end, begin + length));
      };
      if (pieces == 1) return run(0);
      runtime.for_each(pieces, row_nanoseconds * static_cast<double>(cell.size()), run);
    };

    std::vector<Slot> counts(pieces * nodes);
    for_pieces(5 * static_cast<double>(slowdown),
               [&](std::size_t piece, std::size_t begin, std::size_t end) {
                 router.route(points_, rows_ + begin, end - begin, &destination_[begin],
                              &counts[piece * nodes]);
                 std::copy(rows_ + begin, rows_ + end, &moved_[begin]);
               });

    std::vector<Slot> sizes(nodes);
    for (std::size_t at = 0; at < counts.size(); at += nodes)
      std::transform(sizes.begin(), sizes.end(), &counts[at], sizes.begin(), std::plus());
    for (std::size_t node = nodes; node-- > 0;) {
      const std::uint32_t below = cuts[node].below;
      if (below != node) {
        sizes[node] = sizes[below] + sizes[below + 1];
      } else if (sizes[node] == cell.size()) {
        return false;
      }
    }

    std::vector<Slot> starts(nodes);
    std::vector<std::uint32_t> owner(nodes);
    std::iota(owner.begin(), owner.end(), 0U);
    starts[0] = cell.begin;
    // A subtree that fits in a leaf becomes one: all its end nodes share their owner's run.
    for (std::size_t node = 0; node < nodes; ++node) {
      const std::uint32_t below = cuts[node].below;
      if (below == node) continue;
      starts[below] = starts[node];
      starts[below + 1] = starts[node] + sizes[below];
      if (sizes[node] <= leaf_size_) owner[below] = owner[below + 1] = owner[node];
    }
    std::vector<std::uint32_t> joined;
    for (std::uint32_t node = 0; pieces > 1 && node < nodes; ++node) {
      if (owner[node] != node) joined.push_back(node);
    }
    // Each piece's counts become the slots at which its rows start.
    for (std::size_t at = 0; at < counts.size(); at += nodes) {
      Slot* own = &counts[at];
      for (const std::uint32_t node : joined) own[owner[node]] += own[node];
      for (std::size_t node = 0; node < nodes; ++node)
        own[node] = std::exchange(starts[node], starts[node] + own[node]);
    }
    for_pieces(2, [&](std::size_t piece, std::size_t begin, std::size_t end) {
      Slot* free_slot = &counts[piece * nodes];
      for (std::size_t i = begin; i < end; ++i) {
        rows_[free_slot[owner[destination_[i]]]++] = moved_[i];
      }
    });
    add_subtree(cuts, sizes, 0, open, cells, opened);
    return true;
  }

  void add_subtree(const std::vector<Cut>& cuts, const std::vector<Slot>& sizes, std::uint32_t node,
                   OpenCell open, std::vector<Cell>& cells, std::vector<OpenCell>& opened) const {
    const std::uint32_t below = cuts[node].below;
    if (below == node || sizes[node] <= leaf_size_) {
      opened.push_back(open);
    } else if (sizes[below] == 0 || sizes[below + 1] == 0) {
      add_subtree(cuts, sizes, sizes[below] == 0 ? below + 1 : below, open, cells, opened);
    } else {
      const auto left = add_children(cells, open.id, cells[open.id].begin + sizes[below]);
      add_subtree(cuts, sizes, below, {left, open.depth + 1}, cells, opened);
      add_subtree(cuts, sizes, below + 1, {left + 1, open.depth + 1}, cells, opened);
    }
  }

  static std::uint32_t add_children(std::vector<Cell>& cells, std::uint32_t parent, Slot middle) {
    const auto left = static_cast<std::uint32_t>(cells.size());
    cells[parent].left = left;
    cells.push_back({cells[parent].begin, middle});
    cells.push_back({middle, cells[parent].end});
    return left;
  }

  // A stable partition at the median of (coordinate, row). Returns the second half's first slot.
  Slot halve(const Cell& cell, std::size_t axis, Runtime& runtime) {
    const std::size_t size = cell.size();
    Row* rows = rows_ + cell.begin;
    Buffer<double> values(size);
    runtime.for_pieces(size, 5, [&](std::size_t begin, std::size_t end) {
      points_.visit([&](const auto& table) {
        for (std::size_t i = begin; i < end; ++i) values[i] = table[rows[i]][axis];
      });
    });
    std::vector<double> ordered(values.data(), values.data() + size);
    const auto middle = ordered.begin() + static_cast<std::ptrdiff_t>(size / 2);
    std::nth_element(ordered.begin(), middle, ordered.end());
    runtime.checkpoint();
    const double median = *middle;
    auto ties_left = std::count(ordered.begin(), middle, median);

    Row* moved = &moved_[cell.begin];
    std::array<Row*, 2> next{moved, moved + size / 2};
    for (std::size_t i = 0; i < size; ++i) {
      const bool first = values[i] == median ? ties_left-- > 0 : values[i] < median;
      *next[first ? 0 : 1]++ = rows[i];
    }
    std::copy_n(moved, size, rows);
    return static_cast<Slot>(cell.begin + size / 2);
  }

  const Coordinates& points_;
  std::size_t leaf_size_;
  Row* rows_;
  Buffer<Row> moved_;
  Buffer<std::uint16_t> destination_;
};

// Puts `subtree`, whose root is its first cell, in the place of the leaf `at`, and its other cells
// from `first` on.
void graft(std::vector<Cell>& cells, std::uint32_t at, std::vector<Cell> subtree,
           std::size_t first) {
  const auto shift = static_cast<std::uint32_t>(first - 1);
  for (Cell& cell : subtree) cell.left += cell.is_leaf() ? 0 : shift;
  cells[at] = subtree[0];
  std::copy(subtree.begin() + 1, subtree.end(), cells.data() + first);
}

}  // namespace

Partition partition(const Coordinates& points, std::size_t leaf_size, Runtime& runtime,
                    const LeafVisitor& visit_leaf) {
  Partition result{Buffer<Row>(points.rows()), {{0, static_cast<Slot>(points.rows())}}};
  Row* rows = result.rows.data();
  const auto nanoseconds = static_cast<double>(points.rows() * (10 + points.columns()));
  runtime.expect(nanoseconds);
  runtime.for_pieces(points.rows(), 0.5, [=](std::size_t begin, std::size_t end) {
    std::iota(rows + begin, rows + end, static_cast<Row>(begin));
  });
  Splitter splitter(points, leaf_size, rows);

  // Large cells are split one at a time by all threads, and the rest by one thread each.
  const std::size_t large = std::max(points.rows() / 16, 64 * leaf_size);
  std::vector<OpenCell> pending{{0, 0}};
  std::vector<OpenCell> tasks;
  while (!pending.empty()) {
    const OpenCell open = pending.back();
    pending.pop_back();
    runtime.checkpoint();
    if (result.cells[open.id].size() <= large ||
        !splitter.split(open, result.cells, pending, runtime)) {
      tasks.push_back(open);
    }
  }

  std::vector<std::vector<Cell>> subtrees(tasks.size());
  runtime.for_each(tasks.size(), nanoseconds, [&](std::size_t task) {
    Runtime one_thread;
    std::vector<Cell>& cells = subtrees[task];
    cells.push_back(result.cells[tasks[task].id]);
    std::vector<OpenCell> stack{{0, tasks[task].depth}};
    while (!stack.empty()) {
      const OpenCell open = stack.back();
      stack.pop_back();
      if (cells[open.id].size() * points.columns() > kRoutingPiece) runtime.checkpoint();
      if (!splitter.split(open, cells, stack, one_thread) && visit_leaf) {
        visit_leaf(cells[open.id], rows);
      }
    }
  });
  std::vector<std::size_t> firsts{result.cells.size()};
  for (const std::vector<Cell>& subtree : subtrees)
    firsts.push_back(firsts.back() + subtree.size() - 1);
  result.cells.resize(firsts.back());
  runtime.for_each(tasks.size(), 5 * static_cast<double>(firsts.back()), [&](std::size_t task) {
    graft(result.cells, tasks[task].id, std::move(subtrees[task]), firsts[task]);
  });
  return result;
}

}  // namespace nearstat
