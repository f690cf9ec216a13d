#pragma once

#include <functional>
#include <vector>

#include "search/searcher.hpp"

namespace nearstat {

// A value for each slot, with the sums of blocks of 8, 64, 512, ... slots, so that a whole subtree
// counts at once.
class SumTree {
 public:
  // fill(begin, end, values) writes values[begin], ..., values[end - 1].
  using Fill = std::function<void(std::size_t, std::size_t, double*)>;

  SumTree(std::size_t size, const Fill& fill, Runtime& runtime);

  // Of value(slot).
  template <class Value>
  static SumTree of(std::size_t size, const Value& value, Runtime& runtime) {
    const auto fill = [&](std::size_t begin, std::size_t end, double* values) {
      for (std::size_t slot = begin; slot < end; ++slot) values[slot] = value(slot);
    };
    return {size, fill, runtime};
  }

  const double* values() const { return levels_[0]; }
  double operator[](std::size_t slot) const { return levels_[0][slot]; }
  // Entry b of level l is the sum over the slots from b * 8^l, as many as 8^l.
  const double* level(std::size_t l) const { return levels_[l]; }
  std::size_t depth() const { return levels_.size(); }

  double sum(const Ball& ball) const { return kernels().sum_over(ball, levels_.data()); }
  double sum(Ball::Run run) const;

 private:
  Buffer<double> storage_;
  std::vector<const double*> levels_;
};

// Calls visit(level, entry) for the fewest entries of a SumTree that make up the run.
template <class Visit>
void for_each_entry(Ball::Run run, const Visit& visit) {
  for (std::size_t level = 0, begin = run.begin, end = run.end; begin < end; ++level) {
    for (; begin < end && begin % kLanes != 0; ++begin) visit(level, begin);
    while (begin < end && end % kLanes != 0) visit(level, --end);
    begin /= kLanes;
    end /= kLanes;
  }
}

// The rows' own weights, in tree order. They are positive, and the largest is near one.
struct RowWeights {
  // `weights` has one for each row.
  RowWeights(const Index& index, const double* weights, Runtime& runtime);

  std::size_t size;
  SumTree plain;
  SumTree squared;
};

}  // namespace nearstat
