#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

NEARSTAT_INLINE Lanes chosen(const double* values, std::size_t block, unsigned lanes) {
  return blend(lanes, load(values + block * kLanes), all(0));
}

// Takes the two end blocks at each level, and leaves what lies between to the next.
NEARSTAT_INLINE Lanes sum_over_run(Ball::Run run, const double* const* levels) {
  Lanes sum = all(0);
  for (std::size_t begin = run.begin, end = run.end; begin < end; ++levels) {
    const std::size_t first = begin / kLanes;
    const std::size_t last = (end - 1) / kLanes;
    const unsigned head = lanes_from(begin % kLanes);
    const unsigned tail = lanes_below(end - last * kLanes);
    sum = sum + chosen(*levels, first, first == last ? head & tail : head) +
          chosen(*levels, last, first == last ? 0 : tail);
    begin = first + 1;
    end = last;
  }
  return sum;
}

// See Kernels::sum_over. Long lists are summed in stretches, which keeps rounding from building up.
inline double sum_over(const Ball& ball, const double* const* levels) {
  constexpr std::size_t kStretch = 1024;
  const double* values = levels[0];
  Lanes sum = all(0);
  for (const Ball::Run run : ball.runs) sum = sum + sum_over_run(run, levels);
  for (std::size_t begin = 0; begin < ball.blocks.size(); begin += kStretch) {
    Lanes stretch = all(0);
    for (std::size_t i = begin; i < std::min(ball.blocks.size(), begin + kStretch); ++i) {
      stretch = stretch + chosen(values, ball.blocks[i].block, ball.blocks[i].lanes);
    }
    sum = sum + stretch;
  }
  double result = total(sum);
  for (std::size_t begin = 0; begin < ball.slots.size(); begin += kStretch) {
    double stretch = 0;
    for (std::size_t i = begin; i < std::min(ball.slots.size(), begin + kStretch); ++i) {
      stretch += values[ball.slots[i]];
    }
    result += stretch;
  }
  return result;
}

}  // namespace nearstat::NEARSTAT_TARGET
