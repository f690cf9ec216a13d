#pragma once

#include <functional>
#include <vector>

#include "estimators/sum_tree.hpp"
#include "search/search.hpp"

namespace nearstat {

// How the k nearest are weighted. Weights need not sum to one: estimates divide by their total.
struct WeightRule {
  enum class Kind : std::uint8_t { uniform, by_rank, inverse_distance, by_kernel, by_query };
  // Replaces each ratio of a distance to the k-th distance with its weight.
  using Kernel = std::function<void(double* ratios, std::size_t count)>;

  Kind kind = Kind::uniform;
  std::size_t k = 1;
  bool average_ties = false;
  std::vector<double> rank_weights;  // k of them; or by query, k for each query in turn.
  Kernel kernel;

  // Whether the estimate depends only on the set of the k nearest.
  bool is_plain() const { return kind == Kind::uniform && !average_ties; }
};

void epanechnikov(double* ratios, std::size_t count);
void tricube(double* ratios, std::size_t count);

// The total weight of a ball's rows. `weights` may be null.
inline double mass_of(const Ball& ball, const RowWeights* weights) {
  return weights == nullptr ? static_cast<double>(ball.size) : weights->plain.sum(ball);
}

// The k nearest with ties averaged, as sets. Each row of `inside` counts once, and those of `rim`
// share the ranks that are left.
struct TiedBall {
  const Ball& inside;
  const Ball& rim;
  std::size_t k;

  double rim_share() const {
    return static_cast<double>(k - inside.size) / static_cast<double>(rim.size);
  }
};

// Weights for the first neighbours, their rows' own included. If there is a rim, each of its points
// has `rim_weight` times its row's.
struct Weighted {
  Neighbours neighbours;
  const double* weights = nullptr;
  const Ball* rim = nullptr;
  double rim_weight = 0;
  double total = 0;
  const RowWeights* row_weights = nullptr;

  // Of the weights scaled to sum to one.
  double sum_of_squares() const;
};

// Applies rules to one query after another. Its result lasts until the next call.
class Weigher {
 public:
  explicit Weigher(const RowWeights* row_weights) : row_weights_(row_weights) {}

  // `found` may rank more than the rule's k.
  Weighted operator()(const WeightRule& rule, const Found& found);

 private:
  Weighted weigh_ranks(const WeightRule& rule, const Found& found);
  bool weigh_rows(Weighted& weighted);
  void weigh_by_distance(const WeightRule& rule, Neighbours nearest);
  void share_among_ties(const Found& found, Weighted& weighted);

  const RowWeights* row_weights_;
  std::vector<double> weights_;
  const WeightRule* summed_rule_ = nullptr;
  double summed_total_ = 0;
};

// Calls use(query, neighbourhood) for each query, with the rule's neighbours in their cheapest
// form: a Ball, a TiedBall or a Weighted. Up to `most_listed` of them come listed in any case.
template <class Use>
void run_rule(Search& search, const WeightRule& rule, const RowWeights* rows,
              std::size_t most_listed, const Use& use) {
  // A mask would have to cut both sets of a TiedBall, so with one the ranked list is cheaper.
  const bool as_sets = rule.kind == WeightRule::Kind::uniform && rule.k > most_listed &&
                       (!rule.average_ties || (rule.k > kMostSummedByRank && !search.has_masks()));
  search.run(
      as_sets ? Request{0, {rule.k}, rule.average_ties} : Request{rule.k, {}, rule.average_ties},
      [&, own = use, weigh = Weigher(rows)](Query query, const Found& found) mutable {
        if (!as_sets) return own(query, weigh(rule, found));
        if (!rule.average_ties) return own(query, found.balls[0]);
        own(query, TiedBall{found.balls[0], found.rims[0], rule.k});
      });
}

// The sum of term(0), ..., term(count - 1), in stretches so that rounding does not build up.
template <class Term>
double sum_of(std::size_t count, const Term& term) {
  constexpr std::size_t kStretch = 1024;
  double sum = 0;
  for (std::size_t i = 0; i < count;) {
    const std::size_t end = i + kStretch < count ? i + kStretch : count;
    double even = 0;
    double odd = 0;
    for (; i + 1 < end; i += 2) {
      even += term(i);
      odd += term(i + 1);
    }
    if (i < end) even += term(i++);
    sum += even + odd;
  }
  return sum;
}

}  // namespace nearstat
