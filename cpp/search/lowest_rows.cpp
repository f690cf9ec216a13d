#include "search/lowest_rows.hpp"

#include <algorithm>

namespace nearstat {

void LowestRows::add(const std::array<Ball::Run, 2>& runs, std::size_t count, Ball& ball) {
  heap_.clear();
  for (const Ball::Run run : runs) open(0, run);
  while (count > 0) {
    std::pop_heap(heap_.begin(), heap_.end());
    const Entry next = heap_.back();
    heap_.pop_back();
    if (next.node != 0) {
      open(next.node, next.slots);
      continue;
    }
    ball.slots.push_back(next.slots.begin);
    ++ball.size;
    --count;
    const Slot rest = next.slots.begin + 1;
    if (rest < next.slots.end) push({index_.rows()[rest], 0, {rest, next.slots.end}});
  }
}

void LowestRows::open(std::size_t id, Ball::Run run) {
  const Node& node = index_.node(id);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    const Ball::Run part{std::max(run.begin, node.start[lane]),
                         std::min(run.end, node.start[lane + 1])};
    if (part.begin >= part.end) continue;
    if (node.is_subtree(lane)) {
      push({node.first_row[lane], node.child[lane], part});
    } else if (node.is_copies(lane)) {
      push({index_.rows()[part.begin], 0, part});
    } else {
      for (Slot slot = part.begin; slot < part.end; ++slot) {
        push({index_.rows()[slot], 0, {slot, slot + 1}});
      }
    }
  }
}

void LowestRows::push(Entry entry) {
  heap_.push_back(entry);
  std::push_heap(heap_.begin(), heap_.end());
}

}  // namespace nearstat
