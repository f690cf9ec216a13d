#include "runtime/crew.hpp"

#include <exception>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace nearstat {
namespace {

// Address space that is held while a thread's stack is mapped, and then given back for the thread's
// first allocations. Only Linux allocates thread-local data late.
class Headroom {
 public:
  Headroom(const Headroom&) = delete;
  Headroom& operator=(const Headroom&) = delete;
#ifdef __linux__
  Headroom()
      : start_(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  ~Headroom() {
    if (is_held()) munmap(start_, kBytes);
  }
  bool is_held() const { return start_ != MAP_FAILED; }

 private:
  // Twice the most that malloc asks of the system to serve a small request.
  static constexpr std::size_t kBytes = std::size_t{2} << 20;
  void* start_;
#else
  Headroom() = default;
  bool is_held() const { return true; }
#endif
};

}  // namespace

void prepare_to_throw() {
  // The function is declared pure, so its result must be used.
  [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
}

Crew::Crew(std::size_t size, std::function<void()> work) : work_(std::move(work)) {
  if (size == 0) return;
  helpers_.reserve(size);
  while (helpers_.size() < size && add_helper()) {
    std::unique_lock lock(mutex_);
    ++permitted_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return prepared_ == helpers_.size(); });
  }
  const std::scoped_lock lock(mutex_);
  started_ = true;
  changed_.notify_all();
}

Crew::~Crew() {
  for (std::thread& helper : helpers_) helper.join();
}

bool Crew::add_helper() {
  const Headroom headroom;
  if (!headroom.is_held()) return false;
  try {
    helpers_.emplace_back([this] { serve(); });
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

void Crew::serve() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return permitted_ > prepared_; });
  prepare_to_throw();
  ++prepared_;
  changed_.notify_all();
  changed_.wait(lock, [&] { return started_; });
  lock.unlock();
  work_();
  lock.lock();
  ++finished_;
  changed_.notify_all();
}

bool Crew::wait_for(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return finished_ == helpers_.size(); });
}

}  // namespace nearstat
