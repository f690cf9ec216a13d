#include "search/source.hpp"

#include <algorithm>

namespace nearstat {

void NearestRows::reset(std::size_t k, double radius, const Mask* mask) {
  found_.clear();
  mask_ = mask;
  trim_at_ = k_ = k;
  limit_ = radius;
}

void NearestRows::trim() {
  Neighbour* first = found_.data();
  select_neighbours(first, first + k_ - 1, first + found_.size());
  found_.resize(k_);
  trim_at_ = 2 * k_;
  // A later row loses a tie.
  limit_ = just_below(found_.back().distance);
}

void NearestRows::write(NeighbourList& list) {
  if (found_.size() > k_) trim();
  sort_neighbours(found_.data(), found_.data() + found_.size());
  std::copy(found_.begin(), found_.end(), list.reset(found_.size()));
}

void ListSearcher::ball(std::size_t i, std::size_t k, std::size_t /*rung*/, Ball& ball) {
  nearest(i, k, list_);
  ball.clear();
  for (const Neighbour& neighbour : list_.view()) ball.slots.push_back(neighbour.slot);
  ball.size = list_.size();
  if (ball.size > 0) ball.radius = list_.view().back().distance;
}

void ListSearcher::ring(std::size_t i, double inner, double outer, Ball& ball) {
  within(i, outer, list_);
  ball.clear();
  for (const Neighbour& neighbour : list_.view()) {
    if (neighbour.distance > inner) ball.slots.push_back(neighbour.slot);
  }
  ball.size = ball.slots.size();
}

}  // namespace nearstat
