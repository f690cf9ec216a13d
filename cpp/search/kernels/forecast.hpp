#pragma once

namespace nearstat::NEARSTAT_TARGET {

// By how much a ball that holds `count` points must grow to hold `wanted`. Real data seldom fill
// more than six dimensions.
inline double radius_ratio(std::size_t count, std::size_t wanted, std::size_t dimension) {
  return std::pow(static_cast<double>(wanted) / static_cast<double>(count),
                  1 / std::min(static_cast<double>(dimension), 6.0));
}

// Predicts a query's k-th distance from that of the query before it, which lies close by. A wrong
// forecast costs a second search and never changes a result.
class Forecast {
 public:
  bool is_usable() const { return radius_ > 0 && radius_ < kInfinity; }
  double radius() const { return radius_; }

  // The relative half-width of a bracket that seldom misses.
  double margin() const { return std::min(3 * drift_ + 0x1p-20, 0.5); }

  void record(double radius, std::size_t k, std::size_t dimension) {
    if (is_usable() && radius < kInfinity) {
      // One jump between distant queries must not widen the brackets of many after it.
      const double change = std::min(std::abs(radius / radius_ - 1), 2 * margin());
      drift_ += (change - drift_) / 8;
    } else {
      // The mass of a k-ball varies by 1 / sqrt(k).
      drift_ =
          1 / (std::sqrt(static_cast<double>(k)) * std::min(static_cast<double>(dimension), 4.0));
    }
    radius_ = radius;
  }

 private:
  double radius_ = 0;
  double drift_ = 0;
};

}  // namespace nearstat::NEARSTAT_TARGET
