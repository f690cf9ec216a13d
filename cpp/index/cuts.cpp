// The only translation unit that sees nanoflann.
#include "index/cuts.hpp"

#include <algorithm>
#include <cmath>
#include <nanoflann.hpp>
#include <numeric>

namespace nearstat {
namespace {

// The sample as nanoflann needs it. Its split rule recurses without end on identical points and on
// spans that are infinite or subnormal, so it gets the widest axes scaled into [0, 1], and a last,
// minute axis that tells copies apart.
class Sample {
 public:
  Sample(const Matrix& points, const std::vector<Row>& rows)
      : count_(rows.size()),
        box_(points, rows),
        axes_(box_.widest_axes(kMaxCutDepth)),
        width_(box_.width(axes_[0])) {
    if (!can_be_cut()) return;

    const double scale = 1 / width_;
    values_.resize(dimension() * count_);
    double* value = values_.data();
    for (const std::uint32_t j : axes_) {
      for (const Row row : rows) *value++ = (points[row][j] - box_.low(j)) * scale;
    }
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
  Box box_;
  std::vector<std::uint32_t> axes_;
  double width_;
  std::vector<double> values_;
};

using Tree = nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Sample>,
                                                 Sample, -1, std::uint32_t>;

void copy_cuts(const Tree::Node& node, const Sample& sample, std::uint32_t at, int depth,
               std::vector<Cut>& cuts) {
  if (node.child1 == nullptr || depth == kMaxCutDepth) return;
  const auto& split = node.node_type.sub;
  const auto axis = static_cast<std::size_t>(split.divfeat);
  if (!sample.is_data_axis(axis)) return;

  const auto below = static_cast<std::uint32_t>(cuts.size());
  cuts[at] = sample.cut_in_data_units(axis, (split.divlow + split.divhigh) / 2, below);
  cuts.push_back({kInfinity, 0, below});
  cuts.push_back({kInfinity, 0, below + 1});
  copy_cuts(*node.child1, sample, below, depth + 1, cuts);
  copy_cuts(*node.child2, sample, below + 1, depth + 1, cuts);
}

}  // namespace

Box::Box(const Matrix& points, const std::vector<Row>& rows)
    : low_(points[rows[0]], points[rows[0] + 1]), high_(low_) {
  for (const Row row : rows) {
    const double* point = points[row];
    for (std::size_t j = 0; j < points.columns; ++j) {
      low_[j] = std::min(low_[j], point[j]);
      high_[j] = std::max(high_[j], point[j]);
    }
  }
}

std::vector<std::uint32_t> Box::widest_axes(std::size_t count) const {
  std::vector<std::uint32_t> axes(low_.size());
  std::iota(axes.begin(), axes.end(), 0U);
  const auto end = axes.begin() + static_cast<std::ptrdiff_t>(std::min(count, axes.size()));
  std::partial_sort(axes.begin(), end, axes.end(),
                    [&](auto a, auto b) { return width(a) > width(b); });
  axes.erase(end, axes.end());
  return axes;
}

std::vector<Cut> choose_cuts(const Matrix& points, const std::vector<Row>& sample,
                             std::size_t leaf_size) {
  std::vector<Cut> cuts{{kInfinity, 0, 0}};
  const Sample scaled(points, sample);
  if (scaled.can_be_cut()) {
    cuts.reserve(sample.size());
    const Tree tree(static_cast<int>(scaled.dimension()), scaled,
                    nanoflann::KDTreeSingleIndexAdaptorParams(leaf_size));
    copy_cuts(*tree.root_node_, scaled, 0, 0, cuts);
  }
  return cuts;
}

}  // namespace nearstat
