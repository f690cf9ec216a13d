#pragma once

#include <numeric>
#include <utility>
#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

// Disjoint sets of the numbers below a count, joined by size (Tarjan, 1975).
class Components {
 public:
  explicit Components(std::size_t count) : parents_(count), sizes_(count, 1) {
    std::iota(parents_.begin(), parents_.end(), std::uint32_t{0});
  }

  std::uint32_t root(std::uint32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  // The same without shortening paths, so several threads may call it.
  std::uint32_t read_root(std::uint32_t member) const {
    while (parents_[member] != member) member = parents_[member];
    return member;
  }
  std::uint32_t size(std::uint32_t root) const { return sizes_[root]; }

  // Returns whether they were apart.
  bool join(std::uint32_t a, std::uint32_t b) {
    a = root(a);
    b = root(b);
    if (a == b) return false;
    if (sizes_[a] < sizes_[b]) std::swap(a, b);
    parents_[b] = a;
    sizes_[a] += sizes_[b];
    return true;
  }

 private:
  std::vector<std::uint32_t> parents_;
  std::vector<std::uint32_t> sizes_;
};

}  // namespace nearstat
