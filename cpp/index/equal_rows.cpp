#include "index/equal_rows.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/buffer.hpp"

namespace nearstat {
namespace {

std::uint64_t hash_of(const double* row, std::size_t columns) {
  std::uint64_t hash = 0;
  for (std::size_t j = 0; j < columns; ++j) {
    const double value = row[j] + 0.0;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    hash = (hash ^ bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15ULL;
    hash ^= hash >> 29;
  }
  return hash;
}

}  // namespace

std::vector<std::int64_t> equal_rows(const Matrix& table, std::int64_t* kinds, Runtime& runtime) {
  constexpr Row kEmpty = UINT32_MAX;
  constexpr std::size_t kLookAhead = 16;
  std::size_t size = 2;
  while (size < 2 * table.rows) size *= 2;
  Buffer<Row> slots(size);
  std::fill_n(slots.data(), size, kEmpty);
  Buffer<std::uint64_t> hashes(table.rows);
  runtime.for_pieces(table.rows, static_cast<double>(2 * table.columns + 1),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t row = begin; row < end; ++row)
                         hashes[row] = hash_of(table[row], table.columns);
                     });
  std::vector<std::int64_t> first;
  for (std::size_t row = 0; row < table.rows; ++row) {
    if (row % (1U << 16) == 0) runtime.checkpoint();
    __builtin_prefetch(&slots[hashes[std::min(row + kLookAhead, table.rows - 1)] & (size - 1)]);
    std::size_t at = hashes[row] & (size - 1);
    while (slots[at] != kEmpty && (hashes[slots[at]] != hashes[row] ||
                                   !std::equal(table[row], table[row + 1], table[slots[at]]))) {
      at = (at + 1) & (size - 1);
    }
    if (slots[at] == kEmpty) {
      slots[at] = static_cast<Row>(row);
      kinds[row] = static_cast<std::int64_t>(first.size());
      first.push_back(static_cast<std::int64_t>(row));
    } else {
      kinds[row] = kinds[slots[at]];
    }
  }
  return first;
}

}  // namespace nearstat
