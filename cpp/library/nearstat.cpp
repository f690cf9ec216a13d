#include "nearstat.hpp"

#include <optional>
#include <string>
#include <thread>

#include "estimators/density.hpp"
#include "estimators/entropy.hpp"
#include "estimators/queries.hpp"
#include "estimators/regression.hpp"
#include "estimators/votes.hpp"

namespace nearstat {
namespace {

Points as_points(PointView view) {
  if (view.data == nullptr && view.rows > 0) throw std::invalid_argument("The points are null.");
  return {view.data, view.rows, view.columns};
}

// One search, of the given queries or else of each of the index's rows among the others.
class Call {
 public:
  Call(const Index& index, std::size_t threads, std::optional<PointView> queries)
      : runtime_(threads),
        left_out_(queries ? LeftOut() : LeftOut::self()),
        queries_(queries ? QuerySet(index, as_points(*queries), left_out_, runtime_)
                         : QuerySet(index, nullptr, index.size(), left_out_, runtime_)),
        search_(index, queries_, runtime_) {}

  Search& search() { return search_; }

  template <class Value>
  std::vector<Value> table(std::size_t columns) const {
    return std::vector<Value>(queries_.size() * columns);
  }

  QueryResult nearest(std::size_t k) {
    require_rank(k);
    QueryResult found{table<double>(k), table<std::int64_t>(k)};
    k_nearest(search_, k, found.distances.data(), found.rows.data());
    return found;
  }

  WeightRule equal_weights(std::size_t k, Ties ties) const {
    require_rank(k);
    WeightRule rule;
    rule.k = k;
    rule.average_ties = ties == Ties::average;
    return rule;
  }

 private:
  // Before any memory is set aside for k results a query.
  void require_rank(std::size_t k) const {
    const std::size_t most = search_.index().size() - left_out_.extra();
    if (k < 1 || k > most) {
      throw std::invalid_argument("k must be from 1 to " + std::to_string(most) + ".");
    }
  }

  Runtime runtime_;
  LeftOut left_out_;
  QuerySet queries_;
  Search search_;
};

BallVolume volume_by_radius(const Index& index) {
  return {Space::Kind::norm, static_cast<double>(index.dimension()), {}, 0, 0};
}

// Of the ball of radius one. std::lgamma would write to a global, which threads share.
double log_unit_volume(const Index& index) {
  const auto log_gamma = [](double x) {
    double sum = 0;
    while (x > 2) sum += std::log(--x);
    return sum + std::log(std::tgamma(x));
  };
  const auto d = static_cast<double>(index.dimension());
  const double p = index.space().p();
  return d * (std::log(2.0) + log_gamma(1 + 1 / p)) - log_gamma(1 + d / p);
}

}  // namespace

KDTree::KDTree(PointView points, double p, std::size_t threads)
    : threads_(threads > 0 ? threads : std::max(1U, std::thread::hardware_concurrency())) {
  Runtime runtime(threads_);
  index_ = std::make_shared<Index>(as_points(points), Space(p), runtime);
}

std::size_t KDTree::size() const { return index_->size(); }

std::size_t KDTree::dimension() const { return index_->dimension(); }

QueryResult KDTree::query(PointView queries, std::size_t k) const {
  return Call(*index_, threads_, queries).nearest(k);
}

QueryResult KDTree::query_own_rows(std::size_t k) const {
  return Call(*index_, threads_, std::nullopt).nearest(k);
}

std::vector<std::int64_t> KDTree::count_within(PointView queries, double radius) const {
  Call call(*index_, threads_, queries);
  auto counts = call.table<std::int64_t>(1);
  nearstat::count_within(call.search(), {&radius, 1}, counts.data());
  return counts;
}

std::vector<double> KDTree::log_density(PointView queries, std::size_t k) const {
  Call call(*index_, threads_, queries);
  auto logs = call.table<double>(1);
  log_power_means(call.search(), volume_by_radius(*index_), nullptr, {k}, {1}, 0, logs.data());
  const double constant = log_unit_volume(*index_) + std::log(static_cast<double>(size()));
  for (double& value : logs) value -= constant;
  return logs;
}

double KDTree::entropy(std::size_t k) const {
  Call call(*index_, threads_, std::nullopt);
  auto logs = call.table<double>(1);
  const double whole = 1;
  log_volumes(call.search(), volume_by_radius(*index_), nullptr, {k}, {&whole, 1, 1}, logs.data());
  const double mean =
      sum_of(size(), [&](std::size_t row) { return logs[row]; }) / static_cast<double>(size());
  if (!std::isfinite(mean)) {
    throw std::invalid_argument("A row has k or more copies, so the law has no density.");
  }
  const double digamma_gap =  // psi(n) - psi(k)
      sum_of(size() - k, [&](std::size_t j) { return 1 / static_cast<double>(k + j); });
  return mean + log_unit_volume(*index_) + digamma_gap;
}

KNNRegressor::KNNRegressor(KDTree tree, const std::vector<double>& responses)
    : tree_(std::move(tree)) {
  Runtime runtime(tree_.threads_);
  const Matrix values{responses.data(), responses.size(), 1};
  find_extremes(values, "y", runtime);
  responses_ = std::make_shared<Responses>(*tree_.index_, values, nullptr, runtime);
}

std::vector<double> KNNRegressor::predict(PointView queries, std::size_t k, Ties ties) const {
  Call call(*tree_.index_, tree_.threads_, queries);
  auto estimates = call.table<double>(1);
  regress(call.search(), *responses_, call.equal_weights(k, ties), estimates.data());
  return estimates;
}

KNNClassifier::KNNClassifier(KDTree tree, const std::vector<std::int64_t>& labels,
                             std::size_t classes)
    : tree_(std::move(tree)) {
  if (labels.size() != tree_.size()) throw std::invalid_argument("There must be one label a row.");
  if (classes > kMaxRows) throw std::invalid_argument("There are too many classes.");
  Runtime runtime(tree_.threads_);
  labels_ = std::make_shared<Labels>(labels.data(), tree_.index_->rows(), labels.size(), classes,
                                     nullptr, runtime);
}

Votes KNNClassifier::predict(PointView queries, std::size_t k, Ties ties) const {
  Call call(*tree_.index_, tree_.threads_, queries);
  Votes votes{call.table<std::int64_t>(1), call.table<double>(labels_->classes())};
  classify(call.search(), *labels_, call.equal_weights(k, ties), {}, votes.winners.data(),
           votes.shares.data());
  return votes;
}

}  // namespace nearstat
