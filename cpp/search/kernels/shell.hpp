// Traversals that take whole subtrees where they can, and scan only the leaves on a sphere.
#pragma once

#include "search/kernels/collector.hpp"
#include "search/kernels/forecast.hpp"

namespace nearstat::NEARSTAT_TARGET {

template <class Geometry>
class ShellWalk {
 public:
  explicit ShellWalk(Workshop& shop)
      : shop_(shop), index_(shop.index), geometry_(shop.index, shop.wide) {}

  // Brackets the k-th distance of query i, and selects within the shell between the two ends. The
  // ends lie between distances' keys, so ties fall on one side together. Returns false if it cannot
  // bracket.
  bool bracket(const Batch& batch, std::size_t i, std::size_t k, const Forecast& forecast,
               Collector& shell, Ball& ball) {
    if (i == 0 || !forecast.is_usable()) return false;
    const KeyScale scale = shop_.scale;
    // The k-th distance of a norm changes by no more than the query moves.
    const double step =
        scale.distance(geometry_.between(batch[i - 1], batch[i])) / forecast.radius();
    const bool bounded = batch.masks == nullptr && scale.kind() != KeyScale::Kind::half;
    double margin = bounded ? std::min(forecast.margin(), step + 0x1p-20) : forecast.margin();
    double inner = forecast.radius() * (1 - margin);
    double outer = forecast.radius() * (1 + margin);
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      shell.reset(k, kInfinity, batch.mask(i));
      const bool done = split(batch[i], scale.last_key(inner), scale.last_key(outer),
                              16 * k + 64 * index_.leaf_size(), ball, shell);
      finish(batch.mask(i), ball);
      const std::size_t reached = ball.size + shell.size();
      if (!done || reached == 0) return false;
      if (ball.size < k && k <= reached) {
        shell.set_k(k - ball.size);
        shell.complete(ball);
        return true;
      }
      // The count at the end that missed tells where to look, to within part of the correction.
      const bool too_large = ball.size >= k;
      const double ratio = radius_ratio(too_large ? ball.size : reached, k, geometry_.dimension());
      margin = std::min(0.5, std::max(2 * margin, std::abs(ratio - 1) / 3));
      if (too_large) {
        outer = inner * std::min(1.0, ratio * (1 + margin));
        inner *= ratio * (1 - margin);
      } else {
        inner = outer * std::max(1.0, ratio * (1 - margin));
        outer *= ratio * (1 + margin);
      }
    }
    return false;
  }

  // Puts the points with key in (inner, outer] in `ball`.
  void ring(const double* query, const Mask* mask, double inner, double outer, Ball& ball) {
    start(ball);
    descend(0, query, inner, outer, outer, SIZE_MAX, ball);
    for (const Ball::Run run : copies_) {
      const double key = geometry_.point(run.begin, query);
      if (key > inner && key <= outer) ball.add_run(run.begin, run.end);
    }
    Ball::PartBlock* kept = blocks_.data();
    for (std::size_t i = 0; i < block_count_; ++i) {
      const Ball::PartBlock part = blocks_[i];
      const Lanes keys = geometry_.points(part.block, query, outer);
      const unsigned inside = at_most(keys, all(outer)) & ~at_most(keys, all(inner)) & part.lanes;
      *kept = {part.block, inside};
      kept += inside != 0 ? 1 : 0;
      ball.size += count_bits(inside);
    }
    ball.blocks.assign(blocks_.data(), kept);
    finish(mask, ball);
  }

 private:
  static constexpr int kAttempts = 5;

  // Puts the points with key <= inner in `ball`, and those in (inner, outer] in `shell`. Gives up,
  // and returns false, if the shell grows past `most`.
  bool split(const double* query, double inner, double outer, std::size_t most, Ball& ball,
             Collector& shell) {
    start(ball);
    if (!descend(0, query, -1, inner, outer, most, ball)) return false;
    for (const Ball::Run run : copies_) {
      const double key = geometry_.point(run.begin, query);
      if (key <= inner) {
        ball.add_run(run.begin, run.end);
      } else if (key <= outer) {
        shell.add_copies(key, run);
      }
    }
    const Geometry geometry = geometry_;
    auto cursor = shell.open(block_count_ * kLanes);
    Ball::PartBlock* parts = blocks_.data();
    Ball::PartBlock* kept = parts;
    std::size_t inside_count = 0;
    for (const Ball::PartBlock* end = parts + block_count_; parts != end; ++parts) {
      const Ball::PartBlock part = *parts;
      const Lanes keys = geometry.points(part.block, query, outer);
      const unsigned inside = at_most(keys, all(inner)) & part.lanes;
      cursor.add((at_most(keys, all(outer)) & part.lanes) ^ inside, keys, part.block);
      *kept = {part.block, inside};
      kept += inside != 0 ? 1 : 0;
      inside_count += count_bits(inside);
    }
    shell.close(cursor);
    ball.blocks.assign(blocks_.data(), kept);
    ball.size += inside_count;
    return true;
  }

  void finish(const Mask* mask, Ball& ball) {
    if (mask != nullptr) mask->remove_from(ball, shop_.runs);
    shop_.work.spend((block_count_ + 16) * (geometry_.dimension() + 4));
  }

  void start(Ball& ball) {
    ball.clear();
    copies_.clear();
    block_count_ = 0;
  }

  // Subtrees with all keys in (hole, inner] go to the ball. The other leaves that may have a key in
  // (hole, outer] are listed, so that one flat loop can scan them.
  bool descend(std::size_t id, const double* query, double hole, double inner, double outer,
               std::size_t most, Ball& ball) {
    const Node& node = index_.node(id);
    const Lanes near = geometry_.near(id, query, outer);
    const Lanes far = geometry_.far(id, query, inner);
    const unsigned reached =
        at_most(near, all(outer)) & ~at_most(far, all(hole)) & lanes_below(node.count);
    const unsigned whole = at_most(far, all(inner)) & ~at_most(near, all(hole)) & reached;

    // Neighbouring lanes make one run, from a rising edge of the bits to a falling one.
    for (unsigned edges = whole ^ (whole << 1); edges != 0;) {
      const Slot begin = node.start[first_lane(edges)];
      edges &= edges - 1;
      ball.add_run(begin, node.start[first_lane(edges)]);
      edges &= edges - 1;
    }
    const unsigned crossed = reached ^ whole;
    const unsigned leaves = crossed & node.leaves;
    for (unsigned edges = leaves ^ (leaves << 1); edges != 0;) {
      const Slot begin = node.start[first_lane(edges)];
      edges &= edges - 1;
      list_blocks(begin, node.start[first_lane(edges)]);
      edges &= edges - 1;
    }
    if (block_count_ > most / kLanes) return false;
    for (unsigned rest = crossed ^ leaves; rest != 0; rest &= rest - 1) {
      const unsigned lane = first_lane(rest);
      if (node.is_copies(lane)) {
        copies_.push_back({node.start[lane], node.start[lane + 1]});
      } else if (!descend(node.child[lane], query, hole, inner, outer, most, ball)) {
        return false;
      }
    }
    return true;
  }

  // Writes in batches of a fixed size, which the branch predictor can follow.
  NEARSTAT_INLINE void list_blocks(Slot begin, Slot end) {
    constexpr std::uint32_t kBatch = 16;
    const auto first = static_cast<std::uint32_t>(begin / kLanes);
    const auto count = static_cast<std::uint32_t>((end - 1) / kLanes - first + 1);
    if (block_count_ + count + kBatch > blocks_.size()) {
      blocks_.resize(2 * (block_count_ + count + kBatch));
    }
    Ball::PartBlock* parts = blocks_.data() + block_count_;
    for (std::uint32_t done = 0; done < count; done += kBatch) {
      for (std::uint32_t i = 0; i < kBatch; ++i)
        parts[std::size_t{done} + i] = {first + done + i, kAllLanes};
    }
    const unsigned head = lanes_from(begin % kLanes);
    const unsigned tail = lanes_below((end - 1) % kLanes + 1);
    parts[0].lanes = head;
    parts[count - 1].lanes = count == 1 ? head & tail : tail;
    block_count_ += count;
  }

  Workshop& shop_;
  const Index& index_;
  Geometry geometry_;
  std::vector<Ball::PartBlock> blocks_;
  std::size_t block_count_ = 0;
  std::vector<Ball::Run> copies_;
};

}  // namespace nearstat::NEARSTAT_TARGET
