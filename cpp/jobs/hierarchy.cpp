#include "jobs/hierarchy.hpp"

#include <algorithm>

#include "jobs/components.hpp"

namespace nearstat {
namespace {

// Copies part at this share of the distance at which they first meet other rows. So piles of copies
// are one cluster, as rounded data are, where they are twice as near each other as to anything
// else.
constexpr double kCopiesNearer = 2.0 / 3;

// Builds the hierarchy from the bottom, by joining components.
class Condenser {
 public:
  Condenser(std::size_t n, std::size_t least_size)
      : least_size_(least_size), components_(n), parts_(n) {
    result_.last.assign(n, -1);
    result_.exits.assign(n, kInfinity);
    for (Row row = 0; row < n; ++row) parts_[row].next = row;
  }

  // All the edges of one weight.
  void join(const Edge* first, const Edge* last) {
    touched_.clear();
    for (const Edge* edge = first; edge != last; ++edge) {
      for (const Row row : {edge->low, edge->high}) {
        const Row root = components_.root(row);
        touched_.push_back({0, root, components_.size(root)});
      }
    }
    for (const Edge* edge = first; edge != last; ++edge) components_.join(edge->low, edge->high);
    for (Touched& part : touched_) part.whole = components_.root(part.root);
    const auto key = [](const Touched& part) { return std::pair(part.whole, part.root); };
    std::sort(touched_.begin(), touched_.end(),
              [&](const Touched& a, const Touched& b) { return key(a) < key(b); });
    touched_.erase(
        std::unique(touched_.begin(), touched_.end(),
                    [&](const Touched& a, const Touched& b) { return key(a) == key(b); }),
        touched_.end());
    for (auto begin = touched_.begin(); begin != touched_.end();) {
      const auto end = std::find_if(
          begin, touched_.end(), [&](const Touched& part) { return part.whole != begin->whole; });
      merge(&*begin, static_cast<std::size_t>(end - begin), first->weight);
      begin = end;
    }
  }

  Hierarchy finish() {
    for (std::size_t row = 0; row < result_.last.size(); ++row) {
      if (result_.exits[row] == 0) result_.exits[row] = result_.clusters[result_.last[row]].death;
    }
    return std::move(result_);
  }

 private:
  struct Part {
    std::int32_t cluster = -1;
    Row next = 0;  // The rows of a component that is no cluster form a ring.
  };
  struct Touched {
    Row whole;
    Row root;
    std::uint32_t size;
  };

  // Until a cluster is born, `stability` sums the densities at which its rows leave.
  void record_exits(Cluster& cluster, std::size_t count, double distance) {
    if (cluster.death == 0) {  // So far it has only copies.
      cluster.death = distance * kCopiesNearer;
      cluster.stability = static_cast<double>(cluster.size) / cluster.death;
    }
    if (cluster.death == kInfinity) cluster.death = distance;
    if (distance > 0) cluster.stability += static_cast<double>(count) / distance;
  }

  void merge(const Touched* parts, std::size_t count, double distance) {
    const Row whole = parts[0].whole;
    const std::size_t size = components_.size(whole);
    if (size < least_size_) {
      for (std::size_t i = 1; i < count; ++i)
        std::swap(parts_[parts[0].root].next, parts_[parts[i].root].next);
      return;
    }
    std::vector<Cluster>& clusters = result_.clusters;
    const auto is_cluster = [&](const Touched& part) { return parts_[part.root].cluster >= 0; };
    const bool is_new = std::count_if(parts, parts + count, is_cluster) != 1;
    const auto id = is_new ? static_cast<std::int32_t>(clusters.size())
                           : parts_[std::find_if(parts, parts + count, is_cluster)->root].cluster;
    if (is_new) clusters.emplace_back();
    for (const Touched* part = parts; part != parts + count; ++part) {
      if (is_cluster(*part)) {
        if (is_new) give_birth(clusters[parts_[part->root].cluster], id, distance);
        continue;
      }
      for (Row row = part->root; result_.last[row] < 0; row = parts_[row].next) {
        result_.last[row] = id;
        result_.exits[row] = distance;
      }
    }
    record_exits(clusters[id], size - clusters[id].size, distance);
    clusters[id].size = size;
    parts_[whole].cluster = id;
  }

  void give_birth(Cluster& child, std::int32_t parent, double distance) {
    record_exits(child, 0, distance);
    child.parent = parent;
    child.birth = distance;
    child.stability -= static_cast<double>(child.size) / distance;
  }

  std::size_t least_size_;
  Components components_;
  std::vector<Part> parts_;
  std::vector<Touched> touched_;
  Hierarchy result_;
};

}  // namespace

Hierarchy condense(const std::vector<Edge>& edges, std::size_t least_size, Runtime& runtime) {
  Condenser condenser(edges.size() + 1, least_size);
  for (std::size_t first = 0, last = 0, levels = 0; first < edges.size(); first = last) {
    if (++levels % (1U << 14) == 0) runtime.checkpoint();
    while (last < edges.size() && edges[last].weight == edges[first].weight) ++last;
    condenser.join(edges.data() + first, edges.data() + last);
  }
  return condenser.finish();
}

std::vector<std::int64_t> choose_clusters(const std::vector<Cluster>& clusters,
                                          const ClusterChoice& choice) {
  const std::size_t count = clusters.size();
  std::vector<double> below(count, -kInfinity);  // The best total among each one's descendants.
  std::vector<bool> is_chosen(count);
  for (std::size_t id = 0; id < count; ++id) {
    const Cluster& cluster = clusters[id];
    const bool is_leaf = below[id] == -kInfinity;
    const bool is_allowed = cluster.parent >= 0 || (choice.allows_root && !choice.takes_leaves);
    is_chosen[id] = is_allowed && (choice.takes_leaves ? is_leaf
                                                       : cluster.stability >= below[id] &&
                                                             cluster.size <= choice.most_size);
    if (cluster.parent < 0) continue;
    below[cluster.parent] = std::max(below[cluster.parent], 0.0) +
                            std::max(is_chosen[id] ? cluster.stability : below[id], 0.0);
  }
  // A chosen cluster that is born too late passes the choice up, which also hides its siblings.
  for (std::size_t id = 0; id < count; ++id) {
    const std::int64_t parent = clusters[id].parent;
    if (!is_chosen[id] || parent < 0 || clusters[id].birth >= choice.least_birth) continue;
    if (clusters[parent].parent >= 0 || choice.allows_root) is_chosen[parent] = true;
  }
  std::vector<std::int64_t> chosen(count, -1);
  for (std::size_t id = count; id-- > 0;) {
    const std::int64_t above = clusters[id].parent < 0 ? -1 : chosen[clusters[id].parent];
    chosen[id] = above < 0 && is_chosen[id] ? static_cast<std::int64_t>(id) : above;
  }
  return chosen;
}

}  // namespace nearstat
