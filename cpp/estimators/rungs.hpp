#pragma once

#include "estimators/weights.hpp"

namespace nearstat {

// A query's k-ball for one k of a ladder.
struct Rung {
  double radius;
  double mass;          // The sum of its rows' weights, or k if they have none.
  double squared_mass;  // The sum of their squares.
};

// Gives a reducer the rungs of an ascending ladder. `weights` may be null.
inline void run_rungs(Search& search, const std::vector<std::size_t>& ladder,
                      const RowWeights* weights,
                      const std::function<void(const Query&, const Rung*)>& reducer) {
  std::vector<Rung> rungs;
  rungs.reserve(ladder.size());
  for (const std::size_t k : ladder)
    rungs.push_back({0, static_cast<double>(k), static_cast<double>(k)});
  if (weights == nullptr) {
    return search.run_ladder(ladder, [rungs, reducer](Query query, const double* radii) mutable {
      for (std::size_t j = 0; j < rungs.size(); ++j) rungs[j].radius = radii[j];
      reducer(query, rungs.data());
    });
  }
  const Request request = search.planner().request_for_ladder(ladder);
  const std::size_t first_ball = ladder.size() - request.balls.size();
  search.run(request, [&, rungs, reducer](Query query, const Found& found) mutable {
    Rung running{0, 0, 0};
    for (std::size_t j = 0, rank = 0; j < first_ball; rungs[j++] = running) {
      for (; rank < ladder[j]; ++rank) {
        const double weight = weights->plain[found.ranked[rank].slot];
        running = {found.ranked[rank].distance, running.mass + weight,
                   running.squared_mass + weight * weight};
      }
    }
    for (std::size_t j = first_ball; j < ladder.size(); ++j) {
      const Ball& ball = found.balls[j - first_ball];
      rungs[j] = {ball.radius, weights->plain.sum(ball), weights->squared.sum(ball)};
    }
    reducer(query, rungs.data());
  });
}

// The logarithm of the mean of `count` weights, corrected for the noise of that mean: the
// logarithm's bias is minus half its relative variance.
inline double log_mean_weight(double count, double mass, double squared_mass) {
  const double noise = count > 1 ? (count * squared_mass / (mass * mass) - 1) / (count - 1) : 0;
  return std::log(mass / count) + noise / 2;
}

}  // namespace nearstat
