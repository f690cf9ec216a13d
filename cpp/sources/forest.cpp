#include "sources/forest.hpp"

#include <algorithm>
#include <utility>

#include "sources/part.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kWordBits = 64;

class ForestSearcher final : public ListSearcher {
 public:
  ForestSearcher(const Index& index, const std::vector<Part>& parts, const std::vector<Plan>& plans,
                 Runtime& runtime)
      : ListSearcher(index, runtime) {
    Row first = 0;
    for (std::size_t p = 0; p < parts.size(); ++p) {
      trees_.push_back(
          {parts[p], first, {*parts[p].index, plans[p], parts[p].removed != nullptr, runtime}});
      first += static_cast<Row>(parts[p].index->size());
    }
  }

  void start(const Batch& batch, std::size_t k) override {
    if (batch.masks != nullptr) throw std::invalid_argument("A forest takes no masks.");
    Searcher::start(batch, k);
    for (Tree& tree : trees_) tree.searcher.start(batch, k);
  }

  // Earlier parts have the lower rows and win ties, so a later part need only beat the k-th so far.
  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    merged_.clear();
    for (Tree& tree : trees_) {
      if (radius < 0) break;
      search(tree, i, k, radius);
      if (list_.size() == 0) continue;
      earlier_.swap(merged_);
      merged_.resize(earlier_.size() + list_.size());
      std::merge(earlier_.begin(), earlier_.end(), list_.view().begin(), list_.view().end(),
                 merged_.begin());
      if (merged_.size() < k) continue;
      merged_.resize(k);
      radius = just_below(merged_.back().distance);
    }
    std::copy(merged_.begin(), merged_.end(), found.reset(merged_.size()));
  }

 private:
  struct Tree {
    Part part;
    Row first;
    PartSearcher searcher;
  };

  void search(Tree& tree, std::size_t i, std::size_t k, double radius) {
    const std::uint64_t* removed = tree.part.removed;
    const std::size_t wasted = tree.searcher.search(i, k, radius, list_, [=](const Neighbour& one) {
      return removed != nullptr && (removed[one.row / kWordBits] >> one.row % kWordBits & 1) != 0;
    });
    if (wasted > 0) *tree.part.wasted += wasted;
    Neighbour* list = list_.data();
    for (std::size_t at = 0; at < list_.size(); ++at) list[at].slot = list[at].row += tree.first;
  }

  std::vector<Tree> trees_;
  NeighbourList list_;
  std::vector<Neighbour> earlier_;
  std::vector<Neighbour> merged_;
};

class Forest final : public Source {
 public:
  explicit Forest(std::vector<Part> parts) : parts_(std::move(parts)) {
    if (parts_.empty()) throw std::invalid_argument("A forest needs a part.");
    for (const Part& part : parts_) {
      if (part.index->dimension() != dimension())
        throw std::invalid_argument("The parts differ in their columns.");
      size_ += part.index->size();
    }
  }

  std::size_t size() const override { return size_; }
  std::size_t dimension() const override { return parts_[0].index->dimension(); }
  std::size_t bytes() const override { return 0; }
  bool accepts(const Rows* queries) const override {
    return std::all_of(parts_.begin(), parts_.end(), [=](const Part& part) {
      return part.index->source() == nullptr ? queries == nullptr
                                             : part.index->source()->accepts(queries);
    });
  }
  const Rows* own_rows() const override { return nullptr; }

  Plan plan(const Index& index, const Task& task) const override {
    Plan whole;
    std::vector<Plan> plans;
    for (const Part& part : parts_) {
      plans.push_back(plan_for_part(*part.index, task));
      whole.query_nanoseconds += plans.back().query_nanoseconds;
    }
    whole.batch_size = plans[0].batch_size;
    whole.make = [this, &index, plans](Runtime& runtime) {
      return std::make_unique<ForestSearcher>(index, parts_, plans, runtime);
    };
    return whole;
  }

 private:
  std::vector<Part> parts_;
  std::size_t size_ = 0;
};

}  // namespace

std::shared_ptr<Source> make_forest(std::vector<Part> parts) {
  return std::make_shared<Forest>(std::move(parts));
}

}  // namespace nearstat
