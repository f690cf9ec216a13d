#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "index/bytes.hpp"
#include "index/index.hpp"

namespace nearstat {

// The copy of the points with which the scan filters Euclidean distances. It has 16 bits to a
// value, or else the eight of bytes.hpp.
//
// A tile is a subtree or a cluster. It has a centre c and a unit of length of its own, so that
// neither the origin nor other clusters cost precision. In those units let a = x - c and b = q - c.
// Each is stored as a step and whole numbers, a = s (A + e) and b = t (B + f), with |e_j|, |f_j| <=
// 1/2, and the steps are chosen so that |a| / s and |b| / t are at most S = kRadius. So an outlier
// costs only itself.
//
// The bound. A.B = (a/s - e).(b/t - f), and |e|, |f| <= sqrt(d) / 2, so by Cauchy-Schwarz
//     |a.b / (s t) - A.B| <= S sqrt(d) + d / 4.
// A.B is computed exactly: it and every partial sum are at most (S + sqrt(d) / 2)^2 < 2^30 for
// d <= kMaxColumns. With E = dot_error(d), and |x - q|^2 = |a|^2 + |b|^2 - 2 a.b,
//     L = (1 - g) |a|^2 + (1 - h) |b|^2 - 2 s t (A.B + E)
//       <=  |x - q|^2  <=  L + 4 s t E + 2 g |a|^2 + 2 h |b|^2.
// The margins g = kMargin and h = kQueryMargin, and the 2^-20 S^2 added to E, pay for rounding. The
// filter takes five float32 roundings of 2^-24 each, on terms of at most |a|^2 and 2 s t S^2;
// centring, the norms and the exact distance itself take under (d + 8) 2^-53 <= 2^-32 of |a|^2 +
// |b|^2 each in float64. Norms count as at least kLeastNorm, so no product underflows, and a point
// or query whose norm exceeds kGreatestNorm skips the filter, so none overflows. A unit of at least
// kLeastUnit keeps the slack, in the data's own units, above 2^-1000, which covers any square that
// underflows.
//
// Also |x - q| >= |b| - |a|. So a query skips the panels of a tile until a (1 + g) |a| there
// reaches (1 - g) |b| less its radius.
struct Quantisation {
  static constexpr double kRadius = 32000;
  static constexpr double kMargin = 0x1p-20;
  static constexpr double kQueryMargin = 0x1p-29;
  static constexpr double kLeastNorm = 0x1p-30;
  static constexpr double kLeastUnit = 0x1p-460;
  static constexpr double kGreatestNorm = 0x1p40;

  static std::int32_t dot_error(std::size_t dimension) {
    const auto d = static_cast<double>(dimension);
    return static_cast<std::int32_t>(kRadius * std::sqrt(d) + d / 4 + kMargin * kRadius * kRadius) +
           1;
  }

  // Past every key that could share a distance with this one, however it was summed.
  static double widen(double key) { return key * (1 + 0x1p-30); }

  // Slightly above norm / S, so that rounding it to float32 cannot take it below.
  static float step(double norm) {
    return static_cast<float>((norm > kLeastNorm ? norm : kLeastNorm) * (1 + kMargin) / kRadius);
  }

  // Adding 1.5 * 2^52 rounds to the nearest whole number, in a form that compilers vectorise.
  static std::int16_t nearest(double value) {
    return static_cast<std::int16_t>(static_cast<std::int32_t>((value + 0x1.8p52) - 0x1.8p52));
  }
};

// A float32 close to a number, and surely on this side of it.
inline float float_below(double value) {
  if (!(value > -0x1p120)) return -std::numeric_limits<float>::infinity();
  value = value < 0x1p120 ? value : 0x1p120;
  return static_cast<float>(value - std::abs(value) * 0x1p-23 - 0x1p-120);
}
inline float float_above(double value) { return -float_below(-value); }

// It may say no for values past 2^51.
bool are_whole(const double* values, std::size_t count);

// Each query is quantised once a tile, so tiles must be large; but whole tiles are what is pruned.
constexpr std::size_t kTileSize = 4096;

// Whether a node's child is too large for one tile, or holds clusters that no one centre suits.
bool is_several_tiles(const Index& index, std::size_t node_id, std::size_t lane);

// Points to a strip, which holds for each two or four axes one cache line: a word of each point's.
// The narrower targets read one strip at a time, and so never stride through the cache.
constexpr std::size_t kStrip = 16;
// Tiles are padded to panels of as many points as the widest target reads at once.
constexpr std::size_t kPanel = 4 * kStrip;

// A point's cluster, and roughly its squared distance from that cluster's middle.
struct Membership {
  std::uint32_t cluster;
  float square;
};

struct Tile {
  Slot begin;  // Of a subtree's slots. Of a cluster, only their difference counts.
  Slot end;
  bool copies;
  bool whole_numbers = true;
  std::size_t first_panel = 0;
  double unit = 1;
  double radius = 0;  // S and F, if it is in bytes.
  double error = 0;

  std::size_t size() const { return end - begin; }
  std::size_t panels() const { return (size() + kPanel - 1) / kPanel; }
};

class Tiles {
 public:
  // Of subtrees. They are in bytes if a trial shows that to be quicker for this k.
  Tiles(const Index& index, std::size_t k, Runtime& runtime, std::optional<bool> in_bytes = {});
  // Of clusters, each with its innermost points first. A long run of copies stays a tile apart.
  Tiles(const Index& index, const std::vector<Membership>& by_slot, std::size_t k,
        Runtime& runtime);

  const std::vector<Tile>& list() const { return tiles_; }
  std::size_t dimension() const { return dimension_; }
  bool are_bytes() const { return are_bytes_; }
  // Of 32 bits, for each point.
  std::size_t words() const { return words_; }
  std::size_t bytes() const;
  bool are_clusters() const { return are_clusters_; }
  bool hold_whole_numbers() const { return whole_numbers_; }

  // The centre and the box are padded with zeros to a whole number of vectors.
  std::size_t padded_dimension() const { return (dimension_ + kLanes - 1) / kLanes * kLanes; }
  const double* centre(std::size_t tile) const { return &frames_[3 * tile * padded_dimension()]; }
  const double* low(std::size_t tile) const { return centre(tile) + padded_dimension(); }
  const double* high(std::size_t tile) const { return low(tile) + padded_dimension(); }

  // The first word of a panel's point.
  const std::int16_t* values(std::size_t id, std::size_t point) const {
    return &panels_[position(id * kPanel + point)];
  }
  const float* steps(std::size_t id) const { return &steps_[id * kPanel]; }
  // (1 - g) |a|^2; minus infinity for a point that skips the filter.
  const float* squares(std::size_t id) const { return &squares_[id * kPanel]; }
  const Slot* slots(std::size_t id) const { return &slots_[id * kPanel]; }
  // At least (1 + g) |a| for each point of this panel and the earlier ones of its tile.
  double outermost(std::size_t id) const { return outermost_[id]; }

 private:
  std::size_t position(std::size_t point) const {
    return 2 * (point / kStrip * kStrip * words() + point % kStrip);
  }
  void add_tiles(const Index& index, std::size_t node_id);
  bool join_last_tile(const Index& index, std::size_t node_id, std::size_t lane);
  void fill(const Index& index, const Runtime::Task& list_slots, std::size_t k,
            std::optional<bool> in_bytes, Runtime& runtime);
  void bound(const Index& index, std::size_t tile);
  void choose_frame(const Index& index, std::size_t tile);
  void quantise(const Index& index, std::size_t tile, Runtime& runtime);
  void quantise_block(std::size_t tile, const double* block, std::size_t first);
  void round_to_bytes(std::size_t tile, const double* point, std::int8_t* room, std::size_t at);
  void set_length(std::size_t at, double norm, float step);

  std::size_t dimension_;
  std::size_t words_ = 0;
  bool are_clusters_ = false;
  bool are_bytes_ = false;
  bool whole_numbers_ = true;
  std::vector<Tile> tiles_;
  std::vector<double> frames_;
  Buffer<std::int16_t> panels_;
  Buffer<float> steps_;
  Buffer<float> squares_;
  Buffer<Slot> slots_;
  Buffer<double> outermost_;
};

}  // namespace nearstat
