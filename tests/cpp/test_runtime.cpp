#include <algorithm>
#include <stdexcept>
#include <utility>

#include "runtime/crew.hpp"
#include "runtime/runtime.hpp"
#include "support.hpp"

using nearstat::Runtime;

namespace {

constexpr double kLong = 1e12;

template <class Body>
bool throws_range_error(const Body& body) {
  try {
    body();
  } catch (const std::range_error&) {
    return true;
  }
  return false;
}

void every_item_runs_once() {
  for (const std::size_t threads : {1, 2, 9}) {
    std::vector<int> runs(100'003);
    Runtime(threads).for_pieces(runs.size(), 1000, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) ++runs[i];
    });
    CHECK(std::count(runs.begin(), runs.end(), 1) == 100'003);
  }
}

void loops_share_their_threads_and_may_nest() {
  constexpr std::size_t kThreads = 4;
  constexpr std::size_t kLoops = 50;
  Runtime runtime(kThreads);
  std::atomic<std::size_t> threads_seen{0};
  std::atomic<std::size_t> inner_tasks{0};
  for (std::size_t loop = 0; loop < kLoops; ++loop) {
    std::atomic<std::size_t> arrived{0};
    runtime.for_each(kThreads, kLong, [&](std::size_t) {
      thread_local bool is_seen = false;
      if (!std::exchange(is_seen, true)) ++threads_seen;
      for (++arrived; arrived < kThreads;) std::this_thread::yield();
      runtime.for_each(3, kLong, [&](std::size_t) { ++inner_tasks; });
    });
  }
  CHECK(threads_seen == kThreads);
  CHECK(inner_tasks == kLoops * kThreads * 3);
}

void a_kept_crew_serves_several_calls() {
  constexpr std::size_t kThreads = 3;
  std::atomic<std::size_t> threads_seen{0};
  const auto call = [&] {
    std::atomic<std::size_t> arrived{0};
    Runtime(kThreads).for_each(kThreads, kLong, [&](std::size_t) {
      thread_local bool is_seen = false;
      if (!std::exchange(is_seen, true)) ++threads_seen;
      for (++arrived; arrived < kThreads;) std::this_thread::yield();
    });
  };
  nearstat::KeptCrew outer;
  nearstat::KeptCrew inner;
  outer.open();
  inner.open();
  call();
  inner.close();
  call();
  CHECK(threads_seen == kThreads);
  outer.close();
  call();
  CHECK(threads_seen == 2 * kThreads - 1);
}

void a_small_loop_stays_on_the_calling_thread() {
  bool asked = false;
  const auto thread_count = [&] {
    asked = true;
    return std::size_t{4};
  };
  const auto caller = std::this_thread::get_id();
  Runtime({thread_count, {}}).for_each(100, 1000, [&](std::size_t) {
    CHECK(std::this_thread::get_id() == caller);
  });
  CHECK(!asked);
}

void an_error_in_one_task_stops_the_others() {
  Runtime runtime(4);
  CHECK(throws_range_error([&] {
    runtime.for_each(4, kLong, [&](std::size_t task) {
      if (task == 2) throw std::range_error("task");
      for (;;) runtime.checkpoint();
    });
  }));
}

void the_host_cancels_while_only_helpers_work() {
  const auto caller = std::this_thread::get_id();
  Runtime runtime({[] { return std::size_t{2}; }, [](double) { throw std::range_error("host"); }});
  std::atomic<bool> helper_started{false};
  CHECK(throws_range_error([&] {
    runtime.for_each(2, kLong, [&](std::size_t) {
      while (std::this_thread::get_id() != caller) {
        helper_started = true;
        runtime.checkpoint();
      }
      while (!helper_started) std::this_thread::yield();
    });
  }));
}

}  // namespace

int main() {
  every_item_runs_once();
  loops_share_their_threads_and_may_nest();
  a_kept_crew_serves_several_calls();
  a_small_loop_stays_on_the_calling_thread();
  an_error_in_one_task_stops_the_others();
  the_host_cancels_while_only_helpers_work();
}
