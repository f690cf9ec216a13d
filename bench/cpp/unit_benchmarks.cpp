// One thread each. The first argument of a kernel's benchmark numbers the instruction set.
#include "runtime/isa.hpp"
#include "search/searcher.hpp"
#include "support.hpp"

using namespace nearstat;

namespace {

bool select_isa(benchmark::State& state) {
  const std::vector<std::string> names = supported_isas();
  if (argument(state, 0) >= names.size()) {
    state.SkipWithError("This processor lacks the instruction set.");
    return false;
  }
  use_isa(names[argument(state, 0)]);
  state.SetLabel(active_isa_name());
  return true;
}

void build(benchmark::State& state) {
  const std::size_t n = argument(state, 0);
  const std::size_t d = argument(state, 1);
  const std::vector<double> points = normals(n * d, 1);
  Runtime runtime;
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(Index({points.data(), n, d}, Space(2), runtime).size());
  }
  count_items(state, n);
}

// Items are pairs of a query and a point. With no filter, the scan is the leaf kernel alone.
void scan(benchmark::State& state, bool filtered) {
  if (!select_isa(state)) return;
  const std::size_t n = 8192;
  const std::size_t m = 96;
  const std::size_t d = argument(state, 1);
  const std::vector<double> points = normals(n * d, 1);
  const std::vector<double> queries = normals(m * d, 2);
  Runtime runtime;
  const Index index({points.data(), n, d}, Space(2), runtime);
  Plan plan;
  plan.strategy = Strategy::scan;
  if (filtered) plan.tiles = index.tiles(1, runtime);
  const auto searcher = make_searcher(index, plan, runtime);
  for ([[maybe_unused]] auto _ : state) searcher->start({{queries.data(), m, d}}, 1);
  count_items(state, n * m);
}

void leaf_kernel(benchmark::State& state) { scan(state, false); }
void filter_kernel(benchmark::State& state) { scan(state, true); }

// Items are queries: the index's own points, in tree order.
void small_k(benchmark::State& state, Strategy strategy) {
  if (!select_isa(state)) return;
  const std::size_t n = 1 << 16;
  const std::size_t batch = 512;
  const std::size_t k = argument(state, 1);
  std::vector<double> points = normals(n * 3, 1);
  Runtime runtime;
  const Index index({points.data(), n, 3}, Space(2), runtime);
  for (Slot slot = 0; slot < n; ++slot) index.copy_point(slot, &points[std::size_t{slot} * 3]);
  Plan plan;
  plan.strategy = strategy;
  const auto searcher = make_searcher(index, plan, runtime);
  NeighbourList found;
  for ([[maybe_unused]] auto _ : state) {
    for (std::size_t i = 0; i < n; ++i) {
      if (i % batch == 0) searcher->start({{&points[i * 3], batch, 3}}, k);
      searcher->nearest(i % batch, k, found);
    }
  }
  count_items(state, n);
}

void small_k_by_tree(benchmark::State& state) { small_k(state, Strategy::tree); }
void small_k_by_lanes(benchmark::State& state) { small_k(state, Strategy::lanes); }

// A new window each time, so that the branch predictor cannot learn the input.
void selection(benchmark::State& state) {
  if (!select_isa(state)) return;
  const std::size_t count = argument(state, 1);
  const std::size_t windows = 1 << 16;
  const std::vector<double> values = normals(windows + count + kLanes, 1);
  std::vector<double> scratch(3 * (count + kLanes));
  std::size_t start = 0;
  for ([[maybe_unused]] auto _ : state) {
    start = (start + count + 1) % windows;
    benchmark::DoNotOptimize(
        kernels().kth_smallest(&values[start], count, count / 2, scratch.data()));
  }
  count_items(state, count);
}

}  // namespace

BENCHMARK(build)->ArgsProduct({{1000, 1'000'000}, {1, 3, 16}})->Unit(benchmark::kMicrosecond);
BENCHMARK(leaf_kernel)->ArgsProduct({{0, 1, 2}, {3, 16, 128}})->Unit(benchmark::kMicrosecond);
BENCHMARK(filter_kernel)->ArgsProduct({{0, 1, 2}, {16, 128}})->Unit(benchmark::kMicrosecond);
BENCHMARK(small_k_by_tree)->ArgsProduct({{0, 1, 2}, {2, 11, 33}});
BENCHMARK(small_k_by_lanes)->ArgsProduct({{0, 1, 2}, {2, 11, 33}});
BENCHMARK(selection)->ArgsProduct({{0, 1, 2}, {16, 200, 10'000}});
