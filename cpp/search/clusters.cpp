#include "search/clusters.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/searcher.hpp"

namespace nearstat {
namespace {

// A query is measured against every centre, at the cost of filtering some forty points for each.
constexpr std::size_t kRowsToCluster = 1024;
constexpr std::size_t kMostClusters = 512;
constexpr std::size_t kSampleToCluster = 16;
constexpr double kGoldenRatio = 0.6180339887498949;  // Its multiples spread evenly over [0, 1).

// A point that overflows float32 gives NaN, which counts as far.
float far_if_unknown(float square) {
  return std::min(std::numeric_limits<float>::max(), std::abs(square));
}

}  // namespace

std::size_t Clusters::count_for(const Index& index) {
  return std::min((index.size() / kRowsToCluster / kProductColumns + 1) * kProductColumns,
                  kMostClusters);
}

template <class Load>
std::vector<Membership> Clusters::assign(std::size_t blocks, const Load& load,
                                         Runtime& runtime) const {
  std::vector<Membership> members(blocks * kLanes);
  const auto cost = static_cast<double>((d_ + 32) * count_) / kLanes;
  runtime.for_pieces(blocks, cost, [&](std::size_t begin, std::size_t end) {
    std::vector<float> room(kLanes * d_);
    std::vector<float> squares(kLanes * count_);
    for (std::size_t b = begin; b < end; ++b) {
      squares_to_centres(load(b, room.data()), squares.data());
      for (std::size_t i = 0; i < kLanes; ++i) {
        const float* own = &squares[i * count_];
        const float* least = std::min_element(own, own + count_);
        members[b * kLanes + i] = {static_cast<std::uint32_t>(least - own), *least};
      }
    }
  });
  return members;
}

Clusters::Clusters(const Index& index, Runtime& runtime)
    : index_(index),
      d_(index.dimension()),
      count_(count_for(index)),
      centring_(index),
      sample_(centring_.sample(index, count_ * kSampleToCluster)),
      centres_(d_ * count_) {
  seed(runtime);
  move_to_means();
  measure_centres();
  const auto load = [&](std::size_t b, float* /*room*/) { return &sample_[b * kLanes * d_]; };
  sample_members_ = assign(sample_members_.size() / kLanes, load, runtime);
}

// Each seed is drawn in proportion to its distance from the earlier ones. The square of that, as
// published, would favour outliers.
void Clusters::seed(Runtime& runtime) {
  const Blocks<const float> sample{sample_.data(), d_};
  sample_members_.assign(count_ * kSampleToCluster, {0, std::numeric_limits<float>::max()});
  std::vector<double> sums(sample_members_.size());
  std::size_t drawn = 0;
  for (std::uint32_t cluster = 0; cluster < count_; ++cluster) {
    runtime.for_pieces(sums.size() / kLanes, 2.0 * static_cast<double>(d_),
                       [&](std::size_t begin, std::size_t end) {
                         for (std::size_t b = begin; b < end; ++b) {
                           const auto squares = squares_to(sample[b], sample.point(drawn), d_);
                           for (std::size_t i = 0; i < kLanes; ++i) {
                             Membership& member = sample_members_[b * kLanes + i];
                             if (squares[i] < member.square) member = {cluster, squares[i]};
                           }
                         }
                       });
    runtime.checkpoint();
    double sum = 0;
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = sum += std::sqrt(sample_members_[i].square);
    const double target = std::fmod((cluster + 1) * kGoldenRatio, 1) * sum;
    drawn = static_cast<std::size_t>(std::upper_bound(sums.begin(), sums.end() - 1, target) -
                                     sums.begin());
  }
}

void Clusters::move_to_means() {
  std::vector<float> sizes(count_);
  for (const Membership member : sample_members_) ++sizes[member.cluster];
  for (std::size_t i = 0; i < sample_members_.size(); ++i) {
    const std::size_t cluster = sample_members_[i].cluster;
    const float* point = Blocks<const float>{sample_.data(), d_}.point(i);
    const float share = 1 / sizes[cluster];
    for (std::size_t j = 0; j < d_; ++j)
      centres_[j * count_ + cluster] += share * point[j * kLanes];
  }
}

void Clusters::measure_centres() {
  centre_squares_.assign(count_, 0);
  for (std::size_t at = 0; at < centres_.size(); ++at) {
    centre_squares_[at % count_] += centres_[at] * centres_[at];
  }
}

void Clusters::squares_to_centres(const float* block, float* squares) const {
  kernels().multiply(block, d_, centres_.data(), count_, squares);
  std::array<float, kLanes> own{};
  for (std::size_t j = 0; j < d_ * kLanes; j += kLanes) {
    for (std::size_t i = 0; i < kLanes; ++i) own[i] += block[j + i] * block[j + i];
  }
  for (std::size_t i = 0; i < kLanes; ++i, squares += count_) {
    for (std::size_t c = 0; c < count_; ++c) {
      squares[c] = far_if_unknown(own[i] + centre_squares_[c] - 2 * squares[c]);
    }
  }
}

std::vector<double> Clusters::radii(const Matrix& queries, std::size_t k) const {
  const std::size_t size = sample_members_.size();
  const std::size_t rank = std::min(k * size / index_.size(), size - 1);
  std::vector<double> radii(queries.rows);
  std::vector<float> block(kLanes * d_);
  std::vector<float> squares(size);
  for (std::size_t q = 0; q < queries.rows; ++q) {
    if (q % kLanes == 0) centring_.centre(queries, q, block.data());
    for (std::size_t first = 0; first < size; first += kLanes) {
      const auto found = squares_to(&sample_[first * d_], &block[q % kLanes], d_);
      std::transform(found.begin(), found.end(), &squares[first], far_if_unknown);
    }
    std::nth_element(squares.data(), &squares[rank], squares.data() + size);
    radii[q] = std::sqrt(squares[rank]) / centring_.scale();
  }
  return radii;
}

double Clusters::share_reached(const Matrix& queries, const std::vector<double>& radii) const {
  std::vector<float> block(kLanes * d_);
  std::vector<float> squares(kLanes * count_);
  std::size_t reached = 0;
  for (std::size_t q = 0; q < queries.rows; ++q) {
    if (q % kLanes == 0) {
      centring_.centre(queries, q, block.data());
      squares_to_centres(block.data(), squares.data());
    }
    for (const Membership member : sample_members_) {
      const double gap =
          std::sqrt(squares[q % kLanes * count_ + member.cluster]) - std::sqrt(member.square);
      reached += gap <= radii[q] * centring_.scale() ? 1 : 0;
    }
  }
  return static_cast<double>(reached) / static_cast<double>(queries.rows * sample_members_.size());
}

std::shared_ptr<const Tiles> Clusters::tiles(std::size_t k, Runtime& runtime) const {
  const auto load = [&](std::size_t b, float* room) {
    centring_.centre(index_, b, room);
    return room;
  };
  const std::vector<Membership> members =
      assign((index_.size() + kLanes - 1) / kLanes, load, runtime);
  return std::make_shared<const Tiles>(index_, members, k, runtime);
}

}  // namespace nearstat
