#include "estimators/information.hpp"

#include <algorithm>
#include <numeric>

#include "estimators/rungs.hpp"
#include "index/sorting.hpp"
#include "search/line.hpp"

namespace nearstat {
namespace {

constexpr double kStratumRadius = kStratumGap / 2;

// At whole numbers it is the harmonic series less Euler's constant. Each piece starts from the
// asymptotic series, whose next term is under 1e-20 there.
Buffer<double> digammas_up_to(std::size_t n, Runtime& runtime) {
  constexpr std::size_t kPiece = 1 << 15;
  constexpr double kEuler = 0.5772156649015329;
  Buffer<double> table(n + 1);
  runtime.for_each(n / kPiece + 1, 2 * static_cast<double>(n), [&](std::size_t piece) {
    const auto first = static_cast<double>(piece * kPiece);
    double value = piece == 0 ? -kEuler : std::log(first) - (0.5 + 1 / (12 * first)) / first;
    for (std::size_t i = piece * kPiece; i <= std::min(n, (piece + 1) * kPiece - 1); ++i) {
      table[i] = value;
      value += i == 0 ? 0 : 1 / static_cast<double>(i);
    }
  });
  return table;
}

double distance_between(const Variable& variable, std::size_t a, std::size_t b) {
  double widest = 0;
  for (std::size_t j = 0; j < variable.values.columns; ++j) {
    const double gap = std::abs(variable.values[a][j] - variable.values[b][j]);
    widest = std::max(widest, std::min(gap, variable.periods[j] - gap));
  }
  return widest;
}

}  // namespace

Subspace::Subspace(const std::vector<Variable>& variables, const RowFacts& rows, bool only_counts,
                   Runtime& runtime)
    : size_(variables[0].values.rows), rows_(rows) {
  std::vector<double> periods;
  const double* line = nullptr;
  for (const Variable& variable : variables) {
    periods.insert(periods.end(), variable.periods.begin(), variable.periods.end());
    if (variable.values.columns > 0) line = variable.values.data;
  }
  const std::size_t d = periods.size();
  if (d == 0) return;
  const Space space(kInfinity, periods);
  const bool has_masks = rows.groups != nullptr || rows.window > 0;
  if (only_counts && rows.weights == nullptr && !has_masks && space.allows_line(d)) {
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
  if (rows.weights != nullptr)
    row_weights_ = std::make_unique<RowWeights>(*index_, rows.weights, runtime);
  left_out_ =
      has_masks ? std::make_unique<LeftOut>(*index_, rows.groups, nullptr, rows.window, 0, runtime)
                : std::make_unique<LeftOut>(LeftOut::self());
}

void Subspace::search_own_rows(Runtime& runtime, const std::function<void(Search&)>& body) const {
  const QuerySet queries(*index_, nullptr, 0, *left_out_, runtime);
  Search search(*index_, queries, runtime);
  body(search);
}

void Subspace::add_counts(const double* radii, const Buffer<double>& table, double sign,
                          double* terms, Runtime& runtime, const Filter& filter) const {
  if (sorted_.size() > 0) {
    runtime.for_pieces(size_, 25, [&](std::size_t begin, std::size_t end) {
      const Row* rows = &sorted_rows_[begin];
      Buffer<double> reach(end - begin);
      Buffer<Slot> counts(end - begin);
      for (std::size_t i = 0; i < reach.size(); ++i) reach[i] = radii[rows[i]];
      count_closer(sorted_.data(), size_, begin, end, reach.data(), counts.data());
      for (std::size_t i = 0; i < counts.size(); ++i) {
        terms[rows[i]] += sign * table[std::max<Slot>(counts[i], 1)];
      }
    });
  } else if (!index_) {
    add_all_rows(table, sign, terms, runtime);
  } else if (!row_weights_ && !filter) {
    search_own_rows(runtime, [&](Search& search) {
      search.count_within({radii, size_, false}, [&](Query query, std::size_t count) {
        __builtin_prefetch(terms + query.upcoming_id, 1);
        terms[query.id] += sign * table[count + 1];
      });
    });
  } else {
    search_own_rows(runtime, [&](Search& search) {
      search.run_within({radii, size_, false}, [&](Query query, const Ball& ball) {
        std::size_t count = ball.size;
        double mass = row_weights_ ? row_weights_->plain.sum(ball) : 0;
        double squares = row_weights_ ? row_weights_->squared.sum(ball) : 0;
        if (filter) {
          count = 0;
          mass = squares = 0;
          ball.for_each_slot([&](Slot slot) {
            if (!filter(query.id, index_->rows()[slot])) return;
            ++count;
            mass += row_weights_ ? row_weights_->plain[slot] : 0;
            squares += row_weights_ ? row_weights_->squared[slot] : 0;
          });
        }
        terms[query.id] += sign * table[count + 1];
        if (!row_weights_) return;
        terms[query.id] +=
            sign * (count == 0 ? std::log(rows_.weights[query.id])
                               : log_mean_weight(static_cast<double>(count), mass, squares));
      });
    });
  }
}

// With no columns, every row that is not left out is within any radius.
void Subspace::add_all_rows(const Buffer<double>& table, double sign, double* terms,
                            Runtime& runtime) const {
  const double* weights = rows_.weights;
  const std::int64_t* groups = rows_.groups;
  const double log_mean =
      weights == nullptr
          ? 0
          : std::log(std::accumulate(weights, weights + size_, 0.0) / static_cast<double>(size_));
  std::vector<std::size_t> sizes(groups == nullptr ? 0 : size_);
  for (std::size_t row = 0; row < sizes.size(); ++row)
    ++sizes[static_cast<std::size_t>(groups[row])];
  const auto add = [&](std::size_t row) {
    const std::size_t begin = row - std::min(row, rows_.window);
    const std::size_t end = std::min(row + rows_.window + 1, size_);
    std::size_t hidden = end - begin;
    if (groups != nullptr) {
      hidden += sizes[static_cast<std::size_t>(groups[row])] -
                static_cast<std::size_t>(std::count(groups + begin, groups + end, groups[row]));
    }
    terms[row] += sign * (table[size_ - hidden + 1] + log_mean);
  };
  runtime.for_pieces(size_, static_cast<double>(groups == nullptr ? 1 : 2 + rows_.window),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t row = begin; row < end; ++row) add(row);
                     });
}

void Subspace::find_radii(const Counting& counting, const Buffer<double>& digammas, double* radii,
                          double* terms, Runtime& runtime) const {
  const std::size_t k = counting.k;
  const std::size_t parts = counting.parts_of_stratum;
  const std::size_t available = size_ - std::min(left_out_->most_hidden(), size_ - 1);
  search_own_rows(runtime, [&](Search& search) {
    const auto record = [&](std::size_t row, std::size_t rank, const Rung& rung) {
      radii[row] = rung.radius;
      terms[row] = digammas[rank];
      if (row_weights_)
        terms[row] += log_mean_weight(static_cast<double>(rank), rung.mass, rung.squared_mass);
    };
    if (parts == 0) {
      return run_rungs(search, {k}, row_weights_.get(), [&](Query query, const Rung* rung) {
        __builtin_prefetch(radii + query.upcoming_id, 1);
        __builtin_prefetch(terms + query.upcoming_id, 1);
        record(query.id, k, *rung);
      });
    }
    runtime.for_pieces(size_, 1, [&](std::size_t begin, std::size_t end) {
      std::fill(radii + begin, radii + end, kStratumRadius);
      std::fill(terms + begin, terms + end, 0.0);
    });
    add_counts(radii, digammas, 1, terms, runtime);
    if (k == 0) return;
    search.run({std::min(parts * k, available), {}}, [&](Query query, const Found& found) {
      const auto others = static_cast<std::size_t>(std::count_if(
          found.ranked.begin(), found.ranked.end(),
          [](const Neighbour& neighbour) { return neighbour.distance < kStratumRadius; }));
      if (others == 0) return;
      const std::size_t rank = std::max<std::size_t>(others / parts, 1);
      Rung rung{found.ranked[rank - 1].distance, 0, 0};
      for (std::size_t j = 0; row_weights_ && j < rank; ++j) {
        rung.mass += row_weights_->plain[found.ranked[j].slot];
        rung.squared_mass += row_weights_->squared[found.ranked[j].slot];
      }
      record(query.id, rank, rung);
    });
  });
}

InformationTerms::InformationTerms(const Variable& y, const Variable& z, const RowFacts& rows,
                                   const Counting& counting, Runtime& runtime)
    : y_(y),
      z_(z),
      rows_(rows),
      counting_(counting),
      digammas_(digammas_up_to(y.values.rows, runtime)),
      yz_({y, z}, rows, true, runtime),
      z_alone_({z}, rows, true, runtime) {}

void InformationTerms::write(const Variable& x, double* terms, Runtime& runtime) const {
  if (counting_.boxes) return write_boxes(x, terms, runtime);
  Buffer<double> radii(x.values.rows);
  Subspace({x, y_, z_}, rows_, false, runtime)
      .find_radii(counting_, digammas_, radii.data(), terms, runtime);
  z_alone_.add_counts(radii.data(), digammas_, 1, terms, runtime);
  Subspace({x, z_}, rows_, true, runtime).add_counts(radii.data(), digammas_, -1, terms, runtime);
  yz_.add_counts(radii.data(), digammas_, -1, terms, runtime);
}

void InformationTerms::write_boxes(const Variable& x, double* terms, Runtime& runtime) const {
  const std::size_t n = x.values.rows;
  const auto k = static_cast<double>(counting_.k);
  const bool conditional = z_.values.columns > 0;
  const std::array variables{&x, &y_, &z_};
  // For each variable, just over the reach of the box, since counts are of open balls.
  std::array<std::vector<double>, 3> sides;
  sides.fill(std::vector<double>(n));
  Subspace({x, y_, z_}, rows_, false, runtime).search_own_rows(runtime, [&](Search& search) {
    search.run({counting_.k, {}}, [&](Query query, const Found& found) {
      double mass = 0;
      double squares = 0;
      for (const Neighbour& neighbour : found.ranked) {
        for (std::size_t v = 0; v < sides.size(); ++v) {
          const double gap = distance_between(*variables[v], query.id, neighbour.row);
          sides[v][query.id] = std::max(sides[v][query.id], std::nextafter(gap, kInfinity));
        }
        const double weight = rows_.weights == nullptr ? 1 : rows_.weights[neighbour.row];
        mass += weight;
        squares += weight * weight;
      }
      terms[query.id] =
          digammas_[counting_.k] - (conditional ? 2 : 1) / k + log_mean_weight(k, mass, squares);
    });
  });
  // Here a row does not count itself, and each box of two variables has a term 1/m too.
  Buffer<double> others(digammas_.size());
  others[0] = 0;
  std::copy_n(digammas_.data(), others.size() - 1, others.data() + 1);
  z_alone_.add_counts(sides[2].data(), conditional ? others : digammas_, 1, terms, runtime);
  for (std::size_t m = 1; conditional && m < n; ++m) others[m + 1] -= 1 / static_cast<double>(m);
  const Subspace xz({x, z_}, rows_, true, runtime);
  for (std::size_t v = 0; v < 2; ++v) {
    std::vector<double> radii(n);
    for (std::size_t row = 0; row < n; ++row) radii[row] = std::max(sides[v][row], sides[2][row]);
    const Subspace::Filter in_box = [&](std::size_t own, std::size_t row) {
      return distance_between(*variables[v], own, row) < sides[v][own] &&
             distance_between(z_, own, row) < sides[2][own];
    };
    (v == 0 ? xz : yz_)
        .add_counts(radii.data(), others, -1, terms, runtime, conditional ? in_box : nullptr);
  }
}

}  // namespace nearstat
