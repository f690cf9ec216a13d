#pragma once

#include "search/kernels/collector.hpp"
#include "search/kernels/squad_lists.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Fills a squad's lists from the tree, depth first. It needs no forecast, and each lane prunes by
// its own limit, so it suits queries whose k-th distances differ much.
template <class Geometry>
class SquadWalk {
  using Floats = native::Floats;
  using Lists = SquadLists<Geometry>;

 public:
  explicit SquadWalk(Workshop& shop) : index_(shop.index), geometry_(shop.index, shop.wide) {}

  const Frame& frame() const { return frame_; }
  // Of each numbered candidate.
  const Slot* slots() const { return slots_; }

  // For the squad from `first` on. Returns false if it gives up.
  bool fill(Lists& lists, const CellQueries& queries, std::size_t first, std::size_t k) {
    if (!frame_.fit(queries, lists.dimension(), first, kSquad)) return false;
    lists.place(frame_, queries, first);
    lists.reset(k, std::numeric_limits<float>::infinity());
    widest_ = lists.limits();
    count_ = leaves_ = 0;
    return descend(0, lists);
  }

 private:
  static constexpr std::size_t kMostInLeaf = Lists::kMostOffered;
  // A squad that reaches more leaves than this is too scattered to gain from walking together.
  static constexpr std::size_t kMostLeaves = 160;
  static constexpr std::size_t kRoom = kMostInLeaf + 2 * kSquadRoom;

  // Some of a leaf's points, one for each bit. Only those that are kept use up a number.
  struct Close {
    static constexpr std::size_t kStride = kRoom;
    const float* points;
    Slot begin;
    std::uint64_t bits;
    Slot* slots;
    std::size_t count;

    Slot first() const { return static_cast<Slot>(__builtin_ctzll(bits)); }
    bool done() const { return bits == 0; }
    Candidate candidate() const { return {points + first(), begin + first(), count}; }
    void advance(std::size_t kept) {
      slots[count] = begin + first();
      count += kept;
      bits &= bits - 1;
    }
  };

  // From one interval to another.
  static NEARSTAT_INLINE Floats between(Floats low, Floats high, Floats other_low,
                                        Floats other_high) {
    return native::max(native::max(low - other_high, other_low - high), Floats{});
  }

  // Returns false if it gives up.
  bool descend(std::size_t id, Lists& lists) {
    const Node& node = index_.node(id);
    alignas(64) float box[2 * kLaneDimension * kLanes + kSquadRoom];
    for (std::size_t end = 0; end < 2 * lists.dimension(); ++end) {
      frame_.convert(load(index_.boxes(id) + end * kLanes), end / 2, box + end * kLanes);
    }
    // The nearest child first, by its key from the centre, whose last bits hold its lane.
    alignas(64) std::int32_t turns[kSquadRoom];
    Floats to_squad[kSquadRoom / kSquad];
    for (std::size_t v = 0; v < kLanes; v += kSquad) {
      const auto from = [&](const Floats* low, const Floats* high) {
        return lists.key([&](std::size_t j) {
          const float* ends = box + 2 * j * kLanes + v;
          return between(native::load_eight(ends), native::load_eight(ends + kLanes), low[j],
                         high[j]);
        });
      };
      to_squad[v / kSquad] = from(lists.box().low, lists.box().high);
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
      const Floats near = lists.key([&](std::size_t j) {
        const float* ends = box + 2 * j * kLanes + lane;
        return between(every(ends[0]), every(ends[kLanes]), lists.queries()[j], lists.queries()[j]);
      });
      if (native::at_least(lists.limits(), near) == 0) continue;
      if (!(node.is_subtree(lane) ? descend(node.child[lane], lists) : scan(node, lane, lists)))
        return false;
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

  bool scan(const Node& node, std::size_t lane, Lists& lists) {
    const Slot begin = node.start[lane];
    // Of copies, k + 1 are enough to show a tie, unless some are hidden.
    const std::size_t size = std::min<std::size_t>(node.size(lane), kMostInLeaf);
    if ((lists.is_masked() && size < node.size(lane)) || count_ + size > kNumbers ||
        ++leaves_ > kMostLeaves) {
      return false;
    }
    const std::size_t skipped = begin % kLanes;
    for (std::size_t done = 0; done < skipped + size; done += kLanes) {
      const std::size_t block = (begin + done) / kLanes;
      for (std::size_t j = 0; j < lists.dimension(); ++j)
        frame_.convert(geometry_.column(block, j), j, points_[j] + done);
    }
    Close close{points_[0] + skipped, begin, 0, slots_, count_};
    for (std::size_t i = 0; i < size; i += kSquad) {
      const Floats keys = lists.to_box(close.points + i, kRoom, lists.box());
      close.bits |= std::uint64_t{native::at_least(widest_, keys)} << i;
    }
    close.bits &= ~std::uint64_t{0} >> (kMostInLeaf - size);
    lists.offer(close);
    count_ = close.count;
    widest_ = lists.widest();
    return true;
  }

  Floats widest_{};
  alignas(64) float points_[kLaneDimension][kRoom] = {};
  Slot slots_[kNumbers] = {};
  Frame frame_;
  const Index& index_;
  Geometry geometry_;
  std::size_t count_ = 0;
  std::size_t leaves_ = 0;
};

}  // namespace nearstat::NEARSTAT_TARGET
