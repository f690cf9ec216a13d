#include "sources/part.hpp"

namespace nearstat {

Plan plan_for_part(const Index& part, const Task& task) {
  const Planner planner(part, LeftOut(), task.forced);
  const std::size_t k = std::min(task.k, part.size());
  // Rescaling never changes a distance that did not need it, so here it is decided once for all.
  const bool rescales =
      (part.source() != nullptr || part.space().sums_squares(part.dimension())) &&
      (task.has_extremes || part.extremes().any || part.space().always_rescales());
  Plan plan = k == 0 ? planner.plan_within(rescales, task.query_count, task.probes, task.runtime)
                     : planner.plan({k, {}}, rescales, task.query_count, task.probes, task.runtime);
  // Walks that serve a batch at once cannot use the bound that another part has given.
  if (task.forced == Strategy::automatic && plan.strategy == Strategy::lanes)
    plan.strategy = Strategy::tree;
  plan.batch_size = planner.batch_size(plan, std::max<std::size_t>(k, 1), task.query_count);
  return plan;
}

void PartSearcher::search_again(std::size_t i, std::size_t k, double radius, NeighbourList& list) {
  if (!second_) {
    Plan alone;
    alone.make = plan_.make;
    alone.rescales = plan_.rescales;
    second_ = make_searcher(part_, alone, runtime_);
  }
  Batch one{{batch_[i], 1, batch_.columns}};
  one.listed = batch_.listed;
  one.ids = batch_.listed == nullptr ? nullptr : batch_.ids + i;
  second_->start(one, k);
  second_->nearest_within(0, k, radius, list);
}

}  // namespace nearstat
