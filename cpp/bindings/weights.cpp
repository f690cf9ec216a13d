#include "estimators/weights.hpp"

#include "bindings/call.hpp"

namespace nearstat::bindings {
namespace {

using Kind = WeightRule::Kind;

WeightRule named(const std::string& name, std::size_t k, bool average_ties) {
  require(k > 0, "k must be at least 1.");
  if (name == "uniform") return {Kind::uniform, k, average_ties, {}, {}};
  if (name == "distance") return {Kind::inverse_distance, k, average_ties, {}, {}};
  require(name == "epanechnikov" || name == "tricube", "Unknown weight rule.");
  return {Kind::by_kernel, k, average_ties, {}, name == "tricube" ? tricube : epanechnikov};
}

WeightRule by_rank(const Doubles& weights, bool average_ties) {
  const auto k = static_cast<std::size_t>(weights.size());
  require(k > 0, "There must be at least one weight.");
  return {Kind::by_rank, k, average_ties, {weights.data(), weights.data() + k}, {}};
}

WeightRule by_query(const Doubles& weights, bool average_ties) {
  const Matrix table = as_matrix(weights);
  require(table.columns > 0, "There must be at least one weight.");
  return {Kind::by_query, table.columns, average_ties, {table[0], table[table.rows]}, {}};
}

// Rules are created, copied and destroyed with the GIL held; workers only call them.
WeightRule by_kernel(const py::function& kernel, std::size_t k, bool average_ties) {
  require(k > 0, "k must be at least 1.");
  const auto call = [kernel](double* ratios, std::size_t count) {
    with_gil([&] {
      const auto weights = kernel(Doubles(static_cast<py::ssize_t>(count), ratios)).cast<Doubles>();
      require(static_cast<std::size_t>(weights.size()) == count, "The kernel changed the shape.");
      std::copy_n(weights.data(), count, ratios);
    });
  };
  return {Kind::by_kernel, k, average_ties, {}, call};
}

}  // namespace

void register_weights(py::module_& module) {
  py::class_<WeightRule>(module, "WeightRule")
      .def_static("named", named)
      .def_static("by_rank", by_rank)
      .def_static("by_query", by_query)
      .def_static("by_kernel", by_kernel);
}

}  // namespace nearstat::bindings
