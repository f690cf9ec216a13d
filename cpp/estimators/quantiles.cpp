#include "estimators/quantiles.hpp"

#include <algorithm>
#include <utility>

namespace nearstat {

void quantiles(Search& search, const Responses& y, const WeightRule& rule,
               const std::vector<double>& levels, double* results) {
  // So that a share that is reached in exact arithmetic is reached.
  constexpr double kRounding = 1 - 0x1p-42;
  using Entry = std::pair<double, double>;  // A response, and the weight up to it.
  const RowWeights* rows = y.row_weights();
  search.run(
      {rule.k, {}, rule.average_ties}, [&, weigh = Weigher(rows), entries = std::vector<Entry>(),
                                        row = std::vector<double>(levels.size() * y.outputs())](
                                           Query query, const Found& found) mutable {
        const Weighted weighted = weigh(rule, found);
        for (std::size_t output = 0; !query.repeats && output < y.outputs(); ++output) {
          entries.clear();
          const auto add = [&](Slot slot, double weight) {
            if (weight > 0) entries.emplace_back(y.column(output)[slot], weight);
          };
          for (std::size_t i = 0; i < weighted.neighbours.size(); ++i)
            add(weighted.neighbours[i].slot, weighted.weights[i]);
          if (weighted.rim != nullptr) {
            weighted.rim->for_each_slot([&](Slot slot) {
              add(slot, weighted.rim_weight * (rows == nullptr ? 1 : rows->plain[slot]));
            });
          }
          std::sort(entries.begin(), entries.end());
          for (std::size_t i = 1; i < entries.size(); ++i)
            entries[i].second += entries[i - 1].second;
          for (std::size_t level = 0; level < levels.size(); ++level) {
            const double wanted = levels[level] * entries.back().second * kRounding;
            const auto reached =
                std::partition_point(entries.begin(), entries.end() - 1,
                                     [&](const Entry& entry) { return entry.second < wanted; });
            row[level * y.outputs() + output] = reached->first * y.unit();
          }
        }
        std::copy(row.begin(), row.end(), results + query.id * row.size());
      });
}

}  // namespace nearstat
