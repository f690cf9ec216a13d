#include "index/direction.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "index/index.hpp"
#include "runtime/wide.hpp"

namespace nearstat {
namespace {

// It leaves the point divided by its largest size.
template <class Value>
Divisors divisors_of(const Value* point, std::size_t d, double* shrunk) {
  // Several maxima at once, since each must wait for the last.
  std::array<Value, kLanes> sizes{};
  const std::size_t whole = d / kLanes * kLanes;
  for (std::size_t j = 0; j < whole; j += kLanes) {
    for (std::size_t i = 0; i < kLanes; ++i) sizes[i] = std::max(sizes[i], std::abs(point[j + i]));
  }
  for (std::size_t j = whole; j < d; ++j) sizes[0] = std::max(sizes[0], std::abs(point[j]));
  const double size = *std::max_element(sizes.begin(), sizes.end());
  const double largest = size > 0 ? size : 1;
  for (std::size_t j = 0; j < d; ++j) shrunk[j] = point[j] / largest;
  double square = 0;
  for (std::size_t j = 0; j < d; ++j) square += shrunk[j] * shrunk[j];
  return {largest, std::sqrt(std::max(square, 1.0))};
}

template <class Value>
void write_direction(const Value* point, std::size_t d, double* unit) {
  const double length = divisors_of(point, d, unit).length;
  for (std::size_t j = 0; j < d; ++j) unit[j] = flushed(unit[j] / length);
}

}  // namespace

void find_divisors(const Points& points, Divisors* divisors, Runtime& runtime) {
  const std::size_t d = points.columns();
  runtime.for_pieces(points.rows(), static_cast<double>(d + 9), [&](auto begin, auto end) {
    std::vector<double> shrunk(d);
    with_wide_vectors([&] {
      points.visit([&](const auto& table) {
        for (std::size_t row = begin; row < end; ++row)
          divisors[row] = divisors_of(table[row], d, shrunk.data());
      });
    });
  });
}

void to_direction(double* point, std::size_t d, Divisors divisors) {
  with_widest_vectors([=] {
    for (std::size_t j = 0; j < d; ++j) point[j] = divisors.applied_to(point[j]);
  });
}

void to_directions(double* block, std::size_t d, const Divisors* divisors) {
  with_widest_vectors([=] {
    std::array<Divisors, kLanes> own{};
    std::copy_n(divisors, kLanes, own.begin());
    for (std::size_t j = 0; j < d * kLanes; j += kLanes) {
#pragma GCC unroll 1
      for (std::size_t i = 0; i < kLanes; ++i) block[j + i] = own[i].applied_to(block[j + i]);
    }
  });
}

void map_to_direction(const double* point, std::size_t d, double* unit) {
  write_direction(point, d, unit);
}

void map_to_directions(const Points& points, double* mapped, Runtime& runtime) {
  const std::size_t d = points.columns();
  runtime.for_pieces(points.rows(), static_cast<double>(2 * d + 9), [&](auto begin, auto end) {
    with_wide_vectors([&] {
      points.visit([&](const auto& table) {
        for (std::size_t row = begin; row < end; ++row)
          write_direction(table[row], d, mapped + row * d);
      });
    });
  });
}

}  // namespace nearstat
