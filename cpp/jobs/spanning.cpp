#include "jobs/spanning.hpp"

#include <algorithm>

#include "index/sorting.hpp"
#include "jobs/boruvka.hpp"

namespace nearstat {
namespace {

std::vector<Edge> sorted(const std::vector<Edge>& edges, Runtime& runtime) {
  const std::size_t count = edges.size();
  if (count == 0) return {};
  Buffer<double> weights(count);
  Buffer<double> ascending(count);
  Buffer<Row> order(count);
  std::transform(edges.begin(), edges.end(), weights.data(),
                 [](const Edge& edge) { return edge.weight; });
  sort_with_rows(weights.data(), count, ascending.data(), order.data(), runtime);
  std::vector<Edge> result(count);
  runtime.for_pieces(count, 10, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) result[i] = edges[order[i]];
  });
  for (auto first = result.begin(); first != result.end();) {
    const auto last = std::find_if(first, result.end(),
                                   [&](const Edge& edge) { return edge.weight != first->weight; });
    std::sort(first, last);
    first = last;
  }
  return result;
}

}  // namespace

std::vector<Edge> spanning_tree(const Index& index, std::size_t core_rank, double* cores,
                                Strategy strategy, Runtime& runtime) {
  Boruvka rounds(index, core_rank, nullptr, kInfinity, strategy, runtime);
  const std::vector<Edge> edges = rounds.run();
  for (Slot slot = 0; slot < index.size(); ++slot) cores[index.rows()[slot]] = rounds.core(slot);
  return sorted(edges, runtime);
}

void density_clusters(const Index& index, double reach, std::size_t core_rank, bool is_given,
                      bool* is_core, std::int64_t* labels, Strategy strategy, Runtime& runtime) {
  const std::size_t n = index.size();
  std::vector<double> cores(is_given ? n : 0);
  for (std::size_t row = 0; row < cores.size(); ++row) cores[row] = is_core[row] ? 0 : kInfinity;
  Boruvka rounds(index, is_given ? 0 : core_rank, is_given ? cores.data() : nullptr, reach,
                 strategy, runtime);
  rounds.run();
  constexpr std::int64_t kNoise = -1;
  constexpr std::int64_t kUnknown = -2;
  runtime.for_pieces(n, 10, [&](std::size_t begin, std::size_t end) {
    for (auto slot = static_cast<Slot>(begin); slot < end; ++slot) {
      const Row row = index.rows()[slot];
      is_core[row] = rounds.core(slot) <= reach;
      const std::optional<Slot> core = is_core[row] ? slot : rounds.nearest_core(slot);
      labels[row] = core ? kNoise : kUnknown;
      if (core && rounds.core(*core) <= reach) labels[row] = rounds.component(*core);
    }
  });
  std::vector<std::int32_t> numbers(n, -1);
  for (std::int32_t row = 0, count = 0; static_cast<std::size_t>(row) < n; ++row) {
    if (is_core[row] && numbers[labels[row]] < 0) numbers[labels[row]] = count++;
  }
  std::vector<std::int64_t> others;
  for (std::size_t row = 0; row < n; ++row) {
    if (labels[row] == kUnknown) others.push_back(static_cast<std::int64_t>(row));
    if (labels[row] >= 0) labels[row] = numbers[labels[row]];
  }
  if (others.empty()) return;
  const LeftOut self = LeftOut::self();
  const QuerySet queries(index, others.data(), others.size(), self, runtime);
  Search(index, queries, runtime, strategy)
      .run_within({&reach, 1}, [&](Query query, Neighbours near) {
        const auto* core = std::find_if(near.begin(), near.end(),
                                        [&](const Neighbour& one) { return is_core[one.row]; });
        labels[others[query.id]] = core == near.end() ? kNoise : labels[core->row];
      });
}

}  // namespace nearstat
