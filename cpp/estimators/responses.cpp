#include "estimators/responses.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace nearstat {
namespace {

// for_each(visit) calls visit(value, weight). Deviations are scaled by the largest, so that their
// squares stay in range.
template <class ForEach>
double deviation_about(double mean, double total, const ForEach& for_each) {
  double largest = std::numeric_limits<double>::min();
  for_each([&](double value, double /*weight*/) {
    largest = std::max(largest, std::abs(value - mean));
  });
  const double scale = 1 / largest;
  double squares = 0;
  for_each([&](double value, double weight) {
    const double deviation = (value - mean) * scale;
    squares += weight * deviation * deviation;
  });
  return largest * std::sqrt(squares / total);
}

double entry_mass(const RowWeights* weights, std::size_t level, std::size_t entry) {
  if (weights != nullptr) return weights->plain.level(level)[entry];
  return static_cast<double>(std::size_t{1} << (3 * level));
}

}  // namespace

Responses::Responses(const Index& index, const Matrix& values,
                     std::shared_ptr<const RowWeights> weights, Runtime& runtime)
    : size_(values.rows), weights_(std::move(weights)) {
  if (size_ != index.size() || values.columns == 0 || (weights_ && weights_->size != size_)) {
    throw std::invalid_argument("y must have a row for each row of X, and at least one column.");
  }
  if (find_extremes(values, "y", runtime).huge_rows > 0 &&
      std::any_of(values.data, values[size_], [](double y) { return std::abs(y) > 0x1p900; })) {
    unit_ = kLargeUnit;
  }
  const double scale = 1 / unit_;
  if (weights_) unweighted_ = Buffer<double>(size_ * values.columns);
  for (std::size_t output = 0; output < values.columns; ++output) {
    const auto fill = [&](std::size_t begin, std::size_t end, double* column) {
      for (std::size_t slot = begin; slot < end; ++slot) {
        column[slot] = values[index.rows()[slot]][output] * scale;
      }
      for (std::size_t slot = begin; weights_ && slot < end; ++slot) {
        unweighted_[output * size_ + slot] = column[slot];
        column[slot] *= weights_->plain[slot];
      }
    };
    sums_.emplace_back(size_, fill, runtime);
    runtime.checkpoint();
  }
}

double Responses::mean(const Weighted& weighted, std::size_t output) const {
  const double* y = column(output);
  double total = sum_of(weighted.neighbours.size(), [&](std::size_t i) {
    return weighted.weights[i] * y[weighted.neighbours[i].slot];
  });
  if (weighted.rim != nullptr) total += weighted.rim_weight * sums_[output].sum(*weighted.rim);
  return total / weighted.total;
}

// Two values, one deviation either side of an entry's mean, stand for all of its own.
template <class Visit>
void Responses::visit_entry(const Deviations& deviations, std::size_t output, std::size_t level,
                            std::size_t entry, const Visit& visit) const {
  const double mass = entry_mass(row_weights(), level, entry);
  if (level == 0) return visit(column(output)[entry], mass);
  const double mean = sums_[output].level(level)[entry] / mass;
  visit(mean - deviations[output][level][entry], mass / 2);
  visit(mean + deviations[output][level][entry], mass / 2);
}

std::shared_ptr<const Responses::Deviations> Responses::deviations() const {
  if (std::shared_ptr<const Deviations> made = std::atomic_load(&deviations_)) return made;
  const auto made = std::make_shared<Deviations>(outputs());
  for (std::size_t output = 0; output < outputs(); ++output) {
    (*made)[output].resize(sums_[output].depth());
    for (std::size_t level = 1; level < sums_[output].depth(); ++level) {
      for (std::size_t entry = 0; entry < size_ >> (3 * level); ++entry) {
        const double mass = entry_mass(row_weights(), level, entry);
        const auto for_each = [&](const auto& visit) {
          for (std::size_t part = entry * kLanes; part < (entry + 1) * kLanes; ++part) {
            visit_entry(*made, output, level - 1, part, visit);
          }
        };
        (*made)[output][level].push_back(
            deviation_about(sums_[output].level(level)[entry] / mass, mass, for_each));
      }
    }
  }
  std::atomic_store(&deviations_, std::shared_ptr<const Deviations>(made));
  return made;
}

double Responses::deviation(const Weighted& weighted, std::size_t output) const {
  const double* y = column(output);
  const Ball* rim = weighted.rim;
  const auto by_entry = rim != nullptr && !rim->runs.empty() ? deviations() : nullptr;
  return deviation_about(mean(weighted, output), weighted.total, [&](const auto& visit) {
    for (std::size_t i = 0; i < weighted.neighbours.size(); ++i) {
      visit(y[weighted.neighbours[i].slot], weighted.weights[i]);
    }
    if (rim == nullptr) return;
    const auto visit_rim = [&](double value, double mass) {
      visit(value, mass * weighted.rim_weight);
    };
    rim->for_each_loose_slot(
        [&](Slot slot) { visit_rim(y[slot], entry_mass(row_weights(), 0, slot)); });
    for (const Ball::Run run : rim->runs) {
      for_each_entry(run, [&](std::size_t level, std::size_t entry) {
        visit_entry(*by_entry, output, level, entry, visit_rim);
      });
    }
  });
}

}  // namespace nearstat
