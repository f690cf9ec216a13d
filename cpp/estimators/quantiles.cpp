#include "estimators/quantiles.hpp"

#include <algorithm>
#include <utility>

namespace nearstat {
namespace {

// So that a share that is reached in exact arithmetic is reached.
constexpr double kRounding = 0x1p-42;

// Responses with their weights. Once sorted, each has the total weight up to it.
class Distribution {
 public:
  void clear() { entries_.clear(); }
  void add(double value, double weight) { entries_.emplace_back(value, weight); }
  void sort() {
    std::sort(entries_.begin(), entries_.end());
    for (std::size_t i = 1; i < entries_.size(); ++i) entries_[i].second += entries_[i - 1].second;
  }

  double weight_up_to(double value) const {
    const auto past = std::upper_bound(entries_.begin(), entries_.end(), Entry{value, kInfinity});
    return past == entries_.begin() ? 0 : (past - 1)->second;
  }
  // Its least value for which `reached` holds, or infinity.
  template <class Test>
  double least(const Test& reached) const {
    const auto found =
        std::partition_point(entries_.begin(), entries_.end(),
                             [&](const Entry& entry) { return !reached(entry.first); });
    return found == entries_.end() ? kInfinity : found->first;
  }

 private:
  using Entry = std::pair<double, double>;
  std::vector<Entry> entries_;
};

// On heavily tied data, successive queries have the same long runs of tied rows, but for the few
// that each leaves out. So the runs are sorted once, and later queries list only what differs.
class SortedRuns {
 public:
  explicit SortedRuns(const Responses& y) : y_(&y), sorted_(y.outputs()) {}

  // Afterwards `runs` are the sorted rows plus `changes`.
  void follow(const std::vector<Ball::Run>& runs) {
    edges_.clear();
    std::size_t size = 0;
    for (const Ball::Run run : runs) {
      edges_.insert(edges_.end(), {{run.begin, 1}, {run.end, -1}});
      size += run.end - run.begin;
    }
    if (list_changes(size / kRowsToChange)) return;
    changes_.clear();
    runs_ = runs;
    for (std::size_t output = 0; output < sorted_.size(); ++output) {
      sorted_[output].clear();
      for (const Ball::Run run : runs) {
        for (Slot slot = run.begin; slot < run.end; ++slot)
          sorted_[output].add(y_->column(output)[slot], weight_of(slot));
      }
      sorted_[output].sort();
    }
  }

  const Distribution& sorted(std::size_t output) const { return sorted_[output]; }
  // Slots, each with 1 if it has come and -1 if it has gone.
  const std::vector<std::pair<Slot, int>>& changes() const { return changes_; }
  double weight_of(Slot slot) const {
    return y_->row_weights() == nullptr ? 1 : y_->row_weights()->plain[slot];
  }

 private:
  // With more changes than one to this many rows, sorting anew is about as cheap.
  static constexpr std::size_t kRowsToChange = 8;

  bool list_changes(std::size_t most) {
    for (const Ball::Run run : runs_) edges_.insert(edges_.end(), {{run.begin, -1}, {run.end, 1}});
    std::sort(edges_.begin(), edges_.end());
    changes_.clear();
    int sign = 0;
    for (std::size_t i = 0; i + 1 < edges_.size(); ++i) {
      sign += edges_[i].second;
      for (Slot slot = edges_[i].first; sign != 0 && slot < edges_[i + 1].first; ++slot) {
        if (changes_.size() == most) return false;
        changes_.emplace_back(slot, sign);
      }
    }
    return true;
  }

  const Responses* y_;
  std::vector<Ball::Run> runs_;
  std::vector<Distribution> sorted_;
  std::vector<std::pair<Slot, int>> edges_;
  std::vector<std::pair<Slot, int>> changes_;
};

// The responses that are not among the sorted runs.
void list_others(const Weighted& weighted, const SortedRuns& runs, const double* values,
                 Distribution& listed) {
  listed.clear();
  for (std::size_t i = 0; i < weighted.neighbours.size(); ++i) {
    if (weighted.weights[i] > 0)
      listed.add(values[weighted.neighbours[i].slot], weighted.weights[i]);
  }
  if (weighted.rim != nullptr && weighted.rim_weight > 0) {
    const auto add = [&](Slot slot, int sign) {
      listed.add(values[slot], sign * weighted.rim_weight * runs.weight_of(slot));
    };
    weighted.rim->for_each_loose_slot([&](Slot slot) { add(slot, 1); });
    for (const auto& [slot, sign] : runs.changes()) add(slot, sign);
  }
  listed.sort();
}

}  // namespace

void quantiles(Search& search, const Responses& y, const WeightRule& rule,
               const std::vector<double>& levels, double* results) {
  search.run({rule.k, {}, rule.average_ties}, [&, weigh = Weigher(y.row_weights()),
                                               runs = SortedRuns(y), listed = Distribution()](
                                                  Query query, const Found& found) mutable {
    const Weighted weighted = weigh(rule, found);
    const double rim_weight = weighted.rim == nullptr ? 0 : std::max(weighted.rim_weight, 0.0);
    if (rim_weight > 0) runs.follow(weighted.rim->runs);
    double* row = results + query.id * levels.size() * y.outputs();
    for (std::size_t output = 0; output < y.outputs(); ++output) {
      list_others(weighted, runs, y.column(output), listed);
      const Distribution& tied = runs.sorted(output);
      const auto weight_up_to = [&](double value) {
        return listed.weight_up_to(value) +
               (rim_weight > 0 ? rim_weight * tied.weight_up_to(value) : 0);
      };
      const double total = weight_up_to(kInfinity);
      // A row that has gone leaves no more than rounding, and must not be the least value.
      const double least = rim_weight > 0 && !runs.changes().empty() ? kRounding * total : 0;
      for (std::size_t level = 0; level < levels.size(); ++level) {
        const double wanted = std::max(levels[level] * total * (1 - kRounding), least);
        const auto reached = [&](double value) { return weight_up_to(value) >= wanted; };
        row[level * y.outputs() + output] =
            y.unit() *
            std::min(listed.least(reached), rim_weight > 0 ? tied.least(reached) : kInfinity);
      }
    }
  });
}

}  // namespace nearstat
