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
                   static_cast<double>(d_ + 2) * 0x1p-22) {}

std::shared_ptr<const Projection> Projection::of(const Index& index, Directions directions,
                                                 std::size_t k, Runtime& runtime) {
  if (!std::isfinite(directions.norm())) return nullptr;
  const auto made = std::make_shared<Projection>(index, std::move(directions));
  // In this order, the images are freed before the sketches are made.
  return made->tile_images(index, k, runtime) && made->sketch_points(index, runtime) ? made
                                                                                     : nullptr;
}

bool Projection::tile_images(const Index& index, std::size_t k, Runtime& runtime) {
  const std::size_t count = directions_.size();
  const std::size_t blocks = (index.size() + kLanes - 1) / kLanes;
  Buffer<float> values(blocks * kLanes * count);
  std::atomic<bool> usable{true};
  const auto cost = static_cast<double>(d_ * count) / kLanes;
  runtime.for_pieces(blocks, cost, [&](std::size_t begin, std::size_t end) {
    Buffer<float> block(kLanes * d_);
    for (std::size_t b = begin; b < end && usable; ++b) {
      float* own = &values[b * kLanes * count];
      directions_.centring().centre(index, b, block.data());
      directions_.map(block.data(), own);
      if (!std::all_of(own, own + kLanes * count, [](float x) { return std::isfinite(x); }))
        usable = false;
    }
  });
  if (!usable) return false;
  const Index images(Points(values.data(), index.size(), count), Space(2), runtime);
  release_pages(values.data(), values.bytes());
  values = {};
  tiles_ = images.tiles(k, runtime);
  slots_.assign(images.rows(), images.rows() + images.size());
  release_pages(images.floats(), images.size() * count * sizeof(float));
  return true;
}

bool Projection::sketch_points(const Index& index, Runtime& runtime) {
  sketches_ = Buffer<std::int8_t>(index.size() * width_);
  frames_ = Buffer<Frame>(index.size());
  std::vector<double> centre = directions_.centring().centre();
  centre.resize(width_);
  std::atomic<bool> usable{true};
  runtime.for_pieces(
      index.size(), static_cast<double>(d_), [&](std::size_t begin, std::size_t end) {
        std::vector<double> point(width_);
        for (std::size_t slot = begin; slot < end && usable; ++slot) {
          index.copy_point(static_cast<Slot>(slot), point.data());
          const Bytes bytes(point.data(), centre.data(), width_, unit_, kInfinity,
                            &sketches_[slot * width_]);
          // As |a| <= 127 sqrt(d) steps, a 64th of a step covers the rounding of the products.
          frames_[slot] = {bytes.step, static_cast<float>(bytes.step * (bytes.error + 1.0 / 64))};
          if (bytes.step == 0) usable = false;
        }
      });
  return usable;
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
