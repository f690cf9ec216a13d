#pragma once

#include "estimators/weights.hpp"

namespace nearstat {

// Class numbers in tree order. A few classes also get running counts, so that a whole subtree votes
// at once.
class Labels {
 public:
  // `codes` has a number below `classes` for each row. `rows` has the row in each slot, or is null
  // if the two are the same.
  Labels(const std::int64_t* codes, const Row* rows, std::size_t count, std::size_t classes);

  std::size_t size() const { return codes_.size(); }
  std::size_t classes() const { return classes_; }
  std::uint32_t operator[](Slot slot) const { return codes_[slot]; }

  // Writes how many members of the ball each class has.
  void count(const Ball& ball, std::uint32_t* counts) const;

 private:
  // For one class and 64 slots: which are of that class, and how many bits earlier words hold.
  struct Word {
    std::uint64_t members;
    std::uint32_t before;
  };

  std::size_t classes_;
  std::vector<std::uint32_t> codes_;
  std::vector<Word> words_;  // Class by class.
  std::size_t words_per_class_ = 0;
};

// Counts one query's votes after another. The heaviest class wins, and the first of equals.
class Ballot {
 public:
  explicit Ballot(const Labels& labels);

  std::uint32_t hold(const Ball& ball);
  std::uint32_t hold(const Weighted& weighted);

  // Of the last vote. Negative weights can leave a class below zero; it then gets no share.
  void write_shares(double* shares) const;

 private:
  const Labels* labels_;
  std::vector<std::uint32_t> counts_;
  std::vector<double> votes_;
  std::vector<double> lost_;
};

// The nearest neighbour rule (Biau and Devroye, section 17.4). `shares` may be null.
void classify(Search& search, const Labels& labels, const WeightRule& rule, std::int64_t* winners,
              double* shares);

// The same for neighbours that were found elsewhere: `labels` has those of each query in turn, k at
// a time and in rank order. The rule must depend on ranks alone.
void classify_ranked(const Labels& labels, const WeightRule& rule, std::int64_t* winners,
                     double* shares);

}  // namespace nearstat
