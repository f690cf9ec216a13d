#include "index/bytes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>

#include "index/tiles.hpp"
#include "runtime/wide.hpp"

namespace nearstat {
namespace {

using Doubles [[gnu::vector_size(kLanes * 8)]] = double;
using Floats [[gnu::vector_size(kLanes * 4)]] = float;
using Ints [[gnu::vector_size(kLanes * 4)]] = std::int32_t;
using Octets [[gnu::vector_size(kLanes)]] = std::int8_t;

// Adding it to a float32 rounds that to the nearest whole number.
constexpr float kRounds = 0x1.8p23F;

template <class Vector, class Join>
auto join_lanes(const Vector& v, const Join& join) {
  return join(join(join(v[0], v[4]), join(v[2], v[6])), join(join(v[1], v[5]), join(v[3], v[7])));
}

}  // namespace

Bytes::Bytes(const double* point, const double* centre, std::size_t width, double unit,
             double radius, std::int8_t* whole) {
  with_widest_vectors([&] {
    const auto scaled_gaps = [point, centre](std::size_t j, double scale, Doubles& gaps) {
      Doubles middle;
      std::memcpy(&gaps, point + j, sizeof gaps);
      std::memcpy(&middle, centre + j, sizeof middle);
      gaps = (gaps - middle) * scale;
    };
    const std::size_t end = width;
    const double per_unit = 1 / unit;
    Doubles gaps;
    Doubles squares{};
    Ints sizes{};  // The bits of float32 sizes, which have their order.
    for (std::size_t j = 0; j < end; j += kLanes) {
      scaled_gaps(j, per_unit, gaps);
      squares += gaps * gaps;
      const Ints size = Ints(__builtin_convertvector(gaps, Floats)) & INT32_MAX;
      sizes = sizes > size ? sizes : size;
    }
    norm = std::sqrt(join_lanes(squares, std::plus()));
    if (!(norm <= Quantisation::kGreatestNorm)) {
      std::fill_n(whole, end, 0);
      return;
    }
    const double largest =
        join_lanes(Floats(sizes), [](float a, float b) { return std::max(a, b); });
    step = static_cast<float>(
        std::max(std::max(largest, Quantisation::kLeastNorm) * (1 / kLargest), norm / radius) *
        (1 + Quantisation::kMargin));

    const double per_step = per_unit / step;
    std::int8_t* const target = whole;
    Ints totals{};
    Floats lost{};
    for (std::size_t j = 0; j < end; j += kLanes) {
      scaled_gaps(j, per_step, gaps);
      const Floats steps = __builtin_convertvector(gaps, Floats);
      const Floats nearest = (steps + kRounds) - kRounds;
      lost += (steps - nearest) * (steps - nearest);
      const Ints numbers = __builtin_convertvector(nearest, Ints);
      totals += numbers;
      const Octets octets = __builtin_convertvector(numbers, Octets);
      std::memcpy(target + j, &octets, sizeof octets);
    }
    sum = join_lanes(totals, std::plus());
    // Float32 moved each of at most 2^15 values by under 2^-17, and their sum by 2^-11 of itself.
    error = std::sqrt(join_lanes(lost, std::plus())) * (1 + 0x1p-10) + 0x1p-9;
  });
}

std::int32_t Bytes::dot_error(double radius, double tile_error) const {
  if (step == 0) return 0;
  const double length = norm / step;
  const double other = radius + tile_error;
  return static_cast<std::int32_t>(tile_error * length + other * error +
                                   Quantisation::kMargin * other * (length + error)) +
         1;
}

}  // namespace nearstat
