#include "bindings/call.hpp"
#include "estimators/local_linear.hpp"
#include "estimators/scales.hpp"

namespace nearstat::bindings {
namespace {

Doubles local_estimates(const py::tuple& description, const Responses& y,
                        const std::vector<std::size_t>& ks, const std::vector<double>& ridges,
                        bool average_ties) {
  require(!ks.empty() && ks[0] > 0 && std::is_sorted(ks.begin(), ks.end()), "k must ascend.");
  return Queries(description, y.size())
      .fill({ks.size(), ridges.size(), y.outputs()}, [&](Search& search, double* target) {
        local_linear(search, y, {ks, ridges, average_ties}, {target});
      });
}

py::tuple local_details(const py::tuple& description, const Responses& y, std::size_t k,
                        double ridge, bool average_ties, bool with_gradients) {
  const Queries queries(description, y.size());
  Doubles estimates({queries.size(), y.outputs()});
  Doubles noises({queries.size(), y.outputs()});
  Doubles errors({queries.size(), y.outputs()});
  Doubles gradients(
      {queries.size(), y.outputs(), with_gradients ? queries.index().dimension() : 0});
  const LocalResults results{estimates.mutable_data(), noises.mutable_data(), errors.mutable_data(),
                             with_gradients ? gradients.mutable_data() : nullptr};
  queries.run(
      [&](Search& search) { local_linear(search, y, {{k}, {ridge}, average_ties}, results); });
  return py::make_tuple(estimates, noises, errors, gradients);
}

std::vector<double> risk_of_scales(const Doubles& points, const Doubles& responses,
                                   const std::optional<Doubles>& weights, const Integers& queries,
                                   const Integers& neighbours, bool squares,
                                   const std::vector<double>& logs, const py::object& host) {
  const Matrix matrix = as_matrix(points);
  const auto within = [&](const Integers& rows) {
    return rows.size() > 0 && std::all_of(rows.data(), rows.data() + rows.size(), [&](auto row) {
             return static_cast<std::size_t>(row) < matrix.rows;
           });
  };
  require(as_matrix(responses).rows == matrix.rows && logs.size() == matrix.columns + 1 &&
              within(queries) && within(neighbours) && neighbours.size() % queries.size() == 0,
          "The arrays do not match the points.");
  const SoftRule rule{matrix,
                      as_matrix(responses),
                      data_or_null(weights, matrix.rows),
                      queries.data(),
                      neighbours.data(),
                      size_of(queries),
                      size_of(neighbours) / size_of(queries),
                      squares};
  std::vector<double> result;
  run(host, [&](Runtime& runtime) { result = soft_risk(rule, logs, runtime); });
  return result;
}

}  // namespace

void register_local_fits(py::module_& module) {
  module.def("local_estimates", local_estimates);
  module.def("local_details", local_details);
  module.def("soft_risk", risk_of_scales);
}

}  // namespace nearstat::bindings
