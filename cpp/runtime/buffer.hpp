#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>

namespace nearstat {

// Asks the system to back a large allocation with huge pages, where it has them.
void prefer_huge_pages(void* start, std::size_t bytes);

// An uninitialised array on a cache-line boundary. std::vector would zero it first, on one thread.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(std::size_t size)
      : data_(static_cast<T*>(::operator new(size * sizeof(T), kAlignment))), size_(size) {
    prefer_huge_pages(data(), bytes());
  }

  // Makes room for `size` elements. Growing discards the contents.
  T* at_least(std::size_t size) {
    if (size > size_) *this = Buffer(size + size / 4);
    return data();
  }

  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return size_ * sizeof(T); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* start) const { ::operator delete(start, kAlignment); }
  };

  std::unique_ptr<T, Release> data_;
  std::size_t size_ = 0;
};

}  // namespace nearstat
