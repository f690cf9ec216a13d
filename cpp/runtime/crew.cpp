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

// Waking from sleep takes about this long, which is much of a short call. So a thread first waits
// awake for as long.
template <class IsOver>
void wait_awake(const IsOver& is_over) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
  while (!is_over() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

thread_local bool keeps_crew = false;
// Owned. A destructor would have to be registered for each thread, which can run out of memory.
thread_local Crew* idle_crew = nullptr;

}  // namespace

void KeptCrew::open() { is_outermost_ = !std::exchange(keeps_crew, true); }

void KeptCrew::close() {
  if (!std::exchange(is_outermost_, false)) return;
  keeps_crew = false;
  delete std::exchange(idle_crew, nullptr);
}

std::unique_ptr<Crew> KeptCrew::take() {
  if (idle_crew == nullptr) return std::make_unique<Crew>();
  return std::unique_ptr<Crew>(std::exchange(idle_crew, nullptr));
}

void KeptCrew::hand_on(std::unique_ptr<Crew> crew) {
  if (keeps_crew && idle_crew == nullptr) idle_crew = crew.release();
}

void KeptCrew::forget() {
  keeps_crew = false;
  idle_crew = nullptr;
}

void prepare_to_throw() {
  // The function is declared pure, so its result must be used.
  [[maybe_unused]] const volatile int in_flight = std::uncaught_exceptions();
}

Crew::~Crew() {
  {
    const std::scoped_lock lock(mutex_);
    is_dismissed_ = true;
  }
  offered_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Crew::start(std::size_t size, const std::function<void()>& work) {
  if (helpers_.size() < size) grow(size);
  {
    const std::scoped_lock lock(mutex_);
    work_ = &work;
    offers_ = size;
  }
  offered_.notify_all();
}

bool Crew::finish_within(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  offers_ = 0;
  lock.unlock();
  wait_awake([&] { return working_ == 0; });
  if (working_ == 0) return true;
  lock.lock();
  return reported_.wait_for(lock, patience, [&] { return working_ == 0; });
}

void Crew::grow(std::size_t size) {
  helpers_.reserve(size);
  if (helpers_.empty()) takes_turns_ = memory_is_capped();
  while (helpers_.size() < size) {
    if (!takes_turns_) {
      if (add_helper()) continue;
      return;
    }
    if (const Headroom headroom; !headroom.is_held() || !add_helper()) return;
    std::unique_lock lock(mutex_);
    ++permitted_;
    offered_.notify_all();
    reported_.wait(lock, [&] { return prepared_ == permitted_; });
  }
}

bool Crew::add_helper() {
  try {
    helpers_.emplace_back([this] { serve(); });
  } catch (const std::exception&) {
    return false;
  }
  return true;
}

void Crew::serve() {
  std::unique_lock lock(mutex_);
  if (takes_turns_) {
    offered_.wait(lock, [&] { return permitted_ > prepared_; });
    prepare_to_throw();
    ++prepared_;
    reported_.notify_all();
  }
  while (true) {
    offered_.wait(lock, [&] { return offers_ > 0 || is_dismissed_; });
    if (is_dismissed_) return;
    --offers_;
    ++working_;
    lock.unlock();
    (*work_)();
    lock.lock();
    if (--working_ == 0) reported_.notify_all();
    lock.unlock();
    wait_awake([&] { return offers_ > 0 || is_dismissed_; });
    if (is_dismissed_) return;
    lock.lock();
  }
}

}  // namespace nearstat
