// From a row to the unit vector along it, for the cosine distance.
//
// A row is divided by its largest size, and then by the length that is left. The first step gives
// exact multiples of a row the same direction, and keeps every square in range. Each way of getting
// a direction takes these same steps, so all agree to the last bit.
#pragma once

#include <cmath>

#include "index/matrix.hpp"

namespace nearstat {

// Keeps unit vectors moderate (see Extremes), and moves none by as much as 1e-130.
inline double flushed(double coordinate) {
  return std::abs(coordinate) < Extremes::kTiny ? 0 : coordinate;
}

// Those of a row of zeros leave it as it is.
struct Divisors {
  double largest;
  double length;

  double applied_to(double value) const { return flushed(value / largest / length); }
};

// Of each row.
void find_divisors(const Points& points, Divisors* divisors, Runtime& runtime);

// In place: of one point, and of a block.
void to_direction(double* point, std::size_t d, Divisors divisors);
void to_directions(double* block, std::size_t d, const Divisors* divisors);

// Unit vectors. Zeros stay zeros.
void map_to_directions(const Points& points, double* mapped, Runtime& runtime);
// Of one point, which may be replaced.
void map_to_direction(const double* point, std::size_t d, double* unit);

// The points that a tree is cut by: rows as they are or, given their divisors, their directions.
class Coordinates {
 public:
  explicit Coordinates(const Points& points, const Divisors* divisors = nullptr)
      : points_(points), divisors_(divisors) {}

  std::size_t rows() const { return points_.rows(); }
  std::size_t columns() const { return points_.columns(); }
  const Points& given() const { return points_; }
  const Divisors* divisors() const { return divisors_; }

  // Calls `body` with a table that takes [row][axis].
  template <class Body>
  auto visit(const Body& body) const {
    return points_.visit([&](const auto& table) {
      using Rows = std::decay_t<decltype(table)>;
      return divisors_ == nullptr ? body(table) : body(Mapped<Rows>{table, divisors_});
    });
  }

 private:
  template <class Rows>
  struct Mapped {
    struct Point {
      decltype(Rows::data) values;
      Divisors divisors;
      double operator[](std::size_t axis) const { return divisors.applied_to(values[axis]); }
    };

    Rows table;
    const Divisors* divisors;
    Point operator[](std::size_t row) const { return {table[row], divisors[row]}; }
    void prefetch(std::size_t row) const { table.prefetch(row); }
  };

  Points points_;
  const Divisors* divisors_;
};

}  // namespace nearstat
