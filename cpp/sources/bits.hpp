// Rows of booleans, packed into words, under the Hamming or the Jaccard distance.
#pragma once

#include "sources/overlaps.hpp"

namespace nearstat {

// A view of packed rows. The bits past the last column are zero.
class BitRows : public Rows {
 public:
  BitRows(const Table<std::uint64_t>& packed, std::size_t columns);

  const Table<std::uint64_t> words;
};

std::shared_ptr<Source> make_bit_source(std::shared_ptr<const BitRows> rows, RowMetric metric,
                                        Runtime& runtime);

}  // namespace nearstat
