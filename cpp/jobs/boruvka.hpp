// The state of Boruvka's rounds. Everything here is by slot.
#pragma once

#include <atomic>

#include "jobs/components.hpp"
#include "jobs/spanning.hpp"
#include "search/search.hpp"

namespace nearstat {

class Boruvka {
 public:
  // Only edges of at most `reach` count. If that is finite, it finds the components alone, for
  // which any edge serves. Unless `given_cores` by row are null, they replace those of `core_rank`.
  Boruvka(const Index& index, std::size_t core_rank, const double* given_cores, double reach,
          Strategy strategy, Runtime& runtime);

  // Returns the edges that it took, in no order.
  std::vector<Edge> run();

  double core(Slot slot) const { return cores_[slot]; }
  Slot component(Slot slot) const { return labels_[slot]; }
  // With a finite reach: the nearest core row within it, or the slot itself if there is none, or
  // nothing if its list is too short to tell.
  std::optional<Slot> nearest_core(Slot slot) const;

 private:
  static constexpr Slot kNone = UINT32_MAX;

  struct Link {
    double weight;
    Slot to;
  };
  struct Point {
    Link best;            // The least known edge to another component.
    std::uint8_t listed;  // How many of its list, from the first, may be in another component.
    bool is_exact;        // Whether `best` is its least such edge.
  };
  class Scout;

  void list_neighbours(std::size_t core_rank, const double* given_cores);
  void weigh_lists();
  Link least_listed(Slot slot);
  void join_listed();
  void start_round();
  void search(const std::vector<std::uint8_t>& chosen);
  void join_settled(std::vector<Edge>& edges);

  template <class Visit>
  void for_slots(const Visit& visit) {
    constexpr double kNanosecondsPerSlot = 3;
    runtime_.for_pieces(n_, kNanosecondsPerSlot, [&](std::size_t begin, std::size_t end) {
      for (auto slot = static_cast<Slot>(begin); slot < end; ++slot) visit(slot);
    });
  }

  double weight_of(Slot from, Slot to, double distance) const {
    return std::max({distance, cores_[from], cores_[to]});
  }
  bool is_less(const Link& a, const Link& b) const {
    return a.weight < b.weight ||
           (a.weight == b.weight && a.to != kNone && (b.to == kNone || rows_[a.to] < rows_[b.to]));
  }
  double bound(Slot slot) const { return bounds_[labels_[slot]].load(std::memory_order_relaxed); }
  void offer(Slot slot, const Link& link);
  // Whether it could have an edge that beats its component's.
  bool is_in_doubt(Slot slot) const {
    return lowers_[slot] <= bound(slot) && !(has_links_[slot] && points_[slot].is_exact);
  }

  const Index& index_;
  const Row* rows_;
  std::size_t n_;
  std::size_t listed_;
  double reach_;
  Strategy strategy_;
  Runtime& runtime_;
  Buffer<double> cores_;
  Buffer<double> weights_;  // `listed_` for each slot: distances at first.
  Buffer<Slot> neighbours_;
  Buffer<Point> points_;
  // Apart from the points, since the later rounds read little else of most slots.
  Buffer<double> lowers_;   // No edge to another component, but those listed, weighs less.
  Buffer<bool> has_links_;  // False once it knows of no edge to another component.
  Components components_;
  std::vector<Slot> labels_;
  std::vector<Slot> roots_;                  // Of the components that may still have an edge.
  std::vector<std::atomic<double>> bounds_;  // By label: the weight of its least known edge.
  std::vector<std::atomic<Slot>> least_;     // By label: the slot that has that edge.
  std::vector<std::atomic<bool>> in_doubt_;  // By label.
};

}  // namespace nearstat
