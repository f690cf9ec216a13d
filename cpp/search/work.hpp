#pragma once

#include <cstdint>

#include "runtime/runtime.hpp"

namespace nearstat {

// One thread's count of its work, in units of about one vector operation on one axis.
class Work {
 public:
  explicit Work(Runtime& runtime) : runtime_(runtime) {}

  void add(std::size_t amount) { done_ += amount; }
  // Also polls now and then, and so may throw.
  void spend(std::size_t amount) {
    done_ += amount;
    if (done_ < next_checkpoint_) return;
    next_checkpoint_ = done_ + kBetweenCheckpoints;
    runtime_.checkpoint();
  }
  std::size_t done() const { return done_; }

  // For probing: once this much is done in all, a tree search gives up and finds too few.
  void set_limit(std::size_t limit) { limit_ = limit; }
  bool is_over_limit() const { return done_ > limit_; }

 private:
  static constexpr std::size_t kBetweenCheckpoints = 1U << 19;  // About a millisecond.

  Runtime& runtime_;
  std::size_t done_ = 0;
  std::size_t limit_ = SIZE_MAX;
  std::size_t next_checkpoint_ = kBetweenCheckpoints;
};

}  // namespace nearstat
