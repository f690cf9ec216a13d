#include "search/left_out.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace nearstat {

LeftOut LeftOut::self() {
  LeftOut left_out;
  left_out.drops_self_ = true;
  left_out.most_hidden_ = 1;
  return left_out;
}

LeftOut::LeftOut(const Index& index, const std::int64_t* groups, const std::int64_t* positions,
                 std::size_t window, std::size_t visitors, Runtime& runtime)
    : index_(&index), visitors_(visitors), window_(std::min(window, kMaxRows)) {
  const std::size_t n = index.size();
  if (groups != nullptr) list_groups(groups, runtime);
  if (window > 0) {
    if (positions != nullptr) positions_.assign(positions, positions + n + visitors);
    slot_of_row_ = Buffer<Slot>(n);
    runtime.for_pieces(n, 3, [&](std::size_t begin, std::size_t end) {
      for (std::size_t slot = begin; slot < end; ++slot)
        slot_of_row_[index.rows()[slot]] = static_cast<Slot>(slot);
    });
    most_hidden_ += 2 * window_ + 1;
  }
  summarise(runtime);
}

void LeftOut::list_groups(const std::int64_t* groups, Runtime& runtime) {
  const std::size_t n = index_->size();
  const auto [least, most] = std::minmax_element(groups, groups + n + visitors_);
  if (*least < 0 || static_cast<std::size_t>(*most) >= n + visitors_) {
    throw std::invalid_argument("Groups must be numbered from zero, below the number of rows.");
  }
  groups_ = Buffer<std::uint32_t>(n + visitors_);
  runtime.for_pieces(groups_.size(), 3, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i)
      groups_[i] = static_cast<std::uint32_t>(groups[i < n ? index_->rows()[i] : i]);
  });
  list_members(static_cast<std::size_t>(*most) + 1, runtime);
}

LeftOut LeftOut::groups_by_slot(const Index& index, const std::uint32_t* groups, Runtime& runtime) {
  LeftOut left_out;
  left_out.index_ = &index;
  left_out.groups_ = Buffer<std::uint32_t>(index.size());
  std::copy_n(groups, index.size(), left_out.groups_.data());
  left_out.list_members(index.size(), runtime);
  left_out.summarise(runtime);
  return left_out;
}

// It works on runs of slots of one group, which are long where the groups are compact.
void LeftOut::list_members(std::size_t group_count, Runtime& runtime) {
  const auto n = static_cast<Slot>(index_->size());
  const std::uint32_t* groups = groups_.data();
  group_starts_.resize(group_count + 1);
  members_ = Buffer<Slot>(n);
  run_ends_ = Buffer<Slot>(n);
  for (Slot slot = n, end = n; slot-- > 0;) {
    if (slot % (1U << 20) == 0) runtime.checkpoint();
    run_ends_[slot] = end;
    if (slot > 0 && groups[slot - 1] == groups[slot]) continue;
    group_starts_[groups[slot]] += end - slot;
    end = slot;
  }
  most_hidden_ = *std::max_element(group_starts_.begin(), group_starts_.end());
  std::partial_sum(group_starts_.begin(), group_starts_.end(), group_starts_.begin());
  for (Slot slot = n; slot > 0;) {
    const std::uint32_t group = groups[slot - 1];
    Slot at = group_starts_[group];
    for (; slot > 0 && groups[slot - 1] == group; --slot) {
      if (slot % (1U << 20) == 0) runtime.checkpoint();
      members_[--at] = slot - 1;
    }
    group_starts_[group] = at;
  }
}

void LeftOut::summarise(Runtime& runtime) {
  summaries_.resize(index_->node_count() * kLanes);
  for (std::size_t id = index_->node_count(); id-- > 0;) {
    if (id % 1024 == 0) runtime.checkpoint();
    const Node& node = index_->node(id);
    for (std::size_t lane = 0; lane < node.count; ++lane) {
      const Slot begin = node.start[lane];
      const Slot end = node.start[lane + 1];
      Summary& summary = summaries_[id * kLanes + lane];
      summary.group = groups_.size() > 0 && run_ends_[begin] >= end ? groups_[begin] : kMixed;
      if (window_ == 0) continue;
      if (!node.is_subtree(lane)) {
        summary.last_row = *std::max_element(index_->rows() + begin, index_->rows() + end);
        continue;
      }
      for (std::size_t part = 0; part < kLanes; ++part) {
        summary.last_row =
            std::max(summary.last_row, summaries_[node.child[lane] * kLanes + part].last_row);
      }
    }
  }
}

bool LeftOut::suits(const Index& index, std::size_t visitors) const {
  if (!has_masks()) return visitors == 0 || !drops_self_;
  return index_ == &index && visitors <= visitors_;
}

Mask LeftOut::mask_of_slot(Slot slot) const {
  return mask_of(index_->rows()[slot], groups_.size() > 0 ? groups_[slot] : 0);
}

Mask LeftOut::mask_of_visitor(std::size_t visitor) const {
  const std::size_t entry = index_->size() + visitor;
  return mask_of(entry, groups_.size() > 0 ? groups_[entry] : 0);
}

Mask LeftOut::mask_of(std::size_t entry, std::uint32_t group) const {
  Mask mask;
  mask.owner_ = this;
  mask.rows_ = index_->rows();
  mask.groups_ = groups_.data();
  mask.group_ = group;
  if (window_ == 0) return mask;
  const std::size_t n = index_->size();
  std::size_t first = std::min(n, entry - std::min(entry, window_));
  std::size_t last = std::min(n, entry + window_ + 1);
  if (!positions_.empty()) {
    const std::int64_t* own = positions_.data();
    const auto reach = static_cast<std::int64_t>(window_);
    if (entry >= n) first = 0;
    first = static_cast<std::size_t>(std::lower_bound(own + first, own + last, own[entry] - reach) -
                                     own);
    last = static_cast<std::size_t>(std::upper_bound(own + first, own + last, own[entry] + reach) -
                                    own);
  }
  mask.first_row_ = static_cast<Row>(first);
  mask.row_count_ = static_cast<Row>(last - first);
  return mask;
}

Neighbours LeftOut::drop(Slot own, Neighbours found, std::vector<Neighbour>& scratch) {
  if (found.size() == 0) return found;
  if (found[0].slot == own) return {found.data + 1, found.size() - 1};
  scratch.resize(found.size());
  const auto end = std::copy_if(found.begin(), found.end(), scratch.begin(),
                                [&](const Neighbour& neighbour) { return neighbour.slot != own; });
  return {scratch.data(), static_cast<std::size_t>(end - scratch.begin())};
}

void LeftOut::drop(Slot own, Ball& ball, const Row* rows) {
  if (ball.erase(own)) return;
  std::optional<Slot> last;
  ball.for_each_slot([&](Slot slot) {
    if (!last || rows[slot] > rows[*last]) last = slot;
  });
  if (last) ball.erase(*last);
}

void LeftOut::drop(Slot own, NeighbourList& list, std::vector<Copies>& copies) {
  for (Copies& run : copies) {
    if (own < run.slots.begin || own >= run.slots.end) continue;
    const Copies after{run.distance, {own + 1, std::exchange(run.slots.end, own)}};
    return copies.push_back(after);
  }
  list.remove_if([&](const Neighbour& neighbour) { return neighbour.slot == own; });
}

}  // namespace nearstat
