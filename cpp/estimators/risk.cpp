#include "estimators/risk.hpp"

#include <algorithm>
#include <stdexcept>

namespace nearstat {
namespace {

// The rules' request. Plain rules in order of k form a ladder, whose sums run on from rung to rung.
struct Candidates {
  Candidates(const Search& search, const std::vector<WeightRule>& rules) {
    if (rules.empty()) throw std::invalid_argument("There must be at least one candidate.");
    for (const WeightRule& rule : rules) {
      ks.push_back(rule.k);
      is_ladder = is_ladder && rule.is_plain();
      request.ranked = std::max(request.ranked, rule.k);
      request.rim = request.rim || rule.average_ties;
    }
    const bool ascends = std::is_sorted(ks.begin(), ks.end());
    is_ladder = is_ladder && ascends;
    // Uniform rules that average ties can take their large k as sets too. A mask would have to cut
    // each of those sets anew, so with one the ranked list is cheaper.
    const bool takes_sets = std::all_of(rules.begin(), rules.end(), [](const WeightRule& rule) {
      return rule.kind == WeightRule::Kind::uniform && rule.average_ties;
    });
    if (is_ladder || (takes_sets && ascends && !search.has_masks())) {
      request = search.planner().request_for_ladder(ks);
      request.rim = !is_ladder;
    }
    first_ball = ks.size() - request.balls.size();
  }

  // Calls use(candidate, its neighbourhood) for each rule, unless they are a ladder.
  template <class Use>
  void for_each_neighbourhood(const std::vector<WeightRule>& rules, Weigher& weigh,
                              const Found& found, const Use& use) const {
    for (std::size_t c = 0; c < first_ball; ++c) use(c, weigh(rules[c], found));
    for (std::size_t c = first_ball; c < ks.size(); ++c) {
      use(c, TiedBall{found.balls[c - first_ball], found.rims[c - first_ball], ks[c]});
    }
  }

  std::vector<std::size_t> ks;
  bool is_ladder = true;
  Request request;
  std::size_t first_ball = 0;
};

// losses_of(query, found, losses) writes one loss for each candidate.
template <class Losses>
Risks average(Search& search, const Candidates& candidates, const double* weights,
              const Losses& losses_of) {
  constexpr std::size_t kLongWork = std::size_t{1} << 16;
  const std::size_t count = candidates.ks.size();
  LossSums sums(count, weights);
  search.run(candidates.request, [&, write = losses_of, losses = std::vector<double>(count)](
                                     Query query, const Found& found) mutable {
    write(query, found, losses.data());
    sums.add(query, losses.data());
    if (!candidates.is_ladder && count * found.ranked.size() > kLongWork) search.checkpoint();
  });
  return sums.risks();
}

// Calls score(candidate, mean) for each rung of a ladder.
template <class Score>
void for_each_mean(const Candidates& ladder, const Responses& y, std::size_t output,
                   const Found& found, const Score& score) {
  const double* values = y.sums(output).values();
  const double* masses = y.row_weights() == nullptr ? nullptr : y.row_weights()->plain.values();
  double sum = 0;
  double mass = 0;
  for (std::size_t c = 0, rank = 0; c < ladder.first_ball; ++c) {
    for (; rank < ladder.ks[c]; ++rank) {
      sum += values[found.ranked[rank].slot];
      mass += masses == nullptr ? 1 : masses[found.ranked[rank].slot];
    }
    score(c, sum / mass);
  }
  for (std::size_t c = ladder.first_ball; c < ladder.ks.size(); ++c) {
    score(c, y.mean(found.balls[c - ladder.first_ball], output));
  }
}

// A vote that takes one neighbour after another, and can be scored after each.
class RunningVote {
 public:
  explicit RunningVote(const Labels& labels) : labels_(&labels), votes_(labels.classes()) {}

  // Calls score(candidate, winner, the target's share, the sum of the squared shares).
  template <class Score>
  void run(const Candidates& ladder, Neighbours ranked, std::size_t target, const Score& score) {
    const RowWeights* rows = labels_->row_weights();
    double total = 0;
    double squares = 0;
    double most = 0;
    std::uint32_t leader = 0;
    for (std::size_t c = 0, rank = 0; c < ladder.first_ball; ++c) {
      for (; rank < ladder.ks[c]; ++rank) {
        const std::uint32_t code = (*labels_)[ranked[rank].slot];
        const double mass = rows == nullptr ? 1 : rows->plain[ranked[rank].slot];
        squares += mass * (2 * votes_[code] + mass);
        total += mass;
        const double vote = votes_[code] += mass;
        leader = (vote > most) | ((vote == most) & (code < leader)) ? code : leader;
        most = std::max(most, vote);
      }
      score(c, leader, target < votes_.size() ? votes_[target] / total : 0,
            squares / (total * total));
    }
    for (const Neighbour& neighbour : ranked) votes_[(*labels_)[neighbour.slot]] = 0;
  }

 private:
  const Labels* labels_;
  std::vector<double> votes_;
};

}  // namespace

Risks squared_risks(Search& search, const Responses& y, const std::vector<WeightRule>& rules,
                    const Matrix& targets, const double* weights) {
  const Candidates candidates(search, rules);
  const double share = 1 / static_cast<double>(y.outputs());
  return average(search, candidates, weights,
                 [&, weigh = Weigher(y.row_weights())](Query query, const Found& found,
                                                       double* losses) mutable {
                   __builtin_prefetch(targets[query.upcoming_id]);
                   std::fill_n(losses, rules.size(), 0.0);
                   const auto score = [&](std::size_t c, std::size_t output, double mean) {
                     const double error = mean * y.unit() - targets[query.id][output];
                     losses[c] += share * error * error;
                   };
                   for (std::size_t output = 0; candidates.is_ladder && output < y.outputs();
                        ++output) {
                     for_each_mean(candidates, y, output, found,
                                   [&](std::size_t c, double mean) { score(c, output, mean); });
                   }
                   if (candidates.is_ladder) return;
                   candidates.for_each_neighbourhood(
                       rules, weigh, found, [&](std::size_t c, const auto& near) {
                         for (std::size_t output = 0; output < y.outputs(); ++output)
                           score(c, output, y.mean(near, output));
                       });
                 });
}

Risks label_risks(Search& search, const Labels& labels, const std::vector<WeightRule>& rules,
                  LabelLoss loss, const std::int64_t* targets, const double* weights) {
  const Candidates candidates(search, rules);
  return average(
      search, candidates, weights,
      [&, weigh = Weigher(labels.row_weights()), ballot = Ballot(labels),
       running = RunningVote(labels)](Query query, const Found& found, double* losses) mutable {
        const auto target = static_cast<std::size_t>(targets[query.id]);
        const auto score = [&](std::size_t c, std::uint32_t winner, double own_share,
                               double squares) {
          losses[c] = loss == LabelLoss::brier ? std::max(1 - 2 * own_share + squares, 0.0)
                                               : static_cast<double>(winner != target);
        };
        const auto score_ballot = [&](std::size_t c, std::uint32_t winner) {
          double squares = 0;
          for (const std::uint32_t code : ballot.contenders())
            squares += ballot.share(code) * ballot.share(code);
          score(c, winner, target < labels.classes() ? ballot.share(target) : 0, squares);
        };
        if (!candidates.is_ladder) {
          return candidates.for_each_neighbourhood(
              rules, weigh, found,
              [&](std::size_t c, const auto& near) { score_ballot(c, ballot.hold(near)); });
        }
        running.run(candidates, found.ranked, target, score);
        for (std::size_t c = candidates.first_ball; c < rules.size(); ++c) {
          score_ballot(c, ballot.hold(found.balls[c - candidates.first_ball]));
        }
      });
}

}  // namespace nearstat
