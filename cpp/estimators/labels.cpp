#include "estimators/labels.hpp"

#include <numeric>
#include <stdexcept>
#include <utility>

namespace nearstat {
namespace {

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

Labels::Labels(const std::int64_t* codes, const Row* rows, std::size_t count, std::size_t classes,
               std::shared_ptr<const RowWeights> weights, Runtime& runtime)
    : classes_(classes), codes_(count), weights_(std::move(weights)) {
  if (weights_ && weights_->size != count)
    throw std::invalid_argument("There must be one weight a row.");
  runtime.for_pieces(count, 2, [&](std::size_t begin, std::size_t end) {
    for (std::size_t slot = begin; slot < end; ++slot) {
      const auto code = static_cast<std::size_t>(codes[rows == nullptr ? slot : rows[slot]]);
      if (code >= classes) throw std::invalid_argument("A class number is out of range.");
      codes_[slot] = static_cast<std::uint32_t>(code);
    }
  });
  if (classes > kFewClasses) {
    list_by_class(runtime);
  } else if (weights_) {
    for (std::size_t c = 0; c < classes; ++c) {
      const auto mass = [&](std::size_t slot) {
        return static_cast<double>(codes_[slot] == c) * weights_->plain[slot];
      };
      masses_.push_back(SumTree::of(count, mass, runtime));
    }
  } else {
    words_per_class_ = count / 64 + 1;
    words_.resize(words_per_class_ * classes);
    runtime.for_pieces(words_per_class_, 100, [&](std::size_t begin, std::size_t end) {
      for (std::size_t slot = 64 * begin; slot < std::min(64 * end, count); ++slot) {
        words_[codes_[slot] * words_per_class_ + slot / 64].members |= std::uint64_t{1}
                                                                       << (slot % 64);
      }
    });
    for (std::size_t i = 1; i < words_.size(); ++i) {
      words_[i].before = words_[i - 1].before + count_bits(words_[i - 1].members);
    }
  }
}

void Labels::list_by_class(Runtime& runtime) {
  class_starts_.resize(classes_ + 1);
  for (const std::uint32_t code : codes_) ++class_starts_[code];
  std::partial_sum(class_starts_.begin(), class_starts_.end(), class_starts_.begin());
  by_class_.resize(size());
  for (std::size_t slot = size(); slot-- > 0;) {
    by_class_[--class_starts_[codes_[slot]]] = static_cast<Slot>(slot);
  }
  if (!weights_) return;
  const auto mass = [&](std::size_t i) { return weights_->plain[by_class_[i]]; };
  masses_.push_back(SumTree::of(size(), mass, runtime));
}

double Labels::mass_by_search(std::uint32_t c, Ball::Run run) const {
  const auto position = [&](Slot slot) {
    const Slot* listed = by_class_.data();
    return static_cast<Slot>(
        std::lower_bound(listed + class_starts_[c], listed + class_starts_[c + 1], slot) - listed);
  };
  const Ball::Run members{position(run.begin), position(run.end)};
  return weights_ ? masses_[0].sum(members) : members.end - members.begin;
}

std::array<double, Labels::kFewClasses> Labels::masses_of_few(const Ball& ball) const {
  std::array<double, kFewClasses> masses{};
  if (weights_) {
    for (std::size_t c = 0; c < classes_; ++c) masses[c] = masses_[c].sum(ball);
    return masses;
  }
  std::array<std::uint32_t, kFewClasses> counts{};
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
  std::copy(counts.begin(), counts.end(), masses.begin());
  return masses;
}

}  // namespace nearstat
