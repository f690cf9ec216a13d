#include "search/shortlists.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

#include "search/searcher.hpp"

namespace nearstat {
namespace {

// Room for the points that the filter cannot tell from the k-th.
std::size_t spare_entries(const Tiles& tiles, std::size_t k) {
  return tiles.are_bytes() ? 2 * k + 16 : k / 2 + 8;
}

// A point with a crowded list is scanned again, and ties grow more common in the second pass.
constexpr std::size_t kPointsToCrowded = 16;

}  // namespace

std::shared_ptr<const Shortlists> Shortlists::of(const Index& index, const Tiles& tiles,
                                                 std::size_t k, Runtime& runtime) {
  const std::vector<Tile>& all = tiles.list();
  if (std::any_of(all.begin(), all.end(), [](const Tile& tile) { return tile.copies; }))
    return nullptr;
  const double unit = all[all.size() / 2].unit;
  const auto lists =
      std::make_shared<Shortlists>(index.size(), k, spare_entries(tiles, k), unit * unit);
  kernels().fill_shortlists(index, tiles, true, *lists, runtime);
  std::size_t crowded = 0;
  for (Slot slot = 0; slot < index.size(); ++slot) crowded += lists->is_complete(slot) ? 0 : 1;
  if (crowded > index.size() / kPointsToCrowded) return nullptr;
  kernels().fill_shortlists(index, tiles, false, *lists, runtime);
  return lists;
}

Shortlists::Shortlists(std::size_t size, std::size_t k, std::size_t spare, double unit)
    : k_(k),
      room_(k + spare),
      ranks_((k + kAtOnce - 1) / kAtOnce * kAtOnce),
      unit_(unit),
      per_unit_(1 / unit),
      heads_(size),
      uppers_(size * ranks_),
      entries_(size * room_) {
  std::fill_n(uppers_.data(), uppers_.size(), std::numeric_limits<float>::infinity());
}

void Shortlists::add(Slot owner, Slot slot, double lower, double upper) {
  const Entry entry{float_below(lower * per_unit_), float_above(upper * per_unit_), slot};
  Head& head = heads_[owner];
  while (head.is_busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  head.limit.store(rank(owner, entry.upper), std::memory_order_relaxed);
  // Once a nearer one is lost, this can be of no use.
  if (entry.lower < head.lost) keep(head, &entries_[owner * room_], entry);
  head.is_busy.store(false, std::memory_order_release);
}

void Shortlists::keep(Head& head, Entry* list, Entry entry) const {
  if (head.size == room_) {
    const float limit = head.limit.load(std::memory_order_relaxed);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < room_; ++i) {
      list[kept] = list[i];
      kept += list[i].lower <= limit ? 1 : 0;
    }
    head.size = static_cast<std::uint16_t>(kept);
  }
  if (head.size < room_) {
    list[head.size++] = entry;
  } else {
    const auto by_lower = [](const Entry& a, const Entry& b) { return a.lower < b.lower; };
    Entry& furthest = *std::max_element(list, list + room_, by_lower);
    if (entry.lower < furthest.lower) std::swap(entry, furthest);
    head.lost = std::min(head.lost, entry.lower);
  }
}

// Each place takes the new bound, the one before it or its own, whichever lies between the others.
float Shortlists::rank(Slot owner, float upper) {
  using Floats [[gnu::vector_size(kAtOnce * sizeof(float))]] = float;
  float* uppers = &uppers_[owner * ranks_];
  const Floats added = upper - Floats{};
  float last = -std::numeric_limits<float>::infinity();
  for (std::size_t at = 0, end = ranks_; at < end; at += kAtOnce) {
    Floats own;
    std::memcpy(&own, uppers + at, sizeof own);
    const Floats before{last, own[0], own[1], own[2]};
    last = own[3];
    const Floats later = before > added ? before : added;
    own = later < own ? later : own;
    std::memcpy(uppers + at, &own, sizeof own);
  }
  return uppers[k_ - 1];
}

}  // namespace nearstat
