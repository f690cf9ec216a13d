// nanoflann's dynamic index in three dimensions, for bench/further.py, which compiles this file.
#include <cmath>
#include <cstdint>
#include <memory>
#include <nanoflann.hpp>
#include <vector>

namespace {

struct Cloud {
  std::vector<double> values;

  std::size_t kdtree_get_point_count() const { return values.size() / 3; }
  double kdtree_get_pt(std::size_t row, std::size_t axis) const { return values[3 * row + axis]; }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }
};

using Tree = nanoflann::KDTreeSingleIndexDynamicAdaptor<nanoflann::L2_Simple_Adaptor<double, Cloud>,
                                                        Cloud, 3>;

Cloud cloud;
std::unique_ptr<Tree> tree;

}  // namespace

extern "C" void start(const double* points, std::size_t count, std::size_t leaf) {
  cloud.values.assign(points, points + 3 * count);
  tree = std::make_unique<Tree>(3, cloud, nanoflann::KDTreeSingleIndexAdaptorParams(leaf));
}

extern "C" void round_of(const double* added, const std::int64_t* removed, const double* queries,
                         std::size_t count, std::size_t k, double* distances, std::size_t* rows) {
  const std::size_t first = cloud.kdtree_get_point_count();
  cloud.values.insert(cloud.values.end(), added, added + 3 * count);
  tree->addPoints(first, first + count - 1);
  for (std::size_t i = 0; i < count; ++i) tree->removePoint(removed[i]);
#pragma omp parallel for schedule(dynamic, 32)
  for (std::size_t i = 0; i < count; ++i) {
    nanoflann::KNNResultSet<double> found(k);
    found.init(rows + i * k, distances + i * k);
    tree->findNeighbors(found, queries + 3 * i);
    for (std::size_t rank = 0; rank < k; ++rank)
      distances[i * k + rank] = std::sqrt(distances[i * k + rank]);
  }
}
