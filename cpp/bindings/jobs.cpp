// Outliers, gaps, clusters and the test of two samples.
#include "bindings/call.hpp"
#include "jobs/hierarchy.hpp"
#include "jobs/imputation.hpp"
#include "jobs/outliers.hpp"
#include "jobs/two_samples.hpp"

namespace nearstat::bindings {
namespace {

using Truths = py::array_t<bool, py::array::c_style>;

template <class Array>
Array sized(std::size_t size) {
  return Array(static_cast<py::ssize_t>(size));
}

// Of value(0), ..., value(size - 1).
template <class Array, class Value>
Array listed(std::size_t size, const Value& value) {
  auto array = sized<Array>(size);
  auto* entries = array.mutable_data();
  for (std::size_t i = 0; i < size; ++i)
    entries[i] = static_cast<typename Array::value_type>(value(i));
  return array;
}

std::vector<Edge> edges_of(const Index& index, std::size_t core_rank, double* cores,
                           Strategy strategy, Runtime& runtime) {
  std::vector<Edge> edges = spanning_tree(index, core_rank, cores, strategy, runtime);
  require(edges.size() + 1 == index.size(),
          "The given distances do not connect all the rows. Give more of them.");
  return edges;
}

py::tuple tree_of(const Index& index, std::size_t core_rank, Strategy strategy,
                  const py::object& host) {
  require(core_rank < index.size(), "There are too few rows.");
  std::vector<double> cores(index.size());
  std::vector<Edge> edges;
  run(host, [&](Runtime& runtime) {
    edges = edges_of(index, core_rank, cores.data(), strategy, runtime);
  });
  const auto end = [&](std::size_t i) { return i % 2 == 0 ? edges[i / 2].low : edges[i / 2].high; };
  return py::make_tuple(
      listed<Doubles>(edges.size(), [&](std::size_t i) { return edges[i].weight; }),
      listed<Integers>(2 * edges.size(), end));
}

py::dict hierarchy_of(const Index& index, std::size_t core_rank, std::size_t least_size,
                      bool takes_leaves, bool allows_root, std::size_t most_size,
                      double least_birth, Strategy strategy, const py::object& host) {
  require(core_rank < index.size() && least_size > 1, "There are too few rows.");
  Hierarchy found;
  std::vector<std::int64_t> chosen;
  const Doubles cores = filled({index.size()}, host, [&](Runtime& runtime, double* target) {
    found = condense(edges_of(index, core_rank, target, strategy, runtime), least_size, runtime);
    chosen = choose_clusters(found.clusters, {takes_leaves, allows_root, most_size, least_birth});
  });
  const std::vector<Cluster>& clusters = found.clusters;
  py::dict result;
  result["cores"] = cores;
  result["last"] = listed<Integers>(index.size(), [&](std::size_t row) { return found.last[row]; });
  result["exits"] =
      listed<Doubles>(index.size(), [&](std::size_t row) { return found.exits[row]; });
  result["parents"] =
      listed<Integers>(clusters.size(), [&](std::size_t id) { return clusters[id].parent; });
  result["births"] =
      listed<Doubles>(clusters.size(), [&](std::size_t id) { return clusters[id].birth; });
  result["deaths"] =
      listed<Doubles>(clusters.size(), [&](std::size_t id) { return clusters[id].death; });
  result["sizes"] =
      listed<Integers>(clusters.size(), [&](std::size_t id) { return clusters[id].size; });
  result["chosen"] = listed<Integers>(clusters.size(), [&](std::size_t id) { return chosen[id]; });
  return result;
}

py::tuple clusters_within(const Index& index, double reach, std::size_t core_rank,
                          const std::optional<Truths>& given, Strategy strategy,
                          const py::object& host) {
  require(reach >= 0 && reach < kInfinity && (given || core_rank < index.size()),
          "There are too few rows, or no reach.");
  auto is_core = sized<Truths>(index.size());
  auto labels = sized<Integers>(index.size());
  bool* flags = is_core.mutable_data();
  std::int64_t* numbers = labels.mutable_data();
  if (given) std::copy_n(data_or_null(given, index.size()), index.size(), flags);
  run(host, [&](Runtime& runtime) {
    density_clusters(index, reach, core_rank, given.has_value(), flags, numbers, strategy, runtime);
  });
  return py::make_tuple(labels, is_core);
}

Doubles to_measure(const py::tuple& description, const RowWeights* weights, std::size_t k) {
  return weighted_queries(description, weights).fill({}, [&](Search& search, double* target) {
    distances_to_measure(search, k, weights, target);
  });
}

Queries all_own_rows(const py::tuple& description, std::size_t rows) {
  require(description[1].is_none() && description[2].is_none(),
          "The queries must be all the rows.");
  return {description, rows};
}

// The factors, and a table of the rows' k-th distances and mean reaches.
py::tuple own_factors(const py::tuple& description, const Doubles& copies, std::size_t k) {
  const Queries queries = all_own_rows(description, size_of(copies));
  Doubles table({std::size_t{2}, queries.size()});
  const Reachability known{copies.data(), table.mutable_data(),
                           table.mutable_data() + queries.size()};
  const Doubles factors = queries.fill(
      {}, [&](Search& search, double* target) { fit_outlier_factors(search, k, known, target); });
  return py::make_tuple(factors, table);
}

Doubles new_factors(const py::tuple& description, const Doubles& copies, const Doubles& table,
                    std::size_t k) {
  require(size_of(table) == 2 * size_of(copies), "The table does not match the rows.");
  return Queries(description, size_of(copies)).fill({}, [&](Search& search, double* target) {
    outlier_factors(search, k, copies.data(), table.data(), table.data() + copies.size(), target);
  });
}

py::tuple two_samples(const py::tuple& description, std::size_t k, const Truths& is_second,
                      std::uint64_t seed, std::size_t permutations) {
  auto statistics = sized<Doubles>(permutations + 1);
  double* values = statistics.mutable_data();
  const Doubles shares =
      all_own_rows(description, size_of(is_second)).fill({}, [&](Search& search, double* target) {
        two_sample_statistics(search, k, is_second.data(), seed, permutations, {target, values});
      });
  return py::make_tuple(statistics, shares);
}

Doubles imputed(const Doubles& from, const Doubles& to, std::size_t k, bool by_distance,
                const py::object& host) {
  const Matrix donors = as_matrix(from);
  const Matrix receivers = as_matrix(to);
  require(donors.columns == receivers.columns && k > 0 && k <= donors.rows &&
              std::max(donors.rows, receivers.rows) <= kMaxRows,
          "The tables do not match each other or k.");
  return filled({receivers.rows, receivers.columns}, host, [&](Runtime& runtime, double* target) {
    impute(donors, receivers, k, by_distance, target, runtime);
  });
}

}  // namespace

void register_jobs(py::module_& module) {
  module.def("spanning_tree", tree_of);
  module.def("cluster_hierarchy", hierarchy_of);
  module.def("density_clusters", clusters_within);
  module.def("distances_to_measure", to_measure);
  module.def("fit_outlier_factors", own_factors);
  module.def("outlier_factors", new_factors);
  module.def("two_sample_statistics", two_samples);
  module.def("impute", imputed);
}

}  // namespace nearstat::bindings
