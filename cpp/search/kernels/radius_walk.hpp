#pragma once

#include "search/kernels/collector.hpp"
#include "search/kernels/squads.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Serves radius queries that lie close together. One walk copies out the points that are within
// reach of a party's bounding box, and each of its queries then runs over that short list.
template <class Geometry>
class RadiusWalk {
 public:
  explicit RadiusWalk(Workshop& shop)
      : shop_(shop), geometry_(shop.index, shop.wide), found_(shop) {}

  void start(const Batch& batch) {
    batch_ = batch;
    end_ = 0;
  }

  // The points within query i's radius, or null. Queries must come in order.
  template <bool WithKeys>
  Collector* take(std::size_t i) {
    if (i >= end_) form_parties(i);
    const Party& party = parties_[party_of_[i - first_]];
    if (party.size == kTooMany) return nullptr;
    if (batch_.radii[i] != radius_) {
      radius_ = batch_.radii[i];
      limit_ = shop_.scale.last_key(radius_);
    }
    const Geometry geometry = geometry_;
    const double limit = limit_;
    const std::size_t size = party.size;
    const double* blocks = party.blocks.data();
    const Slot* slots = party.slots.data();
    double query[kLaneDimension] = {};
    for (std::size_t j = 0; j < geometry.dimension(); ++j) query[j] = batch_[i][j];
    found_.reset(kMaxRows + 1, limit, batch_.mask(i));
    auto cursor = found_.open(size);
    for (std::size_t at = 0; at < size; at += kLanes) {
      const Lanes keys = geometry.to_block(blocks + at * geometry.dimension(), query, limit);
      const unsigned lanes = at_most(keys, all(limit)) & lanes_below(size - at);
      if constexpr (WithKeys) compress(lanes, keys, cursor.keys);
      native::compress_slots(lanes, slots + at, cursor.slots);
      cursor.keys += count_bits(lanes);
      cursor.slots += count_bits(lanes);
    }
    found_.close(cursor);
    shop_.work.spend(party.size + 16);
    return &found_;
  }

 private:
  static constexpr std::size_t kCell = SquadOrder<kLaneDimension>::kCell;
  static constexpr std::size_t kPartySize = 16;
  // In the leaves reached. With more, it is faster for each query to take whole subtrees.
  static constexpr std::size_t kMostPoints = 2048;
  static constexpr std::size_t kRoom = kMostPoints + kLanes;
  static constexpr std::size_t kTooMany = SIZE_MAX;

  struct Party {
    Buffer<double> blocks{kRoom * kLaneDimension};
    Buffer<Slot> slots{kRoom};
    std::size_t size = 0;
  };

  void form_parties(std::size_t first) {
    const std::size_t count = order_.arrange(batch_, first);
    first_ = first;
    end_ = first + count;
    for (std::size_t done = 0; done < count; done += kPartySize) {
      double radius = -1;
      low_.fill(kInfinity);
      high_.fill(-kInfinity);
      for (std::size_t member = done; member < done + kPartySize; ++member) {
        const std::size_t i = order_.members()[member];
        party_of_[i - first] = done / kPartySize;
        radius = std::max(radius, batch_.radii[i]);
        for (std::size_t j = 0; j < geometry_.dimension(); ++j) {
          low_[j] = std::min(low_[j], batch_[i][j]);
          high_[j] = std::max(high_[j], batch_[i][j]);
        }
      }
      const double limit = shop_.scale.last_key(radius);
      leaves_.clear();
      reached_ = 0;
      Party& party = parties_[done / kPartySize];
      party.size = descend(0, limit) ? gather(limit, party) : kTooMany;
    }
  }

  bool descend(std::size_t id, double limit) {
    const Node& node = shop_.index.node(id);
    const Lanes near = geometry_.near_box(id, low_.data(), high_.data(), limit);
    for (unsigned open = at_most(near, all(limit)) & lanes_below(node.count); open != 0;
         open &= open - 1) {
      const unsigned lane = first_lane(open);
      if (node.is_subtree(lane)) {
        if (!descend(node.child[lane], limit)) return false;
        continue;
      }
      reached_ += node.size(lane);
      if (reached_ > kMostPoints || node.is_copies(lane)) return false;
      if (leaves_.empty() || leaves_.back().end != node.start[lane]) {
        leaves_.emplace_back().begin = node.start[lane];
      }
      leaves_.back().end = node.start[lane + 1];
    }
    return true;
  }

  std::size_t gather(double limit, Party& party) {
    const Geometry geometry = geometry_;
    const std::size_t d = geometry.dimension();
    double* columns = columns_.data();
    Slot* slots = party.slots.data();
    std::size_t size = 0;
    for (const auto [begin, end] : leaves_) {
      unsigned lanes = lanes_from(begin % kLanes);
      for (std::size_t block = begin / kLanes; block * kLanes < end; ++block) {
        const Lanes keys = geometry.points_to_box(block, low_.data(), high_.data(), limit);
        lanes &= at_most(keys, all(limit)) & lanes_below(end - block * kLanes);
        for (std::size_t j = 0; j < d; ++j) {
          compress(lanes, geometry.column(block, j), columns + j * kRoom + size);
        }
        native::compress_slots(lanes, static_cast<Slot>(block * kLanes), slots + size);
        size += count_bits(lanes);
        lanes = kAllLanes;
      }
    }
    for (std::size_t j = 0; j < d; ++j) {
      store(all(0), columns + j * kRoom + size);
      for (std::size_t at = 0; at < size; at += kLanes) {
        store(load(columns + j * kRoom + at), &party.blocks[at * d + j * kLanes]);
      }
    }
    return size;
  }

  SquadOrder<kLaneDimension> order_;
  Workshop& shop_;
  Geometry geometry_;
  Batch batch_;
  Collector found_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  std::array<Party, kCell / kPartySize> parties_;
  std::array<std::size_t, kCell> party_of_{};
  std::array<double, kLaneDimension> low_{};
  std::array<double, kLaneDimension> high_{};
  std::vector<Ball::Run> leaves_;
  std::size_t reached_ = 0;
  Buffer<double> columns_{kRoom * kLaneDimension};
  // The last radius, and its key.
  double radius_ = -2;
  double limit_ = 0;
};

}  // namespace nearstat::NEARSTAT_TARGET
