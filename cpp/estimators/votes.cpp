#include "estimators/votes.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace nearstat {
namespace {

// With more classes than this, visiting the members is faster than a pass for each class.
constexpr std::size_t kFewClasses = 16;

// The portable build has no instruction for it, and the library's fallback is a call.
constexpr std::uint32_t count_bits(std::uint64_t bits) {
  bits -= bits >> 1 & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
  bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F;
  return static_cast<std::uint32_t>(bits * 0x0101010101010101 >> 56);
}

constexpr auto kBitsInByte = [] {
  std::array<std::uint8_t, 256> counts{};
  for (std::size_t byte = 0; byte < counts.size(); ++byte)
    counts[byte] = static_cast<std::uint8_t>(count_bits(byte));
  return counts;
}();

}  // namespace

Labels::Labels(const std::int64_t* codes, const Row* rows, std::size_t count, std::size_t classes)
    : classes_(classes), codes_(count) {
  for (std::size_t slot = 0; slot < size(); ++slot) {
    const auto code = static_cast<std::size_t>(codes[rows == nullptr ? slot : rows[slot]]);
    if (code >= classes) throw std::invalid_argument("A class number is out of range.");
    codes_[slot] = static_cast<std::uint32_t>(code);
  }
  if (classes > kFewClasses) return;
  words_per_class_ = size() / 64 + 1;
  words_.resize(words_per_class_ * classes);
  for (std::size_t slot = 0; slot < size(); ++slot) {
    words_[codes_[slot] * words_per_class_ + slot / 64].members |= std::uint64_t{1} << (slot % 64);
  }
  for (std::size_t i = 1; i < words_.size(); ++i) {
    words_[i].before = words_[i - 1].before + count_bits(words_[i - 1].members);
  }
}

void Labels::count(const Ball& ball, std::uint32_t* counts) const {
  std::fill_n(counts, classes_, 0U);
  if (words_.empty() || ball.size < 64 * (classes_ - 1)) {
    ball.for_each_slot([&](Slot slot) { ++counts[codes_[slot]]; });
    return;
  }
  auto rest = static_cast<std::uint32_t>(ball.size - ball.slots.size());
  for (std::size_t c = 0; c + 1 < classes_; ++c) {
    const Word* words = &words_[c * words_per_class_];
    const auto before = [&](Slot slot) {
      const Word& word = words[slot / 64];
      return word.before + count_bits(word.members & ((std::uint64_t{1} << (slot % 64)) - 1));
    };
    std::uint32_t count = 0;
    for (const Ball::Run run : ball.runs) count += before(run.end) - before(run.begin);
    for (const Ball::PartBlock part : ball.blocks) {
      count += kBitsInByte[words[part.block / 8].members >> (part.block % 8 * kLanes) & part.lanes];
    }
    counts[c] = count;
    rest -= count;
  }
  counts[classes_ - 1] = rest;
  for (const Slot slot : ball.slots) ++counts[codes_[slot]];
}

Ballot::Ballot(const Labels& labels)
    : labels_(&labels),
      counts_(labels.classes()),
      votes_(labels.classes()),
      lost_(labels.classes()) {}

std::uint32_t Ballot::hold(const Ball& ball) {
  labels_->count(ball, counts_.data());
  std::copy(counts_.begin(), counts_.end(), votes_.begin());
  return static_cast<std::uint32_t>(std::max_element(counts_.begin(), counts_.end()) -
                                    counts_.begin());
}

// Sums carry their rounding errors along, so they are as exact as the weights themselves. Votes
// that then differ only by the weights' own last bits are equal: 0.1 + 0.2 ties with 0.3.
std::uint32_t Ballot::hold(const Weighted& weighted) {
  std::fill(votes_.begin(), votes_.end(), 0.0);
  std::fill(lost_.begin(), lost_.end(), 0.0);
  double mass = 0;
  const auto add = [&](std::size_t c, double weight) {
    const double sum = votes_[c] + weight;
    const double taken = sum - votes_[c];
    lost_[c] += (votes_[c] - (sum - taken)) + (weight - taken);
    votes_[c] = sum;
    mass += std::abs(weight);
  };
  for (std::size_t i = 0; i < weighted.neighbours.size(); ++i) {
    add((*labels_)[weighted.neighbours[i].slot], weighted.weights[i]);
  }
  if (weighted.rim != nullptr) {
    labels_->count(*weighted.rim, counts_.data());
    for (std::size_t c = 0; c < votes_.size(); ++c) add(c, weighted.rim_weight * counts_[c]);
  }
  for (std::size_t c = 0; c < votes_.size(); ++c) votes_[c] += lost_[c];

  const double most = *std::max_element(votes_.begin(), votes_.end());
  const double tied = most - 0x1p-50 * mass;
  std::replace_if(votes_.begin(), votes_.end(), [&](double vote) { return vote >= tied; }, most);
  return static_cast<std::uint32_t>(std::max_element(votes_.begin(), votes_.end()) -
                                    votes_.begin());
}

void Ballot::write_shares(double* shares) const {
  const double total =
      sum_of(votes_.size(), [&](std::size_t c) { return std::max(votes_[c], 0.0); });
  for (std::size_t c = 0; c < votes_.size(); ++c) shares[c] = std::max(votes_[c], 0.0) / total;
}

void classify(Search& search, const Labels& labels, const WeightRule& rule, std::int64_t* winners,
              double* shares) {
  search.run(rule.request(), [&, weigh = Weigher(), ballot = Ballot(labels)](
                                 Query query, const Found& found) mutable {
    winners[query.id] =
        rule.is_plain() ? ballot.hold(found.balls[0]) : ballot.hold(weigh(rule, found));
    if (shares != nullptr) ballot.write_shares(shares + query.id * labels.classes());
  });
}

void classify_ranked(const Labels& labels, const WeightRule& rule, std::int64_t* winners,
                     double* shares) {
  Weigher weigh;
  Ballot ballot(labels);
  std::vector<Neighbour> ranked(rule.k);
  for (std::size_t query = 0; query < labels.size() / rule.k; ++query) {
    for (std::size_t i = 0; i < rule.k; ++i) ranked[i].slot = static_cast<Slot>(query * rule.k + i);
    winners[query] = ballot.hold(weigh(rule, {{ranked.data(), rule.k}}));
    if (shares != nullptr) ballot.write_shares(shares + query * labels.classes());
  }
}

}  // namespace nearstat
