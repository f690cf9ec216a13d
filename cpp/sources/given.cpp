#include "sources/given.hpp"

#include <utility>

namespace nearstat {
namespace {

class GivenSearcher final : public ListSearcher {
 public:
  using ListSearcher::ListSearcher;

  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    nearest_.reset(k, radius, batch_.mask(i));
    work_.spend(static_cast<const GivenDistances&>(*batch_.listed).offer(batch_.ids[i], nearest_));
    nearest_.write(found);
  }

 private:
  NearestRows nearest_;
};

class GivenSource final : public Source {
 public:
  explicit GivenSource(std::shared_ptr<const GivenDistances> own) : own_(std::move(own)) {
    if (own_->size != own_->dimension) throw std::invalid_argument("The distances must be square.");
  }

  std::size_t size() const override { return own_->size; }
  std::size_t dimension() const override { return size(); }
  std::size_t bytes() const override { return 0; }
  bool accepts(const Rows* queries) const override {
    return dynamic_cast<const GivenDistances*>(queries) != nullptr;
  }
  const Rows* own_rows() const override { return own_.get(); }

  Plan plan(const Index& index, const Task& /*task*/) const override {
    Plan plan;
    plan.make = [&index](Runtime& runtime) {
      return std::make_unique<GivenSearcher>(index, runtime);
    };
    plan.batch_size = kLanes;
    plan.query_nanoseconds = static_cast<double>(size());
    return plan;
  }

 private:
  std::shared_ptr<const GivenDistances> own_;
};

}  // namespace

std::size_t GivenDistances::offer(std::size_t query, NearestRows& nearest) const {
  if (sparse_.starts == nullptr) {
    for (Row row = 0; row < dimension; ++row) nearest.offer(dense_[query][row], row);
    return dimension;
  }
  for (std::int64_t at = sparse_.starts[query]; at < sparse_.starts[query + 1]; ++at) {
    nearest.offer(sparse_.values[at], static_cast<Row>(sparse_.columns[at]));
  }
  return static_cast<std::size_t>(sparse_.starts[query + 1] - sparse_.starts[query]);
}

std::shared_ptr<Source> make_given_source(std::shared_ptr<const GivenDistances> own) {
  return std::make_shared<GivenSource>(std::move(own));
}

}  // namespace nearstat
