#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace nearstat {

// Makes the calling thread able to throw when memory has run out.
//
// In a library that is loaded at run time, a thread's record of its exceptions is allocated on
// first use, and the C library aborts if that fails. The first use is typically a std::bad_alloc.
void prepare_to_throw();

// The helper threads of one loop. Each runs `work` once, which must not throw.
class Crew {
 public:
  // Starts as many of `size` threads as the system allows, perhaps none.
  Crew(std::size_t size, std::function<void()> work);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  // Returns whether all have finished.
  bool wait_for(std::chrono::milliseconds patience);

 private:
  bool add_helper(bool in_turn);
  void prepare_in_turn();

  std::function<void()> work_;
  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // Under a cap on memory, helpers allocate nothing until all are prepared, or one could take
  // another's headroom.
  std::size_t permitted_ = 0;
  std::size_t prepared_ = 0;
  bool started_ = false;
  std::size_t finished_ = 0;
};

}  // namespace nearstat
