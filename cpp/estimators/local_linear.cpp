#include "estimators/local_linear.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nearstat {
namespace {

// The k-th neighbour keeps a little weight.
constexpr double kReach = 1.05;
// Keeps collinear columns solvable, far above the rounding of their moments.
constexpr double kLeastRidge = 1e-10;
// Of more rows than this that tie for the last rank, evenly spaced ones stand for all.
constexpr std::size_t kMostOnRim = 1024;

double cube(double x) { return x * x * x; }

// One query's neighbours: each a row of offsets from the nearest, and then of responses.
class Design {
 public:
  Design(const Index& index, const Responses& y)
      : index_(index), y_(y), d_(index.dimension()), width_(d_ + y.outputs()), query_(d_) {}

  void gather(const double* query, const Found& found) {
    members_.assign(found.ranked.begin(), found.ranked.end());
    if (found.rim != nullptr) add_rim(*found.rim);
    values_.resize(members_.size() * width_);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      double* row = &values_[i * width_];
      index_.copy_point(members_[i].slot, row);
      for (std::size_t o = 0; o < y_.outputs(); ++o) row[d_ + o] = y_.column(o)[members_[i].slot];
    }
    std::copy_n(query, d_, query_.begin());
    if (index_.space().is_periodic()) unwrap();
    centre_and_scale();
  }

  // Fills in the weights of the k nearest, which sum to one.
  void weigh(std::size_t k, bool average_ties, std::vector<double>& weights) const {
    const double radius = members_[k - 1].distance;
    std::size_t inside = k - 1;
    std::size_t end = k;
    while (inside > 0 && members_[inside - 1].distance == radius) --inside;
    while (average_ties && end < members_.size() && members_[end].distance == radius) ++end;
    const double share = static_cast<double>(k - inside) / static_cast<double>(end - inside);
    weights.resize(end);
    for (std::size_t i = 0; i < end; ++i) {
      const double position = i < inside ? members_[i].distance / radius : 1;
      weights[i] = cube(1 - cube(position / kReach)) * (i < inside ? 1 : share);
      if (y_.row_weights() != nullptr) weights[i] *= y_.row_weights()->plain[members_[i].slot];
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= total;
  }

  const double* row(std::size_t i) const { return &values_[i * width_]; }
  const double* query() const { return query_.data(); }
  double unit() const { return unit_; }

 private:
  void add_rim(const Ball& rim) {
    const double radius = members_.back().distance;
    const std::size_t k = members_.size();
    while (!members_.empty() && members_.back().distance == radius) members_.pop_back();
    const std::size_t wanted = std::min(rim.size, std::max(kMostOnRim, k));
    std::size_t passed = 0;
    std::size_t taken = 0;
    const auto take_from = [&](Slot begin, Slot end) {
      for (; taken < wanted; ++taken) {
        const std::size_t place = (2 * taken + 1) * rim.size / (2 * wanted) - passed;
        if (place >= end - begin) break;
        members_.push_back({radius, 0, static_cast<Slot>(begin + place)});
      }
      passed += end - begin;
    };
    for (const Ball::Run run : rim.runs) take_from(run.begin, run.end);
    rim.for_each_loose_slot([&](Slot slot) { take_from(slot, slot + 1); });
  }

  void unwrap() {
    for (std::size_t j = 0; j < d_; ++j) {
      const double period = index_.space().periods()[j];
      for (std::size_t i = 0; period < kInfinity && i < members_.size(); ++i) {
        double& value = values_[i * width_ + j];
        value -= period * std::round((value - query_[j]) / period);
      }
    }
  }

  // So that equal values give exact zeros, and squares stay in range. Halves cannot overflow.
  void centre_and_scale() {
    double largest = 0;
    for (std::size_t j = 0; j < d_; ++j) query_[j] = query_[j] / 2 - values_[j] / 2;
    for (std::size_t i = members_.size(); i-- > 0;) {
      double* row = &values_[i * width_];
      for (std::size_t j = 0; j < d_; ++j) {
        row[j] = row[j] / 2 - values_[j] / 2;
        largest = std::max(largest, std::abs(row[j]));
      }
    }
    const double scale = std::isnormal(largest) ? 1 / largest : 0;
    unit_ = scale / 2;
    constexpr double kFarthest = 1e100;  // Any estimate this far out is clipped.
    for (double& value : query_) value = std::clamp(value * scale, -kFarthest, kFarthest);
    for (std::size_t i = 0; i < members_.size(); ++i) {
      for (std::size_t j = 0; j < d_; ++j) values_[i * width_ + j] *= scale;
    }
  }

  const Index& index_;
  const Responses& y_;
  std::size_t d_;
  std::size_t width_;
  std::vector<Neighbour> members_;
  std::vector<double> values_;
  std::vector<double> query_;
  double unit_ = 1;  // Offsets are the coordinates' differences times this.
};

// The weighted moments of a design, and the planes that they give.
class Plane {
 public:
  Plane(std::size_t d, std::size_t outputs)
      : d_(d),
        width_(d + outputs),
        means_(width_),
        moments_(d * width_),
        factor_(d * d),
        lows_(outputs),
        highs_(outputs),
        lever_(d),
        slopes_(d) {}

  void accumulate(const Design& design, const std::vector<double>& weights) {
    std::fill(means_.begin(), means_.end(), 0.0);
    std::fill(lows_.begin(), lows_.end(), kInfinity);
    std::fill(highs_.begin(), highs_.end(), -kInfinity);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double* row = design.row(i);
      for (std::size_t j = 0; j < width_; ++j) means_[j] += weights[i] * row[j];
      for (std::size_t o = 0; o < lows_.size(); ++o) {
        lows_[o] = std::min(lows_[o], row[d_ + o]);
        highs_[o] = std::max(highs_[o], row[d_ + o]);
      }
    }
    // Four rows at once, so that each moment is read and written a quarter as often.
    centred_.assign((weights.size() + 3) * width_, 0.0);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double root = std::sqrt(weights[i]);
      for (std::size_t j = 0; j < width_; ++j) {
        centred_[i * width_ + j] = root * (design.row(i)[j] - means_[j]);
      }
    }
    std::fill(moments_.begin(), moments_.end(), 0.0);
    for (std::size_t i = 0; i < weights.size(); i += 4) {
      const double* a = &centred_[i * width_];
      const double* b = a + width_;
      const double* c = b + width_;
      const double* e = c + width_;
      for (std::size_t j = 0; j < d_; ++j) {
        double* __restrict sums = &moments_[j * width_];
        for (std::size_t l = j; l < width_; ++l) {
          sums[l] += (a[j] * a[l] + b[j] * b[l]) + (c[j] * c[l] + e[j] * e[l]);
        }
      }
    }
  }

  void set_ridge(double ridge, const double* query) {
    double trace = 0;
    for (std::size_t j = 0; j < d_; ++j) trace += moments_[j * width_ + j];
    const double penalty = std::max(ridge, kLeastRidge) * trace / static_cast<double>(d_);
    is_flat_ = penalty <= kLeastPenalty || !std::isfinite(penalty);
    // Cholesky's factor, transposed, with the reciprocals of its diagonal.
    for (std::size_t j = 0; !is_flat_ && j < d_; ++j) {
      double* __restrict row = &factor_[j * d_];
      std::copy(&moments_[j * width_ + j], &moments_[j * width_ + d_], row + j);
      row[j] += penalty;
      for (std::size_t i = 0; i < j; ++i) {
        const double* above = &factor_[i * d_];
        for (std::size_t l = j; l < d_; ++l) row[l] -= above[j] * above[l];
      }
      row[j] = 1 / std::sqrt(std::max(row[j], penalty));
      for (std::size_t l = j + 1; l < d_; ++l) row[l] *= row[j];
    }
    for (std::size_t j = 0; j < d_; ++j) lever_[j] = query[j] - means_[j];
    solve(lever_);
  }

  double estimate(std::size_t output) const {
    double value = means_[d_ + output];
    for (std::size_t j = 0; j < d_; ++j) value += lever_[j] * moments_[j * width_ + d_ + output];
    return std::clamp(value, lows_[output], highs_[output]);
  }

  const std::vector<double>& slopes(std::size_t output) {
    for (std::size_t j = 0; j < d_; ++j) slopes_[j] = moments_[j * width_ + d_ + output];
    solve(slopes_);
    return slopes_;
  }

  // The noise, and the estimate's standard error. It uses the last `slopes`.
  std::pair<double, double> spread(std::size_t output, const std::vector<double>& weights) const {
    double residuals = 0;
    double leverage = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double* row = &centred_[i * width_];
      const double residual =
          row[d_ + output] - std::inner_product(row, row + d_, slopes_.data(), 0.0);
      const double share = weights[i] + std::sqrt(weights[i]) *
                                            std::inner_product(row, row + d_, lever_.data(), 0.0);
      residuals += residual * residual;
      leverage += share * share;
    }
    const double noise = std::sqrt(residuals);
    return {noise, noise * std::sqrt(leverage)};
  }

 private:
  // The offsets are at most one, so below this the neighbours are one point.
  static constexpr double kLeastPenalty = 1e-180;

  void solve(std::vector<double>& x) const {
    if (is_flat_) return std::fill(x.begin(), x.end(), 0.0);
    for (std::size_t j = 0; j < d_; ++j) {
      x[j] *= factor_[j * d_ + j];
      for (std::size_t l = j + 1; l < d_; ++l) x[l] -= factor_[j * d_ + l] * x[j];
    }
    for (std::size_t j = d_; j-- > 0;) {
      for (std::size_t l = j + 1; l < d_; ++l) x[j] -= factor_[j * d_ + l] * x[l];
      x[j] *= factor_[j * d_ + j];
    }
  }

  std::size_t d_;
  std::size_t width_;
  std::vector<double> means_;
  std::vector<double> centred_;  // Times the roots of the weights.
  std::vector<double> moments_;  // Of each column with the later ones and the responses.
  std::vector<double> factor_;
  std::vector<double> lows_;
  std::vector<double> highs_;
  std::vector<double> lever_;  // The penalised covariance's inverse, times the query's offset.
  std::vector<double> slopes_;
  bool is_flat_ = true;
};

}  // namespace

void local_linear(Search& search, const Responses& y, const LocalLadder& ladder,
                  const LocalResults& results) {
  const std::size_t d = search.index().dimension();
  const std::size_t per_query = ladder.ks.size() * ladder.ridges.size() * y.outputs();
  search.run({ladder.ks.back(), {}, ladder.average_ties},
             [&, design = Design(search.index(), y), plane = Plane(d, y.outputs()),
              weights = std::vector<double>()](Query query, const Found& found) mutable {
               design.gather(query.point, found);
               std::size_t at = query.id * per_query;
               for (const std::size_t k : ladder.ks) {
                 design.weigh(k, ladder.average_ties, weights);
                 plane.accumulate(design, weights);
                 for (const double ridge : ladder.ridges) {
                   plane.set_ridge(ridge, design.query());
                   for (std::size_t output = 0; output < y.outputs(); ++output, ++at) {
                     results.estimates[at] = plane.estimate(output) * y.unit();
                     if (results.noises == nullptr) continue;
                     const std::vector<double>& slopes = plane.slopes(output);
                     for (std::size_t j = 0; results.gradients != nullptr && j < d; ++j) {
                       results.gradients[at * d + j] = slopes[j] * design.unit() * y.unit();
                     }
                     const auto [noise, error] = plane.spread(output, weights);
                     results.noises[at] = noise * y.unit();
                     results.errors[at] = error * y.unit();
                   }
                   search.checkpoint();
                 }
               }
             });
}

}  // namespace nearstat
