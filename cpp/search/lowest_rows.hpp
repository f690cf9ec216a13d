#pragma once

#include <array>
#include <vector>

#include "search/neighbours.hpp"

namespace nearstat {

// Picks the lowest rows out of two runs of slots, in time that does not grow with their length: the
// tree is opened in the order of its children's first rows.
class LowestRows {
 public:
  explicit LowestRows(const Index& index) : index_(index) {}

  // Adds the slots of the `count` lowest to the ball. The runs must hold that many.
  void add(const std::array<Ball::Run, 2>& runs, std::size_t count, Ball& ball);

 private:
  // A subtree, or slots whose rows ascend.
  struct Entry {
    Row first_row;
    std::uint32_t node;  // Zero for slots.
    Ball::Run slots;

    bool operator<(const Entry& other) const { return first_row > other.first_row; }
  };

  void open(std::size_t id, Ball::Run run);
  void push(Entry entry);

  const Index& index_;
  std::vector<Entry> heap_;
};

}  // namespace nearstat
