// The maps and reference laws that are fitted to a sample.
#include "bindings/call.hpp"
#include "estimators/mixture.hpp"
#include "estimators/unmixing.hpp"

namespace nearstat::bindings {
namespace {

Doubles as_table(const std::vector<double>& values, std::size_t columns) {
  return Doubles({values.size() / columns, columns}, values.data());
}

Doubles unmixing(const Doubles& white, const py::object& host) {
  const Matrix points = as_matrix(white);
  require(white.size() > 0, "There must be rows and columns.");
  std::vector<double> matrix;
  run(host, [&](Runtime& runtime) {
    find_extremes(points, "X", runtime);
    matrix = unmixing_matrix(points, runtime);
  });
  return as_table(matrix, points.columns);
}

Doubles mixture_shares(const Doubles& table, double price, std::size_t most,
                       const py::object& host) {
  const Matrix points = as_matrix(table);
  require(table.size() > 0, "There must be rows and columns.");
  std::vector<double> shares;
  run(host, [&](Runtime& runtime) { shares = fit_mixture(points, price, most, runtime); });
  return as_table(shares, points.rows);
}

py::tuple mixture_densities(const Doubles& table, const Doubles& means, const Doubles& whiteners,
                            const Doubles& log_peaks, bool with_shares, const py::object& host) {
  const Matrix points = as_matrix(table);
  const Components components{as_matrix(means), whiteners.data(), log_peaks.data()};
  const std::size_t count = components.means.rows;
  require(count > 0 && components.means.columns == points.columns && size_of(log_peaks) == count &&
              size_of(whiteners) == count * points.columns * points.columns,
          "The components do not match the points.");
  Doubles shares({with_shares ? points.rows : 0, count});
  double* share_data = with_shares ? shares.mutable_data() : nullptr;
  const Doubles logs = filled({points.rows}, host, [&](Runtime& runtime, double* target) {
    mixture_log_densities(points, components, target, share_data, runtime);
  });
  return py::make_tuple(logs, shares);
}

Doubles ball_excess(const Doubles& table, const Doubles& variances, const Doubles& dimensions,
                    const Doubles& radii, const py::object& host) {
  const Matrix squares = as_matrix(table);
  require(size_of(variances) == squares.columns && size_of(dimensions) == squares.columns &&
              size_of(radii) == squares.rows,
          "The arrays do not match.");
  return filled({squares.rows}, host, [&](Runtime& runtime, double* logs) {
    normal_ball_excess(squares, variances.data(), dimensions.data(), radii.data(), logs, runtime);
  });
}

}  // namespace

void register_models(py::module_& module) {
  module.def("unmixing_matrix", unmixing);
  module.def("fit_mixture", mixture_shares);
  module.def("mixture_log_densities", mixture_densities);
  module.def("normal_ball_excess", ball_excess);
}

}  // namespace nearstat::bindings
