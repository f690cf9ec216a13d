#include "estimators/information.hpp"

#include <algorithm>
#include <numeric>

#include "estimators/rungs.hpp"
#include "index/sorting.hpp"
#include "search/line.hpp"

namespace nearstat {
namespace {

constexpr double kStratumRadius = kStratumGap / 2;
// A ball may take this share of a stratum. In a larger one the density is far from constant.
constexpr std::size_t kPartsOfStratum = 3;

// At whole numbers it is the harmonic series less Euler's constant.
std::vector<double> digammas_up_to(std::size_t n) {
  std::vector<double> table(n + 1, -0.5772156649015329);
  for (std::size_t i = 2; i <= n; ++i) table[i] = table[i - 1] + 1 / static_cast<double>(i - 1);
  return table;
}

template <class Body>
void search_own_rows(const Index& index, Runtime& runtime, const Body& body) {
  const LeftOut self = LeftOut::self();
  const QuerySet queries(index, nullptr, 0, self, runtime);
  Search search(index, queries, runtime);
  body(search);
}

}  // namespace

Subspace::Subspace(const std::vector<Variable>& variables, const double* weights, bool only_counts,
                   Runtime& runtime)
    : size_(variables[0].values.rows), weights_(weights) {
  std::vector<double> periods;
  const double* line = nullptr;
  for (const Variable& variable : variables) {
    periods.insert(periods.end(), variable.periods.begin(), variable.periods.end());
    if (variable.values.columns > 0) line = variable.values.data;
  }
  const std::size_t d = periods.size();
  if (d == 0) return;
  const Space space(kInfinity, periods);
  if (only_counts && weights == nullptr && space.allows_line(d)) {
    find_extremes({line, size_, 1}, "X", runtime);
    sorted_ = Buffer<double>(size_);
    sorted_rows_ = Buffer<Row>(size_);
    sort_with_rows(line, size_, sorted_.data(), sorted_rows_.data(), runtime);
    return;
  }
  Buffer<double> points(size_ * d);
  runtime.for_pieces(size_, static_cast<double>(d), [&](std::size_t begin, std::size_t end) {
    double* next = &points[begin * d];
    for (std::size_t row = begin; row < end; ++row) {
      for (const Variable& variable : variables) {
        for (std::size_t j = 0; j < variable.values.columns; ++j) *next++ = variable.values[row][j];
      }
    }
  });
  index_ = std::make_unique<Index>(Matrix{points.data(), size_, d}, space, runtime);
  if (weights != nullptr) row_weights_ = std::make_unique<RowWeights>(*index_, weights, runtime);
}

void Subspace::add_counts(const double* radii, const std::vector<double>& digammas, double sign,
                          double* terms, Runtime& runtime) const {
  if (sorted_.size() > 0) {
    runtime.for_pieces(size_, 25, [&](std::size_t begin, std::size_t end) {
      const Row* rows = &sorted_rows_[begin];
      Buffer<double> reach(end - begin);
      Buffer<Slot> counts(end - begin);
      for (std::size_t i = 0; i < reach.size(); ++i) reach[i] = radii[rows[i]];
      count_closer(sorted_.data(), size_, begin, end, reach.data(), counts.data());
      for (std::size_t i = 0; i < counts.size(); ++i) {
        terms[rows[i]] += sign * digammas[std::max<Slot>(counts[i], 1)];
      }
    });
  } else if (index_) {
    search_own_rows(*index_, runtime, [&](Search& search) {
      search.run_within({radii, size_, false}, [&](Query query, const Ball& ball) {
        __builtin_prefetch(terms + query.upcoming_id, 1);
        double term = digammas[ball.size + 1];
        if (row_weights_) {
          term += ball.size == 0 ? std::log(weights_[query.id])
                                 : log_mean_weight(static_cast<double>(ball.size),
                                                   row_weights_->plain.sum(ball),
                                                   row_weights_->squared.sum(ball));
        }
        terms[query.id] += sign * term;
      });
    });
  } else {
    const auto n = static_cast<double>(size_);
    const double mean =
        weights_ == nullptr ? 1 : std::accumulate(weights_, weights_ + size_, 0.0) / n;
    const double term = sign * (digammas[size_] + std::log(mean));
    for (std::size_t row = 0; row < size_; ++row) terms[row] += term;
  }
}

void Subspace::find_radii(std::size_t k, bool stratified, const std::vector<double>& digammas,
                          double* radii, double* terms, Runtime& runtime) const {
  search_own_rows(*index_, runtime, [&](Search& search) {
    const auto record = [&](std::size_t row, std::size_t rank, const Rung& rung) {
      radii[row] = rung.radius;
      terms[row] = digammas[rank];
      if (row_weights_)
        terms[row] += log_mean_weight(static_cast<double>(rank), rung.mass, rung.squared_mass);
    };
    if (!stratified) {
      return run_rungs(search, {k}, row_weights_.get(), [&](Query query, const Rung* rung) {
        __builtin_prefetch(radii + query.upcoming_id, 1);
        __builtin_prefetch(terms + query.upcoming_id, 1);
        record(query.id, k, *rung);
      });
    }
    std::fill_n(radii, size_, kStratumRadius);
    std::fill_n(terms, size_, 0.0);
    add_counts(radii, digammas, 1, terms, runtime);
    if (k == 0) return;
    search.run(
        {std::min(kPartsOfStratum * k, size_ - 1), {}}, [&](Query query, const Found& found) {
          const auto others = static_cast<std::size_t>(std::count_if(
              found.ranked.begin(), found.ranked.end(),
              [](const Neighbour& neighbour) { return neighbour.distance < kStratumRadius; }));
          if (others == 0) return;
          const std::size_t rank = std::max<std::size_t>(others / kPartsOfStratum, 1);
          Rung rung{found.ranked[rank - 1].distance, 0, 0};
          for (std::size_t j = 0; row_weights_ && j < rank; ++j) {
            rung.mass += row_weights_->plain[found.ranked[j].slot];
            rung.squared_mass += row_weights_->squared[found.ranked[j].slot];
          }
          record(query.id, rank, rung);
        });
  });
}

InformationTerms::InformationTerms(const Variable& y, const Variable& z, const double* weights,
                                   std::size_t k, bool stratified, Runtime& runtime)
    : y_(y),
      z_(z),
      weights_(weights),
      k_(k),
      stratified_(stratified),
      digammas_(digammas_up_to(y.values.rows)),
      yz_({y, z}, weights, true, runtime),
      z_alone_({z}, weights, true, runtime) {}

void InformationTerms::write(const Variable& x, double* terms, double* radii,
                             Runtime& runtime) const {
  Subspace({x, y_, z_}, weights_, false, runtime)
      .find_radii(k_, stratified_, digammas_, radii, terms, runtime);
  z_alone_.add_counts(radii, digammas_, 1, terms, runtime);
  Subspace({x, z_}, weights_, true, runtime).add_counts(radii, digammas_, -1, terms, runtime);
  yz_.add_counts(radii, digammas_, -1, terms, runtime);
}

}  // namespace nearstat
