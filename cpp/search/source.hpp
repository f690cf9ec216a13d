// Rows that are not searched by one k-d tree: sparse rows, bit rows, given distances, several
// trees.
//
// An Index over a Source has no coordinates, and each row's slot is the row itself. Search asks the
// source for its searchers, so every reducer and mask works on it unchanged.
#pragma once

#include <cstdint>

#include "search/strategy.hpp"

namespace nearstat {

// Rows in the form that one kind of source takes as queries.
class Rows {
 public:
  Rows(std::size_t count, std::size_t width) : size(count), dimension(width) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  virtual ~Rows() = default;

  const std::size_t size;
  const std::size_t dimension;
};

// One search, as a source sees it when it plans.
struct Task {
  std::size_t k;  // Zero for the rows within a radius.
  std::size_t query_count;
  bool has_extremes;  // Among dense queries.
  Strategy forced;
  const Probes& probes;
  Runtime& runtime;
};

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual std::size_t size() const = 0;
  virtual std::size_t dimension() const = 0;
  virtual std::size_t bytes() const = 0;

  // Whether it takes these queries. Null stands for dense points.
  virtual bool accepts(const Rows* queries) const = 0;
  // Its own rows as queries: these, or if they are null, the points that `copy_point` gives.
  virtual const Rows* own_rows() const = 0;
  virtual void copy_point(Row /*row*/, double* /*point*/) const {
    throw std::invalid_argument("These rows cannot be their own queries.");
  }

  // Sets the plan's `make`, `batch_size` and cost. `index` is the one over this source.
  virtual Plan plan(const Index& index, const Task& task) const = 0;
};

inline void copy_own_point(const Index& index, Slot slot, double* point) {
  index.source() == nullptr ? index.copy_point(slot, point)
                            : index.source()->copy_point(slot, point);
}

// The nearest of the rows that are offered to it, which must come in ascending order.
class NearestRows {
 public:
  static constexpr std::size_t kAll = SIZE_MAX / 4;

  // For at most k rows, within the closed radius, that the mask does not hide.
  void reset(std::size_t k, double radius, const Mask* mask);

  // No row further than this can still be among them.
  double limit() const { return limit_; }
  void offer(double distance, Row row) {
    if (distance > limit_ || (mask_ != nullptr && mask_->hides(row))) return;
    found_.push_back({distance, row, row});
    if (found_.size() >= trim_at_) trim();
  }
  // In rank order.
  void write(NeighbourList& list);

 private:
  void trim();

  std::vector<Neighbour> found_;
  const Mask* mask_ = nullptr;
  std::size_t k_ = 0;
  std::size_t trim_at_ = 0;
  double limit_ = kInfinity;
};

// Answers every kind of request from `nearest_within`.
class ListSearcher : public Searcher {
 public:
  using Searcher::Searcher;

  void nearest(std::size_t i, std::size_t k, NeighbourList& found) final {
    nearest_within(i, k, kInfinity, found);
  }
  void nearest_within(std::size_t i, std::size_t k, double radius,
                      NeighbourList& found) override = 0;
  void ball(std::size_t i, std::size_t k, std::size_t rung, Ball& ball) final;
  void ring(std::size_t i, double inner, double outer, Ball& ball) override;
  void within(std::size_t i, double radius, NeighbourList& found) final {
    nearest_within(i, NearestRows::kAll, radius, found);
  }
  void within(std::size_t i, double radius, NeighbourList& found,
              std::vector<Copies>& copies) final {
    copies.clear();
    within(i, radius, found);
  }

 private:
  NeighbourList list_;
};

}  // namespace nearstat
