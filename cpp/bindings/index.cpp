#include "bindings/call.hpp"

namespace nearstat::bindings {
namespace {

std::unique_ptr<Index> build_index(const Doubles& points, double p, const py::object& host) {
  const Matrix matrix = as_matrix(points);
  std::unique_ptr<Index> index;
  run(host, [&](Runtime& runtime) { index = std::make_unique<Index>(matrix, p, runtime); });
  return index;
}

Doubles points_of(const Index& index, const py::object& host) {
  Doubles points({index.size(), index.dimension()});
  double* target = points.mutable_data();
  run(host, [&](Runtime& runtime) { index.copy_points(target, runtime); });
  return points;
}

Integers rows_in_tree_order(const Index& index) {
  Integers rows(static_cast<py::ssize_t>(index.size()));
  std::copy_n(index.rows(), index.size(), rows.mutable_data());
  return rows;
}

double ladder_cost(const Index& index, const std::vector<std::size_t>& ladder, bool ranked) {
  const Request request = request_for_ladder(index, ladder);
  return cost_of(index, ranked ? Request{ladder.back(), {}} : request);
}

Doubles mapped(const Doubles& points, const Doubles& origin, const Doubles& map,
               const py::object& host) {
  const Matrix source = as_matrix(points);
  const Matrix linear = as_matrix(map);
  require(
      linear.columns == source.columns && static_cast<std::size_t>(origin.size()) == source.columns,
      "The map does not match the points.");
  Doubles result({source.rows, linear.rows});
  const double* shift = origin.data();
  double* target = result.mutable_data();
  run(host, [&](Runtime& runtime) { map_points(source, shift, linear, target, runtime); });
  return result;
}

}  // namespace

void register_index(py::module_& module) {
  py::class_<Index>(module, "Index")
      .def(py::init(&build_index))
      .def_property_readonly("nbytes", &Index::bytes)
      .def("points", points_of)
      .def("order", rows_in_tree_order)
      .def("ladder_cost", ladder_cost);
  module.def("map_points", mapped);
}

}  // namespace nearstat::bindings
