// Searches a sample of the normal law in the plane, and prints each estimate beside the truth.
#include <cmath>
#include <cstdio>
#include <nearstat.hpp>
#include <random>

int main() {
  constexpr std::size_t kRows = 100'000;
  constexpr std::size_t kNeighbours = 500;
  const double pi = std::acos(-1.0);

  std::mt19937_64 random(0);
  std::normal_distribution<double> normal;
  std::vector<double> points;
  std::vector<double> responses;
  std::vector<std::int64_t> labels;
  for (std::size_t row = 0; row < kRows; ++row) {
    const double x = normal(random);
    points.insert(points.end(), {x, normal(random)});
    responses.push_back(std::sin(x) + normal(random) / 4);
    labels.push_back(x + normal(random) > 0 ? 1 : 0);
  }

  const nearstat::KDTree tree({points.data(), kRows, 2});
  const double place[] = {1, 0};
  const nearstat::PointView query{place, 1, 2};

  const nearstat::QueryResult nearest = tree.query(query, 1);
  std::printf("The nearest row to (1, 0) is %lld, at %.4f\n",
              static_cast<long long>(nearest.rows[0]), nearest.distances[0]);
  std::printf("Mean response  %.2f, truly %.2f\n",
              nearstat::KNNRegressor(tree, responses).predict(query, kNeighbours)[0],
              std::sin(1.0));
  std::printf("Share of class %.2f, truly %.2f\n",
              nearstat::KNNClassifier(tree, labels, 2).predict(query, kNeighbours).shares[1],
              std::erfc(-std::sqrt(0.5)) / 2);
  std::printf("Density        %.3f, truly %.3f\n",
              std::exp(tree.log_density(query, kNeighbours)[0]), std::exp(-0.5) / (2 * pi));
  std::printf("Entropy        %.2f, truly %.2f\n", tree.entropy(4), 1 + std::log(2 * pi));
}
