#include <algorithm>
#include <cstring>

#include "search/left_out.hpp"

namespace nearstat {
namespace {

// One bit for each of kLanes values that lies in [first, first + count).
std::uint32_t lanes_in_range(const std::uint32_t* values, std::uint32_t first,
                             std::uint32_t count) {
  using Quad = std::uint32_t __attribute__((vector_size(16)));
  Quad low;
  Quad high;
  std::memcpy(&low, values, sizeof low);
  std::memcpy(&high, values + 4, sizeof high);
  const Quad bits = (Quad(low - first < count) & Quad{1, 2, 4, 8}) |
                    (Quad(high - first < count) & Quad{16, 32, 64, 128});
  return bits[0] | bits[1] | bits[2] | bits[3];
}

}  // namespace

Slot Mask::first_shown(Slot begin, Slot end) const {
  while (begin < end && hides(begin)) {
    if (groups_ != nullptr && groups_[begin] == group_) {
      begin = owner_->run_ends_[begin];
    } else {
      begin = static_cast<Slot>(
          std::lower_bound(rows_ + begin, rows_ + end, first_row_ + row_count_) - rows_);
    }
  }
  return begin;
}

std::size_t Mask::most_hidden() const {
  if (groups_ == nullptr) return row_count_;
  return row_count_ + owner_->group_starts_[group_ + 1] - owner_->group_starts_[group_];
}

// Each part looks through the run or through what it hides, whichever is shorter.
void Mask::find_hidden(Ball::Run run, std::vector<Ball::Run>& hidden) const {
  if (run.end - run.begin <= row_count_) {
    for (Slot slot = run.begin; slot < run.end; ++slot) {
      if (rows_[slot] - first_row_ < row_count_) hidden.push_back({slot, slot + 1});
    }
  } else if (row_count_ > 0) {
    const Slot* slots = &owner_->slot_of_row_[first_row_];
    const auto is_inside = [&](Slot slot) { return slot - run.begin < run.end - run.begin; };
    Slot inside = 0;  // Counting has no branch, and most runs hide nothing.
    for (Row i = 0; i < row_count_; ++i) inside += is_inside(slots[i]) ? 1 : 0;
    for (Row i = 0; inside > 0 && i < row_count_; ++i) {
      if (is_inside(slots[i])) hidden.push_back({slots[i], slots[i] + 1});
    }
  }
  if (groups_ != nullptr) {
    const Slot* last = owner_->members_.data() + owner_->group_starts_[group_ + 1];
    const Slot* member =
        std::lower_bound(owner_->members_.data() + owner_->group_starts_[group_], last, run.begin);
    while (member < last && *member < run.end) {
      hidden.push_back({*member, std::min(owner_->run_ends_[*member], run.end)});
      member += hidden.back().end - *member;
    }
  }
}

std::size_t Mask::count_hidden(Ball::Run run) const {
  std::size_t count = 0;
  const auto is_hidden_by_window_alone = [&](Slot slot) {
    return rows_[slot] - first_row_ < row_count_ && (groups_ == nullptr || groups_[slot] != group_);
  };
  if (run.end - run.begin <= row_count_) {
    for (Slot slot = run.begin; slot < run.end; ++slot)
      count += is_hidden_by_window_alone(slot) ? 1 : 0;
  } else {
    for (Row row = first_row_; row < first_row_ + row_count_; ++row) {
      const Slot slot = owner_->slot_of_row_[row];
      if (slot - run.begin < run.end - run.begin && is_hidden_by_window_alone(slot)) ++count;
    }
  }
  if (groups_ == nullptr) return count;
  const Slot* last = owner_->members_.data() + owner_->group_starts_[group_ + 1];
  const Slot* first =
      std::lower_bound(owner_->members_.data() + owner_->group_starts_[group_], last, run.begin);
  return count + static_cast<std::size_t>(std::lower_bound(first, last, run.end) - first);
}

template <class Add>
void Mask::for_each_shown(Ball::Run run, std::vector<Ball::Run>& scratch, const Add& add) const {
  scratch.clear();
  find_hidden(run, scratch);
  if (row_count_ > 0) {
    std::sort(scratch.begin(), scratch.end(),
              [](Ball::Run a, Ball::Run b) { return a.begin < b.begin; });
  }
  for (const Ball::Run hidden : scratch) {
    if (run.begin < hidden.begin) add(Ball::Run{run.begin, hidden.begin});
    run.begin = std::max(run.begin, hidden.end);
  }
  if (run.begin < run.end) add(run);
}

void Mask::remove_from(Ball& ball, std::vector<Ball::Run>& scratch) const {
  for (std::size_t i = 0, count = ball.runs.size(); i < count; ++i) {
    const Ball::Run run = ball.runs[i];
    ball.size -= ball.counts_only ? count_hidden(run) : run.end - run.begin;
    if (ball.counts_only) continue;
    ball.runs[i].end = run.begin;
    for_each_shown(run, scratch, [&](Ball::Run shown) {
      ball.size += shown.end - shown.begin;
      (ball.runs[i].begin == ball.runs[i].end ? ball.runs[i] : ball.runs.emplace_back()) = shown;
    });
  }
  for (Ball::PartBlock& part : ball.blocks) {
    const std::size_t first = part.block * kLanes;
    std::uint32_t hidden = 0;
    if (first + kLanes > owner_->index_->size()) {
      for (std::size_t slot = first; slot < owner_->index_->size(); ++slot) {
        hidden |= (hides(static_cast<Slot>(slot)) ? 1U : 0U) << (slot - first);
      }
    } else {
      if (row_count_ > 0) hidden = lanes_in_range(rows_ + first, first_row_, row_count_);
      if (groups_ != nullptr) hidden |= lanes_in_range(groups_ + first, group_, 1);
    }
    for (hidden &= part.lanes, part.lanes ^= hidden; hidden != 0; hidden &= hidden - 1) --ball.size;
  }
  const auto kept =
      std::remove_if(ball.slots.begin(), ball.slots.end(), [&](Slot slot) { return hides(slot); });
  ball.size -= static_cast<std::size_t>(ball.slots.end() - kept);
  ball.slots.erase(kept, ball.slots.end());
}

void Mask::remove_from(std::vector<Copies>& copies, std::vector<Ball::Run>& scratch) const {
  const std::size_t count = copies.size();
  for (std::size_t i = 0; i < count; ++i) {
    const Copies run = copies[i];
    for_each_shown(run.slots, scratch,
                   [&](Ball::Run shown) { copies.push_back({run.distance, shown}); });
  }
  copies.erase(copies.begin(), copies.begin() + static_cast<std::ptrdiff_t>(count));
}

void Mask::remove_from(NeighbourList& list) const {
  list.remove_if([&](const Neighbour& neighbour) { return hides(neighbour.slot); });
}

}  // namespace nearstat
