#include "index/index.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "index/partition.hpp"
#include "index/tiles.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kLineLeafSize = 64;

// Boxes prune less as the dimension grows, so fewer and larger leaves pay.
std::size_t leaf_size_for(std::size_t dimension) {
  if (dimension == 1) return kLineLeafSize;
  if (dimension <= 4) return 64;
  return dimension <= 32 ? 96 : 192;
}

// A stable sort of one leaf. Positions in single precision are ranked by counting, which vectorises
// and does not branch. They never invert the order, and insertion settles those that coincide.
void sort_on_line(const double* x, Row* rows, std::size_t size) {
  std::array<Row, kLineLeafSize> unsorted{};
  std::array<float, kLineLeafSize> positions{};
  std::array<std::int32_t, kLineLeafSize> ranks{};
  for (std::size_t i = 0; i < size; ++i) {
    unsorted[i] = rows[i];
    positions[i] = static_cast<float>(std::clamp(x[rows[i]] - x[rows[0]], -1e38, 1e38));
  }
  constexpr std::size_t kAtOnce = 16;
  for (std::size_t first = 0; first < size; first += kAtOnce) {
    for (std::size_t j = 0; j < size; ++j) {
      for (std::size_t i = first; i < first + kAtOnce; ++i) {
        ranks[i] += positions[j] < positions[i] ? 1 : 0;
      }
    }
  }
  std::array<std::uint8_t, kLineLeafSize> taken{};
  for (std::size_t i = 0; i < size; ++i) {
    Row* first = rows + ranks[i];
    Row* place = first + taken[static_cast<std::size_t>(ranks[i])]++;
    for (; place > first && x[unsorted[i]] < x[place[-1]]; --place) place[0] = place[-1];
    *place = unsorted[i];
  }
}

void check_shape(const Matrix& points) {
  if (points.rows == 0 || points.rows > kMaxRows || points.columns == 0 ||
      points.columns > kMaxColumns) {
    throw std::invalid_argument("X has shape (" + std::to_string(points.rows) + ", " +
                                std::to_string(points.columns) + "), but it needs 1 to " +
                                std::to_string(kMaxRows) + " rows and 1 to " +
                                std::to_string(kMaxColumns) + " columns.");
  }
}

// Which cells become nodes. Working upwards, a cell is closed only when its parent could not hold
// its children, which keeps the nodes full.
std::vector<bool> cells_to_close(const std::vector<Cell>& cells) {
  std::vector<bool> closed(cells.size());
  std::vector<std::uint8_t> width(cells.size(), 1);
  for (std::size_t id = cells.size(); id-- > 0;) {
    if (cells[id].is_leaf()) continue;
    const std::size_t left = cells[id].left;
    while (std::size_t{width[left]} + width[left + 1] > kLanes) {
      const std::size_t wider = width[left] >= width[left + 1] ? left : left + 1;
      closed[wider] = true;
      width[wider] = 1;
    }
    width[id] = static_cast<std::uint8_t>(width[left] + width[left + 1]);
  }
  return closed;
}

}  // namespace

Index::Index(const Matrix& points, Space space, Runtime& runtime)
    : dimension_(points.columns),
      space_(std::move(space)),
      leaf_size_(leaf_size_for(points.columns)) {
  check_shape(points);
  if (space_.is_periodic() && space_.periods().size() != dimension_) {
    throw std::invalid_argument("There must be one period for each column.");
  }
  extremes_ = find_extremes(points, "X", runtime);

  const std::size_t block_size = kLanes * dimension_;
  points_ = Buffer<double>((points.rows + kLanes - 1) / kLanes * block_size);
  std::fill_n(points_.data() + points_.size() - block_size, block_size, 0.0);
  Partition tree = partition(points, leaf_size_, runtime,
                             [&](const Cell& leaf, Row* rows) { store_leaf(points, leaf, rows); });
  rows_ = std::move(tree.rows);

  fold(tree.cells);
  boxes_ = Buffer<double>(nodes_.size() * 2 * block_size);
  runtime.for_pieces(nodes_.size(), static_cast<double>(4 * leaf_size_ * dimension_),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t id = begin; id < end; ++id) bound_leaves(id);
                     });
  for (std::size_t id = nodes_.size(); id-- > 0;) bound_subtrees(id);
}

void Index::store_leaf(const Matrix& points, const Cell& leaf, Row* rows) {
  if (dimension_ == 1 && !leaf.copies) sort_on_line(points.data, rows + leaf.begin, leaf.size());
  for (std::size_t slot = leaf.begin; slot < leaf.end; ++slot) {
    const double* point = points[rows[slot]];
    double* lane = points_.data() + slot / kLanes * kLanes * dimension_ + slot % kLanes;
    for (std::size_t j = 0; j < dimension_; ++j) lane[j * kLanes] = point[j];
  }
}

void Index::fold(const std::vector<Cell>& cells) {
  const std::vector<bool> closed = cells_to_close(cells);
  nodes_.resize(static_cast<std::size_t>(std::count(closed.begin(), closed.end(), true)) + 1);
  std::uint32_t last_id = 0;
  const auto add = [&](const auto& self, Node& node, std::size_t id) -> void {
    const Cell& cell = cells[id];
    Node* parent = &node;
    if (cell.is_leaf() || closed[id]) {
      const std::uint32_t lane = node.count++;
      node.start[lane] = cell.begin;
      node.start[lane + 1] = cell.end;
      if (cell.is_leaf()) {
        (cell.copies ? node.copies : node.leaves) |= 1U << lane;
        return;
      }
      node.subtrees |= 1U << lane;
      node.child[lane] = ++last_id;
      parent = &nodes_[last_id];
    }
    self(self, *parent, cell.left);
    self(self, *parent, cell.left + 1);
  };
  add(add, nodes_[0], 0);
}

void Index::bound_leaves(std::size_t id) {
  Node& node = nodes_[id];
  double* box = writable_boxes(id);
  std::fill_n(box, 2 * kLanes * dimension_, kInfinity);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    if (node.is_subtree(lane)) continue;
    const std::size_t begin = node.start[lane];
    const std::size_t end = node.is_copies(lane) ? begin + 1 : node.start[lane + 1];
    node.first_row[lane] = *std::min_element(rows() + begin, rows() + end);
    const std::size_t first = begin / kLanes;
    const std::size_t last = (end - 1) / kLanes;
    // The two end blocks are shared with other leaves. Their lanes are clamped into this one.
    std::array<std::size_t, kLanes> head{};
    std::array<std::size_t, kLanes> tail{};
    for (std::size_t i = 0; i < kLanes; ++i) {
      head[i] = std::clamp(first * kLanes + i, begin, end - 1) % kLanes;
      tail[i] = std::clamp(last * kLanes + i, begin, end - 1) % kLanes;
    }
    for (std::size_t j = 0; j < dimension_; ++j) {
      std::array<double, kLanes> low{};
      std::array<double, kLanes> high{};
      for (std::size_t i = 0; i < kLanes; ++i) {
        const double a = block(first)[j * kLanes + head[i]];
        const double b = block(last)[j * kLanes + tail[i]];
        low[i] = std::min(a, b);
        high[i] = std::max(a, b);
      }
      for (std::size_t b = first + 1; b < last; ++b) {
        for (std::size_t i = 0; i < kLanes; ++i) {
          low[i] = std::min(low[i], block(b)[j * kLanes + i]);
          high[i] = std::max(high[i], block(b)[j * kLanes + i]);
        }
      }
      for (std::size_t i = 1; i < kLanes; ++i) {
        low[0] = std::min(low[0], low[i]);
        high[0] = std::max(high[0], high[i]);
      }
      box[2 * j * kLanes + lane] = low[0];
      box[(2 * j + 1) * kLanes + lane] = high[0];
    }
  }
}

void Index::bound_subtrees(std::size_t id) {
  Node& node = nodes_[id];
  double* box = writable_boxes(id);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    if (!node.is_subtree(lane)) continue;
    const std::size_t child_id = node.child[lane];
    const Node& child = nodes_[child_id];
    node.first_row[lane] =
        *std::min_element(child.first_row.begin(), child.first_row.begin() + child.count);
    for (std::size_t j = 0; j < dimension_; ++j) {
      const double* low = boxes(child_id) + 2 * j * kLanes;
      const double* high = low + kLanes;
      box[2 * j * kLanes + lane] = *std::min_element(low, low + child.count);
      box[(2 * j + 1) * kLanes + lane] = *std::max_element(high, high + child.count);
    }
  }
}

void Index::copy_points(double* points, Runtime& runtime) const {
  runtime.for_pieces(size(), static_cast<double>(5 + dimension_),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t slot = begin; slot < end; ++slot) {
                         if (slot % 64 == 0)
                           runtime.checkpoint();  // Each write may fault in a huge page.
                         copy_point(static_cast<Slot>(slot), points + rows_[slot] * dimension_);
                       }
                     });
}

std::size_t Index::bytes() const {
  const std::shared_ptr<const Tiles> tiles = std::atomic_load(&tiles_);
  return rows_.bytes() + points_.bytes() + boxes_.bytes() + nodes_.size() * sizeof(Node) +
         (tiles ? tiles->bytes() : 0);
}

std::shared_ptr<const Tiles> Index::tiles(Runtime& runtime) const {
  // Two threads may both build it. A lock held that long could be inherited by a forked child.
  if (!has_tiles()) std::atomic_store(&tiles_, std::make_shared<const Tiles>(*this, runtime));
  return std::atomic_load(&tiles_);
}

}  // namespace nearstat
