#include "estimators/risk.hpp"

#include <algorithm>
#include <stdexcept>

namespace nearstat {
namespace {

// The rules' request. Plain rules in order of k form a ladder, whose sums run on from rung to rung.
struct Candidates {
  Candidates(const Index& index, const std::vector<WeightRule>& rules) {
    if (rules.empty()) throw std::invalid_argument("There must be at least one candidate.");
    for (const WeightRule& rule : rules) {
      ks.push_back(rule.k);
      is_ladder = is_ladder && rule.is_plain();
      request.ranked = std::max(request.ranked, rule.k);
      request.rim = request.rim || rule.average_ties;
    }
    is_ladder = is_ladder && std::is_sorted(ks.begin(), ks.end());
    if (is_ladder) request = request_for_ladder(index, ks);
    first_ball = ks.size() - request.balls.size();
  }

  std::vector<std::size_t> ks;
  bool is_ladder = true;
  Request request;
  std::size_t first_ball = 0;
};

// losses_of(query, found, losses) writes one loss for each candidate. Sums are kept by task and
// added in order, so that the thread count does not matter.
template <class Losses>
Risks average(Search& search, const Candidates& candidates, const Losses& losses_of) {
  const std::size_t count = candidates.ks.size();
  std::vector<std::vector<double>> sums(Search::kMaxTasks);
  search.run(candidates.request, [&, write = losses_of, losses = std::vector<double>(count)](
                                     Query query, const Found& found) mutable {
    write(query, found, losses.data());
    std::vector<double>& own = sums[query.task];
    own.resize(2 * count);
    for (std::size_t c = 0; c < count; ++c) own[c] += losses[c];
    for (std::size_t c = 0; c < count; ++c) own[count + c] += losses[c] * losses[c];
    if (!candidates.is_ladder && count * found.ranked.size() > 1U << 16) search.checkpoint();
  });

  Risks risks{std::vector<double>(count), std::vector<double>(count)};
  for (const std::vector<double>& own : sums) {
    for (std::size_t c = 0; c < own.size() / 2; ++c) {
      risks.loss[c] += own[c];
      risks.squared_loss[c] += own[count + c];
    }
  }
  for (std::size_t c = 0; c < count; ++c) {
    risks.loss[c] /= static_cast<double>(search.size());
    risks.squared_loss[c] /= static_cast<double>(search.size());
  }
  return risks;
}

}  // namespace

Risks squared_risks(Search& search, const Responses& y, const std::vector<WeightRule>& rules,
                    const Matrix& targets) {
  const Candidates candidates(search.index(), rules);
  const std::vector<std::size_t>& ks = candidates.ks;
  const double share = 1 / static_cast<double>(y.outputs());
  return average(search, candidates,
                 [&, weigh = Weigher(y.row_weights())](Query query, const Found& found,
                                                       double* losses) mutable {
                   __builtin_prefetch(targets[query.upcoming_id]);
                   std::fill_n(losses, ks.size(), 0.0);
                   const auto score = [&](std::size_t c, std::size_t output, double mean) {
                     const double error = mean * y.unit() - targets[query.id][output];
                     losses[c] += share * error * error;
                   };
                   if (!candidates.is_ladder) {
                     for (std::size_t c = 0; c < ks.size(); ++c) {
                       const Weighted weighted = weigh(rules[c], found);
                       for (std::size_t output = 0; output < y.outputs(); ++output) {
                         score(c, output, y.mean(weighted, output));
                       }
                     }
                     return;
                   }
                   for (std::size_t output = 0; output < y.outputs(); ++output) {
                     const double* values = y.column(output);
                     double sum = 0;
                     for (std::size_t c = 0, rank = 0; c < candidates.first_ball; ++c) {
                       for (; rank < ks[c]; ++rank) sum += values[found.ranked[rank].slot];
                       score(c, output, sum / static_cast<double>(rank));
                     }
                     for (std::size_t c = candidates.first_ball; c < ks.size(); ++c) {
                       score(c, output, y.mean(found.balls[c - candidates.first_ball], output));
                     }
                   }
                 });
}

Risks zero_one_risks(Search& search, const Labels& labels, const std::vector<WeightRule>& rules,
                     const std::int64_t* targets) {
  const Candidates candidates(search.index(), rules);
  const std::vector<std::size_t>& ks = candidates.ks;
  return average(search, candidates,
                 [&, weigh = Weigher(labels.row_weights()), ballot = Ballot(labels),
                  counts = std::vector<std::uint32_t>(labels.classes())](
                     Query query, const Found& found, double* losses) mutable {
                   const auto score = [&](std::size_t c, std::uint32_t winner) {
                     losses[c] = winner == targets[query.id] ? 0 : 1;
                   };
                   if (!candidates.is_ladder) {
                     for (std::size_t c = 0; c < ks.size(); ++c)
                       score(c, ballot.hold(weigh(rules[c], found)));
                     return;
                   }
                   // The count in the high half and the complement of the class in the low: the
                   // largest wins.
                   std::uint64_t leader = 0;
                   for (std::size_t c = 0, rank = 0; c < candidates.first_ball; ++c) {
                     for (; rank < ks[c]; ++rank) {
                       const std::uint32_t code = labels[found.ranked[rank].slot];
                       leader = std::max(leader, std::uint64_t{++counts[code]} << 32 | ~code);
                     }
                     score(c, ~static_cast<std::uint32_t>(leader));
                   }
                   for (const Neighbour& neighbour : found.ranked)
                     counts[labels[neighbour.slot]] = 0;
                   for (std::size_t c = candidates.first_ball; c < ks.size(); ++c) {
                     score(c, ballot.hold(found.balls[c - candidates.first_ball]));
                   }
                 });
}

}  // namespace nearstat
