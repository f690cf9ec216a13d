#include "estimators/votes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace nearstat {
namespace {

void write_shares(const Ballot& ballot, const Smoothing& smoothing, std::size_t classes,
                  double* shares) {
  for (std::size_t c = 0; c < classes; ++c) shares[c] = smoothing.probability(ballot, c);
}

// Calls use(query, ballot, winner) for each query.
template <class Use>
void run_votes(Search& search, const Labels& labels, const WeightRule& rule, const Use& use) {
  run_rule(search, rule, labels.row_weights(), 0,
           [&, ballot = Ballot(labels)](Query query, const auto& near) mutable {
             const std::uint32_t winner = ballot.hold(near);
             use(query, ballot, winner);
           });
}

}  // namespace

void Ballot::open() {
  for (const std::uint32_t c : contenders_) votes_[c] = {};
  contenders_.clear();
  mass_ = 0;
}

// Sums carry their rounding errors along, so they are as exact as the weights themselves.
inline void Ballot::add(std::uint32_t c, double weight) {
  Vote& vote = votes_[c];
  if (!vote.contends) contenders_.push_back(c);
  const double sum = vote.sum + weight;
  const double taken = sum - vote.sum;
  vote = {sum, vote.lost + ((vote.sum - (sum - taken)) + (weight - taken)), true};
  mass_ += std::abs(weight);
}

// Votes that differ only by the weights' own last bits are equal: 0.1 + 0.2 ties with 0.3. Sums of
// row weights over subtrees carry no such correction, and so get more room.
std::uint32_t Ballot::close() {
  double most = 0;
  for (const std::uint32_t c : contenders_) most = std::max(most, votes_[c].sum += votes_[c].lost);
  const double tied = most - (labels_->row_weights() == nullptr ? 0x1p-50 : 0x1p-45) * mass_;
  std::uint32_t winner = UINT32_MAX;
  total_ = sum_of(contenders_.size(), [&](std::size_t i) {
    double& vote = votes_[contenders_[i]].sum;
    if (vote >= tied) winner = std::min(winner, contenders_[i]);
    return vote = vote >= tied ? most : std::max(vote, 0.0);
  });
  return winner;
}

std::uint32_t Ballot::hold(const Ball& ball) {
  open();
  labels_->tally(ball, [&](std::uint32_t c, double mass) { add(c, mass); });
  return close();
}

std::uint32_t Ballot::hold(const TiedBall& ball) {
  open();
  const double share = ball.rim_share();
  labels_->tally(ball.inside, [&](std::uint32_t c, double mass) { add(c, mass); });
  labels_->tally(ball.rim, [&](std::uint32_t c, double mass) { add(c, share * mass); });
  return close();
}

std::uint32_t Ballot::hold(const Weighted& weighted) {
  open();
  for (std::size_t i = 0; i < weighted.neighbours.size(); ++i) {
    add((*labels_)[weighted.neighbours[i].slot], weighted.weights[i]);
  }
  if (weighted.rim != nullptr) {
    labels_->tally(*weighted.rim,
                   [&](std::uint32_t c, double mass) { add(c, weighted.rim_weight * mass); });
  }
  return close();
}

Smoothing::Smoothing(std::vector<double> priors, double share)
    : priors_(std::move(priors)),
      share_(share),
      commonest_(static_cast<std::uint32_t>(std::max_element(priors_.begin(), priors_.end()) -
                                            priors_.begin())) {}

std::uint32_t Smoothing::winner(const Ballot& ballot, std::uint32_t unsmoothed) const {
  if (share_ == 0) return unsmoothed;
  std::uint32_t best = commonest_;
  for (const std::uint32_t c : ballot.contenders()) {
    const double lead = probability(ballot, c) - probability(ballot, best);
    if (lead > 0 || (lead == 0 && c < best)) best = c;
  }
  return best;
}

void own_shares(Search& search, const Labels& labels, const WeightRule& rule,
                const std::int64_t* targets, double* shares) {
  run_votes(search, labels, rule, [&](Query query, const Ballot& ballot, std::uint32_t /*winner*/) {
    const auto target = static_cast<std::size_t>(targets[query.id]);
    shares[query.id] = target < labels.classes() ? ballot.share(target) : 0;
  });
}

void classify(Search& search, const Labels& labels, const WeightRule& rule,
              const Smoothing& smoothing, std::int64_t* winners, double* shares) {
  run_votes(search, labels, rule, [&](Query query, const Ballot& ballot, std::uint32_t winner) {
    winners[query.id] = smoothing.winner(ballot, winner);
    if (shares != nullptr)
      write_shares(ballot, smoothing, labels.classes(), shares + query.id * labels.classes());
  });
}

void classify_ranked(const Labels& labels, const WeightRule& rule, std::int64_t* winners,
                     double* shares) {
  Weigher weigh(nullptr);
  Ballot ballot(labels);
  std::vector<Neighbour> ranked(rule.k);
  for (std::size_t query = 0; query < labels.size() / rule.k; ++query) {
    for (std::size_t i = 0; i < rule.k; ++i) ranked[i].slot = static_cast<Slot>(query * rule.k + i);
    winners[query] = ballot.hold(weigh(rule, {{ranked.data(), rule.k}}));
    if (shares != nullptr)
      write_shares(ballot, {}, labels.classes(), shares + query * labels.classes());
  }
}

}  // namespace nearstat
