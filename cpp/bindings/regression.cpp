#include "estimators/regression.hpp"

#include "bindings/call.hpp"
#include "estimators/risk.hpp"

namespace nearstat::bindings {
namespace {

std::unique_ptr<Responses> build_responses(const Index& index, const Doubles& values,
                                           const py::object& host) {
  const Matrix matrix = as_matrix(values);
  std::unique_ptr<Responses> y;
  run(host,
      [&](Runtime& runtime) { y = std::make_unique<Responses>(index, matrix, nullptr, runtime); });
  return y;
}

Queries queries_for(const py::tuple& description, const Responses& y) {
  Queries queries(description);
  require(y.size() == queries.index().size(), "The responses belong to another index.");
  return queries;
}

Matrix targets_for(const Queries& queries, const Responses& y, const Doubles& targets) {
  const Matrix matrix = as_matrix(targets);
  require(matrix.rows == queries.size() && matrix.columns == y.outputs(),
          "The targets do not match the queries.");
  return matrix;
}

Doubles estimate(const py::tuple& description, const Responses& y, const WeightRule& rule) {
  const Queries queries = queries_for(description, y);
  Doubles estimates({queries.size(), y.outputs()});
  double* target = estimates.mutable_data();
  queries.run([&](Search& search) { regress(search, y, rule, target); });
  return estimates;
}

Doubles estimate_ranked(const Doubles& values, const WeightRule& rule, const py::object& host) {
  require(values.ndim() == 3 && static_cast<std::size_t>(values.shape(1)) == rule.k,
          "There must be k responses a query.");
  const auto count = static_cast<std::size_t>(values.shape(0));
  const auto outputs = static_cast<std::size_t>(values.shape(2));
  Doubles estimates({count, outputs});
  const double* source = values.data();
  double* target = estimates.mutable_data();
  run(host, [&](Runtime& /*runtime*/) { regress_ranked(source, count, outputs, rule, target); });
  return estimates;
}

py::tuple estimate_with_error(const py::tuple& description, const Responses& y,
                              const WeightRule& rule) {
  const Queries queries = queries_for(description, y);
  Doubles estimates({queries.size(), y.outputs()});
  Doubles errors({queries.size(), y.outputs()});
  double* estimate_data = estimates.mutable_data();
  double* error_data = errors.mutable_data();
  queries.run(
      [&](Search& search) { regress_with_error(search, y, rule, estimate_data, error_data); });
  return py::make_tuple(estimates, errors);
}

Doubles means(const py::tuple& description, const Responses& y, std::size_t k) {
  const Queries queries = queries_for(description, y);
  Doubles result({queries.size(), y.outputs(), k});
  double* target = result.mutable_data();
  queries.run([&](Search& search) { running_means(search, y, k, target); });
  return result;
}

py::tuple differences(const py::tuple& description, const Responses& y, const Doubles& targets,
                      std::size_t k) {
  const Queries queries = queries_for(description, y);
  const Matrix truth = targets_for(queries, y, targets);
  Doubles distances({queries.size(), k});
  Integers rows({queries.size(), k});
  std::int64_t* row_data = rows.mutable_data();
  Doubles halved_squares({queries.size(), k});
  Doubles products(static_cast<py::ssize_t>(queries.size()));
  const std::array data{distances.mutable_data(), halved_squares.mutable_data(),
                        products.mutable_data()};
  queries.run([&](Search& search) {
    neighbour_differences(search, y, truth, k, data[0], row_data, data[1], data[2]);
  });
  return py::make_tuple(distances, rows, halved_squares, products);
}

Doubles smooth(const py::tuple& description, const Responses& y, Window window, double bandwidth) {
  const Queries queries = queries_for(description, y);
  Doubles estimates({queries.size(), y.outputs()});
  double* target = estimates.mutable_data();
  queries.run([&](Search& search) { kernel_regress(search, y, window, bandwidth, target); });
  return estimates;
}

py::tuple regression_risks(const py::tuple& description, const Responses& y,
                           const std::vector<WeightRule>& rules, const Doubles& targets) {
  const Queries queries = queries_for(description, y);
  const Matrix truth = targets_for(queries, y, targets);
  Risks result;
  queries.run([&](Search& search) { result = squared_risks(search, y, rules, truth); });
  return py::make_tuple(result.loss, result.squared_loss);
}

}  // namespace

void register_regression(py::module_& module) {
  py::class_<Responses>(module, "Responses").def(py::init(&build_responses));
  py::enum_<Window>(module, "Window")
      .value("naive", Window::naive)
      .value("epanechnikov", Window::epanechnikov)
      .value("gaussian", Window::gaussian);
  module.def("regress", estimate);
  module.def("regress_ranked", estimate_ranked);
  module.def("regress_with_error", estimate_with_error);
  module.def("running_means", means);
  module.def("neighbour_differences", differences);
  module.def("kernel_regress", smooth);
  module.def("squared_risks", regression_risks);
}

}  // namespace nearstat::bindings
