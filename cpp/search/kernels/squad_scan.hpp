#pragma once

#include "search/kernels/squad_lists.hpp"
#include "search/kernels/vicinity.hpp"

namespace nearstat::NEARSTAT_TARGET {

// The queries of a cell before `end` have tried to share a vicinity.
struct Sharers {
  std::size_t end = 0;
  bool have_points = false;
};

// Fills the lists of several close squads from one vicinity, whose reach is a forecast. A lane that
// needs more than that reach stays incomplete. On a sphere, the reach is a chord.
template <class Geometry>
class SquadScan {
  using Floats = native::Floats;
  using Lists = SquadLists<Geometry>;

 public:
  explicit SquadScan(Workshop& shop) : geometry_(shop.index, shop.wide), vicinity_(shop) {}

  const Frame& frame() const { return frame_; }
  // Of each numbered candidate.
  const Slot* slots() const { return vicinity_.slots(); }
  void forget() { fullness_ = 1; }

  // Gathers a vicinity for as many squads from `first` on as keep it small, if any do.
  Sharers share(const CellQueries& queries, std::size_t first, double reach, std::size_t k) {
    for (std::size_t span = kCell; reach > 0 && span >= kLeastSharers; span /= 2) {
      const std::size_t end = (first / span + 1) * span;
      if (end - first < kLeastSharers ||
          !frame_.fit(queries, geometry_.dimension(), first, end - first)) {
        break;
      }
      const double if_full = points_if_full(reach, k);
      if (fullness_ * if_full > kWantedPoints) continue;
      const bool have_points = gather(reach);
      fullness_ = have_points ? std::sqrt(fullness_ * static_cast<double>(size()) / if_full)
                              : 2 * fullness_;
      return {end, have_points};
    }
    return {};
  }

  // For the squad from `first` on.
  void fill(Lists& lists, const CellQueries& queries, std::size_t first, std::size_t k) {
    lists.place(frame_, queries, first);
    lists.reset(k, limit_);
    const Floats inner = every(k == 1 ? limit_ : limit_ * kInnerShare);
    const float* points = points_.data();
    float* to_box = to_box_.data();
    offer(lists, [=, &lists, box = lists.box()](std::size_t i) {
      const Floats keys = lists.to_box(points + i, kRoom, box);
      std::memcpy(to_box + i, &keys, sizeof keys);
      return native::at_least(inner, keys);
    });
    if (k == 1) return;
    offer(lists, [=, outer = lists.widest()](std::size_t i) {
      const auto keys = native::load<Floats>(to_box + i);
      return native::at_least(outer, keys) & ~native::at_least(inner, keys);
    });
  }

 private:
  static_assert(Vicinity<Geometry>::kMostPoints <= kNumbers);
  static constexpr std::size_t kRoom = kNumbers + kSquadRoom;
  // With fewer queries to a vicinity, or more points, each squad is quicker to walk the tree.
  static constexpr std::size_t kLeastSharers = 16;
  static constexpr double kWantedPoints = 700;
  // Points within this share of the limit from a squad's box go first, and lower its limits.
  static constexpr float kInnerShare = Geometry::kKeysAreSquares ? 0.25F : 0.5F;

  std::size_t size() const { return vicinity_.size(); }

  // Roughly how many are within reach of the frame, if they fill all its dimensions.
  double points_if_full(double reach, std::size_t k) const {
    constexpr double kSideOfBall = 1.6;  // Of a cube with the volume of the unit ball.
    double points = static_cast<double>(k) + 3 * std::sqrt(static_cast<double>(k)) + 2;
    const double per_side = 1 / (kSideOfBall * reach);
    for (std::size_t j = 0; j < geometry_.dimension(); ++j)
      points *= 1 + (frame_.high[j] - frame_.low[j]) * per_side;
    return points;
  }

  bool gather(double reach) {
    const Frame frame = frame_;
    const double key = Geometry::kKeysAreSquares ? reach * reach : reach;
    if (!vicinity_.gather(frame.low, frame.high, key) || size() == 0) return false;
    limit_ = Lists::key_below(frame, reach);
    for (std::size_t j = 0, end = size(); j < geometry_.dimension(); ++j) {
      const double* column = vicinity_.column(j);
      float* target = &points_[j * kRoom];
      for (std::size_t i = 0; i < end; i += kLanes) frame.convert(load(column + i), j, target + i);
    }
    return true;
  }

  struct Chosen {
    static constexpr std::size_t kStride = kRoom;
    const float* points;
    const Slot* slots;
    const Slot* next;
    const Slot* end;

    bool done() const { return next == end; }
    Candidate candidate() const { return {points + *next, slots[*next], *next}; }
    void advance(std::size_t /*kept*/) { ++next; }
  };

  // choose(i) has a bit for each of the points from i on.
  template <class Choose>
  NEARSTAT_INLINE void offer(Lists& lists, const Choose& choose) {
    const std::size_t end = size();
    std::size_t count = 0;
    for (std::size_t i = 0; i < end; i += kSquad) {
      const unsigned bits = choose(i) & ((1U << std::min(kSquad, end - i)) - 1);
      for (std::size_t part = 0; part < kSquad; part += kLanes) {
        const unsigned lanes = bits >> part & kAllLanes;
        native::compress_slots(lanes, static_cast<Slot>(i + part), &chosen_[count]);
        count += count_bits(lanes);
      }
    }
    offer_chosen(lists, count);
  }

  void offer_chosen(Lists& lists, std::size_t count) {
    for (std::size_t done = 0; done < count; done += Lists::kMostOffered) {
      Chosen part{points_.data(), slots(), &chosen_[done],
                  chosen_.data() + std::min(count, done + Lists::kMostOffered)};
      lists.offer(part);
    }
  }

  Buffer<float> points_{kLaneDimension * kRoom};
  Buffer<float> to_box_{kRoom};
  Buffer<Slot> chosen_{kRoom};
  Geometry geometry_;
  Vicinity<Geometry> vicinity_;
  Frame frame_;
  float limit_ = 0;
  double fullness_ = 1;  // Recent vicinities' points, over `points_if_full`.
};

}  // namespace nearstat::NEARSTAT_TARGET
