#include "estimators/responses.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace nearstat {

Responses::Responses(const Index& index, const Matrix& values, Runtime& runtime)
    : size_(values.rows), outputs_(values.columns) {
  if (size_ != index.size() || outputs_ == 0) {
    throw std::invalid_argument("y must have a row for each row of X, and at least one column.");
  }
  if (find_extremes(values, "y", runtime).huge_rows > 0 &&
      std::any_of(values.data, values[size_], [](double y) { return std::abs(y) > 0x1p900; })) {
    unit_ = kLargeUnit;
  }

  std::vector<std::size_t> lengths;
  for (std::size_t length = size_; lengths.empty() || length > 1;
       length = lengths.back() / kLanes) {
    lengths.push_back((length + kLanes - 1) / kLanes * kLanes);
  }
  depth_ = lengths.size();
  storage_ =
      Buffer<double>(outputs_ * std::accumulate(lengths.begin(), lengths.end(), std::size_t{0}));
  double* next = storage_.data();
  for (std::size_t output = 0; output < outputs_; ++output) {
    for (const std::size_t length : lengths) {
      levels_.push_back(next);
      next += length;
      std::fill(next - kLanes, next, 0.0);
    }
  }

  const double scale = 1 / unit_;
  runtime.for_pieces(size_, 3 * static_cast<double>(outputs_),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t output = 0; output < outputs_; ++output) {
                         double* column = levels_[output * depth_];
                         for (std::size_t slot = begin; slot < end; ++slot) {
                           column[slot] = values[index.rows()[slot]][output] * scale;
                         }
                       }
                     });
  for (std::size_t output = 0; output < outputs_; ++output) {
    double* const* levels = &levels_[output * depth_];
    for (std::size_t level = 1; level < depth_; ++level) {
      for (std::size_t block = 0; block < lengths[level - 1] / kLanes; ++block) {
        const double* first = levels[level - 1] + block * kLanes;
        levels[level][block] = std::accumulate(first, first + kLanes, 0.0);
      }
    }
  }
}

double Responses::mean(const Weighted& weighted, std::size_t output) const {
  const double* y = column(output);
  double total = sum_of(weighted.neighbours.size(), [&](std::size_t i) {
    return weighted.weights[i] * y[weighted.neighbours[i].slot];
  });
  if (weighted.rim != nullptr) total += weighted.rim_weight * sum(*weighted.rim, output);
  return total / weighted.total;
}

}  // namespace nearstat
