#include "bindings/call.hpp"
#include "estimators/risk.hpp"

namespace nearstat::bindings {
namespace {

std::unique_ptr<Labels> build_labels(const Index& index, const Integers& codes, std::size_t classes,
                                     const std::shared_ptr<RowWeights>& weights,
                                     const py::object& host) {
  require(size_of(codes) == index.size(), "There must be one label a row.");
  const std::int64_t* numbers = codes.data();
  std::unique_ptr<Labels> labels;
  run(host, [&](Runtime& runtime) {
    labels =
        std::make_unique<Labels>(numbers, index.rows(), index.size(), classes, weights, runtime);
  });
  return labels;
}

py::tuple vote(const py::tuple& description, const Labels& labels, const WeightRule& rule,
               const Smoothing& smoothing, bool with_shares) {
  require(smoothing.suits(labels), "There must be one prior a class.");
  const Queries queries(description, labels.size());
  Integers winners(static_cast<py::ssize_t>(queries.size()));
  Doubles shares({with_shares ? queries.size() : 0, labels.classes()});
  std::int64_t* winner_data = winners.mutable_data();
  double* share_data = with_shares ? shares.mutable_data() : nullptr;
  queries.run(
      [&](Search& search) { classify(search, labels, rule, smoothing, winner_data, share_data); });
  return py::make_tuple(winners, shares);
}

Doubles shares_of_own(const py::tuple& description, const Labels& labels, const WeightRule& rule,
                      const Integers& targets) {
  const Queries queries(description, labels.size());
  require(size_of(targets) == queries.size(), "The targets do not match the queries.");
  return queries.fill({}, [&](Search& search, double* target) {
    own_shares(search, labels, rule, targets.data(), target);
  });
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
                     const std::vector<WeightRule>& rules, LabelLoss loss, const Integers& targets,
                     const std::optional<Doubles>& weights) {
  const Queries queries(description, labels.size());
  require(static_cast<std::size_t>(targets.size()) == queries.size(),
          "The targets do not match the queries.");
  const std::int64_t* truth = targets.data();
  const double* masses = data_or_null(weights, queries.size());
  Risks result;
  queries.run(
      [&](Search& search) { result = label_risks(search, labels, rules, loss, truth, masses); });
  return py::make_tuple(result.risk, result.error);
}

}  // namespace

void register_classification(py::module_& module) {
  py::class_<Labels>(module, "Labels").def(py::init(&build_labels));
  py::class_<Smoothing>(module, "Smoothing").def(py::init<std::vector<double>, double>());
  module.def("classify", vote);
  module.def("own_shares", shares_of_own);
  module.def("classify_ranked", vote_ranked);
  py::enum_<LabelLoss>(module, "LabelLoss")
      .value("zero_one", LabelLoss::zero_one)
      .value("brier", LabelLoss::brier);
  module.def("label_risks", vote_risks);
}

}  // namespace nearstat::bindings
