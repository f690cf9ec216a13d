// A scan that filters Manhattan distances by sums of absolute differences of bytes.
//
// The bound. Let B be the box of a batch of queries, and x' the point of B nearest to x. For any q
// in B, |x - q| = |x - x'| + |x' - q|. Both x' and q are rounded to a grid of 256 steps t across B,
// which moves each gap by at most t. With S the sum of the differences of their bytes,
//     |x - q| / t  >=  |x - x'| / t + S - d.
// Rounding in float64 changes either side by under 2^-30 of itself and 2^-40 d, which `threshold`
// allows for. The bytes are made afresh for each batch, at the cost of measuring about two queries.
#pragma once

#include "search/kernels/scan.hpp"

namespace nearstat::NEARSTAT_TARGET {

template <class Geometry>
class ByteScan final : public ExactScan<Geometry> {
 public:
  ByteScan(Workshop& shop, Share share)
      : ExactScan<Geometry>(shop, share),
        geometry_(shop.index, shop.wide),
        d_(shop.index.dimension()) {}

 private:
  using Longs = native::Longs;
  static constexpr std::size_t kLeastQueries = 8;
  // Blocks that share each word of a query, in as many sums as the registers hold.
  static constexpr std::size_t kBlocks = std::max<std::size_t>(8 / kParts, 2);
  static constexpr std::size_t kVectors = kBlocks * kParts;
  // Adding it rounds a value to a whole number, which the last bits of the sum then hold.
  static constexpr double kWhole = 0x1p52;
  static constexpr long long kWholeBits = 0x4330000000000000;

  void fill() override {
    const Batch& batch = this->batch_;
    if (batch.rows < kLeastQueries || !choose_grid(batch)) return ExactScan<Geometry>::fill();
    const std::size_t n = this->shop_.index.size();
    const std::size_t steps = (n - 1) / (kBlocks * kLanes) + 1;
    for (std::size_t step = this->share_.begin(steps); step < this->share_.end(steps); ++step) {
      const std::size_t first = step * kBlocks;
      pack(first, (n - 1) / kLanes);
      for (std::size_t i = 0; i < batch.rows; ++i) {
        std::uint64_t open = survivors(i);
        if (n - first * kLanes < 64) open &= (std::uint64_t{1} << (n - first * kLanes)) - 1;
        if (open != 0) measure(i, first, open);
      }
      this->shop_.work.spend(batch.rows * d_);
    }
  }

  std::size_t words() const { return (d_ + 7) / 8; }

  bool choose_grid(const Batch& batch) {
    low_.assign(batch[0], batch[1]);
    high_ = low_;
    double width = 0;
    for (std::size_t i = 1; i < batch.rows; ++i) {
      for (std::size_t j = 0; j < d_; ++j) {
        low_[j] = std::min(low_[j], batch[i][j]);
        high_[j] = std::max(high_[j], batch[i][j]);
      }
    }
    for (std::size_t j = 0; j < d_; ++j) width = std::max(width, high_[j] - low_[j]);
    if (width < Extremes::kTiny || width > Extremes::kHuge) return false;
    per_step_ = 255 / width;
    queries_.assign(batch.rows * words(), 0);
    for (std::size_t i = 0; i < batch.rows; ++i) {
      for (std::size_t j = 0; j < d_; ++j) {
        const double steps = ((batch[i][j] - low_[j]) * per_step_ + kWhole) - kWhole;
        queries_[i * words() + j / 8] |= static_cast<std::uint64_t>(steps) << j % 8 * 8;
      }
    }
    bytes_.resize(words() * kBlocks * kLanes);
    return true;
  }

  // Each point's word holds eight axes.
  void pack(std::size_t first, std::size_t last_block) {
    for (std::size_t b = 0; b < kBlocks; ++b) {
      const std::size_t block = std::min(first + b, last_block);
      Lanes outside = all(0);
      for (std::size_t word = 0; word < words(); ++word) {
        Longs packed[kParts] = {};
        for (std::size_t j = 8 * word; j < std::min(d_, 8 * word + 8); ++j) {
          const Lanes x = geometry_.column(block, j);
          const Lanes nearest = min(max(x, all(low_[j])), all(high_[j]));
          outside = outside + abs(x - nearest);
          const Lanes steps = (nearest - all(low_[j])) * all(per_step_) + all(kWhole);
          for (std::size_t part = 0; part < kParts; ++part) {
            packed[part] |= Longs(native::Words(Longs(steps.part[part]) & 255) << j % 8 * 8);
          }
        }
        std::memcpy(&bytes_[(word * kBlocks + b) * kLanes], packed, sizeof packed);
      }
      store(outside * all(per_step_), outside_ + b * kLanes);
    }
  }

  double threshold(std::size_t i) const {
    return (this->found_[i].limit() * per_step_ + static_cast<double>(d_)) * (1 + 0x1p-28);
  }

  NEARSTAT_INLINE std::uint64_t survivors(std::size_t i) const {
    Longs sums[kVectors] = {};
    const std::uint64_t* points = bytes_.data();
    for (std::size_t word = 0; word < words(); ++word) {
      const Longs query = static_cast<long long>(queries_[i * words() + word]) + Longs{};
#pragma GCC unroll 8
      for (Longs& sum : sums) {
        sum += native::byte_distances(native::load<Longs>(points), query);
        points += native::kDoubles;
      }
    }
    const native::Doubles limit = threshold(i) - native::Doubles{};
    std::uint64_t open = 0;
#pragma GCC unroll 8
    for (std::size_t v = 0; v < kVectors; ++v) {
      const native::Doubles bound = (native::Doubles(sums[v] | kWholeBits) - kWhole) +
                                    native::load<native::Doubles>(outside_ + v * native::kDoubles);
      open |= std::uint64_t{native::at_most(bound, limit)} << (v * native::kDoubles);
    }
    return open;
  }

  void measure(std::size_t i, std::size_t block, std::uint64_t open) {
    Collector& found = this->found_[i];
    auto cursor = found.open(kBlocks * kLanes);
    for (; open != 0; open >>= kLanes, ++block) {
      if ((open & kAllLanes) == 0) continue;
      const Lanes keys = geometry_.points(block, this->batch_[i], kInfinity);
      cursor.add(open & at_most(keys, all(found.limit())), keys, block);
    }
    found.close(cursor);
    this->settle(i);
  }

  Geometry geometry_;
  std::size_t d_;
  std::vector<double> low_;
  std::vector<double> high_;
  double per_step_ = 1;
  std::vector<std::uint64_t> queries_;
  std::vector<std::uint64_t> bytes_;
  double outside_[kBlocks * kLanes] = {};  // |x - x'| / t.
};

}  // namespace nearstat::NEARSTAT_TARGET
