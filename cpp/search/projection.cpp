#include "search/projection.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace nearstat {
namespace {

std::size_t rounded_up(std::size_t count, std::size_t step) {
  return (count + step - 1) / step * step;
}

}  // namespace

Projection::Projection(const Index& index, Directions directions)
    : directions_(std::move(directions)),
      d_(index.dimension()),
      width_(rounded_up(d_, kPadding)),
      unit_(1 / directions_.centring().scale()),
      image_error_(std::sqrt(static_cast<double>(directions_.size())) *
                   static_cast<double>(d_ + 2) * 0x1p-22),
      sketches_(rounded_up(index.size(), kLanes) * width_),
      frames_(rounded_up(index.size(), kLanes)) {}

std::shared_ptr<const Projection> Projection::of(const Index& index, Directions directions,
                                                 Runtime& runtime) {
  if (!std::isfinite(directions.norm())) return nullptr;
  const std::size_t count = directions.size();
  const auto made = std::make_shared<Projection>(index, std::move(directions));
  Buffer<float> images(made->frames_.size() * count);
  std::atomic<bool> usable{true};
  const auto cost = static_cast<double>(index.dimension() * count) / kLanes;
  runtime.for_pieces(made->frames_.size() / kLanes, cost, [&](std::size_t begin, std::size_t end) {
    Buffer<float> block(kLanes * index.dimension());
    for (std::size_t b = begin; b < end && usable; ++b) {
      made->directions_.centring().centre(index, b, block.data());
      if (!made->sketch_block(block.data(), static_cast<Slot>(b * kLanes))) usable = false;
      made->directions_.map(block.data(), &images[b * kLanes * count]);
    }
  });
  if (!usable) return nullptr;
  made->images_ =
      std::make_unique<Index>(Points(images.data(), index.size(), count), Space(2), runtime);
  return made;
}

bool Projection::sketch_block(const float* block, Slot first) {
  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  constexpr std::size_t kAtOnce = 4;
  constexpr float kRounds =
      0x1.8p23F;  // Adding it leaves the nearest whole number in the last bits.
  const std::size_t d = d_;
  for (std::size_t lane = 0; lane < kLanes; lane += kAtOnce) {
    const auto column = [&](std::size_t j) {
      Floats values{};
      if (j < d) std::memcpy(&values, block + j * kLanes + lane, sizeof values);
      return values;
    };
    Floats largest = 0x1p-60F - Floats{};
    for (std::size_t j = 0; j < d; ++j) {
      const auto size = Floats(Ints(column(j)) & INT32_MAX);
      largest = largest > size ? largest : size;
    }
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      if (largest[i] > kLargest) return false;
    }
    const Floats steps = largest / 127;
    const Floats per_step = 127 / largest;
    Floats squares{};
    std::int8_t* sketches = &sketches_[(first + lane) * width_];
    for (std::size_t j = 0, width = width_; j < width; j += sizeof(std::int32_t)) {
      using Words [[gnu::vector_size(16)]] = std::uint32_t;
      Words words{};
      for (std::size_t byte = 0; byte < sizeof(std::int32_t); ++byte) {
        const Floats values = column(j + byte);
        const Floats shifted = values * per_step + kRounds;
        const Floats gaps = (shifted - kRounds) * steps - values;
        squares += gaps * gaps;
        words |= (Words(shifted) & 255)
                 << 8 * (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 3 - byte : byte);
      }
      for (std::size_t i = 0; i < kAtOnce; ++i) {
        const std::uint32_t word = words[i];
        std::memcpy(sketches + i * width + j, &word, sizeof word);
      }
    }
    // As |a| <= 127 sqrt(d) steps, a 64th of a step covers the rounding of a and of the products.
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      frames_[first + lane + i] = {steps[i],
                                   std::sqrt(squares[i]) * (1 + 0x1p-10F) + steps[i] / 64};
    }
  }
  return true;
}

void Projection::map(const Matrix& queries, double* images, float* centred, double* lengths) const {
  const std::size_t count = directions_.size();
  std::vector<float> block(kLanes * d_);
  std::vector<float> mapped(kLanes * count);
  std::fill_n(centred, queries.rows * width_, 0.0F);
  for (std::size_t first = 0; first < queries.rows; first += kLanes) {
    directions_.centring().centre(queries, first, block.data());
    directions_.map(block.data(), mapped.data());
    for (std::size_t q = first; q < std::min(queries.rows, first + kLanes); ++q) {
      double square = 0;
      for (std::size_t j = 0; j < d_; ++j) {
        const float value = centred[q * width_ + j] = block[j * kLanes + q - first];
        square += static_cast<double>(value) * value;
      }
      lengths[q] = std::sqrt(square);
      std::copy_n(&mapped[(q - first) * count], count, images + q * count);
      if (lengths[q] <= kLargest) continue;
      lengths[q] = kInfinity;
      std::fill_n(images + q * count, count, 0.0);
      std::fill_n(centred + q * width_, d_, 0.0F);
    }
  }
}

double Projection::image_limit(double limit, double length) const {
  if (limit < 0) return limit;
  const double distance = (1 + image_error_) * std::sqrt(limit) / unit_ + 2 * image_error_ * length;
  if (distance == kInfinity) return distance;
  const double reach = directions_.norm() * distance + kUnderflow;
  return reach * reach;
}

}  // namespace nearstat
