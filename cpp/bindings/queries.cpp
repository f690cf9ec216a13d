#include "estimators/queries.hpp"

#include "bindings/call.hpp"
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

py::tuple sets_of_ties(const py::tuple& description, std::size_t k) {
  TiedSets sets;
  Queries(description).run([&](Search& search) { sets = tied_sets(search, k); });
  return py::make_tuple(Integers(static_cast<py::ssize_t>(sets.rows.size()), sets.rows.data()),
                        Integers(static_cast<py::ssize_t>(sets.sizes.size()), sets.sizes.data()));
}

}  // namespace

void register_queries(py::module_& module) {
  module.def("has_ties", has_ties);
  module.def("tied_sets", sets_of_ties);
  module.def("k_nearest", nearest);
  module.def("kth_distances", kth);
  module.def("count_within", count_neighbours);
  module.def("list_within", list_neighbours);
}

}  // namespace nearstat::bindings
