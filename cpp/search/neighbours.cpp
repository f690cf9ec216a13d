#include "search/neighbours.hpp"

#include <algorithm>
#include <utility>

namespace nearstat {

bool Ball::erase(Slot slot) {
  for (Run& run : runs) {
    if (slot < run.begin || slot >= run.end) continue;
    const Slot end = std::exchange(run.end, slot);
    append_run(slot + 1, end);
    --size;
    return true;
  }
  const std::uint32_t bit = 1U << (slot % kLanes);
  for (PartBlock& part : blocks) {
    if (part.block != slot / kLanes || (part.lanes & bit) == 0) continue;
    part.lanes ^= bit;
    --size;
    return true;
  }
  const auto found = std::find(slots.begin(), slots.end(), slot);
  if (found == slots.end()) return false;
  slots.erase(found);
  --size;
  return true;
}

void sort_neighbours(Neighbour* first, Neighbour* last) {
  // Copies of one point arrive in order.
  if (!std::is_sorted(first, last)) std::sort(first, last);
}

void select_neighbours(Neighbour* first, Neighbour* nth, Neighbour* last) {
  std::nth_element(first, nth, last);
}

}  // namespace nearstat
