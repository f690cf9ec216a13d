#include "estimators/information.hpp"

#include "bindings/call.hpp"
#include "estimators/entropy.hpp"

namespace nearstat::bindings {
namespace {

// Its values, and each column's period.
using Columns = std::pair<Doubles, std::vector<double>>;

Variable as_variable(const Columns& columns, std::size_t rows) {
  const Matrix values = as_matrix(columns.first);
  require(values.rows == rows && values.columns == columns.second.size(),
          "The variables do not match.");
  return {values, columns.second};
}

Doubles volumes(const py::tuple& description, const BallVolume& volume, const RowWeights* rows,
                const std::vector<std::size_t>& ladder, const Doubles& mixtures) {
  const Queries queries = weighted_queries(description, rows);
  const Matrix table = as_matrix(mixtures);
  require(table.columns == ladder.size(), "There must be one weight a rank.");
  return queries.fill({table.rows}, [&](Search& search, double* target) {
    log_volumes(search, volume, rows, ladder, table, target);
  });
}

Integers times_chosen(const py::tuple& description, std::size_t k) {
  const Queries queries(description);
  require(queries.size() > 0, "There must be queries.");
  Integers counts(static_cast<py::ssize_t>(queries.index().size()));
  std::int64_t* target = counts.mutable_data();
  queries.run([&](Search& search) { neighbour_counts(search, k, target); });
  return counts;
}

py::tuple terms_of(const Columns& x, const Columns& y, const Columns& z,
                   const std::optional<Doubles>& weights, std::size_t k, bool stratified,
                   const py::object& host) {
  const std::size_t n = as_matrix(x.first).rows;
  const std::array variables{as_variable(x, n), as_variable(y, n), as_variable(z, n)};
  require(!x.second.empty() && !y.second.empty() && n > 1, "x and y must have columns and rows.");
  const double* masses = data_or_null(weights, n);
  Doubles terms(static_cast<py::ssize_t>(n));
  Doubles radii(static_cast<py::ssize_t>(n));
  const std::array targets{terms.mutable_data(), radii.mutable_data()};
  run(host, [&](Runtime& runtime) {
    InformationTerms(variables[1], variables[2], masses, k, stratified, runtime)
        .write(variables[0], targets[0], targets[1], runtime);
  });
  return py::make_tuple(terms, radii);
}

}  // namespace

void register_information(py::module_& module) {
  module.attr("STRATUM_GAP") = kStratumGap;
  module.def("log_volumes", volumes);
  module.def("neighbour_counts", times_chosen);
  module.def("information_terms", terms_of);
}

}  // namespace nearstat::bindings
