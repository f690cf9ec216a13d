#include "index/index.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "index/extent.hpp"
#include "index/folding.hpp"
#include "index/sorting.hpp"
#include "index/tiles.hpp"
#include "runtime/wide.hpp"
#include "search/source.hpp"

namespace nearstat {
namespace {

// Enough for many threads to end together.
constexpr std::size_t kLeastTasks = 64;

// Boxes prune less as the dimension grows, so fewer and larger leaves pay.
std::size_t leaf_size_for(std::size_t dimension) {
  if (dimension <= 4) return 64;
  return dimension <= 32 ? 96 : 192;
}

// On a line there is no axis to choose: the sorted values are halved, between distinct ones.
template <class Value>
std::vector<Cell> halve_line(const Value* x, std::size_t size, std::size_t leaf_size) {
  std::vector<Cell> cells{{0, static_cast<Slot>(size)}};
  cells.reserve(4 * size / leaf_size);
  for (std::size_t id = 0; id < cells.size(); ++id) {
    const Cell cell = cells[id];
    if (cell.size() <= leaf_size) continue;
    auto middle = static_cast<Slot>(cell.begin + (cell.size() / leaf_size + 1) / 2 * leaf_size);
    if (x[middle - 1] == x[middle]) {
      const auto [first, last] = std::equal_range(x + cell.begin, x + cell.end, x[middle]);
      cells[id].copies = static_cast<std::size_t>(last - first) == cell.size();
      if (cells[id].copies) continue;
      middle = static_cast<Slot>((first - x - cell.begin > x + cell.end - last ? first : last) - x);
      middle = std::clamp(middle, cell.begin + 1, cell.end - 1);  // If the input was changing.
    }
    cells[id].left = static_cast<std::uint32_t>(cells.size());
    cells.push_back({cell.begin, middle});
    cells.push_back({middle, cell.end});
  }
  return cells;
}

template <std::size_t D, class Source, class Value>
void store_leaf(const Table<Source>& table, const Cell& leaf, const Row* rows, Value* values) {
  const std::size_t d = D == 0 ? table.columns : D;
  for (std::size_t slot = leaf.begin; slot < leaf.end;) {
    Value* lane = Blocks<Value>{values, d}.point(slot);
    if (D == 0 && slot % kLanes == 0 && slot + kLanes <= leaf.end) {
      // A whole block, written in order and read from eight places at once.
      std::array<const Source*, kLanes> points{};
      for (const Source*& point : points) point = table.data + d * rows[slot++];
      for (std::size_t j = 0; j < d; ++j) {
        std::array<Value, kLanes> column{};
        for (std::size_t i = 0; i < kLanes; ++i) column[i] = static_cast<Value>(points[i][j]);
        std::memcpy(lane + j * kLanes, column.data(), sizeof column);
      }
    } else {
      const Source* point = table.data + d * rows[slot++];
      for (std::size_t j = 0; j < d; ++j) lane[j * kLanes] = static_cast<Value>(point[j]);
    }
  }
}

template <class Source, class Value>
Partition arrange(const Coordinates& points, const Table<Source>& table, std::size_t leaf_size,
                  Value* values, Runtime& runtime) {
  if (table.columns == 1) {
    Buffer<Row> rows(table.rows);
    sort_with_rows(table.data, table.rows, values, rows.data(), runtime);
    return {std::move(rows), halve_line(values, table.rows, leaf_size)};
  }
  return partition(points, leaf_size, runtime, [&](const Cell& leaf, const Row* rows) {
    if (table.columns == 2) return store_leaf<2>(table, leaf, rows, values);
    if (table.columns == 3) return store_leaf<3>(table, leaf, rows, values);
    store_leaf<0>(table, leaf, rows, values);
  });
}

// Copies a wide leaf's rows, and calls bound(axis, least, greatest) with their coordinates.
// coordinates_of(i) gives the function that takes the i-th row's values to those.
template <class Source, class Value, class ByRow, class Bound>
void store_wide_leaf(const Table<Source>& table, const Row* rows, std::size_t count, Value* values,
                     const ByRow& coordinates_of, const Bound& bound) {
  using Coordinate = decltype(coordinates_of(0)(Value{}));
  const std::size_t d = table.columns;
  std::vector<Coordinate> least(d, std::numeric_limits<Coordinate>::infinity());
  std::vector<Coordinate> greatest(d, -least[0]);
  with_widest_vectors([=, low = least.data(), high = greatest.data()] {
    for (std::size_t i = 0; i < count; ++i) {
      const Source* row = table[rows[i]];
      prefetch_row(table[rows[std::min(i + 1, count - 1)]], d);
      const auto coordinate_of = coordinates_of(i);
      for (std::size_t j = 0; j < d; ++j) {
        const auto value = static_cast<Value>(row[j]);
        values[i * d + j] = value;
        const Coordinate coordinate = coordinate_of(value);
        low[j] = std::min(low[j], coordinate);
        high[j] = std::max(high[j], coordinate);
      }
    }
  });
  for (std::size_t j = 0; j < d; ++j) bound(j, least[j], greatest[j]);
}

void check_shape(const Points& points) {
  if (points.rows() == 0 || points.rows() > kMaxRows || points.columns() == 0 ||
      points.columns() > kMaxColumns) {
    throw std::invalid_argument("X has shape (" + std::to_string(points.rows()) + ", " +
                                std::to_string(points.columns()) + "), but it needs 1 to " +
                                std::to_string(kMaxRows) + " rows and 1 to " +
                                std::to_string(kMaxColumns) + " columns.");
  }
}

// 0, 1, 2, ..., at least this far. Indexes share it, so that one over changing rows is cheap to
// make.
std::shared_ptr<const Buffer<Row>> ascending_rows(std::size_t size) {
  static std::mutex mutex;
  static std::weak_ptr<const Buffer<Row>> latest;
  {
    const std::scoped_lock lock(mutex);
    if (auto rows = latest.lock(); rows && rows->size() >= size) return rows;
  }
  auto rows = std::make_shared<Buffer<Row>>(size + size / 4);
  std::iota(rows->data(), rows->data() + rows->size(), Row{0});
  const std::scoped_lock lock(mutex);
  latest = rows;
  return rows;
}

}  // namespace

Index::Index(std::shared_ptr<const Source> source)
    : dimension_(source->dimension()),
      space_(1),
      leaf_size_(source->size()),
      size_(source->size()),
      source_(std::move(source)),
      nodes_(1) {
  if (size_ == 0 || size_ > kMaxRows)
    throw std::invalid_argument("An index needs 1 to 2^31 - 1 rows.");
  rows_ = ascending_rows(size_);
  nodes_[0].start[1] = static_cast<Slot>(size_);
  nodes_[0].count = nodes_[0].leaves = 1;
}

Index::Index(const Points& points, Space space, Runtime& runtime, bool maps_rows)
    : dimension_(points.columns()),
      space_(std::move(space)),
      is_wide_(maps_rows ||
               (dimension_ >= kLeastWideDimension && space_.allows_filter(dimension_))),
      leaf_size_(leaf_size_for(points.columns())),
      size_(points.rows()) {
  check_shape(points);
  if (space_.is_periodic() && space_.periods().size() != dimension_) {
    throw std::invalid_argument("There must be one period for each column.");
  }
  extremes_ = find_extremes(points, "X", runtime);
  Buffer<Divisors> divisors;
  if (maps_rows) {
    if (space_.kind() != Space::Kind::cosine || dimension_ < kLeastMappedDimension)
      throw std::invalid_argument("Only wide rows under the cosine are mapped.");
    extremes_ = {};
    find_divisors(points, divisors.at_least(size_), runtime);
  }
  if (fits_float32(points, runtime)) {
    build(Coordinates(points, divisors.data()), floats_, runtime);
  } else {
    build(Coordinates(points, divisors.data()), doubles_, runtime);
  }
}

template <class Value>
void Index::build(const Coordinates& points, Buffer<Value>& values, Runtime& runtime) {
  const std::size_t block_size = kLanes * dimension_;
  values = Buffer<Value>((points.rows() + kLanes - 1) / kLanes * block_size);
  std::fill_n(values.data() + values.size() - block_size, block_size, Value{0});
  // A wide index's values are stored as its leaves are bounded, which saves a pass over them.
  Partition tree = points.given().visit([&](const auto& table) {
    return is_wide_ ? partition(points, leaf_size_, runtime)
                    : arrange(points, table, leaf_size_, values.data(), runtime);
  });
  rows_ = std::make_shared<Buffer<Row>>(std::move(tree.rows));
  for (std::size_t slot = 0; points.divisors() != nullptr && slot * dimension_ < values.size();
       ++slot)
    divisors_.push_back(points.divisors()[rows()[std::min(slot, size_ - 1)]]);

  make_nodes(tree.cells, points, values.data(), runtime);
}

// Each small subtree is a task, and is bounded while it is in the cache. The few nodes above those
// are folded first, and bounded last.
template <class Value>
void Index::make_nodes(const std::vector<Cell>& cells, const Coordinates& points, Value* values,
                       Runtime& runtime) {
  const Folding folding(cells);
  const std::size_t count = folding.whole().end;
  nodes_.resize(count);
  boxes_ = Buffer<double>(count * 2 * kLanes * dimension_);
  const auto nanoseconds = static_cast<double>(size_ * (dimension_ + 1)) / 2;
  const std::size_t most_in_task = count / kLeastTasks + 1;
  std::vector<Folding::Subtree> tasks{folding.whole()};
  const auto is_upper = [=](Folding::Subtree own) { return own.end - own.first > most_in_task; };
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (const Folding::Subtree own = tasks[i]; is_upper(own))
      folding.fold(own, nodes_[own.first], tasks);
  }
  runtime.for_each(tasks.size(), nanoseconds, [&](std::size_t task) {
    const Folding::Subtree own = tasks[task];
    if (is_upper(own)) return fill_leaves(own.first, points, values, runtime);
    std::vector<Folding::Subtree> open;
    for (folding.fold(own, nodes_[own.first], open); !open.empty();) {
      const Folding::Subtree next = open.back();
      open.pop_back();
      folding.fold(next, nodes_[next.first], open);
    }
    for (std::size_t id = own.end; id-- > own.first;) {
      fill_leaves(id, points, values, runtime);
      bound_subtrees(id);
    }
  });
  for (std::size_t task = tasks.size(); task-- > 0;) {
    if (is_upper(tasks[task])) bound_subtrees(tasks[task].first);
  }
}

template <class Value>
void Index::fill_leaves(std::size_t id, const Coordinates& points, Value* values,
                        Runtime& runtime) {
  Node& node = nodes_[id];
  double* box = writable_boxes(id);
  std::fill_n(box, 2 * kLanes * dimension_, kInfinity);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    if (node.is_subtree(lane)) continue;
    const std::size_t begin = node.start[lane];
    const std::size_t end = node.is_copies(lane) ? begin + 1 : node.start[lane + 1];
    node.first_row[lane] = rows()[begin];
    for (std::size_t slot = begin; dimension_ == 1 && slot < end; ++slot) {
      node.first_row[lane] = std::min(node.first_row[lane], rows()[slot]);
    }
    const auto bound = [=](std::size_t axis, double least, double greatest) {
      box[2 * axis * kLanes + lane] = least;
      box[(2 * axis + 1) * kLanes + lane] = greatest;
    };
    const auto store = [&](const auto& coordinates_of) {
      runtime.checkpoint();
      points.given().visit([&](const auto& table) {
        store_wide_leaf(table, rows() + begin, node.size(lane), values + begin * dimension_,
                        coordinates_of, bound);
      });
    };
    if (maps_rows()) {
      store([own = &divisors_[begin]](std::size_t i) {
        return [divisors = own[i]](Value value) { return divisors.applied_to(value); };
      });
    } else if (is_wide_) {
      store([](std::size_t /*i*/) { return [](Value value) { return value; }; });
    } else {
      for (std::size_t j = 0; j < dimension_; ++j) {
        const auto [least, greatest] = extent<Value>({values, dimension_}, j, begin, end);
        bound(j, least, greatest);
      }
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

void Index::copy_wide_point(Slot slot, double* point, bool maps) const {
  const std::size_t d = dimension_;
  with_widest_vectors(
      [&] { visit([&](const auto* values) { std::copy_n(values + slot * d, d, point); }); });
  if (maps) to_direction(point, d, divisors_[slot]);
}

void Index::copy_block(std::size_t b, double* block) const {
  std::array<Slot, kLanes> slots{};
  std::iota(slots.begin(), slots.end(), static_cast<Slot>(b * kLanes));
  gather(slots.data(), size_ - b * kLanes, block);
}

void Index::gather(const Slot* slots, std::size_t count, double* block) const {
  std::array<Slot, kLanes> own{};
  for (std::size_t i = 0; i < kLanes; ++i) own[i] = slots[std::min(i, count - 1)];
  visit([&](const auto* values) {
    std::array<decltype(values), kLanes> points{};
    for (std::size_t i = 0; i < kLanes; ++i) points[i] = values + first_value(own[i]);
    for (std::size_t j = 0, d = dimension_, apart = stride(); j < d; ++j) {
      for (std::size_t i = 0; i < kLanes; ++i) block[j * kLanes + i] = points[i][j * apart];
    }
  });
  if (!maps_rows()) return;
  std::array<Divisors, kLanes> divisors{};
  for (std::size_t i = 0; i < kLanes; ++i) divisors[i] = divisors_[own[i]];
  to_directions(block, dimension_, divisors.data());
}

void Index::copy_points(double* points, Runtime& runtime, bool as_given) const {
  require_points();
  runtime.for_pieces(
      size(), static_cast<double>(5 + dimension_), [&](std::size_t begin, std::size_t end) {
        for (std::size_t slot = begin; slot < end; ++slot) {
          if (slot % 64 == 0) runtime.checkpoint();  // Each write may fault in a huge page.
          double* target = points + rows()[slot] * dimension_;
          as_given&& maps_rows() ? copy_wide_point(static_cast<Slot>(slot), target, false)
                                 : copy_point(static_cast<Slot>(slot), target);
        }
      });
}

void Index::require_points() const {
  if (source_) throw std::invalid_argument("This takes dense rows under a norm or on a sphere.");
}

std::size_t Index::bytes() const {
  const std::shared_ptr<const Tiles> tiles = std::atomic_load(&tiles_);
  return size_ * sizeof(Row) + (source_ ? source_->bytes() : 0) + doubles_.bytes() +
         floats_.bytes() + divisors_.size() * sizeof(Divisors) + boxes_.bytes() +
         nodes_.size() * sizeof(Node) + (tiles ? tiles->bytes() : 0);
}

std::shared_ptr<const Tiles> Index::tiles(std::size_t k, Runtime& runtime) const {
  // Two threads may both build it. A lock held that long could be inherited by a forked child.
  if (!has_tiles()) std::atomic_store(&tiles_, std::make_shared<const Tiles>(*this, k, runtime));
  return std::atomic_load(&tiles_);
}

}  // namespace nearstat
