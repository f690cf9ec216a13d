#include "runtime/buffer.hpp"

#include "runtime/runtime.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace nearstat {

void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

void touch_pages(void* start, std::size_t bytes, Runtime& runtime) {
  constexpr std::size_t kPage = 4096;
  constexpr double kPageNanoseconds = 150;  // Makes a piece longer than a huge page.
  runtime.for_pieces(bytes / kPage, kPageNanoseconds, [=](std::size_t begin, std::size_t end) {
    for (std::size_t page = begin; page < end; ++page) static_cast<char*>(start)[page * kPage] = 0;
  });
}

}  // namespace nearstat
