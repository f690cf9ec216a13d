#include "runtime/buffer.hpp"

#include <algorithm>
#include <cstdint>

#include "runtime/runtime.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace nearstat {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

#ifdef __linux__
// Of the whole huge pages in an array.
void advise(void* start, std::size_t bytes, int advice) {
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, advice);
}
#endif

}  // namespace

#ifdef __linux__
void prefer_huge_pages(void* start, std::size_t bytes) { advise(start, bytes, MADV_HUGEPAGE); }
void release_pages(const void* start, std::size_t bytes) {
  advise(const_cast<void*>(start), bytes, MADV_DONTNEED);
}
#else
void prefer_huge_pages(void* /*start*/, std::size_t /*bytes*/) {}
void release_pages(const void* /*start*/, std::size_t /*bytes*/) {}
#endif

void touch_pages(void* start, std::size_t bytes, Runtime& runtime) {
  constexpr std::size_t kPage = 4096;
  // Threads that met in one huge page would each clear a copy of it.
  const std::size_t skipped = reinterpret_cast<std::uintptr_t>(start) % kHugePage;
  const std::size_t pieces = (skipped + bytes + kHugePage - 1) / kHugePage;
  runtime.for_each(pieces, static_cast<double>(bytes) / 25, [=](std::size_t piece) {
    const std::size_t end = std::min((piece + 1) * kHugePage - skipped, bytes);
    for (std::size_t at = std::max(piece * kHugePage, skipped) - skipped; at < end; at += kPage)
      static_cast<char*>(start)[at] = 0;
  });
}

}  // namespace nearstat
