// nearstat for C++: exact nearest-neighbour search, and the textbook estimators that rest on it.
//
// Points at equal distances rank by their row. Results do not depend on the number of threads, and
// several threads may use one object at once. Bad input throws std::invalid_argument.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace nearstat {

class Index;
class Labels;
class Responses;

// Points in memory that the caller owns, one row after another.
struct PointView {
  const double* data = nullptr;
  std::size_t rows = 0;
  std::size_t columns = 0;
};

// Each holds k entries for the first query, nearest first, then k for the second, and so on.
struct QueryResult {
  std::vector<double> distances;
  std::vector<std::int64_t> rows;
};

// What an estimate does when more rows tie at the k-th distance than it has places for.
enum class Ties : std::uint8_t {
  average,  // They share the places, so the order of the rows does not matter.
  by_row,   // The earliest rows take them.
};

// An index of its own copy of the points. Copying the tree itself is cheap.
class KDTree {
 public:
  // Distances are in the p-norm, for p from 1 to infinity. Zero threads means one for each core.
  explicit KDTree(PointView points, double p = 2, std::size_t threads = 0);

  std::size_t size() const;
  std::size_t dimension() const;

  QueryResult query(PointView queries, std::size_t k) const;
  // For each of the tree's own rows, the k nearest other rows.
  QueryResult query_own_rows(std::size_t k) const;
  // For each query, how many rows lie at a distance of at most `radius`.
  std::vector<std::int64_t> count_within(PointView queries, double radius) const;

  // The logarithm of k / (n V), where V is the volume of the ball out to the k-th nearest row
  // (Loftsgaarden and Quesenberry, 1965). It is infinite where k rows coincide with the query.
  std::vector<double> log_density(PointView queries, std::size_t k) const;
  // The entropy in nats of the rows' law (Kozachenko and Leonenko, 1987). Throws if a row has k
  // copies, since such a law has no density.
  double entropy(std::size_t k) const;

 private:
  friend class KNNClassifier;
  friend class KNNRegressor;

  std::size_t threads_;
  std::shared_ptr<const Index> index_;
};

// Predicts the mean response of the k nearest rows.
class KNNRegressor {
 public:
  KNNRegressor(KDTree tree, const std::vector<double>& responses);

  std::vector<double> predict(PointView queries, std::size_t k, Ties ties = Ties::average) const;

 private:
  KDTree tree_;
  std::shared_ptr<const Responses> responses_;
};

struct Votes {
  std::vector<std::int64_t> winners;  // Of classes with equal shares, the lowest wins.
  std::vector<double> shares;         // For each query in turn, one for each class.
};

// Predicts the commonest class among the k nearest rows.
class KNNClassifier {
 public:
  // Each row's label is a number from 0 to classes - 1.
  KNNClassifier(KDTree tree, const std::vector<std::int64_t>& labels, std::size_t classes);

  Votes predict(PointView queries, std::size_t k, Ties ties = Ties::average) const;

 private:
  KDTree tree_;
  std::shared_ptr<const Labels> labels_;
};

}  // namespace nearstat
