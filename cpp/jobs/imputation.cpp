#include "jobs/imputation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "index/equal_rows.hpp"
#include "runtime/wide.hpp"
#include "search/search.hpp"
#include "sources/overlaps.hpp"

namespace nearstat {
namespace {

// A pattern of gaps is worth trees from this many rows.
constexpr std::size_t kCommon = 1024;
// The scan's donors go through in blocks of four vectors, for this many receivers at a time.
constexpr std::size_t kWidth = 16;
constexpr std::size_t kBlock = 4 * kWidth;
constexpr std::size_t kBatch = 32;
// A receiver further out than this, in the donors' unit, is moved in to it for the filter.
constexpr double kFarthest = 1e12;

using Floats = float __attribute__((vector_size(kWidth * sizeof(float)), aligned(4)));
using RowList = std::vector<Row>;

// The rows of each common pattern of gaps, and last all the others.
std::vector<RowList> by_pattern(const Matrix& table, Runtime& runtime) {
  constexpr std::size_t kBits = 52;  // Which a double holds.
  const std::size_t width = table.columns / kBits + 1;
  std::vector<double> codes(table.rows * width);
  for (std::size_t row = 0; row < table.rows; ++row) {
    for (std::size_t j = 0; j < table.columns; ++j) {
      double& code = codes[row * width + j / kBits];
      code = 2 * code + (std::isnan(table[row][j]) ? 1 : 0);
    }
  }
  std::vector<std::int64_t> kinds(table.rows);
  std::vector<std::size_t> counts(
      equal_rows({codes.data(), table.rows, width}, kinds.data(), runtime).size());
  for (const std::int64_t kind : kinds) ++counts[kind];
  const auto common = static_cast<std::size_t>(std::count_if(
      counts.begin(), counts.end(), [](std::size_t count) { return count >= kCommon; }));
  std::size_t next = 0;
  for (std::size_t& count : counts) count = count >= kCommon ? next++ : common;  // Now its list.
  std::vector<RowList> lists(common + 1);
  for (Row row = 0; row < table.rows; ++row) lists[counts[kinds[row]]].push_back(row);
  return lists;
}

// Each gap's best donors so far. Different receivers may be served by different threads.
class Donations {
 public:
  Donations(const Matrix& from, const Matrix& to, std::size_t k)
      : donors(from), receivers(to), k_(k), starts_(1) {
    double largest = 0;
    for (const double* x = from[0]; x != from[from.rows]; ++x)
      largest = std::fmax(largest, std::abs(*x));
    scale = std::isnormal(largest) ? std::ldexp(0.25, -std::min(std::ilogb(largest), 1000)) : 1;
    for (std::size_t row = 0; row < to.rows; ++row) {
      for (std::size_t j = 0; j < to.columns; ++j) {
        if (std::isnan(to[row][j])) gaps_.push_back({j, 0});
      }
      starts_.push_back(gaps_.size());
    }
    heaps_.resize(gaps_.size() * k);
  }

  std::size_t k() const { return k_; }

  // No donor with a greater key can serve the receiver.
  double limit(Row receiver) const {
    double most = 0;
    for (std::size_t g = starts_[receiver]; g < starts_[receiver + 1]; ++g)
      most = std::max(most, limit_of(g));
    return most;
  }

  // `least` is a lower bound on its key.
  void offer(Row receiver, Row donor, double least = 0) {
    double key = -1;
    for (std::size_t g = starts_[receiver]; g < starts_[receiver + 1]; ++g) {
      if (std::isnan(donors[donor][gaps_[g].column]) || least > limit_of(g)) continue;
      if (key < 0) key = measure(receivers[receiver], donors[donor]);
      if (std::isnan(key)) return;
      Offer* heap = &heaps_[g * k_];
      std::size_t& size = gaps_[g].donors;
      if (size == k_ && !(Offer(key, donor) < heap[0])) continue;
      if (size == k_) std::pop_heap(heap, heap + size--);
      heap[size++] = {key, donor};
      std::push_heap(heap, heap + size);
    }
  }

  void fill(Row receiver, bool by_distance, double* row) {
    std::copy_n(receivers[receiver], receivers.columns, row);
    for (std::size_t g = starts_[receiver]; g < starts_[receiver + 1]; ++g) {
      Offer* first = &heaps_[g * k_];
      Offer* last = first + gaps_[g].donors;
      std::sort_heap(first, last);
      double sum = 0;
      double mass = 0;
      for (const Offer* one = first; one != last; ++one) {
        const double weight =
            !by_distance || one->first == first->first ? 1 : std::sqrt(first->first / one->first);
        sum += weight * (donors[one->second][gaps_[g].column] * scale);
        mass += weight;
      }
      if (mass > 0) row[gaps_[g].column] = sum / mass / scale;
    }
  }

  const Matrix donors;
  const Matrix receivers;
  double scale = 1;  // A power of two that brings the donors' values below a half.

 private:
  using Offer = std::pair<double, Row>;
  struct Gap {
    std::size_t column;
    std::size_t donors;
  };

  double limit_of(std::size_t gap) const {
    return gaps_[gap].donors < k_ ? kInfinity : heaps_[gap * k_].first;
  }

  // The key: the mean square over the shared columns, or NaN if there are none.
  double measure(const double* a, const double* b) const {
    double sum = 0;
    double shared = 0;
    for (std::size_t j = 0; j < donors.columns; ++j) {
      const double gap = a[j] * scale - b[j] * scale;
      sum += std::max(0.0, gap * gap);  // Which is zero for NaN.
      shared += static_cast<double>(!std::isnan(gap));
    }
    return sum / shared;
  }

  std::size_t k_;
  std::vector<std::size_t> starts_;  // Of each receiver's gaps.
  std::vector<Gap> gaps_;
  std::vector<Offer> heaps_;
};

// Between rows of one pattern and donors of another.
void search_tree(Donations& state, const RowList& receivers, const RowList& donors,
                 Runtime& runtime) {
  std::vector<std::size_t> shared;
  bool can_give = false;
  for (std::size_t j = 0; j < state.donors.columns; ++j) {
    if (std::isnan(state.donors[donors[0]][j])) continue;
    if (std::isnan(state.receivers[receivers[0]][j])) {
      can_give = true;
    } else {
      shared.push_back(j);
    }
  }
  if (!can_give || shared.empty()) return;
  const auto gathered = [&](const Matrix& table, const RowList& rows) {
    std::vector<double> values;
    values.reserve(rows.size() * shared.size());
    for (const Row row : rows) {
      for (const std::size_t j : shared) values.push_back(table[row][j]);
    }
    return values;
  };
  const Index index({gathered(state.donors, donors).data(), donors.size(), shared.size()}, Space(2),
                    runtime);
  const std::vector<double> points = gathered(state.receivers, receivers);
  const LeftOut nothing;
  const QuerySet queries(index, {points.data(), receivers.size(), shared.size()}, nothing, runtime);
  // Rows whose distances tie can differ in their keys, so the whole rim is offered.
  Search(index, queries, runtime)
      .run({std::min(state.k(), donors.size()), {}, true}, [&](Query query, const Found& found) {
        const Row receiver = receivers[query.id];
        const double radius = found.ranked.back().distance;
        for (const Neighbour& one : found.ranked) {
          if (found.rim == nullptr || one.distance < radius) state.offer(receiver, donors[one.row]);
        }
        if (found.rim == nullptr) return;
        found.rim->for_each_slot(
            [&](Slot slot) { state.offer(receiver, donors[index.rows()[slot]]); });
      });
}

// Donors in float32, about a common centre, in blocks that hold each column in turn.
//
// With e = 2^-24, rounding moves a difference by at most 2e (|q| + |x|), and so the root of the sum
// of squares S by at most 4e |q| + 2e sqrt(S). Summing d squares adds a relative (d + 2) e. Since
// (a + b)^2 <= 1.001 a^2 + 1001 b^2, the float32 sum is below `growth` times S, plus `noise`. And
// two rows share at most as many columns as either has.
class Scan {
 public:
  Scan(Donations& state, RowList rows)
      : state_(state),
        rows_(std::move(rows)),
        d_(state.donors.columns),
        centre_(d_),
        counts_((rows_.size() + kBlock - 1) / kBlock * kBlock),
        values_(counts_.size() * d_, std::nanf("")),
        growth_(1.001 * std::pow(1 + 0x1p-23, static_cast<double>(d_ + 8))) {
    std::vector<double> known(d_);
    for (const Row row : rows_) {
      for (std::size_t j = 0; j < d_; ++j) {
        const double x = state.donors[row][j] * state.scale;
        if (!std::isnan(x)) centre_[j] += (x - centre_[j]) / ++known[j];
      }
    }
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      for (std::size_t j = 0; j < d_; ++j) {
        const float x = values_[(i / kBlock * d_ + j) * kBlock + i % kBlock] =
            narrowed(state.donors[rows_[i]][j], j);
        counts_[i] += std::isnan(x) ? 0 : 1;
      }
    }
  }

  void serve(const RowList& receivers, Runtime& runtime) {
    const auto cost = static_cast<double>(receivers.size() * values_.size()) / kWidth;
    runtime.for_each((receivers.size() + kBatch - 1) / kBatch, cost, [&](std::size_t task) {
      std::vector<Receiver> batch;
      for (std::size_t i = task * kBatch; i < std::min((task + 1) * kBatch, receivers.size()); ++i)
        batch.push_back(prepared(receivers[i]));
      for (std::size_t first = 0; first < rows_.size(); first += kBlock) {
        with_widest_vectors([&] {
          for (Receiver& receiver : batch) meet(receiver, first);
        });
        if (first % (kBlock * kBlock) == 0) runtime.checkpoint();
      }
    });
  }

 private:
  struct Receiver {
    Row row;
    std::vector<std::pair<std::uint32_t, float>>
        values;  // Each with its column's place in a block.
    float noise;
    float limit;
  };

  float narrowed(double x, std::size_t j) const {
    return static_cast<float>(std::clamp(x * state_.scale - centre_[j], -kFarthest, kFarthest));
  }
  float limit_for(Row row) const {
    const double limit = state_.limit(row) * growth_;
    return limit < kFarthest * kFarthest ? static_cast<float>(limit)
                                         : std::numeric_limits<float>::infinity();
  }

  Receiver prepared(Row row) const {
    Receiver receiver{row, {}, 0, limit_for(row)};
    double square = 0;
    for (std::size_t j = 0; j < d_; ++j) {
      const float x = narrowed(state_.receivers[row][j], j);
      if (std::isnan(x)) continue;
      receiver.values.emplace_back(j * kBlock, x);
      square += double{x} * x;
    }
    constexpr double kUnderflow = 1e-35;
    receiver.noise = static_cast<float>(1001 * growth_ * square * 0x1p-43 + kUnderflow);
    return receiver;
  }

  void meet(Receiver& receiver, std::size_t first) const {
    const float* block = &values_[first * d_];
    Floats sums[kBlock / kWidth] = {};
    for (const auto& [place, value] : receiver.values) {
      for (std::size_t v = 0; v < kBlock / kWidth; ++v) {
        const Floats gap = *reinterpret_cast<const Floats*>(block + place + v * kWidth) - value;
        const Floats square = gap * gap;
        sums[v] += square > 0 ? square : 0;
      }
    }
    const auto* all = reinterpret_cast<const float*>(sums);
    const auto own = static_cast<float>(receiver.values.size());
    const auto shared = [&](std::size_t i) {
      return counts_[first + i] < own ? counts_[first + i] : own;
    };
    const auto passes = [&](std::size_t i) {
      return all[i] - receiver.noise <= receiver.limit * shared(i);
    };
    for_each_passing(std::min(kBlock, rows_.size() - first), passes, [&](std::size_t i) {
      state_.offer(receiver.row, rows_[first + i],
                   (all[i] - receiver.noise) / (growth_ * shared(i)));
      receiver.limit = limit_for(receiver.row);
    });
  }

  Donations& state_;
  RowList rows_;
  std::size_t d_;
  std::vector<double> centre_;
  std::vector<float> counts_;  // Of each donor's columns.
  std::vector<float> values_;
  double growth_;
};

}  // namespace

void impute(const Matrix& donors, const Matrix& receivers, std::size_t k, bool by_distance,
            double* filled, Runtime& runtime) {
  Donations state(donors, receivers, k);
  const std::vector<RowList> givers = by_pattern(donors, runtime);
  const std::vector<RowList> takers = by_pattern(receivers, runtime);
  RowList common_takers;
  for (auto own = takers.begin(); own + 1 != takers.end(); ++own) {
    for (auto other = givers.begin(); other + 1 != givers.end(); ++other)
      search_tree(state, *own, *other, runtime);
    common_takers.insert(common_takers.end(), own->begin(), own->end());
  }
  if (!common_takers.empty()) Scan(state, givers.back()).serve(common_takers, runtime);
  RowList everyone(donors.rows);
  std::iota(everyone.begin(), everyone.end(), Row{0});
  if (!takers.back().empty()) Scan(state, std::move(everyone)).serve(takers.back(), runtime);
  runtime.for_pieces(receivers.rows, static_cast<double>(10 * k + receivers.columns),
                     [&](std::size_t begin, std::size_t end) {
                       for (auto row = static_cast<Row>(begin); row < end; ++row)
                         state.fill(row, by_distance, filled + row * receivers.columns);
                     });
}

}  // namespace nearstat
