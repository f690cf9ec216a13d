// Two cheap stand-ins for each point of an index whose variance lies in few directions: an image in
// those directions, which the scan filters, and a sketch in bytes, which bounds the distance of
// what that leaves. Few points remain to be measured.
//
// Both start from a = s (x - c), as Centring gives it, and likewise b for a query. Rounding to
// float32 moves each by under 2^-23 of its length. With at most kMostAxes axes, a float32 sum of d
// terms is off by under 2^-11 of the sum of their sizes. No |a_j| or |b_j| exceeds kLargest, so
// nothing overflows, and kUnderflow covers what underflows.
//
// The image is a B, for the d x r matrix B of the directions. They need not be orthonormal: m
// bounds the norm of B. Each coordinate of an image is off by at most (d + 2) 2^-23 m |a|. Let e be
// sqrt(r) times that factor. As |a| <= |a - b| + |b|, the computed images are at most
//     m ((1 + e) |a - b| + 2 e |b|)
// apart. The code doubles e, which covers the rounding of every float64 distance too.
//
// The sketch is a step times whole numbers, and comes with a bound f on its distance from a. If D
// is its computed distance from b, then |a - b| lies within
//     (1 +- 2^-10) D +- (f + 2^-22 |b|).
#pragma once

#include "index/tiles.hpp"
#include "search/directions.hpp"

namespace nearstat {

class Projection {
 public:
  static constexpr std::size_t kMostAxes = 4096;
  // Sketches and centred queries are padded with zeros to a multiple of this.
  static constexpr std::size_t kPadding = 64;

  // Null if a point lies too far out.
  static std::shared_ptr<const Projection> of(const Index& index, Directions directions,
                                              std::size_t k, Runtime& runtime);
  Projection(const Index& index, Directions directions);

  // Of the images, which have an order of their own.
  const std::shared_ptr<const Tiles>& tiles() const { return tiles_; }
  Slot slot_of_image(Slot image) const { return slots_[image]; }

  std::size_t width() const { return width_; }
  const std::int8_t* sketch(Slot slot) const { return &sketches_[slot * width_]; }
  float step(Slot slot) const { return frames_[slot].step; }

  // Writes each query's image, width() centred values, and |b|. One that lies too far out gets
  // zeros and an infinite |b|, with which nothing is ruled out.
  void map(const Matrix& queries, double* images, float* centred, double* lengths) const;

  // The largest key between the images of a query and of a point within this key of it.
  double image_limit(double limit, double length) const;

  struct Keys {
    double lower;
    double upper;
  };
  // From D^2.
  Keys bound(Slot slot, double square, double length) const {
    const double distance = std::sqrt(square);
    const double slack = 0x1p-10 * distance + frames_[slot].error + 0x1p-22 * length + kUnderflow;
    const double lower = std::max(distance - slack, 0.0) * unit_;
    const double upper = (distance + slack) * unit_;
    return {lower * lower, upper * upper};
  }

 private:
  static constexpr float kLargest = 0x1p50;
  static constexpr double kUnderflow = 0x1p-55;

  struct Frame {
    float step;
    float error;  // f.
  };

  // These return false if a point lies too far out.
  bool tile_images(const Index& index, std::size_t k, Runtime& runtime);
  bool sketch_points(const Index& index, Runtime& runtime);

  Directions directions_;
  std::size_t d_;
  std::size_t width_;
  double unit_;         // 1 / s.
  double image_error_;  // e.
  Buffer<std::int8_t> sketches_;
  Buffer<Frame> frames_;
  std::shared_ptr<const Tiles> tiles_;
  std::vector<Slot> slots_;
};

}  // namespace nearstat
