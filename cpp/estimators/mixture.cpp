#include "estimators/mixture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "estimators/vectors.hpp"

namespace nearstat {
namespace {

// EM stops once a step gains less log-likelihood than this in all, which is far less than the price
// of a component; or after this many steps.
constexpr double kLeastGain = 0.5;
constexpr int kMostSteps = 15;
// For columns of about unit size. It keeps a component of collinear rows solvable.
constexpr double kLeastVariance = 1e-28;

// Most shares are exactly one or negligible, and then need no exponential.
double exp_or_zero(double x) {
  constexpr double kNegligible = -20;
  return x == 0 ? 1 : x < kNegligible ? 0 : std::exp(x);
}

using Values = std::vector<double>;

// Some rows, column by column.
struct Columns {
  std::size_t rows;
  std::size_t count;
  Values values;

  const double* operator[](std::size_t j) const { return &values[j * rows]; }
};

// A mixture, held as each row's share in each component.
class Fit {
 public:
  Fit(const Columns& data, std::vector<Values> shares, double price)
      : data_(&data), shares_(std::move(shares)), price_(price), rest_(data.values.size()) {}

  // The log-likelihood of the last step, less the price of its parameters.
  double score() const { return score_; }
  const std::vector<Values>& shares() const { return shares_; }

  // Of the rows from the mean of the last component, in its own metric.
  Values squared_distances() const {
    Values squares(data_->rows);
    for (std::size_t at = 0; at < rest_.size(); ++at)
      squares[at % data_->rows] += rest_[at] * rest_[at];
    return squares;
  }

  void improve(int steps, Runtime& runtime) {
    for (int i = 0; i < steps; ++i) {
      runtime.checkpoint();
      const double before = likelihood_;
      step();
      if (likelihood_ < before + kLeastGain) return;
    }
  }

 private:
  void step() {
    const auto d = static_cast<double>(data_->count);
    const auto mass_of = [](const Values& own) {
      return std::accumulate(own.begin(), own.end(), 0.0);
    };
    const auto is_too_small = [&](const Values& own) { return mass_of(own) < d + 3; };
    if (!std::all_of(shares_.begin(), shares_.end(), is_too_small))
      shares_.erase(std::remove_if(shares_.begin(), shares_.end(), is_too_small), shares_.end());
    double cost = 0;
    for (Values& own : shares_) {
      const double mass = mass_of(own);
      // Few rows overfit by more than their parameters' number (Hurvich and Tsai, 1989).
      cost += (d * (d + 3) / 2 + 1) * (price_ + (d + 2) / std::max(mass - d - 2, 1.0));
      replace_with_log_densities(own, mass);
    }
    likelihood_ = 0;
    for (std::size_t i = 0; i < data_->rows; ++i) {
      double top = -kInfinity;
      double sum = 0;
      for (const Values& own : shares_) top = std::max(top, own[i]);
      for (Values& own : shares_) sum += own[i] = exp_or_zero(own[i] - top);
      for (Values& own : shares_) own[i] /= sum;
      likelihood_ += top + std::log(sum);
    }
    score_ = likelihood_ - cost;
  }

  // Whitens the columns one by one, which takes no covariance matrix and so keeps thin directions.
  void replace_with_log_densities(Values& own, double mass) {
    const std::size_t n = data_->rows;
    weighted_.resize(rest_.size());
    logs_.assign(n, std::log(mass));
    for (std::size_t j = 0; j < data_->count; ++j) {
      double* rest = &rest_[j * n];
      const double mean = dot(own.data(), (*data_)[j], n) / mass;
      for (std::size_t i = 0; i < n; ++i) rest[i] = (*data_)[j][i] - mean;
      for (std::size_t l = 0; l < j; ++l)
        add_multiple(rest, -dot(&weighted_[l * n], rest, n), &rest_[l * n], n);
      double* weighted = &weighted_[j * n];
      for (std::size_t i = 0; i < n; ++i) weighted[i] = own[i] * rest[i];
      const double scale = 1 / std::sqrt(dot(weighted, rest, n) / mass + kLeastVariance);
      const double log_scale = std::log(scale);
      for (std::size_t i = 0; i < n; ++i) {
        rest[i] *= scale;
        weighted[i] *= scale / mass;
        logs_[i] += log_scale - rest[i] * rest[i] / 2;
      }
    }
    own.swap(logs_);
  }

  const Columns* data_;
  std::vector<Values> shares_;
  double price_;
  double likelihood_ = -kInfinity;
  double score_ = -kInfinity;
  Values rest_;
  Values weighted_;
  Values logs_;
};

Columns members(const Columns& data, const Values& shares, std::vector<std::size_t>& rows) {
  rows.clear();
  for (std::size_t i = 0; i < data.rows; ++i) {
    if (shares[i] > 0.5) rows.push_back(i);
  }
  Columns own{rows.size(), data.count, {}};
  for (std::size_t j = 0; j < data.count; ++j) {
    for (const std::size_t row : rows) own.values.push_back(data[j][row]);
  }
  return own;
}

// The better of two splits: into sides along one column, for clusters and curves; and into a core
// and a halo, for heavy tails. Gives the rows' shares in one part, or nothing if it does not pay.
Values best_split(const Columns& data, double price, Runtime& runtime) {
  const std::size_t n = data.rows;
  const auto cut = [&](const double* values, int steps) {
    const double mean = std::accumulate(values, values + n, 0.0) / static_cast<double>(n);
    std::vector<Values> sides(2, Values(n));
    for (std::size_t i = 0; i < n; ++i) sides[values[i] > mean ? 1 : 0][i] = 1;
    Fit fit(data, std::move(sides), price);
    fit.improve(steps, runtime);
    return fit;
  };
  Fit whole(data, {Values(n, 1.0)}, price);
  whole.improve(1, runtime);
  Fit best = cut(data[0], 1);
  for (std::size_t j = 1; j < data.count; ++j) {
    if (Fit other = cut(data[j], 1); other.score() > best.score()) best = std::move(other);
  }
  best.improve(kMostSteps, runtime);
  if (Fit other = cut(whole.squared_distances().data(), kMostSteps); other.score() > best.score())
    best = std::move(other);
  return best.score() > whole.score() && best.shares().size() == 2 ? best.shares()[0] : Values();
}

// exp(u^2) erfc(u), for u of 0 or more.
double scaled_erfc(double u) {
  constexpr double kRootOfPi = 1.7724538509055159;
  constexpr double kUnderflowing = 25;
  return u < kUnderflowing ? std::exp(u * u) * std::erfc(u) : 1 / (kRootOfPi * u);
}

}  // namespace

std::vector<double> fit_mixture(const Matrix& points, double price, std::size_t most_components,
                                Runtime& runtime) {
  Columns data{points.rows, points.columns, {}};
  for (std::size_t j = 0; j < points.columns; ++j) {
    for (std::size_t i = 0; i < points.rows; ++i) data.values.push_back(points[i][j]);
  }
  Fit fit(data, {Values(data.rows, 1.0)}, price);
  fit.improve(1, runtime);
  std::vector<std::size_t> rows;
  while (fit.shares().size() < most_components) {
    std::vector<Values> shares = fit.shares();
    for (std::size_t c = 0; c < fit.shares().size() && shares.size() < most_components; ++c) {
      const Columns own = members(data, shares[c], rows);
      const Values part =
          own.rows < 2 * (own.count + 3) ? Values() : best_split(own, price, runtime);
      if (part.empty()) continue;
      Values& added = shares.emplace_back(data.rows);
      for (std::size_t i = 0; i < rows.size(); ++i)
        shares[c][rows[i]] -= added[rows[i]] = part[i] * shares[c][rows[i]];
    }
    if (shares.size() == fit.shares().size()) break;
    Fit larger(data, std::move(shares), price);
    larger.improve(kMostSteps / 2, runtime);
    if (larger.score() <= fit.score() || larger.shares().size() <= fit.shares().size()) break;
    fit = std::move(larger);
  }
  Values all;
  for (const Values& own : fit.shares()) all.insert(all.end(), own.begin(), own.end());
  return all;
}

void mixture_log_densities(const Matrix& points, const Components& components, double* logs,
                           double* shares, Runtime& runtime) {
  const std::size_t d = points.columns;
  const std::size_t count = components.means.rows;
  const auto cost = static_cast<double>(count * (d * d + 20)) / 2;
  runtime.for_pieces(points.rows, cost, [&](std::size_t begin, std::size_t end) {
    Values offset(d);
    Values own(count);
    for (std::size_t i = begin; i < end; ++i) {
      for (std::size_t c = 0; c < count; ++c) {
        own[c] = components.log_peaks[c];
        for (std::size_t j = 0; j < d; ++j) {
          offset[j] = points[i][j] - components.means[c][j];
          const double* row = components.whiteners + (c * d + j) * d;
          const double white = std::inner_product(row, row + j + 1, offset.data(), 0.0);
          own[c] -= white * white / 2;
        }
      }
      const double top = *std::max_element(own.begin(), own.end());
      double sum = 0;
      for (double& value : own) sum += value = exp_or_zero(value - top);
      logs[i] = top + (count == 1 ? 0 : std::log(sum));
      for (std::size_t c = 0; shares != nullptr && c < count; ++c)
        shares[i * count + c] = own[c] / sum;
    }
  });
}

// The squared distance from the centre is a quadratic form in normal variables, so the ball's mass
// has a saddlepoint approximation (Kuonen, 1999). It is divided by its own limit for small balls.
void normal_ball_excess(const Matrix& squares, const double* variances, const double* dimensions,
                        const double* radii, double* logs, Runtime& runtime) {
  constexpr int kNewtonSteps = 40;
  const std::size_t parts = squares.columns;
  const double d = std::accumulate(dimensions, dimensions + parts, 0.0);
  const double limit = d / 2 + std::log(scaled_erfc(std::sqrt(d) / 2));
  runtime.for_pieces(
      squares.rows, static_cast<double>(kNewtonSteps * parts),
      [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; ++i) {
          const double reach = radii[i] * radii[i];
          logs[i] = 0;
          if (!std::isnormal(reach)) continue;
          // Under the tilt exp(-t q), the form q has this mean and variance. The saddle has mean
          // `reach`.
          double t = 0;
          double variance = 0;
          for (int step = 0; step < kNewtonSteps; ++step) {
            double mean = 0;
            variance = 0;
            for (std::size_t j = 0; j < parts; ++j) {
              const double shrink = 1 / (1 + 2 * t * variances[j]);
              const double spread = dimensions[j] * variances[j] * shrink;
              const double offset = squares[i][j] * shrink * shrink;
              mean += spread + offset;
              variance += 2 * variances[j] * shrink * (spread + 2 * offset);
            }
            if (std::abs(mean - reach) < 1e-9 * reach || (t == 0 && mean < reach)) break;
            t = std::max(t + mean * (mean / reach - 1) / variance,
                         0.0);  // Newton's step for 1 / mean.
          }
          double log_ratio = t * reach + std::log(scaled_erfc(t * std::sqrt(variance / 2))) - limit;
          for (std::size_t j = 0; j < parts; ++j) {
            const double shrink = 1 / (1 + 2 * t * variances[j]);
            log_ratio += dimensions[j] / 2 * std::log(shrink * variances[j] * d / reach) +
                         squares[i][j] * shrink / (2 * variances[j]);
          }
          logs[i] = log_ratio;
        }
      });
}

}  // namespace nearstat
