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

// Its weights and its groups, if any, and its window.
using Facts = std::tuple<std::optional<Doubles>, std::optional<Integers>, std::size_t>;

struct Variables {
  Variables(const std::array<Columns, 3>& sides, const Facts& given)
      : rows(as_matrix(sides[0].first).rows),
        x(as_variable(sides[0], rows)),
        y(as_variable(sides[1], rows)),
        z(as_variable(sides[2], rows)),
        facts{data_or_null(std::get<0>(given), rows), data_or_null(std::get<1>(given), rows),
              std::get<2>(given)} {
    require(!x.periods.empty() && !y.periods.empty() && rows > 1,
            "x and y must have columns and rows.");
  }

  std::size_t rows;
  Variable x;
  Variable y;
  Variable z;
  RowFacts facts;
};

Doubles terms_of(const std::array<Columns, 3>& sides, const Facts& facts, const Counting& counting,
                 const py::object& host) {
  const Variables data(sides, facts);
  return filled({data.rows}, host, [&](Runtime& runtime, double* terms) {
    InformationTerms(data.y, data.z, data.facts, counting, runtime).write(data.x, terms, runtime);
  });
}

Doubles resampled(const std::array<Columns, 3>& sides, const Facts& facts, const Counting& counting,
                  const Resampler& resampler, std::uint64_t seed, std::size_t count,
                  const py::object& host) {
  const Variables data(sides, facts);
  return filled({count}, host, [&](Runtime& runtime, double* means) {
    const InformationTerms terms(data.y, data.z, data.facts, counting, runtime);
    resample(terms, data.x, data.facts.weights, resampler, seed, count, means, runtime);
  });
}

template <class Array>
std::vector<typename Array::value_type> copy_of(const Array& array) {
  return {array.data(), array.data() + array.size()};
}

Resampler among_donors(const Integers& donors) {
  require(donors.ndim() == 2 && donors.size() > 0 &&
              std::all_of(donors.data(), donors.data() + donors.size(),
                          [&](std::int64_t row) { return row >= 0 && row < donors.shape(0); }),
          "There must be donors for each row.");
  return permuting_locally(copy_of(donors), static_cast<std::size_t>(donors.shape(1)));
}

Resampler by_autoregression(const Doubles& series, const Doubles& coefficients) {
  require(series.size() > 0 && coefficients.size() > 0, "There must be a series.");
  return simulating({as_matrix(coefficients).columns - 1, copy_of(coefficients), copy_of(series)},
                    as_matrix(series).columns);
}

}  // namespace

void register_information(py::module_& module) {
  module.attr("STRATUM_GAP") = kStratumGap;
  py::class_<Counting>(module, "Counting").def(py::init<std::size_t, std::size_t, bool>());
  py::class_<Resampler>(module, "Resampler")
      .def_static("shifting", shifting)
      .def_static("permuting", [](const Integers& strata) { return permuting(copy_of(strata)); })
      .def_static("permuting_groups",
                  [](const Integers& groups) { return permuting_groups(copy_of(groups)); })
      .def_static("permuting_locally", among_donors)
      .def_static("simulating", by_autoregression);
  module.def("log_volumes", volumes);
  module.def("neighbour_counts", times_chosen);
  module.def("dimension_terms", dimensions);
  module.def("information_terms", terms_of);
  module.def("resampled_information", resampled);
}

}  // namespace nearstat::bindings
