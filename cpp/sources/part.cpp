#include "sources/part.hpp"

namespace nearstat {
namespace {

Plan plan_with_masks(const Index& part, const Task& task) {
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

}  // namespace

// The probes' masks describe the whole, and mean nothing in a part.
Plan plan_for_part(const Index& part, const Task& task) {
  const Probes unmasked = [&] {
    Batch batch = task.probes();
    batch.masks = nullptr;
    return batch;
  };
  return plan_with_masks(
      part, {task.k, task.query_count, task.has_extremes, task.forced, unmasked, task.runtime});
}

Plan plan_for_own_rows(const Index& index, const std::vector<Slot>& slots, const LeftOut& left_out,
                       Strategy forced, Runtime& runtime) {
  constexpr std::size_t kProbes = 16;
  constexpr std::size_t kFewNearest = 2;
  std::vector<double> points;
  std::vector<Mask> masks;
  const Probes probes = [&] {
    const std::size_t count = std::min(kProbes, slots.size());
    points.resize(count * index.dimension());
    masks.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      const Slot slot = slots[i * slots.size() / count];
      copy_own_point(index, slot, &points[i * index.dimension()]);
      masks[i] = left_out.mask_of_slot(slot);
    }
    return Batch{{points.data(), count, index.dimension()}, masks.data()};
  };
  Plan plan = plan_with_masks(index, {kFewNearest, slots.size(), false, forced, probes, runtime});
  // The other walks would list all that a mask hides.
  if (plan.strategy != Strategy::scan) plan.strategy = Strategy::tree;
  return plan;
}

Plan plan_for_one(const Plan& plan) {
  Plan alone;
  alone.make = plan.make;
  alone.rescales = plan.rescales;
  return alone;
}

void PartSearcher::search_again(std::size_t i, std::size_t k, double radius, NeighbourList& list) {
  if (!second_) second_ = make_searcher(part_, plan_for_one_, runtime_);
  Batch one{{batch_[i], 1, batch_.columns}};
  one.listed = batch_.listed;
  one.ids = batch_.listed == nullptr ? nullptr : batch_.ids + i;
  second_->start(one, k);
  second_->nearest_within(0, k, radius, list);
}

}  // namespace nearstat
