// A search for small k with one query to a vector lane.
//
// A squad of close queries walks the tree together, in float32, and each lane keeps its k + 1 least
// keys in order. A point x is read as a = s (x - c), for the squad's centre c and scale s, and a
// query as b. That map and every later operation are monotone, so boxes bound their points' float
// keys exactly, and the walk is an exact search by those keys.
//
// The bound. Rounding a and b moves a distance D by at most 2^-24 (|a| + |b|) <= 2^-24 (2 |b| + D),
// and summing the gaps by under 2^-21 D. The scale makes every |b_j| <= 1/2, so with at most four
// axes |b| <= 2 in any norm. Two distances are therefore in their true order, and far apart by the
// standard of float64, if the computed D' exceeds (1 + 2^-19) D + e, for e = 2^-20; e covers
// underflow too. A kept key loses under 2^-13 of itself to the candidate's number in its last bits.
// For squares, (D + e)^2 <= (1 + 2^-14) D^2 + 2^15 e^2. So every point whose key exceeds
//     limit = (1 + 2^-12) (the k-th key) + (e, or 2^15 e^2 for squares)
// is truly farther than those k. If the next key exceeds it, the k are right, and are then measured
// and ordered in float64. Otherwise, as on a tie, the query is left to another traversal.
#pragma once

#include "search/kernels/collector.hpp"
#include "search/kernels/squads.hpp"

namespace nearstat::NEARSTAT_TARGET {

template <class Geometry>
class LaneWalk {
  using Floats = native::Floats;
  using Ints = native::Ints;
  using Metric = typename Geometry::Metric;

 public:
  explicit LaneWalk(Workshop& shop)
      : shop_(shop), index_(shop.index), geometry_(shop.index, shop.wide) {}

  void run(const Batch& batch, std::size_t k) {
    k_ = k;
    places_.assign(batch.rows, kUnsettled);
    answers_.at_least((batch.rows + kSquad) * k);
    std::size_t unsettled = 0;
    settled_most_ = true;
    // Where most queries tie, the walk is wasted.
    for (std::size_t first = 0; first < batch.rows && settled_most_;) {
      const std::size_t count = order_.arrange(batch, first);
      for (std::size_t done = 0; done < count; done += kSquad) {
        const std::uint32_t* members = order_.members() + done;
        const unsigned settled = begin(batch, members) && descend(0) ? decide() : 0;
        if (settled != 0 && index_.floats() != nullptr) measure(index_.floats(), first + done);
        if (settled != 0 && index_.floats() == nullptr) measure(index_.doubles(), first + done);
        for (std::size_t lane = 0; lane < std::min(kSquad, count - done); ++lane) {
          const bool is_settled = (settled >> lane & 1U) != 0;
          places_[members[lane]] = is_settled ? (first + done + lane) * k : kUnsettled;
          unsettled += is_settled ? 0 : 1;
        }
      }
      first += count;
      shop_.work.spend(count * (k + 64));
      settled_most_ = 2 * unsettled <= first;
    }
  }

  bool settled_most() const { return settled_most_; }

  // The nearest to query i in rank order, at least k of them; or null.
  const Neighbour* take(std::size_t i, std::size_t k) const {
    return k > k_ || places_[i] == kUnsettled ? nullptr : &answers_[places_[i]];
  }

 private:
  static constexpr std::size_t kUnsettled = SIZE_MAX;
  static constexpr std::int32_t kNumbers = 1 << 10;
  static constexpr std::int32_t kInfiniteKey = 0x7F800000;
  static constexpr float kSlack = Metric::kKeysAreSquares ? 0x1p-25F : 0x1p-20F;
  // Within these, no float64 key of a point in float32's range overflows or is lost to underflow.
  static constexpr double kLeastWidth = 0x1p-400;
  static constexpr double kMostWidth = 0x1p400;
  // Keys that pass down the sorted lists together, which keeps the lists in registers meanwhile.
  static constexpr std::size_t kAtOnce = 4;
  static constexpr std::size_t kMostInLeaf = 64;
  // A squad that reaches more leaves than this is too scattered to gain from walking together.
  static constexpr std::size_t kMostLeaves = 160;

  static NEARSTAT_INLINE Floats every(float value) { return value - Floats{}; }
  std::size_t dimension() const { return geometry_.dimension(); }

  template <class Gap>
  NEARSTAT_INLINE Floats key(const Gap& gap) const {
    Floats keys{};
#pragma GCC unroll 4
    for (std::size_t j = 0; j < kLaneDimension; ++j) {
      if (j < dimension()) keys = Metric::join(keys, gap(j));
    }
    return keys;
  }

  // From one interval to another.
  static NEARSTAT_INLINE Floats between(Floats low, Floats high, Floats other_low,
                                        Floats other_high) {
    return native::max(native::max(low - other_high, other_low - high), Floats{});
  }

  NEARSTAT_INLINE void convert(Lanes values, std::size_t axis, float* target) const {
    store_floats((values - all(centre_[axis])) * all(scale_), target);
  }

  bool begin(const Batch& batch, const std::uint32_t* members) {
    double width = 0;
    double ends[kLaneDimension][kLanes] = {};
    for (std::size_t j = 0; j < dimension(); ++j) {
      for (std::size_t lane = 0; lane < kWidth; ++lane) {
        exact_[j][lane] = batch[members[lane % kSquad]][j];
      }
      const Lanes first = load(exact_[j]);
      const Lanes last = load(exact_[j] + kWidth - kLanes);
      ends[j][0] = least(min(first, last));
      ends[j][1] = greatest(max(first, last));
      centre_[j] = ends[j][0] / 2 + ends[j][1] / 2;
      width = std::max({width, ends[j][1] - centre_[j], centre_[j] - ends[j][0]});
    }
    if (width < kLeastWidth || width > kMostWidth) return false;
    scale_ = 0.5 / width;
    for (std::size_t j = 0; j < dimension(); ++j) {
      float values[kWidth];
      convert(load(ends[j]), j, values);
      low_[j] = every(values[0]);
      high_[j] = every(values[1]);
      for (std::size_t i = 0; i < kWidth; i += kLanes) convert(load(exact_[j] + i), j, values + i);
      queries_[j] = native::load<Floats>(values);
    }
    masked_ = batch.masks != nullptr;
    for (std::size_t lane = 0; masked_ && lane < kSquad; ++lane) {
      masks_.set(lane, batch.masks[members[lane]]);
    }
    std::fill_n(best_, k_ + 1, kInfiniteKey + Ints{});
    limits_ = widest_ = every(std::numeric_limits<float>::infinity());
    count_ = leaves_ = 0;
    return true;
  }

  // Returns false if it gives up.
  bool descend(std::size_t id) {
    const Node& node = index_.node(id);
    alignas(64) float box[2 * kLaneDimension * kLanes + kWidth];
    for (std::size_t end = 0; end < 2 * dimension(); ++end) {
      convert(load(index_.boxes(id) + end * kLanes), end / 2, box + end * kLanes);
    }
    // The nearest child first, by its key from the centre, whose last bits hold its lane.
    alignas(64) std::int32_t turns[kWidth];
    Floats to_squad[kWidth / kSquad];
    for (std::size_t v = 0; v < kLanes; v += kSquad) {
      const auto from = [&](const Floats* low, const Floats* high) {
        return key([&](std::size_t j) {
          const float* ends = box + 2 * j * kLanes + v;
          return between(native::load_eight(ends), native::load_eight(ends + kLanes), low[j],
                         high[j]);
        });
      };
      to_squad[v / kSquad] = from(low_, high_);
      const Floats zeros[kLaneDimension] = {};
      const Floats keys = from(zeros, zeros);
      std::memcpy(turns + v, &keys, sizeof keys);
    }
    const auto in_reach = [&] {
      unsigned lanes = 0;
      for (std::size_t v = 0; v < kLanes; v += kSquad) {
        lanes |= native::at_least(widest_, to_squad[v / kSquad]) << v;
      }
      return lanes;
    };
    for (unsigned open = lanes_below(node.count); (open &= in_reach()) != 0;) {
      const unsigned lane = first_turn(turns, open);
      open ^= 1U << lane;
      const Floats near = key([&](std::size_t j) {
        const float* ends = box + 2 * j * kLanes + lane;
        return between(every(ends[0]), every(ends[kLanes]), queries_[j], queries_[j]);
      });
      if (native::at_least(limits_, near) == 0) continue;
      if (!(node.is_subtree(lane) ? descend(node.child[lane]) : scan(node, lane))) return false;
    }
    return true;
  }

  static NEARSTAT_INLINE unsigned first_turn(const std::int32_t* turns, unsigned open) {
    using Four = std::int32_t __attribute__((vector_size(16)));
    const auto least = [](Four a, Four b) { return a < b ? a : b; };
    const auto half = [&](Four lanes, Four bits, const std::int32_t* keys) {
      const Four closed = (bits & static_cast<std::int32_t>(open)) == 0;
      return ((native::load<Four>(keys) | closed) & (INT32_MAX - std::int32_t{kLanes - 1})) | lanes;
    };
    Four first = least(half(Four{0, 1, 2, 3}, Four{1, 2, 4, 8}, turns),
                       half(Four{4, 5, 6, 7}, Four{16, 32, 64, 128}, turns + 4));
    first = least(first, Four{first[2], first[3], first[0], first[1]});
    return static_cast<unsigned>(least(first, Four{first[1], first[0], first[3], first[2]})[0]) %
           kLanes;
  }

  bool scan(const Node& node, std::size_t lane) {
    const Slot begin = node.start[lane];
    // Of copies, k + 1 are enough to show a tie, unless some are hidden.
    const std::size_t size = std::min<std::size_t>(node.size(lane), kMostInLeaf);
    if ((masked_ && size < node.size(lane)) || count_ + size > kNumbers ||
        ++leaves_ > kMostLeaves) {
      return false;
    }
    const std::size_t skipped = begin % kLanes;
    for (std::size_t done = 0; done < skipped + size; done += kLanes) {
      const std::size_t block = (begin + done) / kLanes;
      for (std::size_t j = 0; j < dimension(); ++j) {
        convert(geometry_.column(block, j), j, points_[j] + done);
      }
    }
    std::uint64_t close = 0;
    for (std::size_t i = 0; i < size; i += kSquad) {
      const Floats keys = key([&](std::size_t j) {
        const auto values = native::load<Floats>(points_[j] + skipped + i);
        return between(values, values, low_[j], high_[j]);
      });
      close |= std::uint64_t{native::at_least(widest_, keys)} << i;
    }
    close &= ~std::uint64_t{0} >> (kMostInLeaf - size);
    if (k_ == 1) {
      offer<true>(close, begin);
    } else {
      offer<false>(close, begin);
    }
    limits_ = Floats(best_[k_ - 1] & -kNumbers) * (1 + 0x1p-12F) + kSlack;
    widest_ = every(native::greatest(limits_));
    return true;
  }

  // With one neighbour, a key costs less to insert than to test.
  template <bool Single>
  NEARSTAT_INLINE void offer(std::uint64_t points, Slot begin) {
    Floats queries[kLaneDimension];
    std::copy_n(queries_, dimension(), queries);
    const Floats limits = limits_;
    const bool masked = masked_;
    Ints first = best_[0];
    Ints second = best_[1];
    Ints* next = pending_;
    std::size_t count = count_;
    for (; points != 0; points &= points - 1) {
      const auto i = static_cast<Slot>(__builtin_ctzll(points));
      Floats keys =
          key([&](std::size_t j) { return every(points_[j][begin % kLanes + i]) - queries[j]; });
      if (masked) keys = masks_.infinite_where_hidden(begin + i, keys);
      const Ints numbered = (Ints(keys) & -kNumbers) | static_cast<std::int32_t>(count);
      slots_[count] = begin + i;
      if constexpr (Single) {
        second = native::min(second, native::max(first, numbered));
        first = native::min(first, numbered);
        ++count;
      } else {
        const std::size_t wanted = native::at_least(limits, keys) != 0 ? 1 : 0;
        *next = numbered;
        next += wanted;
        count += wanted;
      }
    }
    count_ = count;
    if constexpr (Single) {
      best_[0] = first;
      best_[1] = second;
    } else {
      std::fill_n(next, kAtOnce, kInfiniteKey + Ints{});
      for (const Ints* keys = pending_; keys < next; keys += kAtOnce) insert(keys);
    }
  }

  NEARSTAT_INLINE void insert(const Ints* keys) {
    Ints moving[kAtOnce];
    for (std::size_t i = 0; i < kAtOnce; ++i) moving[i] = keys[i];
    for (Ints *place = best_, *last = best_ + k_; place <= last; ++place) {
      Ints kept = *place;
#pragma GCC unroll 4
      for (Ints& other : moving) {
        const Ints larger = native::max(kept, other);
        kept = native::min(kept, other);
        other = larger;
      }
      *place = kept;
    }
  }

  // The lanes whose next key is past their limit.
  unsigned decide() const {
    return ~native::at_least(limits_, Floats(best_[k_] & -kNumbers)) & ((1U << kSquad) - 1);
  }

  // Writes every lane's k, in their exact order.
  template <class Value>
  void measure(const Value* values, std::size_t place) {
    const Row* rows = index_.rows();
    const KeyScale scale = shop_.scale;
    const std::size_t k = k_;
    constexpr std::size_t kUsed = std::min(kLanes, kSquad);
    for (std::size_t first = 0; first < kSquad; first += kLanes) {
      Neighbour* answers = &answers_[(place + first) * k];
      Lanes last = all(-1);
      unsigned disordered = 0;
      for (std::size_t rank = 0; rank < k; ++rank) {
        Slot slots[kLanes];
        const Value* points[kLanes];
        for (std::size_t i = 0; i < kLanes; ++i) {
          slots[i] = slots_[best_[rank][first + i % kUsed] & (kNumbers - 1)];
          points[i] = values + (slots[i] & -kLanes) * dimension() + slots[i] % kLanes;
        }
        const auto gap = [&](std::size_t j) {
          return gather(points, j * kLanes) - load(exact_[j] + first);
        };
        const Lanes found = distances(scale, Metric(0).keys(gap, dimension(), kInfinity));
        disordered |= at_most(found, last);
        last = found;
        double measured[kLanes];
        store(found, measured);
        for (std::size_t i = 0; i < kUsed; ++i) {
          answers[i * k + rank] = {measured[i], rows[slots[i]], slots[i]};
        }
      }
      for (disordered &= lanes_below(kUsed); disordered != 0; disordered &= disordered - 1) {
        Neighbour* list = answers + first_lane(disordered) * k;
        sort_neighbours(list, list + k);
      }
    }
  }

  static NEARSTAT_INLINE Lanes distances(const KeyScale& scale, Lanes keys) {
    if (scale.kind() == KeyScale::Kind::root) return sqrt(keys);
    double values[kLanes];
    store(keys, values);
    for (double& value : values) value = scale.distance(value);
    return load(values);
  }

  static constexpr std::size_t kWidth = std::max(kSquad, kLanes);

  Floats queries_[kLaneDimension] = {};
  Floats low_[kLaneDimension] = {};
  Floats high_[kLaneDimension] = {};
  Floats limits_{};
  Floats widest_{};  // The largest limit, in every lane.
  Ints best_[kLaneK + 1] = {};
  Ints pending_[kMostInLeaf + kAtOnce] = {};
  MaskLanes masks_;
  alignas(64) float points_[kLaneDimension][kMostInLeaf + 2 * kWidth] = {};
  alignas(64) double exact_[kLaneDimension][kWidth] = {};
  SquadOrder<kLaneDimension> order_;
  Slot slots_[kNumbers] = {};  // Of each numbered candidate.
  double centre_[kLaneDimension] = {};
  double scale_ = 1;

  Workshop& shop_;
  const Index& index_;
  Geometry geometry_;
  std::size_t k_ = 0;
  std::size_t count_ = 0;
  std::size_t leaves_ = 0;
  bool masked_ = false;
  bool settled_most_ = false;
  std::vector<std::size_t> places_;  // For each query, of its answer.
  Buffer<Neighbour> answers_;
};

}  // namespace nearstat::NEARSTAT_TARGET
