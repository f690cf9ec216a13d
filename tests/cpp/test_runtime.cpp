#include <algorithm>
#include <stdexcept>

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
  a_small_loop_stays_on_the_calling_thread();
  an_error_in_one_task_stops_the_others();
  the_host_cancels_while_only_helpers_work();
}
