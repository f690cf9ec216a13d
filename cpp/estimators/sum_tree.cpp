#include "estimators/sum_tree.hpp"

#include <algorithm>
#include <numeric>

namespace nearstat {

SumTree::SumTree(std::size_t size, const Fill& fill, Runtime& runtime) {
  // Each level is padded with zeros to whole blocks, and the last holds the total.
  std::vector<std::size_t> lengths;
  for (std::size_t length = size;; length = lengths.back() / kLanes) {
    lengths.push_back((length + kLanes - 1) / kLanes * kLanes);
    if (length == 1) break;
  }
  storage_ = Buffer<double>(std::accumulate(lengths.begin(), lengths.end(), std::size_t{0}));
  double* level = storage_.data();
  for (std::size_t l = 0; l < lengths.size(); level += lengths[l++]) {
    std::fill_n(level + lengths[l] - kLanes, kLanes, 0.0);
    if (l == 0) {
      runtime.for_pieces(size, 3,
                         [&](std::size_t begin, std::size_t end) { fill(begin, end, level); });
    } else {
      runtime.for_pieces(lengths[l - 1] / kLanes, kLanes, [&](std::size_t begin, std::size_t end) {
        for (std::size_t block = begin; block < end; ++block) {
          const double* first = levels_.back() + block * kLanes;
          level[block] = std::accumulate(first, first + kLanes, 0.0);
        }
      });
    }
    levels_.push_back(level);
  }
}

double SumTree::sum(Ball::Run run) const {
  double total = 0;
  for_each_entry(run, [&](std::size_t l, std::size_t entry) { total += levels_[l][entry]; });
  return total;
}

RowWeights::RowWeights(const Index& index, const double* weights, Runtime& runtime)
    : size(index.size()),
      plain(SumTree::of(
          size, [&](std::size_t slot) { return weights[index.rows()[slot]]; }, runtime)),
      squared(SumTree::of(
          size, [&](std::size_t slot) { return plain[slot] * plain[slot]; }, runtime)) {}

}  // namespace nearstat
