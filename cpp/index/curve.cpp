#include "index/curve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "index/box.hpp"
#include "index/grid.hpp"
#include "index/sorting.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kBoxSample = 512;
// More rows than this in one cell of the curve are ordered again, in a box of their own.
constexpr std::size_t kCrowd = 48;
// Each round magnifies some hundreds of times. The order only serves speed, so it may stop short.
constexpr int kMostRounds = 6;

// The position of a grid's cell along the curve (Hamilton, 2006, "Compact Hilbert indices"). A
// state is the corner at which the curve enters a cube, and the axis along which it leaves.
template <std::size_t D>
class Curve {
  static constexpr std::size_t kLevels = 9 / D;  // That one lookup descends.
  static constexpr std::size_t kDigits = std::size_t{1} << (kLevels * D);
  static constexpr std::size_t kLookups = 32 / (kLevels * D);
  static constexpr unsigned kCorners = 1U << D;

 public:
  static constexpr std::int32_t kCellsToSide = 1 << (kLevels * kLookups);

  Curve() {
    for (std::size_t entry = 0; entry < table_.size(); ++entry) table_[entry] = descend(entry);
  }

  // Puts one axis's bits among the others', in the order in which the lookups take them.
  static std::uint32_t interleaved(std::size_t axis, std::uint32_t step) {
    std::uint32_t bits = 0;
#pragma GCC unroll 4
    for (std::size_t lookup = 0; lookup < kLookups; ++lookup)
      bits |= (step >> (lookup * kLevels)) % (1U << kLevels) << ((lookup * D + axis) * kLevels);
    return bits;
  }

  std::uint32_t position(std::uint32_t interleaved) const {
    std::size_t position = 0;
    std::size_t state = 0;
    for (std::size_t lookup = kLookups; lookup-- > 0;) {
      const std::size_t entry = table_[state + (interleaved >> (lookup * kLevels * D)) % kDigits];
      position = position * kDigits + entry % kDigits;
      state = entry - entry % kDigits;
    }
    return static_cast<std::uint32_t>(position);
  }

 private:
  static unsigned rotated_left(unsigned bits, std::size_t by) {
    return (bits << by % D | bits >> (D - by % D)) % kCorners;
  }

  // From a state and each axis's next bits, to the next state and the position's next digit.
  static std::uint16_t descend(std::size_t entry) {
    auto corner = static_cast<unsigned>(entry / kDigits % kCorners);
    std::size_t axis = entry / kDigits / kCorners;
    std::size_t digit = 0;
    for (std::size_t level = kLevels; level-- > 0;) {
      unsigned part = 0;
      for (std::size_t j = 0; j < D; ++j) part |= (entry >> (j * kLevels + level) & 1U) << j;
      unsigned turn = rotated_left(part ^ corner, D - axis - 1);
      turn ^= turn >> 1;
      turn ^= turn >> 2;
      digit = digit * kCorners + turn;
      const unsigned even = turn == 0 ? 0 : (turn - 1) & ~1U;
      corner ^= rotated_left(even ^ even >> 1, axis + 1);
      axis = (axis + 1 + (turn == 0 ? 0 : __builtin_ctz(~((turn - 1) | 1U)))) % D;
    }
    return static_cast<std::uint16_t>((axis * kCorners + corner) * kDigits + digit);
  }

  std::array<std::uint16_t, D * kCorners * kDigits> table_{};
};

// Orders `count` rows in place. In the first round they are all the rows, and are not yet listed.
template <std::size_t D, class Value>
void order(const Table<Value>& table, Row* rows, std::size_t count, int round, Runtime& runtime) {
  static const Curve<D> curve;
  const auto row_at = [=](std::size_t i) { return round == 0 ? static_cast<Row>(i) : rows[i]; };
  std::vector<Row> sample(std::min(count / 4, kBoxSample));
  for (std::size_t i = 0; i < sample.size(); ++i) {
    sample[i] = row_at(spread_position(i, sample.size(), count));
  }
  const Box box(Coordinates({table.data, table.rows, D}), sample);
  const double width = box.width(box.widest_axes(1)[0]);
  if (round > 0 && !std::isnormal(width)) return;

  // The sample's box is doubled, to take in nearly all the rows.
  std::array<Steps, D> steps;
  for (std::size_t j = 0; j < D; ++j) {
    steps[j] = {box.low(j) - width / 2, Curve<D>::kCellsToSide / (2 * width),
                Curve<D>::kCellsToSide - 1};
  }
  Buffer<std::uint32_t> positions(count);
  runtime.for_pieces(count, 3, [&](std::size_t begin, std::size_t end) {
    for_each_cell<D>(
        table.data, [=](std::size_t i) { return row_at(begin + i); }, end - begin, steps.data(),
        [](std::size_t axis, std::uint32_t step) { return Curve<D>::interleaved(axis, step); },
        [own = &positions[begin]](std::size_t i, std::uint32_t bits) {
          own[i] = curve.position(bits);
        });
  });
  Buffer<std::uint32_t> sorted(count);
  const std::vector<Row> listed(rows, rows + (round == 0 ? 0 : count));
  sort_with_rows(positions.data(), count, sorted.data(), rows, runtime);
  for (std::size_t i = 0; i < listed.size(); ++i) rows[i] = listed[rows[i]];
  if (round + 1 == kMostRounds) return;

  std::vector<std::pair<std::size_t, std::size_t>> crowds;
  const std::uint32_t* first = sorted.data();
  double crowded_rows = 0;
  for (std::size_t i = 0; i + kCrowd < count; i += kCrowd / 2) {
    if (first[i] != first[i + kCrowd]) continue;
    const auto [begin, end] = std::equal_range(first, first + count, first[i]);
    const auto size = static_cast<std::size_t>(end - begin);
    if (size > count / 8) {
      order<D>(table, rows + (begin - first), size, round + 1, runtime);
    } else {
      crowds.emplace_back(begin - first, size);
      crowded_rows += static_cast<double>(size);
    }
    i = static_cast<std::size_t>(end - first) - kCrowd / 2;
  }
  runtime.for_each(crowds.size(), 20 * crowded_rows, [&](std::size_t crowd) {
    Runtime one_thread;
    order<D>(table, rows + crowds[crowd].first, crowds[crowd].second, round + 1, one_thread);
  });
}

}  // namespace

Buffer<Row> order_along_curve(const Points& points, Runtime& runtime) {
  Buffer<Row> rows(points.rows());
  points.visit([&](const auto& table) {
    if (table.columns == 2) return order<2>(table, rows.data(), table.rows, 0, runtime);
    if (table.columns == 3) return order<3>(table, rows.data(), table.rows, 0, runtime);
    if (table.columns == 4) return order<4>(table, rows.data(), table.rows, 0, runtime);
    Buffer<std::decay_t<decltype(*table.data)>> sorted(table.rows);
    sort_with_rows(table.data, table.rows, sorted.data(), rows.data(), runtime);
  });
  return rows;
}

}  // namespace nearstat
