#include "estimators/edges.hpp"

#include "estimators/vectors.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kNodes = 32;
constexpr int kNewtonSteps = 6;
// Across the part inside, the fitted density changes by at most e to this power.
constexpr double kSteepest = 12;
// The correction sets in over this first share of the ball that is cut off, to be continuous.
constexpr double kOnset = 0.03;

// A cap is looked for only if the density seems to change by e to this power over the radius. An
// edge that cuts off a tenth of the ball does that.
constexpr double kLeastTilt = 0.4;
// A query may lie this share of the radius behind a curved edge, and still count as on it.
constexpr double kBehind = 0.05;

// The unit ball as one axis sees it.
class Profile {
 public:
  Profile(double p, std::size_t dimension) {
    for (std::size_t i = 0; i < kPoints; ++i) {
      const double t = std::abs(2 * (static_cast<double>(i) + 0.5) / kPoints - 1);
      const double height =
          std::isinf(p) ? 1 : std::pow(1 - std::pow(t, p), static_cast<double>(dimension - 1) / p);
      below_[i + 1] = below_[i] + height;
    }
  }

  // The share of its volume up to t, from -1 to 1.
  double share_below(double t) const {
    const double position = (t + 1) / 2 * kPoints;
    const std::size_t i = std::min(static_cast<std::size_t>(position), kPoints - 1);
    return (below_[i] + (position - static_cast<double>(i)) * (below_[i + 1] - below_[i])) /
           below_[kPoints];
  }

  // The inverse of that, to within a step of the table.
  double position_of(double share) const {
    const auto past = std::upper_bound(below_.begin(), below_.end(), share * below_[kPoints]);
    return 2 * static_cast<double>(past - below_.begin() - 1) / kPoints - 1;
  }

 private:
  static constexpr std::size_t kPoints = 1024;
  std::array<double, kPoints + 1> below_{};
};

// A ball that is much wider than a period is flat along that axis, as if it had one axis fewer.
class Profiles {
 public:
  Profiles(const Space& space, const BallVolume& volume, std::size_t dimension) : volume_(volume) {
    const std::size_t most = std::max<std::size_t>(dimension, 1);
    for (std::size_t d = space.is_periodic() ? 1 : most; d <= most; ++d)
      by_dimension_.emplace_back(space.p(), d);
  }

  const Profile& at(double radius) const {
    if (by_dimension_.size() == 1 || !std::isnormal(radius)) return by_dimension_.back();
    const double growth = (volume_.log_of(radius) - volume_.log_of(radius / 2)) / std::log(2);
    const double dimension = std::clamp(growth, 1.0, static_cast<double>(by_dimension_.size()));
    return by_dimension_[static_cast<std::size_t>(std::lround(dimension)) - 1];
  }

 private:
  const BallVolume& volume_;
  std::vector<Profile> by_dimension_;
};

struct Correction {
  double log_factor = 0;
  double variance = 0;  // Times k.
  double onset = 0;     // From none to one, for a full correction.
};

// In units of the radius and from the query: the part inside is [from, to].
Correction correct_axis(const Profile& profile, double from, double to, double mean) {
  if (from == -1 && to == 1) return {};
  const double inside = profile.share_below(to) - profile.share_below(from);
  const bool is_cut = inside > 0 && inside < 1;
  if (!is_cut) return {};
  const double width = (to - from) / kNodes;
  std::array<double, kNodes> masses{};
  for (std::size_t i = 0; i < kNodes; ++i) {
    const double start = from + width * static_cast<double>(i);
    masses[i] = profile.share_below(std::min(start + width, 1.0)) - profile.share_below(start);
  }
  double slope = 0;
  for (int step = 0;; ++step) {
    // Moments about `from`, where the sums stay in range.
    std::array<double, 3> sums{};
    const double ratio = std::exp(slope * width);
    double height = std::sqrt(ratio);
    for (std::size_t i = 0; i < kNodes; ++i, height *= ratio) {
      const double t = width * (static_cast<double>(i) + 0.5);
      sums = {sums[0] + masses[i] * height, sums[1] + masses[i] * height * t,
              sums[2] + masses[i] * height * t * t};
    }
    const double fitted = from + sums[1] / sums[0];
    const double spread =
        std::max(sums[2] / sums[0] - (fitted - from) * (fitted - from), width * width);
    if (step == kNewtonSteps) {
      const double onset = std::min((1 - inside) / kOnset, 1.0);
      return {-onset * (std::log(sums[0]) + slope * from), onset * fitted * fitted / spread, onset};
    }
    slope = std::clamp(slope + (mean - fitted) / spread, -kSteepest / (to - from),
                       kSteepest / (to - from));
  }
}

// Along the direction of the neighbours' mean, whose `offsets` are in units of the radius.
Correction correct_cap(const Profile& profile, const Index& index, const double* query,
                       const Ball& ball, const std::vector<double>& offsets) {
  const double length = std::sqrt(dot(offsets.data(), offsets.data(), offsets.size()));
  if (!(length * static_cast<double>(offsets.size() + 2) > kLeastTilt)) return {};
  std::vector<double> places;  // Of the neighbours along that direction.
  places.reserve(ball.size);
  ball.for_each_slot([&](Slot slot) {
    double along = 0;
    for (std::size_t j = 0; j < offsets.size(); ++j)
      along += (index.coordinate(slot, j) - query[j]) * offsets[j];
    places.push_back(along / (length * ball.radius));
  });
  // The direction is noisy, and the rearmost few rows depend on it most. So the edge is put where
  // the rows behind the next one would end, at the density of those before it.
  const auto behind = static_cast<std::size_t>(std::sqrt(static_cast<double>(ball.size)) / 2);
  std::nth_element(places.begin(), places.begin() + static_cast<std::ptrdiff_t>(behind),
                   places.end());
  const double before = 1 - profile.share_below(std::clamp(places[behind], -1.0, 1.0));
  const double empty =
      1 - before * static_cast<double>(ball.size + 1) / static_cast<double>(ball.size - behind);
  if (empty <= 0) return {};
  const double from = profile.position_of(empty);
  Correction cap = correct_axis(profile, std::min(from, 0.0), 1, length);
  // A query that lies behind all its neighbours is outside, and the correction fades.
  cap.log_factor *= std::clamp(2 - from / kBehind, 0.0, 1.0);
  return cap;
}

}  // namespace

void edge_densities(Search& search, const BallVolume& volume, const RowWeights* rows,
                    const Edges* edges, std::size_t k, double* results) {
  search.index().require_points();
  const std::size_t d = edges == nullptr ? 0 : search.index().dimension();
  const Profiles profiles(search.index().space(), volume, d);
  search.run({0, {k}}, [&, offsets = std::vector<double>(d)](Query query,
                                                             const Found& found) mutable {
    const Ball& ball = found.balls[0];
    const double mass = mass_of(ball, rows);
    const Profile& profile = profiles.at(ball.radius);
    Correction all;
    bool outside = false;
    double slope = 0;
    for (std::size_t j = 0; j < d && ball.radius > 0 && ball.radius < kInfinity; ++j) {
      const auto [low, high, below, above] = edges->axes[j];
      const double q = query.point[j];
      const double from = q < low && q >= low - below ? 0 : std::max((low - q) / ball.radius, -1.0);
      const double to = q > high && q <= high + above ? 0 : std::min((high - q) / ball.radius, 1.0);
      const double mean = edges->coordinates->mean(ball, j) * edges->coordinates->unit();
      const double offset = offsets[j] = (mean - q) / ball.radius;
      const Correction axis = from < to ? correct_axis(profile, from, to, offset) : Correction{};
      if (std::isfinite(low))
        slope += (1 - axis.onset) * offset * offset * static_cast<double>(d + 2) / 2;
      all = {all.log_factor + axis.log_factor, all.variance + axis.variance};
      outside = outside || from > 0 || to < 0;
    }
    // Past the edge, the fit may only lower the estimate.
    if (outside) all.log_factor = std::min(all.log_factor, 0.0);
    if (d > 1 && edges->curved && !outside && std::isnormal(ball.radius)) {
      const Correction cap = correct_cap(profile, search.index(), query.point, ball, offsets);
      if (cap.log_factor > std::max(all.log_factor, 0.0)) {
        all = cap;
        slope *= 1 - cap.onset;
      }
    }
    double* row = results + 4 * query.id;
    row[0] = std::log(mass) - volume.log_of(ball.radius) + all.log_factor;
    row[1] =
        (1 + all.variance) * (rows == nullptr ? 1 / mass : rows->squared.sum(ball) / (mass * mass));
    row[2] = slope;
    row[3] = ball.radius;
  });
}

}  // namespace nearstat
