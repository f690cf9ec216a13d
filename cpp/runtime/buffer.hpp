#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace nearstat {

// Asks the system to back a large allocation with huge pages, where it has them.
void prefer_huge_pages(void* start, std::size_t bytes);

// Hands the pages of an array that is about to be freed back to the system. The allocator would
// keep them, and take new ones for a larger array.
void release_pages(const void* start, std::size_t bytes);

class Runtime;

// Makes the system provide an uninitialised array's pages now. Scattered first writes would wait
// for all of them between two checkpoints.
void touch_pages(void* start, std::size_t bytes, Runtime& runtime);

// An uninitialised array; std::vector would zero it first, on one thread. A large one starts on a
// cache line. For a small one, that would cost the allocator more than it saves.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= alignof(std::max_align_t));

 public:
  Buffer() = default;
  [[gnu::noinline]] explicit Buffer(std::size_t size) : size_(size) {
    const std::align_val_t alignment{bytes() < 2048 ? alignof(std::max_align_t) : 64};
    data_ = {static_cast<T*>(::operator new(bytes(), alignment)), Release{alignment}};
    prefer_huge_pages(data(), bytes());
  }

  // Makes room for `size` elements. Growing discards the contents.
  T* at_least(std::size_t size) {
    if (size > size_) grow(size);
    return data();
  }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

 private:
  [[gnu::noinline]] void grow(std::size_t size) { *this = Buffer(size + size / 4); }

  struct Release {
    std::align_val_t alignment;
    void operator()(T* start) const { ::operator delete(start, alignment); }
  };

  std::unique_ptr<T, Release> data_;
  std::size_t size_ = 0;
};

}  // namespace nearstat
