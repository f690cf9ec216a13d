#pragma once

#include "search/kernels/lanes.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Queries to a squad: one for each float32 lane.
constexpr std::size_t kSquad = native::kFloats;
// In whole blocks.
constexpr std::size_t kSquadRoom = std::max(kSquad, kLanes);

// Successive queries that are arranged into squads together.
constexpr std::size_t kCell = 64;

// A mask for each lane.
class MaskLanes {
 public:
  void set(std::size_t lane, const Mask& mask) {
    const Mask::Parts parts = mask.parts();
    rows_ = parts.rows;
    groups_ = parts.groups;
    first_rows_[lane] = parts.first_row;
    row_counts_[lane] = parts.row_count;
    own_groups_[lane] = parts.group;
  }

  NEARSTAT_INLINE native::Floats infinite_where_hidden(Slot slot, native::Floats keys) const {
    const native::Floats infinite = std::numeric_limits<float>::infinity() - native::Floats{};
    keys = rows_[slot] - load(first_rows_) < load(row_counts_) ? infinite : keys;
    return groups_ == nullptr ? keys : (load(own_groups_) == groups_[slot] ? infinite : keys);
  }

 private:
  using Unsigned = std::uint32_t __attribute__((vector_size(native::kBytes)));

  using Values = std::array<std::uint32_t, kSquad>;

  static NEARSTAT_INLINE Unsigned load(const Values& values) {
    return native::load<Unsigned>(values.data());
  }

  // Not vectors: GCC compiles an implicit constructor for the baseline, and fails on them at -O0.
  Values first_rows_{};
  Values row_counts_{};
  Values own_groups_{};
  const Row* rows_ = nullptr;
  const std::uint32_t* groups_ = nullptr;
};

// An index's own rows come by leaves of up to 64, in no order within each. Halving them at medians
// gives squads whose boxes are several times smaller.
class SquadOrder {
 public:
  // Orders the queries from `first` on, at most kCell of them, and returns their number.
  [[gnu::noinline]] std::size_t arrange(const Batch& queries, std::size_t first) {
    const std::size_t count = std::min(kCell, queries.rows - first);
    d_ = queries.columns;
    for (std::size_t i = 0; i < kCell; ++i) {
      members_[i] = static_cast<std::uint32_t>(first + std::min(i, count - 1));
    }
    if (count < kCell || queries.follows_curve) return count;
    for (std::size_t i = 0; i < kCell; ++i) {
      const double* query = queries[first + i];
      for (std::size_t j = 0; j < d_; ++j) {
        offsets_[j][i] = static_cast<float>(query[j] - queries[first][j]);
      }
    }
    halve<kCell>(0);
    return count;
  }

  // A short last squad is filled up with its last member.
  const std::uint32_t* members() const { return members_; }

 private:
  template <std::size_t Size>
  void halve(std::size_t first) {
    if constexpr (Size > kSquad) {
      using native::Ints;
      const float* values = offsets_[widest_axis<Size>(first)] + first;
      // Whole numbers in the order of the values, made distinct by their last bits.
      alignas(64) std::int32_t keys[Size];
      std::memcpy(keys, values, sizeof keys);
      for (std::int32_t i = 0; i < std::int32_t{Size}; ++i) {
        keys[i] = ((keys[i] ^ (keys[i] >> 31 & INT32_MAX)) & -std::int32_t{kCell}) | i;
      }
      Ints smaller[Size / kSquad] = {};
      for (const std::int32_t key : keys) {
        for (std::size_t v = 0; v < Size / kSquad; ++v) {
          smaller[v] -= key < native::load<Ints>(keys + v * kSquad);
        }
      }
      std::memcpy(keys, smaller, sizeof keys);
      permute<Size>(members_ + first, keys);
      for (std::size_t j = 0; Size > 2 * kSquad && j < d_; ++j) {
        permute<Size>(offsets_[j] + first, keys);
      }
      halve<Size / 2>(first);
      halve<Size / 2>(first + Size / 2);
    }
  }

  template <std::size_t Size>
  std::size_t widest_axis(std::size_t first) const {
    std::size_t widest = 0;
    float most = 0;
    for (std::size_t j = 0; j < d_; ++j) {
      auto low = native::load<native::Floats>(offsets_[j] + first);
      auto high = low;
      for (std::size_t i = kSquad; i < Size; i += kSquad) {
        const auto next = native::load<native::Floats>(offsets_[j] + first + i);
        low = native::min(low, next);
        high = native::max(high, next);
      }
      const float width = native::greatest(high) + native::greatest(-low);
      widest = width > most ? j : widest;
      most = std::max(most, width);
    }
    return widest;
  }

  template <std::size_t Size, class Value>
  static void permute(Value* values, const std::int32_t* ranks) {
    Value old[Size];
    std::memcpy(old, values, sizeof old);
    for (std::size_t i = 0; i < Size; ++i) values[ranks[i]] = old[i];
  }

  std::size_t d_ = 0;
  alignas(64) float offsets_[kLaneDimension][kCell] = {};
  std::uint32_t members_[kCell] = {};
};

}  // namespace nearstat::NEARSTAT_TARGET
