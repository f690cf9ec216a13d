// What every binding shares: arrays in, the GIL released, and signals and progress polled.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <functional>
#include <optional>

#include "search/search.hpp"

namespace nearstat::bindings {

namespace py = pybind11;

using Doubles = py::array_t<double, py::array::c_style>;
using Integers = py::array_t<std::int64_t, py::array::c_style>;

Matrix as_matrix(const Doubles& array);

// Throws std::invalid_argument unless `holds`. Python validates first; this guards memory.
void require(bool holds, const char* what);

// Runs `body`, which may use Python, from any thread that does not hold the GIL.
void with_gil(const std::function<void()>& body);

// Runs `body` with the GIL released. `host` is a nearstat._runtime.Host.
void run(const py::object& host, const std::function<void(Runtime&)>& body);

// The tuple (index, points, rows, host) that names a search. With no points, the index's own rows
// are left out in turn: those listed, or all.
class Queries {
 public:
  explicit Queries(const py::tuple& description);

  const Index& index() const { return *index_; }
  std::size_t size() const { return size_; }
  void run(const std::function<void(Search&)>& body) const;

 private:
  const Index* index_;
  std::optional<Doubles> points_;
  std::optional<Integers> rows_;
  py::object host_;
  std::size_t size_;
};

void register_index(py::module_& module);
void register_queries(py::module_& module);
void register_weights(py::module_& module);
void register_regression(py::module_& module);
void register_classification(py::module_& module);
void register_density(py::module_& module);

}  // namespace nearstat::bindings
