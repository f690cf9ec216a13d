#include "search/shortlists.hpp"

#include <algorithm>
#include <thread>

#include "search/searcher.hpp"

namespace nearstat {
namespace {

// Room for the points that the filter cannot tell from the k-th.
std::size_t spare_entries(const Tiles& tiles, std::size_t k) {
  return tiles.are_bytes() ? 2 * k + 12 : 6;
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
    : k_(k), room_(k + spare), unit_(unit), heads_(size), entries_(size * room_) {}

void Shortlists::add(Slot owner, Slot slot, double lower, double upper) {
  Entry entry{float_below(lower / unit_), float_above(upper / unit_), slot};
  Head& head = heads_[owner];
  Entry* list = &entries_[owner * room_];
  while (head.is_busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  const auto insert = [&](std::size_t at) {
    for (; at > 0 && list[at - 1].upper > entry.upper; --at) list[at] = list[at - 1];
    list[at] = entry;
  };
  if (head.size < k_) {
    insert(head.size++);
  } else {
    if (const Entry last = list[k_ - 1]; entry.upper < last.upper) {
      insert(k_ - 1);
      entry = last;
    }
    keep_spare(head, list, entry);
  }
  if (head.size >= k_) head.limit.store(list[k_ - 1].upper, std::memory_order_relaxed);
  head.is_busy.store(false, std::memory_order_release);
}

void Shortlists::keep_spare(Head& head, Entry* list, Entry entry) const {
  const float limit = list[k_ - 1].upper;
  if (entry.lower > limit) return;
  if (head.size == room_) {
    const auto is_beyond = [=](const Entry& spare) { return spare.lower > limit; };
    head.size =
        static_cast<std::uint16_t>(std::remove_if(list + k_, list + room_, is_beyond) - list);
  }
  if (head.size < room_) {
    list[head.size++] = entry;
    return;
  }
  const auto by_lower = [](const Entry& a, const Entry& b) { return a.lower < b.lower; };
  Entry& furthest = *std::max_element(list + k_, list + room_, by_lower);
  if (entry.lower < furthest.lower) std::swap(entry, furthest);
  head.lost = std::min(head.lost, entry.lower);
}

}  // namespace nearstat
