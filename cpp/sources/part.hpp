// Search in an index that is part of a source, which may not want all of its rows.
#pragma once

#include <algorithm>

#include "search/source.hpp"

namespace nearstat {

Plan plan_for_part(const Index& part, const Task& task);
// The same for the few nearest, under masks, to these slots of an index.
Plan plan_for_own_rows(const Index& index, const std::vector<Slot>& slots, const LeftOut& left_out,
                       Strategy forced, Runtime& runtime);
// For batches of one query.
Plan plan_for_one(const Plan& plan);

class PartSearcher {
 public:
  // If it `loses_rows`, it asks for a few more than k from the start.
  PartSearcher(const Index& part, const Plan& plan, bool loses_rows, Runtime& runtime)
      : part_(part),
        plan_for_one_(plan_for_one(plan)),
        loses_rows_(loses_rows),
        runtime_(runtime),
        searcher_(make_searcher(part, plan, runtime)) {}

  // The batch's masks are the source's to apply.
  void start(const Batch& batch, std::size_t k) {
    batch_ = batch;
    batch_.masks = nullptr;
    searcher_->start(batch_, first_try(k));
  }

  // Lists at least the k nearest wanted rows within the radius, or all of them. It asks for more
  // until it has enough, and returns how many rows it listed in vain.
  template <class IsUnwanted>
  std::size_t search(std::size_t i, std::size_t k, double radius, NeighbourList& list,
                     const IsUnwanted& is_unwanted) {
    std::size_t asked = first_try(k);
    if (k == NearestRows::kAll) {
      searcher_->within(i, radius, list);
    } else {
      searcher_->nearest_within(i, asked, radius, list);
    }
    for (std::size_t wasted = 0;; wasted += asked) {
      const std::size_t listed = list.size();
      list.remove_if(is_unwanted);
      if (list.size() >= k || listed < asked || asked == part_.size()) return wasted;
      asked = std::min(2 * asked, part_.size());
      search_again(i, asked, radius, list);
    }
  }

 private:
  std::size_t first_try(std::size_t k) const {
    return std::min(loses_rows_ ? k + k / 8 + 1 : k, part_.size());
  }
  // A searcher takes each query of a batch once, so this has its own, with a batch of one.
  void search_again(std::size_t i, std::size_t k, double radius, NeighbourList& list);

  const Index& part_;
  Plan plan_for_one_;
  bool loses_rows_;
  Runtime& runtime_;
  Batch batch_;
  std::unique_ptr<Searcher> searcher_;
  std::unique_ptr<Searcher> second_;
};

}  // namespace nearstat
