#include "estimators/density.hpp"

#include "bindings/call.hpp"
#include "estimators/edges.hpp"

namespace nearstat::bindings {
namespace {

Doubles power_means(const py::tuple& description, const BallVolume& volume, const RowWeights* rows,
                    const std::vector<std::size_t>& ladder, const std::vector<double>& weights,
                    double power) {
  const Queries queries = weighted_queries(description, rows);
  require(ladder.size() == weights.size(), "There must be one weight a rank.");
  return queries.fill({}, [&](Search& search, double* target) {
    log_power_means(search, volume, rows, ladder, weights, power, target);
  });
}

py::tuple expansions(const py::tuple& description, const BallVolume& volume, const RowWeights* rows,
                     const std::vector<std::size_t>& ladder) {
  const Queries queries = weighted_queries(description, rows);
  Doubles log_leading(static_cast<py::ssize_t>(queries.size()));
  Doubles ratios({queries.size(), ladder.size()});
  double* leading_data = log_leading.mutable_data();
  double* ratio_data = ratios.mutable_data();
  queries.run([&](Search& search) {
    local_expansions(search, volume, rows, ladder, leading_data, ratio_data);
  });
  return py::make_tuple(log_leading, ratios);
}

Doubles near_edges(const py::tuple& description, const BallVolume& volume, const RowWeights* rows,
                   const Edges* edges, std::size_t k) {
  const Queries queries = weighted_queries(description, rows);
  const std::size_t d = queries.index().dimension();
  require(edges == nullptr || (edges->coordinates->size() == queries.index().size() &&
                               edges->coordinates->outputs() == d && edges->axes.size() == d),
          "The edges belong to another index.");
  return queries.fill({4}, [&](Search& search, double* target) {
    edge_densities(search, volume, rows, edges, k, target);
  });
}

}  // namespace

void register_density(py::module_& module) {
  py::class_<BallVolume>(module, "BallVolume")
      .def(py::init<Space::Kind, double, std::vector<double>, double, double>());
  py::class_<Edges>(module, "Edges")
      .def(py::init<const Responses*, std::vector<std::array<double, 4>>, bool>(),
           py::keep_alive<1, 2>());
  module.def("edge_densities", near_edges);
  module.def("log_power_means", power_means);
  module.def("local_expansions", expansions);
}

}  // namespace nearstat::bindings
