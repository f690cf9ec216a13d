#include "estimators/density.hpp"

#include "bindings/call.hpp"

namespace nearstat::bindings {
namespace {

Doubles power_means(const py::tuple& description, const std::vector<std::size_t>& ladder,
                    const std::vector<double>& weights, double power) {
  const Queries queries(description);
  require(ladder.size() == weights.size(), "There must be one weight a rank.");
  Doubles results(static_cast<py::ssize_t>(queries.size()));
  double* target = results.mutable_data();
  queries.run([&](Search& search) { log_power_means(search, ladder, weights, power, target); });
  return results;
}

py::tuple expansions(const py::tuple& description, const std::vector<std::size_t>& ladder) {
  const Queries queries(description);
  Doubles log_leading(static_cast<py::ssize_t>(queries.size()));
  Doubles ratios({queries.size(), ladder.size()});
  double* leading_data = log_leading.mutable_data();
  double* ratio_data = ratios.mutable_data();
  queries.run([&](Search& search) { local_expansions(search, ladder, leading_data, ratio_data); });
  return py::make_tuple(log_leading, ratios);
}

}  // namespace

void register_density(py::module_& module) {
  module.def("log_power_means", power_means);
  module.def("local_expansions", expansions);
}

}  // namespace nearstat::bindings
