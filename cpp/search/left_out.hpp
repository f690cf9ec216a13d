// The rows that a query may not have as neighbours.
//
// A row alone is left out by finding one neighbour more and dropping it, which lets copies of a
// point share a search. A group or a window is a mask, which the searchers apply as they go, so
// that its size does not matter.
#pragma once

#include <optional>
#include <vector>

#include "search/neighbours.hpp"

namespace nearstat {

class LeftOut;

// What one query may not see: a range of rows, and a group.
class Mask {
 public:
  bool hides(Slot slot) const {
    return (rows_[slot] - first_row_ < row_count_) |
           (groups_ != nullptr && groups_[slot] == group_);
  }
  // The same test in parts, for vectors of masks.
  struct Parts {
    const Row* rows;
    const std::uint32_t* groups;  // By slot, or null.
    Row first_row;
    Row row_count;
    std::uint32_t group;
  };
  Parts parts() const { return {rows_, groups_, first_row_, row_count_, group_}; }
  // Whether it surely hides all of a node's child.
  bool hides_child(std::size_t node, std::size_t lane) const;
  // In a leaf of copies: the first slot from `begin` on that is not hidden, or at least `end`.
  Slot first_shown(Slot begin, Slot end) const;
  // At least as many as it hides.
  std::size_t most_hidden() const;

  // `scratch` is any list of runs, to be reused.
  void remove_from(Ball& ball, std::vector<Ball::Run>& scratch) const;
  void remove_from(std::vector<Copies>& copies, std::vector<Ball::Run>& scratch) const;
  void remove_from(NeighbourList& list) const;

 private:
  friend class LeftOut;

  // Appends the hidden parts of the run, ascending. They may overlap.
  void find_hidden(Ball::Run run, std::vector<Ball::Run>& hidden) const;
  std::size_t count_hidden(Ball::Run run) const;
  template <class Add>
  void for_each_shown(Ball::Run run, std::vector<Ball::Run>& scratch, const Add& add) const;

  const LeftOut* owner_ = nullptr;
  const Row* rows_ = nullptr;
  const std::uint32_t* groups_ = nullptr;
  Row first_row_ = 0;
  Row row_count_ = 0;
  std::uint32_t group_ = 0;
};

class LeftOut {
 public:
  // Nothing.
  LeftOut() = default;
  // Each row of the index itself.
  static LeftOut self();
  // Each row's group, from a number below the index's size for each slot.
  static LeftOut groups_by_slot(const Index& index, const std::uint32_t* groups, Runtime& runtime);

  // The arrays have an entry for each row of the index, and then for each of `visitors` other
  // points. A query's group is left out, and the rows within `window` of its position. Either array
  // may be null: there are then no groups, or each row's position is its number. The rows'
  // positions ascend.
  LeftOut(const Index& index, const std::int64_t* groups, const std::int64_t* positions,
          std::size_t window, std::size_t visitors, Runtime& runtime);

  // How many more to search for, of which `drop` takes one.
  std::size_t extra() const { return drops_self_ ? 1 : 0; }
  bool has_masks() const { return index_ != nullptr; }
  bool suits(const Index& index, std::size_t visitors) const;
  // At least as many as any query loses.
  std::size_t most_hidden() const { return most_hidden_; }

  Mask mask_of_slot(Slot slot) const;
  Mask mask_of_visitor(std::size_t visitor) const;

  // The row need not be among those found: copies of it can have smaller rows.
  static Neighbours drop(Slot own, Neighbours found, std::vector<Neighbour>& scratch);
  // If it is not in the ball, the last row goes.
  static void drop(Slot own, Ball& ball, const Row* rows);
  // From all the points within a radius.
  static void drop(Slot own, NeighbourList& list, std::vector<Copies>& copies);

 private:
  friend class Mask;
  static constexpr std::uint32_t kMixed = UINT32_MAX;

  // Of a node's child.
  struct Summary {
    Row last_row;
    std::uint32_t group;  // Or kMixed.
  };

  void list_groups(const std::int64_t* groups, Runtime& runtime);
  void list_members(std::size_t group_count, Runtime& runtime);
  void summarise(Runtime& runtime);
  Mask mask_of(std::size_t entry, std::uint32_t group) const;

  bool drops_self_ = false;
  const Index* index_ = nullptr;
  std::size_t visitors_ = 0;
  std::size_t most_hidden_ = 0;

  std::size_t window_ = 0;
  std::vector<std::int64_t> positions_;
  Buffer<Slot> slot_of_row_;

  Buffer<std::uint32_t> groups_;  // By slot, and then by visitor.
  Buffer<Slot> run_ends_;         // For each slot, the next one of another group.
  Buffer<Slot> members_;          // The slots, sorted by group.
  std::vector<Slot> group_starts_;

  std::vector<Summary> summaries_;
};

inline bool Mask::hides_child(std::size_t node, std::size_t lane) const {
  const LeftOut::Summary summary = owner_->summaries_[node * kLanes + lane];
  return (groups_ != nullptr && summary.group == group_) ||
         (summary.last_row - first_row_ < row_count_ &&
          owner_->index_->node(node).first_row[lane] >= first_row_);
}

}  // namespace nearstat
