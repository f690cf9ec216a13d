#include "index/precision.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "runtime/isa.hpp"

namespace nearstat {
namespace {

// This many points act as queries, each against a sample of its own tile.
constexpr std::size_t kTrialQueries = 8;
constexpr std::size_t kTrialRows = 128;
// Measuring one more point takes about as long as bytes save in filtering this many.
constexpr double kFilteredToMeasured = 32;
// The wider bounds keep more points all through a scan, which costs as much as measuring this many
// for each neighbour.
constexpr double kMeasuredToNeighbour = 3;

double square_between(const double* a, const double* b, std::size_t width) {
  std::array<double, kLanes> sums{};
  for (std::size_t j = 0; j < width; j += kLanes) {
    for (std::size_t i = 0; i < kLanes; ++i)
      sums[i] += (a[j + i] - b[j + i]) * (a[j + i] - b[j + i]);
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

// About how many points lie in the tiles that a ball reaches.
double points_reached(const Tiles& tiles, const std::vector<double>& point, double square) {
  std::vector<double> corner(point.size());
  std::size_t reached = 0;
  for (std::size_t id = 0; id < tiles.list().size(); ++id) {
    for (std::size_t j = 0; j < point.size(); ++j)
      corner[j] = std::clamp(point[j], tiles.low(id)[j], tiles.high(id)[j]);
    const double reach = std::sqrt(square) + tiles.list()[id].unit;
    if (square_between(point.data(), corner.data(), point.size()) <= square &&
        square_between(point.data(), tiles.centre(id), point.size()) <= reach * reach) {
      reached += tiles.list()[id].size();
    }
  }
  return static_cast<double>(reached);
}

// What bytes save one of a tile's points as a query, less the others that they cannot tell from its
// nearest.
double gain(const Index& index, const Tiles& tiles, std::size_t id, std::size_t query,
            std::size_t k) {
  const Tile& tile = tiles.list()[id];
  const Slot* slots = tiles.slots(tile.first_panel);
  const std::size_t width = tiles.padded_dimension();
  std::vector<double> point(width);
  std::vector<double> other(width);
  index.copy_point(slots[query], point.data());
  const std::size_t count = std::min(tile.size(), kTrialRows);
  std::vector<double> keys;
  for (std::size_t i = 0; i < count; ++i) {
    index.copy_point(slots[spread_position(i, count, tile.size())], other.data());
    const double key = square_between(point.data(), other.data(), width);
    if (key > 0) keys.push_back(key);
  }
  if (keys.empty()) return 0;

  std::vector<std::int8_t> whole(width);
  const Bytes bytes(point.data(), tiles.centre(id), width, tile.unit, tile.radius, whole.data());
  // From the lower bound to the upper, between two points such as this one.
  const double blur = 8 * bytes.norm * bytes.step * bytes.error * tile.unit * tile.unit;
  // No precision would tell ties apart.
  const double tied = Quantisation::widen(*std::min_element(keys.begin(), keys.end()));
  const auto blurred = std::count_if(keys.begin(), keys.end(),
                                     [=](double key) { return key > tied && key <= tied + blur; });
  return saved_by_bytes(index, points_reached(tiles, point, tied), k) -
         static_cast<double>(blurred) * static_cast<double>(tile.size()) /
             static_cast<double>(count);
}

}  // namespace

double saved_by_bytes(const Index& index, double reached, std::size_t k) {
  if (!index.is_wide() || index.dimension() > Bytes::kMostAxes || !has_byte_products()) return 0;
  return reached / kFilteredToMeasured - kMeasuredToNeighbour * static_cast<double>(k);
}

bool bytes_pay(const Index& index, const Tiles& tiles, std::size_t k, Runtime& runtime) {
  if (saved_by_bytes(index, static_cast<double>(index.size()), k) <= 0) return false;
  std::array<double, kTrialQueries> gains{};
  const auto nanoseconds = static_cast<double>(kTrialQueries * kTrialRows * index.dimension());
  runtime.for_each(kTrialQueries, nanoseconds, [&](std::size_t trial) {
    std::size_t id = 0;
    std::size_t query = spread_position(trial, kTrialQueries, index.size());
    while (query >= tiles.list()[id].size()) query -= tiles.list()[id++].size();
    gains[trial] = gain(index, tiles, id, query, k);
  });
  return std::accumulate(gains.begin(), gains.end(), 0.0) > 0;
}

}  // namespace nearstat
