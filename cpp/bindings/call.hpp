// What every binding shares: arrays in, the GIL released, and signals and progress polled.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <functional>
#include <optional>

#include "estimators/labels.hpp"
#include "estimators/responses.hpp"
#include "search/search.hpp"

namespace nearstat::bindings {

namespace py = pybind11;

using Doubles = py::array_t<double, py::array::c_style>;
using Integers = py::array_t<std::int64_t, py::array::c_style>;

template <class Array>
std::size_t size_of(const Array& array) {
  return static_cast<std::size_t>(array.size());
}

// Null for None. Otherwise the array must have `size` entries.
template <class Array>
const typename Array::value_type* data_or_null(const std::optional<Array>& array,
                                               std::size_t size) {
  if (array && size_of(*array) != size)
    throw std::invalid_argument("An array has the wrong length.");
  return array ? array->data() : nullptr;
}

Matrix as_matrix(const Doubles& array);
// Of a C-ordered, aligned array of float64 or float32.
Points as_points(const py::array& array);

// Throws std::invalid_argument unless `holds`. Python validates first; this guards memory.
void require(bool holds, const char* what);

// Runs `body`, which may use Python, from any thread that does not hold the GIL.
void with_gil(const std::function<void()>& body);

// Runs `body` with the GIL released. `host` is a nearstat._search.runtime.Host.
void run(const py::object& host, const std::function<void(Runtime&)>& body);

// The same for a body that fills one new array of this shape.
inline Doubles filled(const std::vector<std::size_t>& shape, const py::object& host,
                      const std::function<void(Runtime&, double*)>& body) {
  Doubles result(shape);
  double* target = result.mutable_data();
  run(host, [&](Runtime& runtime) { body(runtime, target); });
  return result;
}

// For a forked child, which inherits no helpers, and none of the calls that share the cores.
void forget_threads();

// A nearstat._search.index.Queries: (index, points, rows, left_out, host, strategy). With no
// points, the queries are the index's own rows: those listed, or all.
class Queries {
 public:
  explicit Queries(const py::tuple& description);
  // For a reducer that reads something held in the order of the index.
  Queries(const py::tuple& description, std::size_t held_rows);

  const Index& index() const { return *index_; }
  std::size_t size() const { return size_; }
  const py::object& host() const { return host_; }
  void run(const std::function<void(Search&)>& body) const;

  // Runs a reducer that fills one array, whose entry for each query has this shape.
  Doubles fill(std::vector<std::size_t> shape,
               const std::function<void(Search&, double*)>& body) const;

  // An array with a row for each query, checked to have these columns.
  Matrix table(const Doubles& values, std::size_t columns) const;

 private:
  const Index* index_;
  std::optional<Points> points_;  // The description keeps them alive.
  const Rows* listed_ = nullptr;
  std::optional<Integers> rows_;
  const LeftOut* left_out_;
  py::object host_;
  Strategy strategy_;
  std::size_t size_;
};

// For a reducer that reads `weights`, which may be null.
Queries weighted_queries(const py::tuple& description, const RowWeights* weights);

void register_index(py::module_& module);
void register_sources(py::module_& module);
void register_jobs(py::module_& module);
void register_queries(py::module_& module);
void register_weights(py::module_& module);
void register_regression(py::module_& module);
void register_classification(py::module_& module);
void register_local_fits(py::module_& module);
void register_tables(py::module_& module);
void register_density(py::module_& module);
void register_information(py::module_& module);
void register_models(py::module_& module);

}  // namespace nearstat::bindings
