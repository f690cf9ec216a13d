// The ridge fit of a plane to one query's neighbours. See local_linear.hpp for its definition.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "estimators/responses.hpp"
#include "estimators/vectors.hpp"

namespace nearstat {

// The k-th neighbour keeps a little weight.
constexpr double kReach = 1.05;
// Keeps collinear columns solvable, far above the rounding of their moments.
constexpr double kLeastRidge = 1e-10;
// An offset whose part outside the span of the earlier ones is this small, relative to it, is in
// it.
constexpr double kInSpan = 1e-12;
// Up to this many axes, a whole fit takes too little time to need a checkpoint within it.
constexpr std::size_t kQuickAxes = 64;
// Of more rows than this that tie for the last rank, evenly spaced ones stand for all.
constexpr std::size_t kMostOnRim = 1024;

inline double cube(double x) { return x * x * x; }

inline std::pair<double, double> range_of(const double* values, std::size_t count) {
  std::array<double, 4> lows{values[0], values[0], values[0], values[0]};
  std::array<double, 4> highs = lows;
  for (std::size_t i = 0; i < count; i += lows.size()) {
    for (std::size_t lane = 0; lane < lows.size(); ++lane) {
      const double value = values[std::min(i + lane, count - 1)];
      lows[lane] = std::min(lows[lane], value);
      highs[lane] = std::max(highs[lane], value);
    }
  }
  return {*std::min_element(lows.begin(), lows.end()),
          *std::max_element(highs.begin(), highs.end())};
}

// One query's neighbours: a column of offsets from the nearest for each axis, and then the
// responses.
//
// With no more neighbours than columns, the offsets are given on an orthonormal basis of their span
// instead. A ridge fit has no slope across that span, so the fit is the same, and its cost is
// linear in the columns.
class Design {
 public:
  // Either pointer may be null.
  Design(Search& search, const RowWeights* row_weights, const Responses* y)
      : search_(search),
        index_(search.index()),
        row_weights_(row_weights),
        y_(y),
        d_(index_.dimension()),
        width_(d_ + (y == nullptr ? 0 : y->outputs())) {
    index_.require_points();
  }

  void gather(const double* query, const Found& found) {
    members_.assign(found.ranked.begin(), found.ranked.end());
    if (found.rim != nullptr) add_rim(*found.rim);
    values_.resize(members_.size() * width_);
    point_.resize(d_);
    const std::size_t count = members_.size();
    for (std::size_t i = 0; i < count; ++i) {
      const Slot slot = members_[i].slot;
      double* values = values_.data() + i;
      index_.copy_point(slot, point_.data());
      for (std::size_t j = 0; j < d_; ++j) values[j * count] = point_[j];
      for (std::size_t o = 0; d_ + o < width_; ++o) values[(d_ + o) * count] = y_->column(o)[slot];
    }
    query_.assign(query, query + d_);
    if (index_.space().is_periodic()) unwrap();
    centre_and_scale();
    in_span_ = count <= d_;
    if (in_span_) project();
  }

  // How many axes the first `count` neighbours need.
  std::size_t axes(std::size_t count) const { return in_span_ ? spanned_[count - 1] : d_; }

  // From slopes along those axes to slopes along the columns, in the data's unit.
  void write_gradient(const std::vector<double>& slopes, double factor, double* gradient) const {
    for (std::size_t j = 0; j < d_; ++j) gradient[j] = in_span_ ? 0 : slopes[j];
    for (std::size_t axis = 0; in_span_ && axis < slopes.size(); ++axis) {
      for (std::size_t j = 0; j < d_; ++j) gradient[j] += slopes[axis] * basis_[axis * d_ + j];
    }
    for (std::size_t j = 0; j < d_; ++j) gradient[j] = gradient[j] * unit_ * factor;
  }

  // Fills in the weights of the k nearest, which sum to one. Each tricube is multiplied by
  // exp(-decay r / h).
  void weigh(std::size_t k, bool average_ties, std::vector<double>& weights,
             double decay = 0) const {
    const double radius = members_[k - 1].distance;
    std::size_t inside = k - 1;
    std::size_t end = k;
    while (inside > 0 && members_[inside - 1].distance == radius) --inside;
    while (average_ties && end < members_.size() && members_[end].distance == radius) ++end;
    const double share = static_cast<double>(k - inside) / static_cast<double>(end - inside);
    weights.resize(end);
    for (std::size_t i = 0; i < end; ++i) {
      const double position = i < inside ? members_[i].distance / radius : 1;
      weights[i] = cube(1 - cube(position * (1 / kReach))) * (i < inside ? 1 : share);
      if (decay > 0) weights[i] *= std::exp(-decay / kReach * position);
      if (row_weights_ != nullptr) weights[i] *= row_weights_->plain[members_[i].slot];
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (double& weight : weights) weight /= total;
  }

  // Those beyond the ranked neighbours have no row.
  const std::vector<Neighbour>& members() const { return members_; }
  const double* column(std::size_t j) const { return &values_[j * members_.size()]; }
  const double* responses(std::size_t output) const { return column(d_ + output); }
  const double* query() const { return query_.data(); }

 private:
  // Gram and Schmidt's method, in rank order, so that any first neighbours need only the first
  // axes.
  void project() {
    const std::size_t count = members_.size();
    basis_.resize(count * d_);
    spanned_.resize(count);
    coordinates_.assign(count * count, 0.0);
    std::size_t axes = 0;
    for (std::size_t i = 0; i < count; spanned_[i++] = axes) {
      double* rest = &basis_[axes * d_];
      for (std::size_t j = 0; j < d_; ++j) rest[j] = values_[j * count + i];
      const double size = std::sqrt(dot(rest, rest, d_));
      for (std::size_t axis = 0; axis < axes; ++axis) {
        const double* direction = &basis_[axis * d_];
        const double along = coordinates_[axis * count + i] = dot(direction, rest, d_);
        add_multiple(rest, -along, direction, d_);
      }
      search_.checkpoint();
      const double left = std::sqrt(dot(rest, rest, d_));
      if (left <= kInSpan * size) continue;
      for (std::size_t j = 0; j < d_; ++j) rest[j] /= left;
      coordinates_[axes++ * count + i] = left;
    }
    std::copy_n(coordinates_.begin(), axes * count, values_.begin());
    for (std::size_t axis = 0; axis < axes; ++axis)
      coordinates_[axis] = dot(&basis_[axis * d_], query_.data(), d_);
    std::copy_n(coordinates_.begin(), axes, query_.begin());
  }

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
        double& value = values_[j * members_.size() + i];
        value -= period * std::round((value - query_[j]) / period);
      }
    }
  }

  // So that equal values give exact zeros, and squares stay in range. Halves cannot overflow.
  void centre_and_scale() {
    const std::size_t count = members_.size();
    double largest = 0;
    for (std::size_t j = 0; j < d_; ++j) {
      const double first = column(j)[0] / 2;
      const auto [low, high] = range_of(column(j), count);
      largest = std::max({largest, high / 2 - first, first - low / 2});
      query_[j] = query_[j] / 2 - first;
    }
    const double scale = std::isnormal(largest) ? 1 / largest : 0;
    unit_ = scale / 2;
    constexpr double kFarthest = 1e100;  // Any estimate this far out is clipped.
    for (double& value : query_) value = std::clamp(value * scale, -kFarthest, kFarthest);
    for (std::size_t j = 0; j < d_; ++j) {
      double* values = &values_[j * count];
      const double first = values[0] / 2;
      for (std::size_t i = 0; i < count; ++i) values[i] = (values[i] / 2 - first) * scale;
    }
  }

  Search& search_;
  const Index& index_;
  const RowWeights* row_weights_;
  const Responses* y_;
  std::size_t d_;
  std::size_t width_;
  std::vector<Neighbour> members_;
  std::vector<double> values_;
  std::vector<double> point_;
  std::vector<double> query_;
  double unit_ = 1;  // Offsets are the coordinates' differences times this.
  bool in_span_ = false;
  std::vector<double> basis_;
  std::vector<double> coordinates_;
  std::vector<std::size_t> spanned_;  // The number of axes, after each neighbour.
};

// The weighted moments of a design, and the planes that they give.
class Plane {
 public:
  Plane(Search& search, std::size_t outputs) : search_(search), lows_(outputs), highs_(outputs) {}

  void accumulate(const Design& design, const std::vector<double>& weights) {
    const std::size_t count = weights.size();
    d_ = design.axes(count);
    width_ = d_ + lows_.size();
    means_.resize(width_);
    moments_.resize(d_ * width_);
    factor_.resize(d_ * d_);
    lever_.resize(d_);
    slopes_.resize(d_);
    roots_.resize(count);
    centred_.resize(count * width_);
    std::transform(weights.begin(), weights.end(), roots_.begin(),
                   [](double w) { return std::sqrt(w); });
    for (std::size_t j = 0; j < width_; ++j) {
      if (j > kQuickAxes) search_.checkpoint();
      const double* values = j < d_ ? design.column(j) : design.responses(j - d_);
      const double mean = dot(weights.data(), values, count);
      double* centred = &centred_[j * count];
      for (std::size_t i = 0; i < count; ++i) centred[i] = roots_[i] * (values[i] - mean);
      means_[j] = mean;
      if (j >= d_) std::tie(lows_[j - d_], highs_[j - d_]) = range_of(values, count);
      for (std::size_t l = 0; l < std::min(j + 1, d_); ++l) {
        moments_[l * width_ + j] = dot(&centred_[l * count], centred, count);
      }
    }
  }

  void set_ridge(double ridge, const double* query) {
    double trace = 0;
    for (std::size_t j = 0; j < d_; ++j) trace += moments_[j * width_ + j];
    const auto columns = static_cast<double>(search_.index().dimension());
    const double penalty = std::max(ridge, kLeastRidge) * trace / columns;
    is_flat_ = penalty <= kLeastPenalty || !std::isfinite(penalty);
    // Cholesky's factor, transposed, with the reciprocals of its diagonal.
    for (std::size_t j = 0; !is_flat_ && j < d_; ++j) {
      if (j > kQuickAxes) search_.checkpoint();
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
  std::pair<double, double> spread(std::size_t output) {
    const std::size_t count = roots_.size();
    combine(&centred_[(d_ + output) * count], slopes_, -1);
    const double noise = std::sqrt(dot(scratch_.data(), scratch_.data(), count));
    const double* parts = shares().data();
    return {noise, noise * std::sqrt(dot(parts, parts, count))};
  }

  // Each neighbour's share in the estimate, before that is clipped. They sum to one.
  const std::vector<double>& shares() {
    combine(roots_.data(), lever_, 1);
    for (std::size_t i = 0; i < roots_.size(); ++i) scratch_[i] *= roots_[i];
    return scratch_;
  }

 private:
  // The offsets are at most one, so below this the neighbours are one point.
  static constexpr double kLeastPenalty = 1e-180;

  void combine(const double* start, const std::vector<double>& factors, double sign) {
    const std::size_t count = roots_.size();
    scratch_.assign(start, start + count);
    for (std::size_t j = 0; j < d_; ++j) {
      add_multiple(scratch_.data(), sign * factors[j], &centred_[j * count], count);
    }
  }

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

  Search& search_;
  std::size_t d_ = 0;  // The design's axes.
  std::size_t width_ = 0;
  std::vector<double> means_;
  std::vector<double> roots_;
  std::vector<double> scratch_;
  std::vector<double> centred_;  // Times the roots of the weights.
  std::vector<double> moments_;  // Of each column with the later ones and the responses.
  std::vector<double> factor_;
  std::vector<double> lows_;
  std::vector<double> highs_;
  std::vector<double> lever_;  // The penalised covariance's inverse, times the query's offset.
  std::vector<double> slopes_;
  bool is_flat_ = true;
};

}  // namespace nearstat
