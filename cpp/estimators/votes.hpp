#pragma once

#include "estimators/labels.hpp"
#include "estimators/weights.hpp"

namespace nearstat {

// Counts one query's votes after another, in time that does not grow with the number of classes.
// The heaviest class wins, and the first of equals.
class Ballot {
 public:
  explicit Ballot(const Labels& labels) : labels_(&labels), votes_(labels.classes()) {}

  std::uint32_t hold(const Ball& ball);
  std::uint32_t hold(const TiedBall& ball);
  std::uint32_t hold(const Weighted& weighted);

  // Of the last vote. Negative weights can leave a class below zero; it then gets no share.
  double share(std::size_t c) const { return votes_[c].sum / total_; }
  // The classes that may have a share.
  const std::vector<std::uint32_t>& contenders() const { return contenders_; }

 private:
  struct Vote {
    double sum = 0;
    double lost = 0;  // To rounding.
    bool contends = false;
  };

  void open();
  void add(std::uint32_t c, double weight);
  std::uint32_t close();

  const Labels* labels_;
  std::vector<Vote> votes_;
  std::vector<std::uint32_t> contenders_;
  double mass_ = 0;
  double total_ = 0;
};

// Mixes a vote's shares with the classes' priors, which get `share` of the total.
class Smoothing {
 public:
  Smoothing() = default;
  Smoothing(std::vector<double> priors, double share);

  bool suits(const Labels& labels) const {
    return share_ == 0 || priors_.size() == labels.classes();
  }
  double probability(const Ballot& ballot, std::size_t c) const {
    return share_ == 0 ? ballot.share(c) : (1 - share_) * ballot.share(c) + share_ * priors_[c];
  }
  // The first class of the greatest probability, given the winner of the vote itself.
  std::uint32_t winner(const Ballot& ballot, std::uint32_t unsmoothed) const;

 private:
  std::vector<double> priors_;
  double share_ = 0;
  std::uint32_t commonest_ = 0;
};

// For each query, the share of the vote that goes to its own class in `targets`.
void own_shares(Search& search, const Labels& labels, const WeightRule& rule,
                const std::int64_t* targets, double* shares);

// The nearest neighbour rule (Biau and Devroye, section 17.4). `shares` may be null.
void classify(Search& search, const Labels& labels, const WeightRule& rule,
              const Smoothing& smoothing, std::int64_t* winners, double* shares);

// The same for neighbours that were found elsewhere: `labels` has those of each query in turn, k at
// a time and in rank order. The rule must depend on ranks alone.
void classify_ranked(const Labels& labels, const WeightRule& rule, std::int64_t* winners,
                     double* shares);

}  // namespace nearstat
