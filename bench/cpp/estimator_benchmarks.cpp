// The estimators through the public header, on one thread. The arguments are d and k, and the items
// are queries.
#include <nearstat.hpp>

#include "support.hpp"

using namespace nearstat;

namespace {

constexpr std::size_t kRows = 100'000;
constexpr std::size_t kQueries = 2000;

struct Problem {
  explicit Problem(const benchmark::State& state)
      : k(argument(state, 1)),
        values(normals((kRows + kQueries) * argument(state, 0), 1)),
        tree({values.data(), kRows, argument(state, 0)}, 2, 1),
        queries{&values[kRows * tree.dimension()], kQueries, tree.dimension()} {}

  std::size_t k;
  std::vector<double> values;
  KDTree tree;
  PointView queries;
};

template <class Body>
void repeat(benchmark::State& state, std::size_t items, const Body& body) {
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(body());
  count_items(state, items);
}

void regression(benchmark::State& state) {
  const Problem problem(state);
  const KNNRegressor model(problem.tree, normals(kRows, 2));
  repeat(state, kQueries, [&] { return model.predict(problem.queries, problem.k); });
}

void classification(benchmark::State& state) {
  const Problem problem(state);
  std::vector<std::int64_t> labels;
  for (const double value : normals(kRows, 2)) labels.push_back(value > 0 ? 1 : 0);
  const KNNClassifier model(problem.tree, labels, 2);
  repeat(state, kQueries, [&] { return model.predict(problem.queries, problem.k); });
}

void density(benchmark::State& state) {
  const Problem problem(state);
  repeat(state, kQueries, [&] { return problem.tree.log_density(problem.queries, problem.k); });
}

void entropy(benchmark::State& state) {
  const Problem problem(state);
  repeat(state, kRows, [&] { return problem.tree.entropy(problem.k); });
}

}  // namespace

BENCHMARK(regression)->ArgsProduct({{2, 8}, {10, 1000}})->Unit(benchmark::kMillisecond);
BENCHMARK(classification)->ArgsProduct({{2, 8}, {10, 1000}})->Unit(benchmark::kMillisecond);
BENCHMARK(density)->ArgsProduct({{2, 8}, {10, 1000}})->Unit(benchmark::kMillisecond);
BENCHMARK(entropy)->ArgsProduct({{2, 8}, {4}})->Unit(benchmark::kMillisecond);
