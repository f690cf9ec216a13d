#include "runtime/runtime.hpp"

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#include "runtime/crew.hpp"

namespace nearstat {
namespace {

constexpr std::chrono::milliseconds kPollInterval{40};
// The least work for a thread: some three times what it costs to start and end one, or to hand a
// loop to one that has started.
constexpr double kNanosecondsPerThread = 8e4;
constexpr double kNanosecondsPerStartedThread = 2e4;
// Pieces are short enough that many threads end together, and at most this long.
constexpr double kLeastPieces = 128;
constexpr double kMostPieceNanoseconds = 1.5e5;

// Unwinds a thread after another one has recorded the real error.
struct Cancelled : std::exception {};

thread_local std::vector<RecordedLoop>* recorded_loops = nullptr;

}  // namespace

void record_loops(std::vector<RecordedLoop>* loops) { recorded_loops = loops; }

Runtime::Runtime(Host host) : host_(std::move(host)) {}

Runtime::Runtime(std::size_t threads) : threads_(threads) {}

Runtime::~Runtime() {
  if (crew_) KeptCrew::hand_on(std::move(crew_));
}

void Runtime::checkpoint() {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  if (!host_.poll || std::this_thread::get_id() != caller_) return;
  const auto now = std::chrono::steady_clock::now();
  if (last_poll_ == decltype(now){}) last_poll_ = now;
  if (now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  host_.poll(static_cast<double>(tasks_done_.load()) / static_cast<double>(task_count_));
}

void Runtime::expect(double nanoseconds) {
  if (!is_shared_) threads_repaid_ = std::max(threads_repaid_, nanoseconds / kNanosecondsPerThread);
}

std::size_t Runtime::threads_for(std::size_t count, double nanoseconds) {
  expect(nanoseconds);
  const double useful = std::min(
      {static_cast<double>(count), threads_repaid_, nanoseconds / kNanosecondsPerStartedThread});
  if (useful < 2) return 1;
  if (threads_ == 0) threads_ = host_.thread_count();
  return std::min(threads_, static_cast<std::size_t>(useful));
}

void Runtime::run_recorded(std::size_t count, std::size_t threads,
                           const std::function<Task()>& make_task) {
  auto last = std::chrono::steady_clock::now();
  const auto lap = [&] {
    const auto before = std::exchange(last, std::chrono::steady_clock::now());
    return std::chrono::duration<double>(last - before).count();
  };
  is_shared_ = true;
  const Task task = make_task();
  RecordedLoop loop{threads, lap(), {}};
  for (std::size_t i = 0; i < count; ++i) {
    task(i);
    loop.tasks.push_back(lap());
  }
  is_shared_ = false;
  recorded_loops->push_back(std::move(loop));
}

void Runtime::for_each_with_state(std::size_t count, double nanoseconds,
                                  const std::function<Task()>& make_task) {
  if (count == 0) return;
  if (is_shared_) {
    const Task task = make_task();
    for (std::size_t i = 0; i < count; ++i) {
      checkpoint();
      task(i);
    }
    return;
  }
  const std::size_t threads = threads_for(count, nanoseconds);
  if (threads > 1 && recorded_loops != nullptr) return run_recorded(count, threads, make_task);
  task_count_ = count;
  tasks_done_ = 0;

  std::atomic<std::size_t> next{0};
  std::mutex mutex;
  std::exception_ptr error;

  const auto guarded = [&](const auto& body) {
    try {
      body();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!error) error = std::current_exception();
      cancelled_ = true;
    }
  };
  const auto work = [&] {
    const Task task = make_task();
    for (std::size_t i = next++; i < count; i = next++) {
      checkpoint();
      task(i);
      ++tasks_done_;
    }
  };

  if (threads == 1) {
    guarded(work);
  } else {
    if (!crew_) crew_ = KeptCrew::take();
    const std::function<void()> help = [&] { guarded(work); };
    is_shared_ = true;
    guarded([&] {
      crew_->start(threads - 1, help);
      work();
      while (!crew_->finish_within(kPollInterval)) checkpoint();
    });
    while (!crew_->finish_within(kPollInterval)) continue;  // After an error.
    is_shared_ = false;
  }
  if (error) std::rethrow_exception(error);
}

void Runtime::for_each(std::size_t count, double nanoseconds, const Task& task) {
  for_each_with_state(count, nanoseconds, [&] { return Task(std::cref(task)); });
}

void Runtime::for_pieces(std::size_t count, double item_nanoseconds,
                         const std::function<void(std::size_t, std::size_t)>& task) {
  const double nanoseconds = static_cast<double>(count) * item_nanoseconds;
  const double length =
      std::clamp(nanoseconds / kLeastPieces, kNanosecondsPerStartedThread, kMostPieceNanoseconds);
  const auto piece = static_cast<std::size_t>(length / item_nanoseconds) + 1;
  if (count <= piece) {
    task(0, count);
    return;
  }
  for_each((count + piece - 1) / piece, nanoseconds,
           [&](std::size_t i) { task(i * piece, std::min(count, (i + 1) * piece)); });
}

}  // namespace nearstat
