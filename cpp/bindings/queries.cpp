#include "estimators/queries.hpp"

#include "bindings/call.hpp"
#include "estimators/pairs.hpp"
#include "estimators/ties.hpp"

namespace nearstat::bindings {
namespace {

Radii as_radii(const Doubles& radii, bool closed) {
  return {radii.data(), static_cast<std::size_t>(radii.size()), closed};
}

py::tuple nearest(const py::tuple& description, std::size_t k, bool with_distances) {
  const Queries queries(description);
  Doubles distances({with_distances ? queries.size() : 0, k});
  Integers rows({queries.size(), k});
  double* distance_data = with_distances ? distances.mutable_data() : nullptr;
  std::int64_t* row_data = rows.mutable_data();
  queries.run([&](Search& search) { k_nearest(search, k, distance_data, row_data); });
  return py::make_tuple(distances, rows);
}

py::tuple nearest_below(const py::tuple& description, std::size_t k, double bound,
                        std::int64_t missing) {
  require(bound >= 0, "The bound must be 0 or more.");
  const Queries queries(description);
  Integers rows({queries.size(), k});
  std::int64_t* row_data = rows.mutable_data();
  const Doubles distances = queries.fill({k}, [&](Search& search, double* target) {
    k_nearest_within(search, k, just_below(bound), missing, target, row_data);
  });
  return py::make_tuple(distances, rows);
}

Doubles sum_neighbours(const py::tuple& description, const Responses& values,
                       const Doubles& radii) {
  const Radii reach = as_radii(radii, true);
  return Queries(description, values.size()).fill({}, [&](Search& search, double* sums) {
    sum_within(search, reach, values.sums(0), sums);
    std::for_each(sums, sums + search.size(), [&](double& sum) { sum *= values.unit(); });
  });
}

Doubles kth(const py::tuple& description, const std::vector<std::size_t>& ladder) {
  const Queries queries(description);
  return queries.fill({ladder.size()}, [&](Search& search, double* target) {
    kth_distances(search, ladder, target);
  });
}

Integers count_neighbours(const py::tuple& description, const Doubles& radii, bool closed) {
  const Queries queries(description);
  const Radii reach = as_radii(radii, closed);
  Integers counts(static_cast<py::ssize_t>(queries.size()));
  std::int64_t* target = counts.mutable_data();
  queries.run([&](Search& search) { count_within(search, reach, target); });
  return counts;
}

py::tuple list_neighbours(const py::tuple& description, const Doubles& radii, bool closed,
                          const Integers& offsets) {
  const Queries queries(description);
  const Radii reach = as_radii(radii, closed);
  const std::int64_t* starts = offsets.data();
  require(static_cast<std::size_t>(offsets.size()) == queries.size() + 1 && starts[0] == 0 &&
              std::is_sorted(starts, starts + offsets.size()),
          "The offsets do not match the queries.");
  Doubles distances(starts[queries.size()]);
  Integers rows(starts[queries.size()]);
  double* distance_data = distances.mutable_data();
  std::int64_t* row_data = rows.mutable_data();
  queries.run([&](Search& search) { list_within(search, reach, starts, distance_data, row_data); });
  return py::make_tuple(distances, rows);
}

std::optional<py::tuple> gather_neighbours(const py::tuple& description, const Doubles& radii,
                                           bool closed, std::size_t most) {
  const Queries queries(description);
  const Radii reach = as_radii(radii, closed);
  Lists<Neighbour> lists(queries.size(), most);
  bool complete = false;
  queries.run([&](Search& search) { complete = gather_within(search, reach, lists); });
  if (!complete) return std::nullopt;
  Integers offsets(static_cast<py::ssize_t>(queries.size() + 1));
  std::int64_t* starts = offsets.mutable_data();
  lists.write_offsets(starts);
  Doubles distances(starts[queries.size()]);
  Integers rows(starts[queries.size()]);
  double* distance_data = distances.mutable_data();
  std::int64_t* row_data = rows.mutable_data();
  run(queries.host(), [&](Runtime& runtime) {
    lists.for_each(starts, runtime, [&](std::size_t at, std::size_t /*id*/, Neighbour found) {
      distance_data[at] = found.distance;
      row_data[at] = found.row;
    });
  });
  return py::make_tuple(distances, rows, offsets);
}

std::optional<Integers> gather_pairs(const py::tuple& description, double radius,
                                     std::size_t most) {
  const Queries queries(description);
  Lists<Row> lists(queries.size(), most);
  bool complete = false;
  queries.run([&](Search& search) { complete = gather_later_rows(search, radius, lists); });
  if (!complete) return std::nullopt;
  Buffer<std::int64_t> starts(queries.size() + 1);
  lists.write_offsets(starts.data());
  Integers pairs({starts[queries.size()], std::int64_t{2}});
  std::int64_t* target = pairs.mutable_data();
  run(queries.host(), [&](Runtime& runtime) {
    lists.for_each(starts.data(), runtime, [&](std::size_t at, std::size_t id, Row row) {
      target[2 * at] = static_cast<std::int64_t>(id);
      target[2 * at + 1] = row;
    });
  });
  return pairs;
}

std::vector<std::uint64_t> number_of_pairs(const Index& index, const std::vector<double>& radii,
                                           const py::object& host) {
  require(std::all_of(radii.begin(), radii.end(), [](double radius) { return radius >= 0; }) &&
              std::is_sorted(radii.begin(), radii.end()),
          "The radii must ascend from 0 or more.");
  std::vector<std::uint64_t> counts;
  run(host, [&](Runtime& runtime) { counts = count_pairs(index, radii, runtime); });
  return counts;
}

py::tuple sets_of_ties(const py::tuple& description, std::size_t k) {
  TiedSets sets;
  Queries(description).run([&](Search& search) { sets = tied_sets(search, k); });
  return py::make_tuple(Integers(static_cast<py::ssize_t>(sets.rows.size()), sets.rows.data()),
                        Integers(static_cast<py::ssize_t>(sets.sizes.size()), sets.sizes.data()));
}

}  // namespace

void register_queries(py::module_& module) {
  module.def("heavily_tied_rows", heavily_tied_rows);
  module.def("has_ties", [](const Index& index, const py::object& host) {
    bool found = false;
    run(host, [&](Runtime& runtime) { found = has_ties(index, runtime); });
    return found;
  });
  module.def("tied_sets", sets_of_ties);
  module.def("k_nearest", nearest);
  module.def("k_nearest_below", nearest_below);
  module.def("sum_within", sum_neighbours);
  module.def("kth_distances", kth);
  module.def("count_within", count_neighbours);
  module.def("gather_within", gather_neighbours);
  module.def("gather_pairs", gather_pairs);
  module.def("count_pairs", number_of_pairs);
  module.def("list_within", list_neighbours);
}

}  // namespace nearstat::bindings
