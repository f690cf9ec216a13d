#include "sources/zero_rows.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "sources/part.hpp"

namespace nearstat {
namespace {

bool is_zero(const double* point, std::size_t d) {
  return std::all_of(point, point + d, [](double x) { return x == 0; });
}

// Every row is at distance 1, so the lowest rows are the nearest.
class EquallyFar final : public ListSearcher {
 public:
  using ListSearcher::ListSearcher;

  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    if (slots_.empty()) {
      slots_.resize(index_.size());
      for (Slot slot = 0; slot < slots_.size(); ++slot) slots_[index_.rows()[slot]] = slot;
    }
    const std::size_t most = radius < 1 ? 0 : std::min(k, slots_.size());
    Neighbour* list = found.reset(most);
    std::size_t count = 0;
    for (Row row = 0; row < slots_.size() && count < most; ++row) {
      if (batch_.mask(i) == nullptr || !batch_.mask(i)->hides(slots_[row]))
        list[count++] = {1, row, slots_[row]};
      work_.spend(1);
    }
    found.truncate(count);
  }

 private:
  std::vector<Slot> slots_;
};

class ZeroQueries final : public Searcher {
 public:
  ZeroQueries(const Index& index, std::unique_ptr<Searcher> others, Runtime& runtime)
      : Searcher(index, runtime), zeros_(index, runtime), others_(std::move(others)) {}

  void start(const Batch& batch, std::size_t k) override {
    Searcher::start(batch, k);
    zeros_.start(batch, k);
    others_->start(batch, k);
  }
  void nearest(std::size_t i, std::size_t k, NeighbourList& found) override {
    of(i).nearest(i, k, found);
  }
  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    of(i).nearest_within(i, k, radius, found);
  }
  void ball(std::size_t i, std::size_t k, std::size_t rung, Ball& ball) override {
    of(i).ball(i, k, rung, ball);
  }
  void ring(std::size_t i, double inner, double outer, Ball& ball) override {
    of(i).ring(i, inner, outer, ball);
  }
  void within(std::size_t i, double radius, NeighbourList& found) override {
    of(i).within(i, radius, found);
  }
  void within(std::size_t i, double radius, NeighbourList& found,
              std::vector<Copies>& copies) override {
    of(i).within(i, radius, found, copies);
  }

 private:
  Searcher& of(std::size_t i) { return is_zero(batch_[i], batch_.columns) ? zeros_ : *others_; }

  EquallyFar zeros_;
  std::unique_ptr<Searcher> others_;
};

class WithZeroRows final : public Source {
 public:
  WithZeroRows(const Matrix& directions, Runtime& runtime)
      : slots(directions.rows, kNoSlot), dimension_(directions.columns) {
    std::vector<double> kept;
    for (Row row = 0; row < directions.rows; ++row) {
      const bool has_direction = !is_zero(directions[row], dimension_);
      (has_direction ? others : zeros).push_back(row);
      if (has_direction) kept.insert(kept.end(), directions[row], directions[row + 1]);
      if (row % 1024 == 0) runtime.checkpoint();
    }
    if (others.empty()) return;
    tree = std::make_unique<Index>(Points(kept.data(), others.size(), dimension_),
                                   Space(Space::Kind::cosine), runtime);
    for (Slot slot = 0; slot < others.size(); ++slot) slots[others[tree->rows()[slot]]] = slot;
  }

  std::size_t size() const override { return slots.size(); }
  std::size_t dimension() const override { return dimension_; }
  std::size_t bytes() const override {
    return 2 * size() * sizeof(Row) + (tree ? tree->bytes() : 0);
  }
  bool accepts(const Rows* queries) const override { return queries == nullptr; }
  const Rows* own_rows() const override { return nullptr; }
  void copy_point(Row row, double* point) const override {
    if (slots[row] != kNoSlot) return tree->copy_point(slots[row], point);
    std::fill_n(point, dimension_, 0.0);
  }
  Plan plan(const Index& index, const Task& task) const override;

  static constexpr Slot kNoSlot = UINT32_MAX;

  std::unique_ptr<Index> tree;
  std::vector<Row> others;  // The rows of the tree.
  std::vector<Row> zeros;
  std::vector<Slot> slots;  // Each row's in the tree.

 private:
  std::size_t dimension_;
};

class AmongZeroRows final : public ListSearcher {
 public:
  AmongZeroRows(const Index& index, const WithZeroRows& source, const Plan& plan, Runtime& runtime)
      : ListSearcher(index, runtime), source_(source) {
    if (source.tree) tree_.emplace(*source.tree, plan, false, runtime);
  }

  void start(const Batch& batch, std::size_t k) override {
    Searcher::start(batch, k);
    if (tree_) tree_->start(batch, k);
  }

  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    const Mask* mask = batch_.mask(i);
    const auto is_hidden = [=](Row row) { return mask != nullptr && mask->hides(row); };
    list_.reset(0);
    if (tree_) {
      tree_->search(i, k, radius, list_,
                    [&](const Neighbour& one) { return is_hidden(source_.others[one.row]); });
    }
    Neighbour* list = list_.data();
    for (std::size_t at = 0; at < list_.size(); ++at)
      list[at].slot = list[at].row = source_.others[list[at].row];
    zeros_.clear();
    for (const Row row : source_.zeros) {
      if (radius < 1 || zeros_.size() == k) break;
      if (!is_hidden(row)) zeros_.push_back({1, row, row});
    }
    std::merge(zeros_.begin(), zeros_.end(), list_.view().begin(), list_.view().end(),
               found.reset(zeros_.size() + list_.size()));
    found.keep_nearest(k, radius);
  }

 private:
  const WithZeroRows& source_;
  std::optional<PartSearcher> tree_;
  NeighbourList list_;
  std::vector<Neighbour> zeros_;
};

Plan WithZeroRows::plan(const Index& index, const Task& task) const {
  const Plan inner = tree ? plan_for_part(*tree, task) : Plan();
  Plan whole;
  whole.batch_size = std::max<std::size_t>(inner.batch_size, 1);
  whole.query_nanoseconds = inner.query_nanoseconds;
  whole.make = [this, &index, inner](Runtime& runtime) {
    return allowing_zero_queries(
        index, std::make_unique<AmongZeroRows>(index, *this, inner, runtime), runtime);
  };
  return whole;
}

}  // namespace

std::shared_ptr<Source> make_source_with_zero_rows(const Matrix& directions, Runtime& runtime) {
  return std::make_shared<WithZeroRows>(directions, runtime);
}

std::unique_ptr<Searcher> allowing_zero_queries(const Index& index,
                                                std::unique_ptr<Searcher> searcher,
                                                Runtime& runtime) {
  return std::make_unique<ZeroQueries>(index, std::move(searcher), runtime);
}

}  // namespace nearstat
