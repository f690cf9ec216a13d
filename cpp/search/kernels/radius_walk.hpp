#pragma once

#include "search/kernels/squads.hpp"
#include "search/kernels/vicinity.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Serves radius queries that lie close together. One walk copies out the points that are within
// reach of a party's bounding box, and each of its queries then runs over that short list.
template <class Geometry>
class RadiusWalk {
 public:
  explicit RadiusWalk(Workshop& shop)
      : shop_(shop), geometry_(shop.index, shop.wide), found_(shop), vicinity_(shop) {}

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
  static constexpr std::size_t kPartySize = 16;
  static constexpr std::size_t kRoom = Vicinity<Geometry>::kMostPoints + kLanes;
  // Then it is faster for each query to take whole subtrees.
  static constexpr std::size_t kTooMany = SIZE_MAX;

  struct Party {
    Buffer<double> blocks{kRoom * kLaneDimension};
    Buffer<Slot> slots{kRoom};
    std::size_t size = 0;
  };

  [[gnu::noinline]] void form_parties(std::size_t first) {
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
      Party& party = parties_[done / kPartySize];
      party.size = vicinity_.gather(low_.data(), high_.data(), limit) ? keep(party) : kTooMany;
    }
  }

  std::size_t keep(Party& party) const {
    const std::size_t d = geometry_.dimension();
    const std::size_t size = vicinity_.size();
    for (std::size_t j = 0; j < d; ++j) {
      for (std::size_t at = 0; at < size; at += kLanes)
        store(load(vicinity_.column(j) + at), &party.blocks[at * d + j * kLanes]);
    }
    std::copy_n(vicinity_.slots(), size, party.slots.data());
    return size;
  }

  SquadOrder order_;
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
  Vicinity<Geometry> vicinity_;
  // The last radius, and its key.
  double radius_ = -2;
  double limit_ = 0;
};

}  // namespace nearstat::NEARSTAT_TARGET
