#include "runtime/crew.hpp"

#include <exception>
#include <utility>

#ifdef __linux__
#include <sys/mman.h>
#include <sys/resource.h>
#endif

namespace nearstat {
namespace {

// Whether even a small allocation can fail. Otherwise Linux grants it, and other systems allocate
// thread-local data with the thread.
bool memory_is_capped() {
#ifdef __linux__
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return true;
  }
#endif
  return false;
}

// Address space that is held while a thread's stack is mapped, and then given back for the thread's
// first allocations.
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
  if (!memory_is_capped()) {
    while (helpers_.size() < size && add_helper(false)) continue;
    return;
  }
  while (helpers_.size() < size) {
    if (const Headroom headroom; !headroom.is_held() || !add_helper(true)) break;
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

bool Crew::add_helper(bool in_turn) {
  try {
    helpers_.emplace_back([this, in_turn] {
      if (in_turn) prepare_in_turn();
      work_();
      const std::scoped_lock lock(mutex_);
      ++finished_;
      changed_.notify_all();
    });
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

void Crew::prepare_in_turn() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return permitted_ > prepared_; });
  prepare_to_throw();
  ++prepared_;
  changed_.notify_all();
  changed_.wait(lock, [&] { return started_; });
}

bool Crew::wait_for(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return finished_ == helpers_.size(); });
}

}  // namespace nearstat
