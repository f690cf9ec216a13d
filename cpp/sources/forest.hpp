// Several indexes searched as one, some of whose rows have been removed (Bentley and Saxe, 1980).
#pragma once

#include "search/source.hpp"

namespace nearstat {

// It views what its owner keeps alive, and none of that changes but the count.
struct Part {
  const Index* index;
  const std::uint64_t* removed;  // A bit for each of the index's rows; or null if none is removed.
  // Counts the removed rows that searches have met, which tells when to build the part again.
  std::atomic<std::uint64_t>* wasted;
};

// Its rows are those of the parts in turn, the removed ones included. No row is left out of a
// search on it, and its own rows are no queries.
std::shared_ptr<Source> make_forest(std::vector<Part> parts);

}  // namespace nearstat
