// How distances are measured between stored points, and what follows from that for a search.
// Any map from the caller's coordinates, such as onto a sphere, has been applied: see maps.hpp.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

class Space {
 public:
  enum class Kind : std::uint8_t {
    norm,    // The p-norm of the gaps along the axes.
    cosine,  // Half the squared chord between unit vectors.
    arc,     // The angle between unit vectors.
  };

  // `periods` is empty, or has one for each axis, with infinity for none. Coordinates must lie
  // between zero and their period.
  explicit Space(double p, std::vector<double> periods = {});
  explicit Space(Kind sphere) : kind_(sphere), p_(2) {}

  Kind kind() const { return kind_; }
  double p() const { return p_; }
  bool is_periodic() const { return !periods_.empty(); }
  const std::vector<double>& periods() const { return periods_; }

  // Whether the kernels sum squares. In one dimension every norm is the gap itself.
  bool sums_squares(std::size_t d) const { return p_ == 2 && (d > 1 || kind_ != Kind::norm); }
  bool allows_line(std::size_t d) const { return d == 1 && kind_ == Kind::norm && !is_periodic(); }
  bool allows_filter(std::size_t d) const { return sums_squares(d) && !is_periodic(); }
  // See rescaling.hpp. A gap across the edge of a box is as fine as the last bit of its period.
  bool always_rescales() const;

 private:
  Kind kind_ = Kind::norm;
  double p_;
  std::vector<double> periods_;
};

// The kernels compare keys: the distance itself or, to save a root, a sum of squares. This converts
// between the two. A distance never falls as its key rises, but several keys may share one.
class KeyScale {
 public:
  enum class Kind : std::uint8_t { same, root, half, arc };

  KeyScale(const Space& space, bool keys_are_squares);

  Kind kind() const { return kind_; }

  double distance(double key) const {
    if (kind_ == Kind::root) return std::sqrt(key);
    return kind_ == Kind::same ? key : distance_on_sphere(key);
  }
  // At least as large as every key that has the same distance as this one.
  double tie_limit(double key) const { return key * tie_factor_; }
  // The largest key whose distance is at most the given one.
  double last_key(double distance) const {
    return kind_ == Kind::same ? distance : last_square(distance);
  }

 private:
  double distance_on_sphere(double key) const;
  double last_square(double distance) const;

  Kind kind_ = Kind::same;
  double tie_factor_ = 1;
};

}  // namespace nearstat
