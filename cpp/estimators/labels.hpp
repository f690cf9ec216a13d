#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "estimators/sum_tree.hpp"

namespace nearstat {

// Class numbers in tree order, with what it takes for a whole subtree to vote at once.
class Labels {
 public:
  // `codes` has a number below `classes` for each row. `rows` has the row in each slot, or is null
  // if the two are the same. `weights` may be null.
  Labels(const std::int64_t* codes, const Row* rows, std::size_t count, std::size_t classes,
         std::shared_ptr<const RowWeights> weights, Runtime& runtime);

  std::size_t size() const { return codes_.size(); }
  std::size_t classes() const { return classes_; }
  const RowWeights* row_weights() const { return weights_.get(); }
  std::uint32_t operator[](Slot slot) const { return codes_[slot]; }

  // Calls add(class, mass), perhaps several times for a class, with the ball's members.
  template <class Add>
  void tally(const Ball& ball, const Add& add) const {
    const auto add_slot = [&](Slot slot) {
      add(codes_[slot], weights_ ? weights_->plain[slot] : 1);
    };
    if (ball.size < kSlotsPerClass * (classes_ - 1)) return ball.for_each_slot(add_slot);
    if (classes_ <= kFewClasses) {
      const std::array<double, kFewClasses> masses = masses_of_few(ball);
      for (std::uint32_t c = 0; c < classes_; ++c) add(c, masses[c]);
      return;
    }
    ball.for_each_loose_slot(add_slot);
    for (const Ball::Run run : ball.runs) {
      if (run.end - run.begin < kSlotsPerClass * classes_) {
        for (Slot slot = run.begin; slot < run.end; ++slot) add_slot(slot);
      } else {
        for (std::uint32_t c = 0; c < classes_; ++c) add(c, mass_by_search(c, run));
      }
    }
  }

 private:
  // Up to this many classes each have a table as long as the data. More share one sorted list.
  static constexpr std::size_t kFewClasses = 16;
  // Visiting this many members costs about as much as looking up one class.
  static constexpr std::size_t kSlotsPerClass = 32;

  // For one class and 64 slots: which are of that class, and how many bits earlier words hold.
  struct Word {
    std::uint64_t members;
    std::uint32_t before;
  };

  void list_by_class(Runtime& runtime);
  std::array<double, kFewClasses> masses_of_few(const Ball& ball) const;
  double mass_by_search(std::uint32_t c, Ball::Run run) const;

  std::size_t classes_;
  std::vector<std::uint32_t> codes_;
  std::shared_ptr<const RowWeights> weights_;
  std::vector<Word> words_;  // Of few classes with no weights, class by class.
  std::size_t words_per_class_ = 0;
  std::vector<Slot> by_class_;  // Of many classes: the slots, sorted by class.
  std::vector<Slot> class_starts_;
  // With weights: a tree by slot for each of few classes, or else one in the order of by_class_.
  std::vector<SumTree> masses_;
};

}  // namespace nearstat
