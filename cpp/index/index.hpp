#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "index/direction.hpp"
#include "index/space.hpp"
#include "runtime/buffer.hpp"

namespace nearstat {

struct Cell;
class Source;
class Tiles;

// Points to a block and children to a node: one vector lane each.
constexpr std::size_t kLanes = 8;

// Several levels of the binary tree, folded into one node so that one vector pass bounds them all.
// Children are in slot order.
struct alignas(64) Node {
  std::array<Slot, kLanes + 1> start;  // Child i holds the slots [start[i], start[i + 1]).
  // One bit for each child of a kind. Copies are a leaf of identical points, rows ascending.
  std::uint8_t subtrees;
  std::uint8_t leaves;
  std::uint8_t copies;
  std::uint8_t count;
  std::array<std::uint32_t, kLanes> child;  // A subtree's node.
  std::array<Row, kLanes> first_row;        // The child's smallest row, which prunes among ties.

  Slot size(std::size_t lane) const { return start[lane + 1] - start[lane]; }
  bool is_subtree(std::size_t lane) const { return (subtrees >> lane & 1U) != 0; }
  bool is_copies(std::size_t lane) const { return (copies >> lane & 1U) != 0; }
};

// Points in slot order. Block b holds the slots from b * kLanes: all their first coordinates, then
// all their second ones, ...
template <class Value>
struct Blocks {
  Value* values;
  std::size_t dimension;

  Value* operator[](std::size_t b) const { return values + b * kLanes * dimension; }
  // A point's coordinates lie kLanes apart from here.
  Value* point(std::size_t slot) const { return (*this)[slot / kLanes] + slot % kLanes; }
};

// The points in tree order, with the tree over them. It owns its data and never changes, so any
// number of threads may search it. On a line, the slots ascend by (coordinate, row).
class Index {
 public:
  // A Euclidean index with this many axes is wide: it holds each point's values together, and not
  // in blocks, since a search measures only the few scattered points that a filter leaves.
  static constexpr std::size_t kLeastWideDimension = 64;
  // With fewer axes, so much of a search is measuring that directions are worth storing.
  static constexpr std::size_t kLeastMappedDimension = 33;

  // With `maps_rows`, its points are the directions of these rows, none of which is all zeros. It
  // is then wide, holds the rows alone, and forms a direction whenever one is read.
  Index(const Points& points, Space space, Runtime& runtime, bool maps_rows = false);
  // With no points and a single leaf: see search/source.hpp.
  explicit Index(std::shared_ptr<const Source> source);

  const Source* source() const { return source_.get(); }
  std::size_t size() const { return size_; }
  std::size_t dimension() const { return dimension_; }
  const Space& space() const { return space_; }
  std::size_t leaf_size() const { return leaf_size_; }
  const Extremes& extremes() const { return extremes_; }
  std::size_t bytes() const;

  const Row* rows() const { return rows_->data(); }

  // The values are held in float32 if that loses nothing. The other of these two is null.
  const double* doubles() const { return doubles_.data(); }
  const float* floats() const { return floats_.data(); }
  // Calls `body` with those values. They are the points, unless it maps rows.
  template <class Body>
  auto visit(const Body& body) const {
    return floats() != nullptr ? body(floats()) : body(doubles());
  }
  bool is_wide() const { return is_wide_; }
  bool maps_rows() const { return !divisors_.empty(); }
  const Divisors* divisors() const { return divisors_.data(); }

  double coordinate(std::size_t slot, std::size_t axis) const {
    const std::size_t at = first_value(slot) + axis * stride();
    const double value = visit([=](const auto* values) -> double { return values[at]; });
    return maps_rows() ? divisors_[slot].applied_to(value) : value;
  }
  void copy_point(Slot slot, double* point) const {
    if (is_wide_) return copy_wide_point(slot, point, maps_rows());
    visit([&](const auto* values) {
      const auto* lane = values + first_value(slot);
      for (std::size_t j = 0; j < dimension_; ++j) point[j] = lane[j * kLanes];
    });
  }
  // Fills a block with the first of `count` slots' points, the last repeated if they are too few.
  void gather(const Slot* slots, std::size_t count, double* block) const;
  // The same for the slots of block b.
  void copy_block(std::size_t b, double* block) const;
  // Throws std::invalid_argument for an index over a source.
  void require_points() const;
  // Writes all points in the caller's order; or if `as_given`, the rows that they are mapped from.
  void copy_points(double* points, Runtime& runtime, bool as_given = false) const;

  // Node 0 is the root, and children come after their parent.
  std::size_t node_count() const { return nodes_.size(); }
  const Node& node(std::size_t id) const { return nodes_[id]; }
  // The children's tight boxes: for each axis, kLanes lower ends and then kLanes upper ends.
  const double* boxes(std::size_t id) const { return boxes_.data() + id * 2 * kLanes * dimension_; }

  // The low-precision copy for the scan, made on first use, to suit that search's k.
  std::shared_ptr<const Tiles> tiles(std::size_t k, Runtime& runtime) const;
  bool has_tiles() const { return std::atomic_load(&tiles_) != nullptr; }

  // What the planner has learnt from earlier calls: those with single queries, or with batches.
  struct History {
    std::atomic<std::size_t> queries{0};
    std::atomic<bool> prefer_scan{false};
  };
  History& history(bool of_batches) const { return histories_[of_batches ? 1 : 0]; }

 private:
  // Where a point's values start, and how far apart they lie.
  std::size_t first_value(std::size_t slot) const {
    return is_wide_ ? slot * dimension_ : slot / kLanes * kLanes * dimension_ + slot % kLanes;
  }
  std::size_t stride() const { return is_wide_ ? 1 : kLanes; }
  void copy_wide_point(Slot slot, double* point, bool maps) const;
  template <class Value>
  void build(const Coordinates& points, Buffer<Value>& values, Runtime& runtime);
  template <class Value>
  void make_nodes(const std::vector<Cell>& cells, const Coordinates& points, Value* values,
                  Runtime& runtime);
  template <class Value>
  void fill_leaves(std::size_t id, const Coordinates& points, Value* values, Runtime& runtime);
  void bound_subtrees(std::size_t id);
  double* writable_boxes(std::size_t id) { return boxes_.data() + id * 2 * kLanes * dimension_; }

  std::size_t dimension_;
  Space space_;
  bool is_wide_ = false;
  std::size_t leaf_size_;
  Extremes extremes_;
  std::size_t size_;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const Buffer<Row>> rows_;
  Buffer<double> doubles_;
  Buffer<float> floats_;
  std::vector<Divisors> divisors_;  // By slot, up to a whole block.
  std::vector<Node> nodes_;
  Buffer<double> boxes_;
  mutable std::shared_ptr<const Tiles> tiles_;
  mutable std::array<History, 2> histories_;
};

}  // namespace nearstat
