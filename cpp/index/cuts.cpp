// The only translation unit that sees nanoflann.
#include "index/cuts.hpp"

#include <algorithm>
#include <cmath>
#include <nanoflann.hpp>

namespace nearstat {
namespace {

// The sample as nanoflann needs it. Its split rule recurses without end on identical points and on
// spans that are infinite or subnormal, so it gets the widest axes scaled into [0, 1], and a last,
// minute axis that tells copies apart.
class Sample {
 public:
  Sample(const Coordinates& points, const std::vector<Row>& rows, const Box& box)
      : count_(rows.size()),
        box_(box),
        axes_(box_.widest_axes(kMaxCutDepth)),
        width_(box_.width(axes_[0])) {
    if (!can_be_cut()) return;

    const double scale = 1 / width_;
    values_.resize(dimension() * count_);
    double* value = values_.data();
    points.visit([&](const auto& table) {
      for (const std::uint32_t j : axes_) {
        const double low = box.low(j);
        for (const Row row : rows) *value++ = (table[row][j] - low) * scale;
      }
    });
    for (std::size_t i = 0; i < count_; ++i) *value++ = static_cast<double>(i) * 0x1p-70;
  }

  bool can_be_cut() const { return std::isnormal(width_); }
  std::size_t dimension() const { return axes_.size() + 1; }
  bool is_data_axis(std::size_t axis) const { return axis < axes_.size(); }

  Cut cut_in_data_units(std::size_t axis, double position, std::uint32_t below) const {
    return {box_.low(axes_[axis]) + position * width_, axes_[axis], below};
  }

  // nanoflann's dataset interface.
  std::size_t kdtree_get_point_count() const { return count_; }
  double kdtree_get_pt(std::size_t i, std::size_t axis) const { return values_[axis * count_ + i]; }
  template <class Bounds>
  bool kdtree_get_bbox(Bounds& /*bounds*/) const {
    return false;
  }

 private:
  std::size_t count_;
  const Box& box_;
  std::vector<std::uint32_t> axes_;
  double width_;
  std::vector<double> values_;
};

template <class Node, class Bounds>
void copy_cuts(const Node& node, const Sample& sample, std::uint32_t at, int depth, Bounds& bounds,
               std::vector<Cut>& cuts) {
  if (node.child1 == nullptr || depth == kMaxCutDepth) return;
  const auto& split = node.node_type.sub;
  const auto axis = static_cast<std::size_t>(split.divfeat);
  if (!sample.is_data_axis(axis)) return;

  // A node keeps only the gap between its children. nanoflann cut at the middle of the node's
  // bounds, and slid the cut to the nearest point if one side was empty.
  const auto whole = bounds[axis];
  const double middle = (whole.low + whole.high) / 2;
  const bool slid = middle < split.divlow || middle >= split.divhigh;
  const auto below = static_cast<std::uint32_t>(cuts.size());
  cuts[at] =
      sample.cut_in_data_units(axis, slid ? (split.divlow + split.divhigh) / 2 : middle, below);
  cuts.push_back({kInfinity, 0, below});
  cuts.push_back({kInfinity, 0, below + 1});
  const double wall = std::clamp(middle, split.divlow, split.divhigh);
  bounds[axis] = {whole.low, wall};
  copy_cuts(*node.child1, sample, below, depth + 1, bounds, cuts);
  bounds[axis] = {wall, whole.high};
  copy_cuts(*node.child2, sample, below + 1, depth + 1, bounds, cuts);
  bounds[axis] = whole;
}

// Unless the dimension is fixed, nanoflann allocates two boxes at every node.
template <int Dimension>
void cut(const Sample& sample, std::size_t leaf_size, std::vector<Cut>& cuts) {
  using Metric = nanoflann::L2_Simple_Adaptor<double, Sample>;
  const nanoflann::KDTreeSingleIndexAdaptor<Metric, Sample, Dimension, std::uint32_t> tree(
      static_cast<int>(sample.dimension()), sample,
      nanoflann::KDTreeSingleIndexAdaptorParams(leaf_size));
  auto bounds = tree.root_bbox_;
  copy_cuts(*tree.root_node_, sample, 0, 0, bounds, cuts);
}

}  // namespace

std::vector<Cut> choose_cuts(const Coordinates& points, const std::vector<Row>& sample,
                             const Box& box, std::size_t leaf_size) {
  std::vector<Cut> cuts{{kInfinity, 0, 0}};
  const Sample scaled(points, sample, box);
  if (!scaled.can_be_cut()) return cuts;
  cuts.reserve(2 * sample.size());
  switch (scaled.dimension()) {
    case 3:
      cut<3>(scaled, leaf_size, cuts);
      break;
    case 4:
      cut<4>(scaled, leaf_size, cuts);
      break;
    default:
      cut<-1>(scaled, leaf_size, cuts);
  }
  return cuts;
}

}  // namespace nearstat
