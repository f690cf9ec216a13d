#pragma once

#include <vector>

#include "index/tiles.hpp"
#include "search/centring.hpp"

namespace nearstat {

// Rough clusters of an index's points, for the scan to use as its tiles.
//
// In many dimensions a cut along an axis passes through many clusters, so every subtree holds
// pieces of several and none can be skipped. A whole cluster can, by the triangle inequality.
// Nothing here needs to be accurate: Tiles bounds whatever it is given.
class Clusters {
 public:
  // How many there will be.
  static std::size_t count_for(const Index& index);

  // Finds the centres on a sample, by the seeding of Arthur and Vassilvitskii (2007) and one step
  // of Lloyd's.
  Clusters(const Index& index, Runtime& runtime);

  // For each query, about the distance to its k-th nearest point.
  std::vector<double> radii(const Matrix& queries, std::size_t k) const;
  // The mean share of the points that the triangle inequality leaves within these radii.
  double share_reached(const Matrix& queries, const std::vector<double>& radii) const;

  std::shared_ptr<const Tiles> tiles(std::size_t k, Runtime& runtime) const;

 private:
  void seed(Runtime& runtime);
  void move_to_means();
  void measure_centres();
  // Each writes count_ values for each point of a centred block.
  void squares_to_centres(const float* block, float* squares) const;
  // load(b, room) gives block b.
  template <class Load>
  std::vector<Membership> assign(std::size_t blocks, const Load& load, Runtime& runtime) const;

  const Index& index_;
  std::size_t d_;
  std::size_t count_;
  Centring centring_;
  std::vector<float> sample_;  // In blocks.
  std::vector<Membership> sample_members_;
  std::vector<float> centres_;  // A row for each axis.
  std::vector<float> centre_squares_;
};

}  // namespace nearstat
