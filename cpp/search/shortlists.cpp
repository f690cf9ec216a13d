#include "search/shortlists.hpp"

#include <algorithm>
#include <thread>

#include "search/searcher.hpp"

namespace nearstat {
namespace {

// Room for the points that the filter cannot tell from the k-th.
constexpr std::size_t kSpareEntries = 6;
// A point with a crowded list is scanned again, and ties grow more common in the second pass.
constexpr std::size_t kPointsToCrowded = 16;

}  // namespace

std::shared_ptr<const Shortlists> Shortlists::of(const Index& index, const Tiles& tiles,
                                                 std::size_t k, Runtime& runtime) {
  const std::vector<Tile>& all = tiles.list();
  if (std::any_of(all.begin(), all.end(), [](const Tile& tile) { return tile.copies; }))
    return nullptr;
  const double unit = all[all.size() / 2].unit;
  const auto lists = std::make_shared<Shortlists>(index.size(), k, unit * unit);
  kernels().fill_shortlists(index, tiles, true, *lists, runtime);
  std::size_t crowded = 0;
  for (Slot slot = 0; slot < index.size(); ++slot) crowded += lists->is_complete(slot) ? 0 : 1;
  if (crowded > index.size() / kPointsToCrowded) return nullptr;
  kernels().fill_shortlists(index, tiles, false, *lists, runtime);
  return lists;
}

Shortlists::Shortlists(std::size_t size, std::size_t k, double unit)
    : k_(k), room_(k + kSpareEntries), unit_(unit), heads_(size), entries_(size * room_) {}

void Shortlists::add(Slot owner, Slot slot, double lower, double upper) {
  const Entry entry{float_below(lower / unit_), float_above(upper / unit_), slot};
  Head& head = heads_[owner];
  Entry* list = &entries_[owner * room_];
  while (head.is_busy.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  std::size_t at = head.size;
  if (at < room_) {
    ++head.size;
  } else if (entry.upper < list[at - 1].upper) {
    head.lost = std::min(head.lost, list[--at].lower);
  } else {
    head.lost = std::min(head.lost, entry.lower);
  }
  if (at < room_) {
    for (; at > 0 && list[at - 1].upper > entry.upper; --at) list[at] = list[at - 1];
    list[at] = entry;
    if (head.size >= k_) head.limit.store(list[k_ - 1].upper, std::memory_order_relaxed);
  }
  head.is_busy.store(false, std::memory_order_release);
}

}  // namespace nearstat
