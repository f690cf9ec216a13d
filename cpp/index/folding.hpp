// From the binary tree of cells to nodes of up to eight children.
#pragma once

#include <vector>

#include "index/index.hpp"
#include "index/partition.hpp"

namespace nearstat {

// Nodes are numbered depth first, so those of a subtree form one run.
class Folding {
 public:
  // A cell that becomes the node `first`, with the nodes below it up to `end`.
  struct Subtree {
    std::uint32_t cell;
    std::uint32_t first;
    std::uint32_t end;
  };

  explicit Folding(const std::vector<Cell>& cells);

  Subtree whole() const { return {0, 0, summaries_[0].nodes_below + 1}; }

  // Writes the children of a subtree's first node, which is empty, and lists those that are
  // subtrees.
  void fold(const Subtree& subtree, Node& node, std::vector<Subtree>& below) const;

 private:
  struct Summary {
    std::uint32_t nodes_below;
    std::uint8_t width;  // How many children it gives its node: one if it is a leaf or a node.
  };

  void add_child(std::uint32_t id, Node& node, std::uint32_t& next,
                 std::vector<Subtree>& below) const;

  const std::vector<Cell>& cells_;
  Buffer<Summary> summaries_;
};

}  // namespace nearstat
