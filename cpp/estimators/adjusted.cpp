#include "estimators/adjusted.hpp"

#include "estimators/planes.hpp"
#include "runtime/wide.hpp"

namespace nearstat {
namespace {

class AdjustedFit {
 public:
  AdjustedFit(Search& search, const AdjustedSample& sample, const LocalLadder& ladder)
      : search_(search),
        sample_(sample),
        ladder_(ladder),
        outputs_(sample.responses.columns),
        design_(search, sample.weights, nullptr),
        plane_(search, 0),
        ranges_(2 * outputs_) {}

  void serve(Query query, const Found& found, double* results) {
    design_.gather(query.point, found);
    gather_values(query.id);
    for (const std::size_t k : ladder_.ks) {
      design_.weigh(k, ladder_.average_ties, weights_, sample_.decay);
      plane_.accumulate(design_, weights_);
      const std::size_t count = weights_.size();
      for (std::size_t j = 0; j < 2 * outputs_; ++j) ranges_[j] = range_of(column(j), count);
      const double spread = residual_spread();
      for (const double ridge : ladder_.ridges) {
        plane_.set_ridge(ridge, design_.query());
        const double* shares = plane_.shares().data();
        for (std::size_t j = 0; j < 2 * outputs_; ++j) {
          const auto [low, high] = ranges_[j];
          *results++ = low == high ? low : std::clamp(dot(shares, column(j), count), low, high);
        }
        *results++ = spread;
        *results++ = dot(shares, shares, count);
        *results++ = design_.members()[k - 1].distance;
      }
    }
  }

 private:
  const double* column(std::size_t j) const { return &values_[j * design_.members().size()]; }

  void gather_values(std::size_t query) {
    const std::size_t count = design_.members().size();
    const std::size_t start = sample_.layers == nullptr
                                  ? sample_.trends.columns - outputs_
                                  : static_cast<std::size_t>(sample_.layers[query]) * outputs_;
    values_.resize(2 * outputs_ * count);
    for (std::size_t i = 0; i < count; ++i) {
      const Row row = search_.index().rows()[design_.members()[i].slot];
      const double* responses = sample_.responses[row];
      const double* trends = sample_.trends[row] + start;
      for (std::size_t o = 0; o < outputs_; ++o) {
        values_[o * count + i] = responses[o];
        values_[(outputs_ + o) * count + i] = responses[o] - trends[o];
      }
    }
  }

  // The mean absolute deviation of the first output, which cannot overflow as squares can.
  double residual_spread() const {
    const double* residuals = column(outputs_);
    const double mean = dot(weights_.data(), residuals, weights_.size());
    double total = 0;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      total += weights_[i] * std::abs(residuals[i] - mean);
    }
    return total;
  }

  Search& search_;
  const AdjustedSample& sample_;
  const LocalLadder& ladder_;
  std::size_t outputs_;
  Design design_;
  Plane plane_;
  std::vector<std::pair<double, double>> ranges_;
  std::vector<double> weights_;
  std::vector<double> values_;  // A column for each response, and then for each residual.
};

}  // namespace

void adjusted_fits(Search& search, const AdjustedSample& sample, const LocalLadder& ladder,
                   double* results) {
  const std::size_t per_query =
      ladder.ks.size() * ladder.ridges.size() * (2 * sample.responses.columns + kAdjustedDetails);
  search.run(
      {ladder.ks.back(), {}, ladder.average_ties},
      [&, fit = AdjustedFit(search, sample, ladder)](Query query, const Found& found) mutable {
        with_wide_vectors([&] { fit.serve(query, found, results + query.id * per_query); });
        search.checkpoint();
      });
}

std::vector<std::vector<Share>> neighbour_shares(Search& search, const RowWeights* weights,
                                                 double decay, const LocalLadder& ladder) {
  std::vector<std::vector<Share>> lists(search.size());
  search.run({ladder.ks.back(), {}, ladder.average_ties},
             [&, design = Design(search, weights, nullptr), plane = Plane(search, 0),
              kernel = std::vector<double>()](Query query, const Found& found) mutable {
               design.gather(query.point, found);
               design.weigh(ladder.ks.front(), ladder.average_ties, kernel, decay);
               plane.accumulate(design, kernel);
               plane.set_ridge(ladder.ridges.front(), design.query());
               const std::vector<double>& shares = plane.shares();
               for (std::size_t i = 0; i < design.members().size(); ++i) {
                 lists[query.id].push_back({search.index().rows()[design.members()[i].slot],
                                            i < shares.size() ? shares[i] : 0});
               }
             });
  return lists;
}

}  // namespace nearstat
