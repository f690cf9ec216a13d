#include "estimators/loss_sums.hpp"

#include <algorithm>
#include <cmath>

namespace nearstat {

void LossSums::add(Query query, const double* losses) {
  Sums& own = tasks_[query.task];
  if (own.losses.empty()) {
    own.losses.resize(count_);
    own.squares.resize(count_);
    if (weights_ != nullptr) own.heavy_losses.resize(count_);
  }
  const double w = weights_ == nullptr ? 1 : weights_[query.id];
  own.mass += w;
  own.squared_mass += w * w;
  for (std::size_t c = 0; c < count_; ++c) own.losses[c] += w * losses[c];
  for (std::size_t c = 0; c < count_; ++c) own.squares[c] += (w * losses[c]) * (w * losses[c]);
  for (std::size_t c = 0; c < own.heavy_losses.size(); ++c)
    own.heavy_losses[c] += w * w * losses[c];
}

Risks LossSums::risks() const {
  const std::vector<double> zeros(count_);
  Sums all{0, 0, zeros, zeros, zeros};
  for (const Sums& own : tasks_) {
    all.mass += own.mass;
    all.squared_mass += own.squared_mass;
    for (std::size_t c = 0; c < own.losses.size(); ++c) {
      all.losses[c] += own.losses[c];
      all.heavy_losses[c] += weights_ == nullptr ? own.losses[c] : own.heavy_losses[c];
      all.squares[c] += own.squares[c];
    }
  }
  Risks result{zeros, zeros};
  const double pairs = all.mass * all.mass - all.squared_mass;
  for (std::size_t c = 0; c < count_; ++c) {
    const double risk = result.risk[c] = all.losses[c] / all.mass;
    const double deviations =
        all.squares[c] - risk * (2 * all.heavy_losses[c] - risk * all.squared_mass);
    result.error[c] = pairs > 0 ? std::sqrt(std::max(deviations, 0.0) / pairs) : 0;
  }
  return result;
}

}  // namespace nearstat
