#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace nearstat {

// Makes the calling thread able to throw when memory has run out.
//
// In a library that is loaded at run time, a thread's record of its exceptions is allocated on
// first use, and the C library aborts if that fails. The first use is typically a std::bad_alloc.
void prepare_to_throw();

// Helper threads, which sleep between one loop and the next.
class Crew {
 public:
  Crew() = default;
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew();

  // Offers `work`, which must not throw, to `size` helpers, or to as many as the system allows.
  // It must last until `finish_within` has returned true.
  void start(std::size_t size, const std::function<void()>& work);
  // Withdraws the offer from helpers that have not yet woken. Returns whether the others are done.
  bool finish_within(std::chrono::milliseconds patience);

 private:
  void grow(std::size_t size);
  bool add_helper();
  void serve();

  std::vector<std::thread> helpers_;
  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable reported_;
  const std::function<void()>* work_ = nullptr;
  // These change only under the mutex, but a thread that waits awake reads them without it.
  std::atomic<std::size_t> offers_{0};
  std::atomic<std::size_t> working_{0};
  std::atomic<bool> is_dismissed_{false};
  // Under a cap on memory, helpers make their first allocation in turn, or one could take another's
  // headroom.
  bool takes_turns_ = false;
  std::size_t permitted_ = 0;
  std::size_t prepared_ = 0;
};

// Between `open` and `close`, this thread's calls into the core hand their crew on from one to the
// next, and so start their helpers only once. An inner one does nothing.
class KeptCrew {
 public:
  void open();
  void close();

  // The crew that is kept and not in use, or else a new one.
  static std::unique_ptr<Crew> take();
  // Ends it, unless it is to be kept.
  static void hand_on(std::unique_ptr<Crew> crew);
  // For a forked child, which has none of its threads.
  static void forget();

 private:
  bool is_outermost_ = false;
};

}  // namespace nearstat
