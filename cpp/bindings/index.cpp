#include "bindings/call.hpp"
#include "index/equal_rows.hpp"
#include "index/maps.hpp"
#include "index/sorting.hpp"

namespace nearstat::bindings {
namespace {

template <bool MapsRows>
std::unique_ptr<Index> build_index(const py::array& points, const Space& space,
                                   const py::object& host) {
  const Points given = as_points(points);
  std::unique_ptr<Index> index;
  run(host,
      [&](Runtime& runtime) { index = std::make_unique<Index>(given, space, runtime, MapsRows); });
  return index;
}

std::unique_ptr<Index> tree_of_directions(const py::array& rows, const py::object& host) {
  return build_index<true>(rows, Space(Space::Kind::cosine), host);
}

Doubles points_of(const Index& index, const py::object& host, bool as_given) {
  Doubles points({index.size(), index.dimension()});
  double* target = points.mutable_data();
  run(host, [&](Runtime& runtime) { index.copy_points(target, runtime, as_given); });
  return points;
}

Integers rows_in_tree_order(const Index& index) {
  Integers rows(static_cast<py::ssize_t>(index.size()));
  std::copy_n(index.rows(), index.size(), rows.mutable_data());
  return rows;
}

std::unique_ptr<LeftOut> build_left_out(const Index& index, const std::optional<Integers>& groups,
                                        const std::optional<Integers>& positions,
                                        std::size_t window, std::size_t visitors,
                                        const py::object& host) {
  const std::int64_t* codes = data_or_null(groups, index.size() + visitors);
  const std::int64_t* places = data_or_null(positions, index.size() + visitors);
  std::unique_ptr<LeftOut> left_out;
  run(host, [&](Runtime& runtime) {
    left_out = std::make_unique<LeftOut>(index, codes, places, window, visitors, runtime);
  });
  return left_out;
}

std::shared_ptr<RowWeights> build_row_weights(const Index& index, const Doubles& weights,
                                              const py::object& host) {
  require(size_of(weights) == index.size(), "There must be one weight a row.");
  const double* values = weights.data();
  std::shared_ptr<RowWeights> built;
  run(host,
      [&](Runtime& runtime) { built = std::make_shared<RowWeights>(index, values, runtime); });
  return built;
}

// Gives each row of a column the entry of `values` at its rank. Ties go by row.
Doubles values_at_ranks(const Doubles& column, const Doubles& values, const py::object& host) {
  const std::size_t n = size_of(column);
  require(size_of(values) == n && n <= kMaxRows, "There must be one value a row.");
  const double* given = column.data();
  const double* ascending = values.data();
  return filled({n}, host, [&](Runtime& runtime, double* target) {
    find_extremes({given, n, 1}, "X", runtime);
    Buffer<Row> rows(n);
    sort_with_rows(given, n, target, rows.data(), runtime);
    runtime.for_pieces(n, 3, [&](std::size_t begin, std::size_t end) {
      for (std::size_t rank = begin; rank < end; ++rank) target[rows[rank]] = ascending[rank];
    });
  });
}

py::tuple kinds_of_rows(const Doubles& table, const py::object& host) {
  const Matrix matrix = as_matrix(table);
  require(matrix.rows <= kMaxRows, "There are too many rows.");
  Integers kinds(static_cast<py::ssize_t>(matrix.rows));
  std::int64_t* target = kinds.mutable_data();
  std::vector<std::int64_t> first;
  run(host, [&](Runtime& runtime) { first = equal_rows(matrix, target, runtime); });
  return py::make_tuple(Integers(static_cast<py::ssize_t>(first.size()), first.data()), kinds);
}

// map(source, target, runtime) fills a table of this many columns.
template <class Map>
Doubles mapped(const Doubles& points, std::size_t columns, const py::object& host, const Map& map) {
  const Matrix source = as_matrix(points);
  return filled({source.rows, columns}, host,
                [&](Runtime& runtime, double* target) { map(source, target, runtime); });
}

Doubles linear_images(const Doubles& points, const Doubles& origin, const Doubles& map,
                      const py::object& host) {
  const Matrix linear = as_matrix(map);
  require(linear.columns == as_matrix(points).columns && size_of(origin) == linear.columns,
          "The map does not match the points.");
  return mapped(points, linear.rows, host,
                [&](const Matrix& source, double* target, Runtime& runtime) {
                  map_linearly(source, origin.data(), linear, target, runtime);
                });
}

Doubles box_images(const Doubles& points, const Doubles& periods, const Doubles& scales,
                   const py::object& host) {
  const std::size_t d = as_matrix(points).columns;
  require(size_of(periods) == d && size_of(scales) == d, "The map does not match the points.");
  return mapped(points, d, host, [&](const Matrix& source, double* target, Runtime& runtime) {
    wrap_and_scale(source, periods.data(), scales.data(), target, runtime);
  });
}

Doubles directions_of(const py::array& points, const py::object& host) {
  const Points given = as_points(points);
  return filled({given.rows(), given.columns()}, host, [&](Runtime& runtime, double* target) {
    map_to_directions(given, target, runtime);
  });
}

Doubles globe_images(const Doubles& points, const py::object& host) {
  require(as_matrix(points).columns == 2, "Expected latitudes and longitudes.");
  return mapped(points, 3, host, map_to_globe);
}

// Whether it is a plain array that as_points takes, with this many columns, or any for -1.
bool is_ready(const py::handle& given, py::ssize_t columns) {
  static const PyTypeObject* const plain = Py_TYPE(py::array().ptr());
  if (Py_TYPE(given.ptr()) != plain) return false;
  const auto array = py::reinterpret_borrow<py::array>(given);
  return array.ndim() == 2 && (columns == -1 || array.shape(1) == columns) &&
         (Doubles::check_(array) || py::array_t<float, py::array::c_style>::check_(array)) &&
         reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0;
}

}  // namespace

void register_index(py::module_& module) {
  py::enum_<Space::Kind>(module, "SpaceKind")
      .value("norm", Space::Kind::norm)
      .value("cosine", Space::Kind::cosine)
      .value("arc", Space::Kind::arc);
  py::class_<Space>(module, "Space")
      .def(py::init<double, std::vector<double>>())
      .def(py::init<Space::Kind>());
  py::class_<Index>(module, "Tree")
      .def(py::init(&build_index<false>))
      .def_property_readonly("nbytes", &Index::bytes)
      .def_property_readonly("holds_float32",
                             [](const Index& index) { return index.floats() != nullptr; })
      .def_property_readonly("maps_rows", &Index::maps_rows)
      .def_property_readonly("has_points",
                             [](const Index& index) { return index.source() == nullptr; })
      .def("points", points_of, py::arg("host"), py::arg("as_given") = false)
      .def("order", rows_in_tree_order);
  py::class_<LeftOut>(module, "Masks")
      .def(py::init(&build_left_out), py::keep_alive<1, 2>())
      .def_static("none", [] { return LeftOut(); })
      .def_static("self_only", &LeftOut::self);
  py::class_<RowWeights, std::shared_ptr<RowWeights>>(module, "RowWeights")
      .def(py::init(&build_row_weights));
  module.attr("LEAST_MAPPED_COLUMNS") = Index::kLeastMappedDimension;
  module.def("tree_of_directions", tree_of_directions);
  module.def("is_ready", is_ready);
  module.def("values_at_ranks", values_at_ranks);
  module.def("equal_rows", kinds_of_rows);
  module.def("map_linearly", linear_images);
  module.def("wrap_and_scale", box_images);
  module.def("map_to_directions", directions_of);
  module.def("map_to_globe", globe_images);
}

}  // namespace nearstat::bindings
