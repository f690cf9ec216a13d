#pragma once

#include "search/kernels/collector.hpp"

namespace nearstat::NEARSTAT_TARGET {

// Visits the nearest box first, and skips those beyond the collector's limit, which falls as it
// goes.
template <class Geometry>
class DepthFirstWalk {
 public:
  explicit DepthFirstWalk(Workshop& shop) : shop_(shop), geometry_(shop.index, shop.wide) {}

  // If `copies` is given, the leaves of copies within the limit go there, and not to the collector.
  void run(const double* query, Collector& found, std::vector<Copies>* copies = nullptr) {
    copies_ = copies;
    descend(0, query, found);
    found.make_exact();
  }

  // For an index so small that sorting all its points is quicker than any search.
  [[gnu::noinline]] void measure_all(const double* query, Collector& found) {
    found.add_within_limit(geometry_, query, 0, static_cast<Slot>(shop_.index.size()));
    found.make_exact();
  }

  // Takes a limit from only the first leaf that `run` would visit.
  void glance(const double* query, Collector& found) {
    for (std::size_t id = 0;;) {
      const Node& node = shop_.index.node(id);
      const unsigned open = lanes_below(node.count);
      const Lanes near = blend(open, geometry_.near(id, query, kInfinity), all(kInfinity));
      const unsigned lane = first_lane(at_most(near, all(least(near))) & open);
      if (node.is_copies(lane)) return;
      if (!node.is_subtree(lane))
        return found.scan(geometry_, query, node.start[lane], node.start[lane + 1]);
      id = node.child[lane];
    }
  }

 private:
  [[gnu::noinline]] void descend(std::size_t id, const double* query, Collector& found) {
    const Node& node = shop_.index.node(id);
    const Lanes near = geometry_.near(id, query, found.limit());
    unsigned open = at_most(near, all(found.limit())) & lanes_below(node.count);
    shop_.work.add(2 * geometry_.dimension() + 32);
    if (shop_.work.is_over_limit()) return;
    while (open != 0) {
      double bound = 0;
      unsigned closest = at_most(near, all(0)) & open;
      if (closest == 0) {
        bound = least(blend(open, near, all(kInfinity)));
        closest = at_most(near, all(bound)) & open;
      }
      const unsigned lane = first_lane(closest);
      open ^= 1U << lane;
      if (found.rules_out_by_row(bound, node.first_row[lane])) continue;
      if (found.mask() != nullptr && found.mask()->hides_child(id, lane)) continue;

      if (node.is_subtree(lane)) {
        descend(node.child[lane], query, found);
      } else if (!node.is_copies(lane)) {
        found.scan(geometry_, query, node.start[lane], node.start[lane + 1]);
      } else {
        add_copies(query, {node.start[lane], node.start[lane + 1]}, found);
      }
      open &= at_most(near, all(found.limit()));
    }
  }

  void add_copies(const double* query, Ball::Run run, Collector& found) {
    const double key = geometry_.point(run.begin, query);
    if (key > found.limit()) return;
    if (copies_ != nullptr) return copies_->push_back({shop_.scale.distance(key), run});
    found.add_copies(key, run);
    found.thin_if_due();
  }

  Workshop& shop_;
  Geometry geometry_;
  std::vector<Copies>* copies_ = nullptr;
};

}  // namespace nearstat::NEARSTAT_TARGET
