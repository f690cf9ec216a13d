#include "estimators/regression.hpp"

#include "bindings/call.hpp"
#include "estimators/noise.hpp"
#include "estimators/quantiles.hpp"
#include "estimators/risk.hpp"

namespace nearstat::bindings {
namespace {

std::unique_ptr<Responses> build_responses(const Index& index, const Doubles& values,
                                           const std::shared_ptr<RowWeights>& weights,
                                           const py::object& host) {
  const Matrix matrix = as_matrix(values);
  std::unique_ptr<Responses> y;
  run(host,
      [&](Runtime& runtime) { y = std::make_unique<Responses>(index, matrix, weights, runtime); });
  return y;
}

Doubles estimate(const py::tuple& description, const Responses& y, const WeightRule& rule) {
  const Queries queries(description, y.size());
  return queries.fill({y.outputs()},
                      [&](Search& search, double* target) { regress(search, y, rule, target); });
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
  const Queries queries(description, y.size());
  Doubles estimates({queries.size(), y.outputs()});
  Doubles errors({queries.size(), y.outputs()});
  double* estimate_data = estimates.mutable_data();
  Doubles squares(static_cast<py::ssize_t>(queries.size()));
  double* square_data = squares.mutable_data();
  double* error_data = errors.mutable_data();
  queries.run([&](Search& search) {
    regress_with_error(search, y, rule, estimate_data, error_data, square_data);
  });
  return py::make_tuple(estimates, errors, squares);
}

Doubles weighted_quantiles(const py::tuple& description, const Responses& y, const WeightRule& rule,
                           const std::vector<double>& levels) {
  return Queries(description, y.size())
      .fill({levels.size(), y.outputs()},
            [&](Search& search, double* target) { quantiles(search, y, rule, levels, target); });
}

Doubles means(const py::tuple& description, const Responses& y, std::size_t k, bool average_ties) {
  const Queries queries(description, y.size());
  return queries.fill({y.outputs(), k}, [&](Search& search, double* target) {
    running_means(search, y, k, average_ties, target);
  });
}

py::tuple differences(const py::tuple& description, const Responses& y, const Doubles& targets,
                      bool average_ties, const std::optional<Doubles>& weights,
                      const std::vector<double>& rank_weights, const std::vector<double>& centres) {
  const Queries queries(description, y.size());
  const Matrix truth = queries.table(targets, y.outputs());
  const double* masses = data_or_null(weights, queries.size());
  require(centres.size() == rank_weights.size(), "There must be one centre a rank.");
  Doubles terms(static_cast<py::ssize_t>(queries.size()));
  Doubles squares(static_cast<py::ssize_t>(queries.size()));
  Doubles as_neighbour(static_cast<py::ssize_t>(y.size()));
  const DifferenceTerms results{terms.mutable_data(), squares.mutable_data(),
                                as_neighbour.mutable_data()};
  queries.run([&](Search& search) {
    difference_terms(search, y, truth, average_ties, masses, rank_weights, centres, results);
  });
  return py::make_tuple(terms, squares, as_neighbour);
}

Doubles halves(const py::tuple& description, const Responses& y, const Doubles& targets,
               bool average_ties, std::size_t k) {
  const Queries queries(description, y.size());
  const Matrix truth = queries.table(targets, y.outputs());
  return queries.fill({k}, [&](Search& search, double* target) {
    halved_squares(search, y, truth, average_ties, k, target);
  });
}

Doubles products(const py::tuple& description, const Responses& y, const Doubles& targets,
                 bool average_ties) {
  const Queries queries(description, y.size());
  const Matrix truth = queries.table(targets, y.outputs());
  return queries.fill({}, [&](Search& search, double* target) {
    product_terms(search, y, truth, average_ties, target);
  });
}

Doubles smooth(const py::tuple& description, const Responses& y, Window window, double bandwidth) {
  const Queries queries(description, y.size());
  return queries.fill({y.outputs()}, [&](Search& search, double* target) {
    kernel_regress(search, y, window, bandwidth, target);
  });
}

Doubles smooth_by_rule(const py::tuple& description, const Responses& y, const WeightRule& rule,
                       double bandwidth) {
  require(rule.kind == WeightRule::Kind::by_kernel, "The rule must have a kernel.");
  const Queries queries(description, y.size());
  return queries.fill({y.outputs()}, [&](Search& search, double* target) {
    kernel_regress(search, y, rule.kernel, bandwidth, target);
  });
}

py::tuple regression_risks(const py::tuple& description, const Responses& y,
                           const std::vector<WeightRule>& rules, const Doubles& targets,
                           const std::optional<Doubles>& weights) {
  const Queries queries(description, y.size());
  const Matrix truth = queries.table(targets, y.outputs());
  const double* masses = data_or_null(weights, queries.size());
  Risks result;
  queries.run([&](Search& search) { result = squared_risks(search, y, rules, truth, masses); });
  return py::make_tuple(result.risk, result.error);
}

}  // namespace

void register_regression(py::module_& module) {
  py::class_<Responses>(module, "Responses").def(py::init(&build_responses));
  py::enum_<Window>(module, "Window")
      .value("naive", Window::naive)
      .value("epanechnikov", Window::epanechnikov)
      .value("inverse", Window::inverse)
      .value("gaussian", Window::gaussian);
  module.def("regress", estimate);
  module.def("regress_ranked", estimate_ranked);
  module.def("regress_with_error", estimate_with_error);
  module.def("quantiles", weighted_quantiles);
  module.def("running_means", means);
  module.def("difference_terms", differences);
  module.def("halved_squares", halves);
  module.def("product_terms", products);
  module.def("kernel_regress", smooth);
  module.def("kernel_regress", smooth_by_rule);
  module.def("squared_risks", regression_risks);
}

}  // namespace nearstat::bindings
