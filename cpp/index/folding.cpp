#include "index/folding.hpp"

namespace nearstat {

// Working upwards, a cell becomes a node only when its parent could not hold its children, which
// keeps the nodes full.
Folding::Folding(const std::vector<Cell>& cells) : cells_(cells), summaries_(cells.size()) {
  // Listed apart, since a branch on the kind of each cell would take longer than all the rest.
  Buffer<std::uint32_t> parents(cells.size());
  std::size_t count = 0;
  for (std::uint32_t id = 0; id < cells.size(); ++id) {
    summaries_[id] = {0, 1};
    parents[count] = id;
    count += cells[id].is_leaf() ? 0 : 1;
  }
  while (count-- > 0) {
    Summary* pair = &summaries_[cells[parents[count]].left];
    std::uint32_t nodes = pair[0].nodes_below + pair[1].nodes_below;
    for (; std::size_t{pair[0].width} + pair[1].width > kLanes; ++nodes)
      pair[pair[0].width >= pair[1].width ? 0 : 1].width = 1;
    summaries_[parents[count]] = {nodes, static_cast<std::uint8_t>(pair[0].width + pair[1].width)};
  }
}

void Folding::fold(const Subtree& subtree, Node& node, std::vector<Subtree>& below) const {
  std::uint32_t next = subtree.first + 1;
  const Cell& cell = cells_[subtree.cell];
  if (cell.is_leaf()) return add_child(subtree.cell, node, next, below);
  for (const std::uint32_t id : {cell.left, cell.left + 1}) add_child(id, node, next, below);
}

void Folding::add_child(std::uint32_t id, Node& node, std::uint32_t& next,
                        std::vector<Subtree>& below) const {
  const Cell& cell = cells_[id];
  if (summaries_[id].width > 1) {
    add_child(cell.left, node, next, below);
    return add_child(cell.left + 1, node, next, below);
  }
  const std::uint32_t lane = node.count++;
  node.start[lane] = cell.begin;
  node.start[lane + 1] = cell.end;
  if (cell.is_leaf()) {
    (cell.copies ? node.copies : node.leaves) |= 1U << lane;
    return;
  }
  node.subtrees |= 1U << lane;
  node.child[lane] = next;
  next += summaries_[id].nodes_below + 1;
  below.push_back({id, node.child[lane], next});
}

}  // namespace nearstat
