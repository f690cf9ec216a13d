#include "estimators/noise.hpp"

#include <atomic>
#include <cmath>

#include "estimators/ties.hpp"

namespace nearstat {
namespace {

// What stands at a rank: one neighbour, or all that tie there.
struct Stand {
  double gap;       // From the target to the mean response.
  double variance;  // Of the responses.
  double size;
  std::size_t first_rank;
};

class Stands {
 public:
  Stands(const Responses& y, bool average_ties) : y_(&y), average_ties_(average_ties) {}

  const std::vector<Stand>& operator()(const Found& found, std::size_t output, double target) {
    const double* values = y_->column(output);
    stands_.resize(found.ranked.size());
    for (std::size_t rank = 0; rank < stands_.size(); ++rank)
      stands_[rank] = {target - values[found.ranked[rank].slot], 0, 1, rank};
    if (!average_ties_) return stands_;
    for_each_tie(found, [&](std::size_t first, std::size_t last, const Ball* rim) {
      const auto size = static_cast<double>(last - first);
      const Stand* run = &stands_[first];
      Stand all{sum_of(last - first, [&](std::size_t i) { return run[i].gap; }) / size, 0, size,
                first};
      all.variance =
          sum_of(last - first,
                 [&](std::size_t i) { return (run[i].gap - all.gap) * (run[i].gap - all.gap); }) /
          size;
      if (rim != nullptr) {
        const double deviation = y_->deviation(y_->whole(*rim), output);
        all = {target - y_->mean(*rim, output), deviation * deviation,
               static_cast<double>(rim->size), first};
      }
      std::fill_n(&stands_[first], last - first, all);
    });
    return stands_;
  }

  // (target - Y_j)^2 / 2 at each rank.
  void write_halves(const Found& found, const double* target, double* halves) {
    std::fill_n(halves, found.ranked.size(), 0.0);
    for (std::size_t output = 0; output < y_->outputs(); ++output) {
      double* half = halves;
      for (const Stand& stand : (*this)(found, output, target[output])) {
        *half++ +=
            (stand.gap * stand.gap + stand.variance) / static_cast<double>(2 * y_->outputs());
      }
    }
  }

 private:
  const Responses* y_;
  bool average_ties_;
  std::vector<Stand> stands_;
};

}  // namespace

void difference_terms(Search& search, const Responses& y, const Matrix& targets, bool average_ties,
                      const double* query_weights, const std::vector<double>& rank_weights,
                      const std::vector<double>& centres, const DifferenceTerms& results) {
  // Sums in fixed point do not depend on the order in which threads add to them. No summand is over
  // 8 |w_j| times a weight below 2, and no row has more of them than there are queries.
  double heaviest = 0;
  for (const double weight : rank_weights) heaviest = std::max(heaviest, std::abs(weight));
  const double scale = 0x1p57 / heaviest / static_cast<double>(search.size());
  std::vector<std::atomic<std::int64_t>> sums(y.size());
  search.run({rank_weights.size(), {}, average_ties}, [&, stands = Stands(y, average_ties),
                                                       halves = rank_weights](
                                                          Query query, const Found& found) mutable {
    stands.write_halves(found, targets[query.id], halves.data());
    __builtin_prefetch(targets[query.upcoming_id]);
    const double own_weight = query_weights == nullptr ? 1 : query_weights[query.id];
    double term = 0;
    double squares = 0;
    for (std::size_t j = 0; j < rank_weights.size(); ++j) {
      const double half = halves[j];
      const double summand = own_weight * rank_weights[j] * (half - centres[j]);
      term += rank_weights[j] * half;
      squares += summand * summand;
      // A large set of ties shares its part so widely that none of its rows matters.
      if (found.rim != nullptr && found.ranked[j].distance == found.ranked.back().distance)
        continue;
      sums[found.ranked[j].slot].fetch_add(static_cast<std::int64_t>(summand * scale),
                                           std::memory_order_relaxed);
    }
    results.terms[query.id] = term;
    results.squares[query.id] = squares;
  });
  for (std::size_t slot = 0; slot < y.size(); ++slot) {
    results.as_neighbour[search.index().rows()[slot]] =
        static_cast<double>(sums[slot].load()) / scale;
  }
}

void halved_squares(Search& search, const Responses& y, const Matrix& targets, bool average_ties,
                    std::size_t k, double* halves) {
  search.run({k, {}, average_ties},
             [&, stands = Stands(y, average_ties)](Query query, const Found& found) mutable {
               stands.write_halves(found, targets[query.id], halves + query.id * k);
             });
}

void product_terms(Search& search, const Responses& y, const Matrix& targets, bool average_ties,
                   double* terms) {
  search.run({2, {}, average_ties},
             [&, stands = Stands(y, average_ties)](Query query, const Found& found) mutable {
               const auto product = [&](std::size_t output) {
                 const std::vector<Stand>& two = stands(found, output, targets[query.id][output]);
                 // Two draws from one set, without replacement.
                 return two[0].gap * two[1].gap -
                        (two[1].first_rank == 0 ? two[0].variance / (two[0].size - 1) : 0);
               };
               terms[query.id] = sum_of(y.outputs(), product) / static_cast<double>(y.outputs());
             });
}

}  // namespace nearstat
