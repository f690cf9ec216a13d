// Indexes over sources. Each views arrays that Python owns and keeps alive with it.
#include "bindings/call.hpp"
#include "sources/bits.hpp"
#include "sources/forest.hpp"
#include "sources/given.hpp"
#include "sources/sparse.hpp"
#include "sources/zero_rows.hpp"

namespace nearstat::bindings {
namespace {

using Words = py::array_t<std::uint64_t, py::array::c_style>;
using ColumnNumbers = py::array_t<std::int32_t, py::array::c_style>;

struct Waste {
  std::atomic<std::uint64_t> count{0};
};

Compressed as_compressed(const Integers& starts, const ColumnNumbers& columns,
                         const Doubles& values, std::size_t width) {
  require(starts.size() > 0 && columns.size() == values.size(),
          "The arrays of a sparse matrix do not match.");
  return {starts.data(),       columns.data(), values.data(),
          size_of(starts) - 1, width,          size_of(values)};
}

// The result of make(runtime), which runs with the GIL released.
template <class Make>
auto made(const py::object& host, const Make& make) {
  decltype(make(std::declval<Runtime&>())) result;
  run(host, [&](Runtime& runtime) { result = make(runtime); });
  return result;
}

std::shared_ptr<SparseRows> sparse_rows(const Integers& starts, const ColumnNumbers& columns,
                                        const Doubles& values, std::size_t width, RowMetric metric,
                                        const py::object& host) {
  const Compressed matrix = as_compressed(starts, columns, values, width);
  return made(host, [&](Runtime& runtime) {
    return std::make_shared<SparseRows>(matrix, metric, runtime);
  });
}

std::shared_ptr<GivenDistances> given_graph(const Integers& starts, const ColumnNumbers& columns,
                                            const Doubles& values, std::size_t width,
                                            const py::object& host) {
  const Compressed matrix = as_compressed(starts, columns, values, width);
  return made(host,
              [&](Runtime& runtime) { return std::make_shared<GivenDistances>(matrix, runtime); });
}

std::shared_ptr<GivenDistances> given_table(const Doubles& table) {
  return std::make_shared<GivenDistances>(as_matrix(table));
}

std::shared_ptr<BitRows> bit_rows(const Words& words, std::size_t columns) {
  require(words.ndim() == 2, "Expected a 2-D array.");
  return std::make_shared<BitRows>(
      Table<std::uint64_t>{words.data(), static_cast<std::size_t>(words.shape(0)),
                           static_cast<std::size_t>(words.shape(1))},
      columns);
}

std::unique_ptr<Index> index_over(const std::shared_ptr<Rows>& rows, RowMetric metric,
                                  const py::object& host) {
  require(rows && rows->size > 0, "There must be rows.");
  return made(host, [&](Runtime& runtime) {
    if (const auto bits = std::dynamic_pointer_cast<BitRows>(rows)) {
      return std::make_unique<Index>(make_bit_source(bits, metric, runtime));
    }
    if (const auto sparse = std::dynamic_pointer_cast<SparseRows>(rows)) {
      return std::make_unique<Index>(make_sparse_source(sparse, runtime));
    }
    return std::make_unique<Index>(
        make_given_source(std::static_pointer_cast<GivenDistances>(rows)));
  });
}

std::unique_ptr<Index> index_with_zero_rows(const Doubles& directions, const py::object& host) {
  const Matrix matrix = as_matrix(directions);
  return made(host, [&](Runtime& runtime) {
    return std::make_unique<Index>(make_source_with_zero_rows(matrix, runtime));
  });
}

// Each part is a tuple of its tree, its removed rows' bits or None, and its Waste.
std::unique_ptr<Index> forest_of(const py::tuple& described) {
  std::vector<Part> parts;
  for (const py::handle entry : described) {
    const auto part = entry.cast<py::tuple>();
    const auto& index = part[0].cast<const Index&>();
    const std::uint64_t* removed = nullptr;
    if (!part[1].is_none()) {
      require(Words::check_(part[1]), "Expected an array of words.");
      const auto words = part[1].cast<Words>();
      require(64 * size_of(words) >= index.size(), "There must be a bit for each row.");
      removed = words.data();
    }
    parts.push_back({&index, removed, &part[2].cast<Waste&>().count});
  }
  return std::make_unique<Index>(make_forest(std::move(parts)));
}

}  // namespace

void register_sources(py::module_& module) {
  using py::keep_alive;
  const auto exact = [] { return py::arg().noconvert(); };  // A converted copy would not last.
  py::enum_<RowMetric>(module, "RowMetric")
      .value("euclidean", RowMetric::euclidean)
      .value("manhattan", RowMetric::manhattan)
      .value("cosine", RowMetric::cosine)
      .value("hamming", RowMetric::hamming)
      .value("jaccard", RowMetric::jaccard);
  py::class_<Rows, std::shared_ptr<Rows>>(module, "Rows").def("__len__", [](const Rows& rows) {
    return rows.size;
  });
  py::class_<SparseRows, Rows, std::shared_ptr<SparseRows>>(module, "SparseRows")
      .def(py::init(&sparse_rows), exact(), exact(), exact(), py::arg(), py::arg(), py::arg(),
           keep_alive<1, 2>(), keep_alive<1, 3>(), keep_alive<1, 4>());
  py::class_<BitRows, Rows, std::shared_ptr<BitRows>>(module, "BitRows")
      .def(py::init(&bit_rows), exact(), py::arg(), keep_alive<1, 2>());
  py::class_<GivenDistances, Rows, std::shared_ptr<GivenDistances>>(module, "GivenDistances")
      .def(py::init(&given_table), exact(), keep_alive<1, 2>())
      .def(py::init(&given_graph), exact(), exact(), exact(), py::arg(), py::arg(),
           keep_alive<1, 2>(), keep_alive<1, 3>(), keep_alive<1, 4>());
  py::class_<Waste>(module, "Waste")
      .def(py::init())
      .def_property_readonly("count", [](const Waste& waste) { return waste.count.load(); });
  module.def("tree_over", index_over, keep_alive<0, 1>());
  module.def("tree_with_zero_rows", index_with_zero_rows);
  module.def("forest_of", forest_of, keep_alive<0, 1>());
}

}  // namespace nearstat::bindings
