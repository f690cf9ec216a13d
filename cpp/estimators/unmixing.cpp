#include "estimators/unmixing.hpp"

#include <algorithm>
#include <cmath>

#include "estimators/vectors.hpp"

namespace nearstat {
namespace {

using Values = std::vector<double>;

// In units of a column's spread. Each is used until a step gains less than a quarter of a nat of
// log-likelihood for each pair of columns, which is half of what chance gives.
constexpr std::array kBandwidths{0.4, 0.15, 0.06, 0.025};
constexpr double kLeastGain = 0.25;
constexpr int kMostSteps = 25;
constexpr int kBinsToBandwidth = 3;
// The score is taken as constant past this many spreads from the middle.
constexpr double kReach = 12;
// Two normal columns have no preferred axes. This keeps the step between them finite.
constexpr double kLeastCurvature = 0.02;
constexpr double kLongestStep = 0.5;

// Returns the entropy of a kernel estimate, and writes its score -f'/f at each value.
double score(const double* values, std::size_t n, double bandwidth, double* scores) {
  constexpr int kTaps = 4 * kBinsToBandwidth;
  static const auto kernel = [] {
    std::array<double, 2 * kTaps + 1> heights{};
    for (int t = -kTaps; t <= kTaps; ++t)
      heights[t + kTaps] = std::exp(-0.5 * t * t / (kBinsToBandwidth * kBinsToBandwidth));
    return heights;
  }();
  // The mean absolute value: a spread that heavy tails sway less than the standard deviation.
  double spread = 0;
  for (std::size_t i = 0; i < n; ++i) spread += std::abs(values[i]);
  const double width = bandwidth * spread / static_cast<double>(n) / kBinsToBandwidth;
  const double half = std::round(kReach / bandwidth * kBinsToBandwidth);
  Values counts(static_cast<std::size_t>(2 * (half + kTaps + 1)));
  for (std::size_t i = 0; i < n; ++i) {
    scores[i] = std::max(-half, std::min(half, values[i] / width)) + half + kTaps;
    const auto bin = static_cast<std::size_t>(scores[i]);
    const double share = scores[i] - static_cast<double>(bin);
    counts[bin] += 1 - share;
    counts[bin + 1] += share;
  }
  Values by_bin(counts.size());
  double entropy = 0;
  for (std::size_t bin = kTaps; bin + kTaps < counts.size(); ++bin) {
    if (counts[bin] == 0) continue;
    double density = 0;
    double slope = 0;
    for (int t = -kTaps; t <= kTaps; ++t) {
      const double mass = counts[bin + t] * kernel[t + kTaps];
      density += mass;
      slope += mass * t;
    }
    entropy -= counts[bin] * std::log(density / width);
    by_bin[bin] = -slope / (density * width * kBinsToBandwidth * kBinsToBandwidth);
  }
  for (std::size_t i = 0; i < n; ++i) {
    const auto bin = static_cast<std::size_t>(scores[i]);
    scores[i] =
        by_bin[bin] + (scores[i] - static_cast<double>(bin)) * (by_bin[bin + 1] - by_bin[bin]);
  }
  return entropy / static_cast<double>(n);
}

// By elimination. The steps are near the identity, so they need no pivoting.
double log_determinant(Values matrix, std::size_t d) {
  double total = 0;
  for (std::size_t j = 0; j < d; ++j) {
    total += std::log(std::abs(matrix[j * d + j]));
    for (std::size_t i = j + 1; i < d; ++i)
      add_multiple(&matrix[i * d], -matrix[i * d + j] / matrix[j * d + j], &matrix[j * d], d);
  }
  return total;
}

// The map so far, and the centred components of unit variance that it gives, one after another.
struct Sources {
  std::size_t n;
  std::size_t d;
  Values matrix;
  Values values;
  Values scores = Values(n * d);
  double log_stretch = 0;
  double entropy = 0;  // Of the rows, if the components were independent.

  void assess(double bandwidth, Runtime& runtime) {
    Values entropies(d);
    runtime.for_each(d, static_cast<double>(5 * n * d), [&](std::size_t j) {
      entropies[j] = score(&values[j * n], n, bandwidth, &scores[j * n]);
    });
    entropy = std::accumulate(entropies.begin(), entropies.end(), -log_stretch);
  }

  Values newton_step() const {
    const auto rows = static_cast<double>(n);
    Values gradient(d * d);
    Values information(d);
    for (std::size_t j = 0; j < d; ++j) {
      const double* own = &scores[j * n];
      // A true score has a product of one with its column, which smoothing upsets.
      const double size = std::max(dot(own, &values[j * n], n) / rows, kLeastCurvature);
      for (std::size_t l = 0; l < d; ++l)
        gradient[j * d + l] = dot(own, &values[l * n], n) / rows / size;
      information[j] = std::max(dot(own, own, n) / rows / (size * size), 1.0) + kLeastCurvature;
    }
    Values step(d * d);
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t l = 0; l < d; ++l) {
        const double change = (gradient[l * d + j] - information[l] * gradient[j * d + l]) /
                              (information[j] * information[l] - 1);
        step[j * d + l] = j == l ? 0 : std::clamp(change, -kLongestStep, kLongestStep);
      }
    }
    return step;
  }

  // Becomes (1 + length * step) times `from`.
  void move(const Sources& from, Values step, double length) {
    for (double& entry : step) entry *= length;
    for (std::size_t j = 0; j < d; ++j) step[j * d + j] = 1;
    log_stretch = from.log_stretch + log_determinant(step, d);
    std::fill(values.begin(), values.end(), 0.0);
    std::fill(matrix.begin(), matrix.end(), 0.0);
    for (std::size_t j = 0; j < d; ++j) {
      double* own = &values[j * n];
      for (std::size_t l = 0; l < d; ++l)
        add_multiple(own, step[j * d + l], &from.values[l * n], n);
      const double scale = std::sqrt(static_cast<double>(n) / dot(own, own, n));
      for (std::size_t i = 0; i < n; ++i) own[i] *= scale;
      for (std::size_t l = 0; l < d; ++l)
        add_multiple(&matrix[j * d], scale * step[j * d + l], &from.matrix[l * d], d);
      log_stretch += std::log(scale);
    }
  }
};

}  // namespace

std::vector<double> unmixing_matrix(const Matrix& white, Runtime& runtime) {
  const std::size_t n = white.rows;
  const std::size_t d = white.columns;
  Sources trial{n, d, Values(d * d), Values(n * d)};
  for (std::size_t j = 0; j < d; ++j) {
    double mean = 0;
    for (std::size_t i = 0; i < n; ++i) mean += white[i][j] / static_cast<double>(n);
    for (std::size_t i = 0; i < n; ++i) trial.values[j * n + i] = white[i][j] - mean;
    trial.matrix[j * d + j] = 1;
  }
  Sources best = trial;
  best.move(trial, Values(d * d), 0);
  const double least_gain =
      kLeastGain * static_cast<double>(d * (d - 1)) / static_cast<double>(2 * n);
  for (const double bandwidth : kBandwidths) {
    best.assess(bandwidth, runtime);
    for (int steps = 0; steps < kMostSteps; ++steps) {
      runtime.checkpoint();
      const Values step = best.newton_step();
      const double before = best.entropy;
      for (const double length : {1.0, 1.0 / 3}) {
        trial.move(best, step, length);
        if (!std::isfinite(trial.log_stretch)) continue;
        trial.assess(bandwidth, runtime);
        if (trial.entropy >= before) continue;
        std::swap(best, trial);
        break;
      }
      if (before - best.entropy < least_gain) break;
    }
  }
  return best.matrix;
}

}  // namespace nearstat
