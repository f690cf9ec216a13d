// The low-precision filter of the Euclidean scan. index/tiles.hpp derives its bounds.
#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// The points that the filter could not rule out for one query, with bounds on their keys.
struct Survivors {
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<Slot> slots;
  std::size_t size = 0;
  std::size_t thin_at = 0;
  double limit = kInfinity;  // At least the k-th smallest key.

  void reset(std::size_t k) {
    size = 0;
    thin_at = k;
    limit = kInfinity;
    const std::size_t room = crowd(k) * 5 / 4 + k + 2 * kPanel;
    lower.resize(room);
    upper.resize(room);
    slots.resize(room);
  }

  // So many that the bounds evidently cannot separate them.
  static std::size_t crowd(std::size_t k) { return 2 * k + 4 * kPanel; }

  // Moves one down to the end of a list that is being written again.
  void keep(std::size_t i) {
    lower[size] = lower[i];
    upper[size] = upper[i];
    slots[size++] = slots[i];
  }

  // Of those from `first` on.
  void drop_hidden(const Mask& mask, std::size_t first) {
    const std::size_t end = std::exchange(size, first);
    for (std::size_t i = first; i < end; ++i) {
      keep(i);
      size -= mask.hides(slots[i]) ? 1 : 0;
    }
  }

  // Between whole numbers a key is whole, so bounds that leave room for only one give it exactly.
  // Those points move to the collector. Rows of counts or of one-hot columns tie by the hundred.
  void settle_whole_keys(Collector& found) {
    auto cursor = found.open(size);
    const std::size_t end = std::exchange(size, 0);
    for (std::size_t i = 0; i < end; ++i) {
      const double key = std::floor(upper[i]);
      if (key - 1 >= lower[i] || key == kInfinity) {
        keep(i);
      } else if (key <= found.limit()) {
        cursor.add(key, slots[i]);
      }
    }
    found.close(cursor);
  }

  void thin(std::size_t k, Workshop& shop) {
    if (size >= k) {
      limit = std::min(limit, Quantisation::widen(shop.kth(upper.data(), size, k)));
    }
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size; i += kLanes) {
      const Lanes low = load(&lower[i]);
      const unsigned lanes = at_most(low, all(limit)) & lanes_below(size - i);
      compress(lanes, low, &lower[kept]);
      compress(lanes, load(&upper[i]), &upper[kept]);
      native::compress_slots(lanes, &slots[i], &slots[kept]);
      kept += count_bits(lanes);
    }
    size = kept;
    thin_at = size + std::max(k / 2, size / 4) + 1;
  }
};

NEARSTAT_INLINE std::size_t first_bit(std::uint64_t bits) {
  return static_cast<std::size_t>(__builtin_ctzll(bits));
}

// Of a point that is padded with zeros.
NEARSTAT_INLINE double square_to_centre(const Tiles& tiles, std::size_t tile, const double* point) {
  Lanes squares = all(0);
  for (std::size_t j = 0; j < tiles.padded_dimension(); j += kLanes) {
    const Lanes gaps = load(point + j) - load(tiles.centre(tile) + j);
    squares = squares + gaps * gaps;
  }
  return total(squares);
}

// The queries that one tile is filtered for, in that tile's frame.
class TileFilter {
 public:
  // Queries and vectors of points whose products fill the registers.
  static constexpr std::size_t kQueries = kFilterGroup;
  static constexpr std::size_t kVectors = kParts == 1 ? 4 : 2;
  static constexpr std::size_t kPoints = kVectors * native::kFloats;

  explicit TileFilter(const Tiles& tiles)
      : tiles_(tiles),
        width_(tiles.padded_dimension()),
        stride_(tiles.are_bytes() ? width_ / 2 : width_),
        dot_error_(Quantisation::dot_error(tiles.dimension())) {}

  void start(std::size_t tile, std::size_t most_queries) {
    tile_ = tile;
    unit_ = tiles_.list()[tile].unit;
    outermost_ =
        tiles_.outermost(tiles_.list()[tile].first_panel + tiles_.list()[tile].panels() - 1);
    count_ = active_ = 0;
    members_.resize(most_queries + kQueries);
    factors_.resize(most_queries + kQueries);
    thresholds_.resize(most_queries + kQueries);
    addends_.resize(most_queries + kQueries);
    quantised_.resize((most_queries + kQueries) * stride_);
  }

  // Takes a query, padded with zeros, unless the tile is out of its reach.
  NEARSTAT_INLINE void offer(std::size_t id, const double* query, double limit) {
    if (square_to_box(query) > Quantisation::widen(limit)) return;
    offer(id, query, limit, square_to_centre(tiles_, tile_, query));
  }

  // A quicker and looser test than an offer's, for queries with these squared distances from the
  // centre and these radii.
  NEARSTAT_INLINE unsigned may_reach(Lanes squares, Lanes radii) const {
    const Lanes reach = (radii + all(outermost_ * unit_)) * all(1 + 4 * Quantisation::kMargin);
    return at_most(squares, reach * reach);
  }

  // The same as the first offer, given the query's squared distance from the centre.
  NEARSTAT_INLINE void offer(std::size_t id, const double* query, double limit, double square) {
    const double norm = std::sqrt(square) / unit_;
    const double innermost =
        norm <= Quantisation::kGreatestNorm
            ? (1 - Quantisation::kMargin) * norm - std::sqrt(Quantisation::widen(limit)) / unit_
            : -kInfinity;
    if (innermost > outermost_) return;
    if (tiles_.are_clusters() && square_to_box(query) > Quantisation::widen(limit)) return;
    members_[count_++] = {id, query, limit, norm, innermost};
  }

  // After the last offer. Those who need the most panels come first.
  void quantise_members() {
    const double first = tiles_.outermost(tiles_.list()[tile_].first_panel);
    Member* end = members_.data() + count_;
    std::sort(std::partition(members_.data(), end,
                             [=](const Member& member) { return member.innermost <= first; }),
              end, [](const Member& a, const Member& b) { return a.innermost < b.innermost; });
    for (std::size_t member = 0; member < count_; ++member) quantise(member);
  }

  std::size_t size() const { return count_; }
  std::size_t id(std::size_t member) const { return members_[member].id; }

  // A point survives if its score, 2 s t (A.B + E) - (1 - g) |a|^2, reaches the threshold.
  void set_limit(std::size_t member, double limit) {
    thresholds_[member] = float_below(members_[member].square - limit / (unit_ * unit_));
  }

  // Goes through some panels of the tile, kPoints points and kQueries members at a time. After each
  // such scoring it calls visit(first member, one bit for each of them that has a survivor).
  template <class Visit>
  void sweep(std::size_t first_panel, std::size_t end_panel, Work& work, const Visit& visit) {
    const Tile& tile = tiles_.list()[tile_];
    const std::size_t end = std::min(tile.size(), end_panel * kPanel);
    // Each group of members fetches a share of the next points, or the first would wait for all.
    const std::size_t lines = tiles_.words() * kPoints / kStrip;
    const bool in_bytes = tiles_.are_bytes();
    const std::size_t groups = (count_ + kQueries - 1) / kQueries;
    const std::size_t fetched = lines < 16 || groups < 4 ? 0 : lines / groups;
    for (std::size_t done = first_panel * kPanel; done < end; done += kPoints) {
      panel_ = tile.first_panel + done / kPanel;
      offset_ = done % kPanel;
      group_.reset();
      points_ = std::min(kPoints, end - done);
      while (active_ < count_ && members_[active_].innermost <= tiles_.outermost(panel_)) ++active_;
      const std::int16_t* upcoming =
          tiles_.values(tile.first_panel, done + kPoints < end ? done + kPoints : done);
      for (std::size_t first = 0; first < active_; first += kQueries) {
        for (std::size_t line = 0; line < fetched; ++line, upcoming += 2 * kStrip) {
          __builtin_prefetch(upcoming, 0, 2);
        }
        first_ = first;
        visit(first, in_bytes ? score_bytes(first) : score<false>(first));
      }
      work.spend(active_ * tiles_.dimension());
    }
  }

  // The rest describes the last scoring, whose points are numbered from 0.
  std::size_t panel() const { return panel_; }
  std::size_t points() const { return points_; }
  Slot slot(std::size_t point) const { return tiles_.slots(panel_)[offset_ + point]; }

  // One bit for each point that may be within the member's limit.
  NEARSTAT_INLINE std::uint64_t passed(std::size_t member) const {
    return reaching(member, thresholds_[member], nullptr);
  }

  // One bit for each point whose own limit, given in the tile's unit, may take in the member. The
  // sum is rounded, but to no less than a float32 that lies below it.
  NEARSTAT_INLINE std::uint64_t reached_by(std::size_t member, const float* limits) const {
    return reaching(member, members_[member].least_square, limits);
  }

  NEARSTAT_INLINE std::pair<double, double> keys(std::size_t member, std::size_t point) const {
    const double square = members_[member].square;
    const double lower = square - scores_[member - first_][point];
    const double width = 2.0 * factors_[member] * members_[member].dot_error *
                             tiles_.steps(panel_)[offset_ + point] +
                         3 * (Quantisation::kQueryMargin * square +
                              Quantisation::kMargin * tiles_.squares(panel_)[offset_ + point]);
    const double area = unit_ * unit_;
    return {lower * area, lower > -kInfinity ? (lower + width) * area : kInfinity};
  }

  // Clears the bits of a mask's group, if so many have passed that a look at all the points pays.
  // Successive members mostly have the same group.
  std::uint64_t outside_group(const Mask& mask, std::uint64_t passed) {
    const Mask::Parts parts = mask.parts();
    if (parts.groups == nullptr) return passed;
    if (group_ != parts.group) {
      if (__builtin_popcountll(passed) < int{kLanes}) return passed;
      group_ = parts.group;
      outsiders_ = 0;
      for (std::size_t point = 0; point < points_; ++point) {
        outsiders_ |= std::uint64_t{parts.groups[slot(point)] != parts.group} << point;
      }
    }
    return passed & outsiders_;
  }

  void keep(std::size_t member, std::uint64_t points, Survivors& survivors) const {
    std::size_t size = survivors.size;
    for (std::uint64_t left = points; left != 0; left &= left - 1, ++size) {
      const std::size_t point = first_bit(left);
      std::tie(survivors.lower[size], survivors.upper[size]) = keys(member, point);
      survivors.slots[size] = slot(point);
    }
    survivors.size = size;
  }

 private:
  struct Member {
    std::size_t id;
    const double* query;
    double limit;       // When it was offered.
    double norm;        // |b|.
    double innermost;   // No point with a smaller |a| lies within that limit.
    double square = 0;  // (1 - h) |b|^2; minus infinity for a query that skips the filter.
    float least_square = 0;
    std::int32_t dot_error = 0;  // E.
  };

  // Kept out of the loop that serves few axes too, where it would crowd the registers.
  [[gnu::noinline]] unsigned score_bytes(std::size_t first) { return score<true>(first); }

  template <bool InBytes>
  NEARSTAT_INLINE unsigned score(std::size_t first) {
    return fuses_ ? score<InBytes, true>(first) : score<InBytes, false>(first);
  }

  // Returns one bit for each member from `first` on that has a survivor.
  template <bool InBytes, bool Fused>
  unsigned score(std::size_t first) {
    using native::Floats;
    using native::Ints;
    const std::int16_t* points = tiles_.values(panel_, offset_);
    const std::size_t strip = 2 * kStrip * tiles_.words();
    const std::int16_t* queries = &quantised_[first * stride_];
    const std::size_t stride = stride_;
    Ints dots[kQueries][kVectors];
#pragma GCC unroll 8
    for (std::size_t q = 0; q < kQueries; ++q) {
#pragma GCC unroll 8
      for (Ints& dot : dots[q]) dot = (InBytes ? addends_[first + q] : dot_error_) + Ints{};
    }
    for (std::size_t words = tiles_.words(); words > 0; --words) {
      Ints x[kVectors];
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kVectors; ++v) {
        const std::size_t point = v * native::kFloats;
        x[v] = native::load<Ints>(points + point / kStrip * strip + point % kStrip * 2);
      }
#pragma GCC unroll 8
      for (std::size_t q = 0; q < kQueries; ++q) {
        const Ints word = native::load<std::int32_t>(queries + q * stride) + Ints{};
#pragma GCC unroll 8
        for (std::size_t v = 0; v < kVectors; ++v) {
          dots[q][v] = InBytes ? native::add_fours<Fused>(dots[q][v], x[v], word)
                               : native::add_pairs<Fused>(dots[q][v], x[v], word);
        }
      }
      points += 2 * kStrip;
      queries += 2;
    }

    const float* steps = tiles_.steps(panel_) + offset_;
    const float* squares = tiles_.squares(panel_) + offset_;
    const float* factors = &factors_[first];
    const float* thresholds = &thresholds_[first];
    unsigned hits = 0;
#pragma GCC unroll 8
    for (std::size_t q = 0; q < kQueries; ++q) {
      Floats best{};
#pragma GCC unroll 8
      for (std::size_t v = 0; v < kVectors; ++v) {
        const Floats product = __builtin_convertvector(dots[q][v], Floats) *
                               native::load<Floats>(steps + v * native::kFloats);
        const Floats score = native::multiply_add(
            product, factors[q] - Floats{}, -native::load<Floats>(squares + v * native::kFloats));
        std::memcpy(&scores_[q][v * native::kFloats], &score, sizeof score);
        best = v == 0 ? score : native::max(best, score);
      }
      hits |= (native::at_least(best, thresholds[q] - Floats{}) != 0 ? 1U : 0U) << q;
    }
    return hits & lanes_below(active_ - first);
  }

  NEARSTAT_INLINE std::uint64_t reaching(std::size_t member, float threshold,
                                         const float* added) const {
    std::uint64_t bits = 0;
    for (std::size_t point = 0; point < kPoints; point += native::kFloats) {
      auto score = native::load<native::Floats>(&scores_[member - first_][point]);
      if (added != nullptr) score += native::load<native::Floats>(added + point);
      bits |= std::uint64_t{native::at_least(score, threshold - native::Floats{})} << point;
    }
    return points_ < 64 ? bits & ((std::uint64_t{1} << points_) - 1) : bits;
  }

  NEARSTAT_INLINE double square_to_box(const double* query) const {
    Lanes squares = all(0);
    for (std::size_t j = 0; j < width_; j += kLanes) {
      const Lanes q = load(query + j);
      const Lanes gap = min(max(q, load(tiles_.low(tile_) + j)), load(tiles_.high(tile_) + j)) - q;
      squares = squares + gap * gap;
    }
    return total(squares);
  }

  void quantise(std::size_t member) {
    Member& own = members_[member];
    const float step = tiles_.are_bytes() ? round_to_bytes(member) : round_to_16_bits(member);
    own.square = step > 0 ? (1 - Quantisation::kQueryMargin) * own.norm * own.norm : -kInfinity;
    own.least_square = float_below(own.square);
    factors_[member] = 2 * step;
    set_limit(member, own.limit);
  }

  // These return the step, which is zero for a query that skips the filter.
  float round_to_16_bits(std::size_t member) {
    Member& own = members_[member];
    const bool filtered = own.norm <= Quantisation::kGreatestNorm;
    const float step = filtered ? Quantisation::step(own.norm) : 0;
    const double scale = filtered ? 1 / (step * unit_) : 0;
    const double* centre = tiles_.centre(tile_);
    const double* query = own.query;
    std::int16_t* target = &quantised_[member * stride_];
    for (std::size_t j = 0; j < width_; j += kLanes) {
      for (std::size_t i = 0; i < kLanes; ++i) {
        target[j + i] = Quantisation::nearest((query[j + i] - centre[j + i]) * scale);
      }
    }
    own.dot_error = dot_error_;
    return step;
  }

  [[gnu::noinline]] float round_to_bytes(std::size_t member) {
    Member& own = members_[member];
    const Bytes bytes(own.query, tiles_.centre(tile_), width_, unit_, kInfinity,
                      reinterpret_cast<std::int8_t*>(&quantised_[member * stride_]));
    own.dot_error = bytes.dot_error(tiles_.list()[tile_].radius, tiles_.list()[tile_].error);
    addends_[member] = own.dot_error - Bytes::kOffset * bytes.sum;
    return bytes.step;
  }

  const Tiles& tiles_;
  std::size_t width_;
  std::size_t stride_;  // Between two members' values.
  std::int32_t dot_error_;
  bool fuses_ = native::can_fuse_products();
  std::size_t tile_ = 0;
  double unit_ = 1;
  double outermost_ = 0;
  std::size_t count_ = 0;
  std::size_t active_ = 0;  // The members, from the first, that need the present panel.
  std::size_t panel_ = 0;
  std::size_t offset_ = 0;
  std::size_t points_ = 0;
  std::size_t first_ = 0;
  std::optional<std::uint32_t> group_;
  std::uint64_t outsiders_ = 0;  // The present points that are not in that group.
  std::vector<Member> members_;
  std::vector<float> factors_;
  std::vector<float> thresholds_;
  std::vector<std::int32_t> addends_;  // What turns a product of bytes into A.B + E.
  std::vector<std::int16_t> quantised_;
  alignas(64) float scores_[kQueries][kPoints] = {};
};

}  // namespace nearstat::NEARSTAT_TARGET
