#include "estimators/information.hpp"

#include "bindings/call.hpp"
#include "estimators/entropy.hpp"
#include "estimators/resampling.hpp"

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

Doubles dimensions(const py::tuple& description, std::size_t k) {
  return Queries(description).fill({}, [&](Search& search, double* target) {
    dimension_terms(search, k, target);
  });
}

struct Variables {
  Variables(const Columns& first, const Columns& second, const Columns& third)
      : rows(as_matrix(first.first).rows),
        x(as_variable(first, rows)),
        y(as_variable(second, rows)),
        z(as_variable(third, rows)) {
    require(!x.periods.empty() && !y.periods.empty() && rows > 1,
            "x and y must have columns and rows.");
  }

  std::size_t rows;
  Variable x;
  Variable y;
  Variable z;
};

py::tuple terms_of(const Columns& x, const Columns& y, const Columns& z,
                   const std::optional<Doubles>& weights, std::size_t k, bool stratified,
                   const py::object& host) {
  const Variables data(x, y, z);
  const double* masses = data_or_null(weights, data.rows);
  Doubles terms(static_cast<py::ssize_t>(data.rows));
  Doubles radii(static_cast<py::ssize_t>(data.rows));
  const std::array targets{terms.mutable_data(), radii.mutable_data()};
  run(host, [&](Runtime& runtime) {
    InformationTerms(data.y, data.z, masses, k, stratified, runtime)
        .write(data.x, targets[0], targets[1], runtime);
  });
  return py::make_tuple(terms, radii);
}

Doubles resampled(const Variables& data, const double* weights, std::size_t k, bool stratified,
                  const Rearrangement& order, std::size_t count, const py::object& host) {
  Doubles means(static_cast<py::ssize_t>(count));
  double* target = means.mutable_data();
  run(host, [&](Runtime& runtime) {
    const InformationTerms terms(data.y, data.z, weights, k, stratified, runtime);
    resample(terms, data.x, weights, order, count, target, runtime);
  });
  return means;
}

Doubles shifted(const Columns& x, const Columns& y, const Columns& z,
                const std::optional<Doubles>& weights, std::size_t k, bool stratified,
                const std::vector<std::size_t>& shifts, const py::object& host) {
  const Variables data(x, y, z);
  return resampled(data, data_or_null(weights, data.rows), k, stratified, shifting(shifts),
                   shifts.size(), host);
}

// Within the strata if `donors` has no columns.
Doubles permuted(const Columns& x, const Columns& y, const Columns& z, std::size_t k,
                 bool stratified, const Integers& strata, const Integers& donors, std::size_t count,
                 std::uint64_t seed, const py::object& host) {
  const Variables data(x, y, z);
  const auto is_row = [&](std::int64_t row) { return static_cast<std::size_t>(row) < data.rows; };
  require(size_of(strata) == data.rows && size_of(donors) % data.rows == 0 &&
              std::all_of(donors.data(), donors.data() + donors.size(), is_row),
          "There must be a stratum and donors for each row.");
  const Rearrangement order =
      donors.size() == 0 ? permuting(strata.data(), data.rows, seed)
                         : permuting_locally(donors.data(), size_of(donors) / data.rows, seed);
  return resampled(data, nullptr, k, stratified, order, count, host);
}

}  // namespace

void register_information(py::module_& module) {
  module.attr("STRATUM_GAP") = kStratumGap;
  module.def("log_volumes", volumes);
  module.def("neighbour_counts", times_chosen);
  module.def("dimension_terms", dimensions);
  module.def("information_terms", terms_of);
  module.def("shifted_information", shifted);
  module.def("permuted_information", permuted);
}

}  // namespace nearstat::bindings
