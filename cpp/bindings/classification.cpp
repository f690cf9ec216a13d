#include "bindings/call.hpp"
#include "estimators/risk.hpp"

namespace nearstat::bindings {
namespace {

Labels build_labels(const Index& index, const Integers& codes, std::size_t classes) {
  require(static_cast<std::size_t>(codes.size()) == index.size(), "There must be one label a row.");
  Runtime runtime;
  return {codes.data(), index.rows(), index.size(), classes, nullptr, runtime};
}

Queries queries_for(const py::tuple& description, const Labels& labels) {
  Queries queries(description);
  require(labels.size() == queries.index().size(), "The labels belong to another index.");
  return queries;
}

py::tuple vote(const py::tuple& description, const Labels& labels, const WeightRule& rule,
               bool with_shares) {
  const Queries queries = queries_for(description, labels);
  Integers winners(static_cast<py::ssize_t>(queries.size()));
  Doubles shares({with_shares ? queries.size() : 0, labels.classes()});
  std::int64_t* winner_data = winners.mutable_data();
  double* share_data = with_shares ? shares.mutable_data() : nullptr;
  queries.run([&](Search& search) { classify(search, labels, rule, winner_data, share_data); });
  return py::make_tuple(winners, shares);
}

py::tuple vote_ranked(const Integers& codes, std::size_t classes, const WeightRule& rule,
                      bool with_shares, const py::object& host) {
  const auto size = static_cast<std::size_t>(codes.size());
  require(size % rule.k == 0 && size <= kMaxRows, "There must be k labels a query.");
  Integers winners(static_cast<py::ssize_t>(size / rule.k));
  Doubles shares({with_shares ? size / rule.k : 0, classes});
  const std::int64_t* code_data = codes.data();
  std::int64_t* winner_data = winners.mutable_data();
  double* share_data = with_shares ? shares.mutable_data() : nullptr;
  run(host, [&](Runtime& runtime) {
    classify_ranked(Labels(code_data, nullptr, size, classes, nullptr, runtime), rule, winner_data,
                    share_data);
  });
  return py::make_tuple(winners, shares);
}

py::tuple vote_risks(const py::tuple& description, const Labels& labels,
                     const std::vector<WeightRule>& rules, const Integers& targets) {
  const Queries queries = queries_for(description, labels);
  require(static_cast<std::size_t>(targets.size()) == queries.size(),
          "The targets do not match the queries.");
  const std::int64_t* truth = targets.data();
  Risks result;
  queries.run([&](Search& search) { result = zero_one_risks(search, labels, rules, truth); });
  return py::make_tuple(result.loss, result.squared_loss);
}

}  // namespace

void register_classification(py::module_& module) {
  py::class_<Labels>(module, "Labels").def(py::init(&build_labels));
  module.def("classify", vote);
  module.def("classify_ranked", vote_ranked);
  module.def("zero_one_risks", vote_risks);
}

}  // namespace nearstat::bindings
