#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

namespace nearstat {

class Crew;

// What a loop would have shared among its threads, in seconds.
struct RecordedLoop {
  std::size_t threads;
  double setup;  // Of one thread.
  std::vector<double> tasks;
};

// For a model of more cores than the machine has. Until it is called with null, this thread runs
// every task of its loops by itself, and times them.
void record_loops(std::vector<RecordedLoop>* loops);

// The threads and the cancellation of one call into the core. Its threads end with it, or
// with the KeptCrew around it, so a forked child inherits no pool.
class Runtime {
 public:
  // What the core asks of its host, on the calling thread only.
  struct Host {
    // Asked at most once, and only by a loop that is worth a second thread.
    std::function<std::size_t()> thread_count;
    // Receives the share of the current loop that is done. Throws to cancel the call.
    std::function<void(double)> poll;
  };

  using Task = std::function<void(std::size_t)>;

  explicit Runtime(Host host);
  explicit Runtime(std::size_t threads = 1);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // Runs tasks 0..count-1. Each thread calls `make_task` once, so a task may own scratch memory.
  // `nanoseconds` is a rough total, which keeps small loops on the calling thread.
  void for_each_with_state(std::size_t count, double nanoseconds,
                           const std::function<Task()>& make_task);

  // The same for a task without state.
  void for_each(std::size_t count, double nanoseconds, const Task& task);

  // Runs task(begin, end) over 0..count-1 in pieces, for items of about `item_nanoseconds` each.
  void for_pieces(std::size_t count, double item_nanoseconds,
                  const std::function<void(std::size_t, std::size_t)>& task);

  // Throws if the call was cancelled. Any thread may call it, and long tasks must.
  void checkpoint();

  // Says that this much work is to come. Threads that it repays then take short loops too.
  void expect(double nanoseconds);

  // How many threads such a loop gets.
  std::size_t threads_for(std::size_t count, double nanoseconds);

 private:
  void run_recorded(std::size_t count, std::size_t threads, const std::function<Task()>& make_task);

  Host host_;
  std::size_t threads_ = 0;
  double threads_repaid_ = 0;  // By the longest loop so far, or by what is expected.
  std::thread::id caller_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point last_poll_;  // Set by the first checkpoint.
  std::atomic<bool> cancelled_{false};
  std::atomic<std::size_t> tasks_done_{0};
  std::size_t task_count_ = 1;
  std::unique_ptr<Crew> crew_;  // Made by the first loop that needs it.
  bool is_shared_ = false;      // Whether helpers are at work. A loop within their tasks gets none.
};

}  // namespace nearstat
