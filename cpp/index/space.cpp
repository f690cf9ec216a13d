#include "index/space.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace nearstat {
namespace {

// Rounding can leave two unit vectors a little further apart than opposite ones.
constexpr double kOppositeKey = 4;

}  // namespace

Space::Space(double p, std::vector<double> periods) : p_(p), periods_(std::move(periods)) {
  if (!(p >= 1)) throw std::invalid_argument("p must be at least 1.");
  if (!std::all_of(periods_.begin(), periods_.end(), [](double period) { return period > 0; })) {
    throw std::invalid_argument("A period must be positive.");
  }
  if (std::all_of(periods_.begin(), periods_.end(),
                  [](double period) { return std::isinf(period); })) {
    periods_.clear();
  }
}

bool Space::always_rescales() const {
  return std::any_of(periods_.begin(), periods_.end(), [](double period) {
    return period < Extremes::kTiny || (period > Extremes::kHuge && period < kInfinity);
  });
}

KeyScale::KeyScale(const Space& space, bool keys_are_squares) {
  if (!keys_are_squares) return;
  if (space.kind() == Space::Kind::norm) {
    kind_ = Kind::root;
    tie_factor_ = 1 + 0x1p-50;
  } else {
    kind_ = space.kind() == Space::Kind::cosine ? Kind::half : Kind::arc;
    tie_factor_ = 1 + 0x1p-31;  // Covers all keys past kOppositeKey, in kMaxColumns dimensions.
  }
}

// asin has a relative slope of at least one, so neighbouring arguments have results half a unit in
// the last place apart or more. Any implementation within 0.75 of that unit is then monotone.
double KeyScale::distance_on_sphere(double key) const {
  key = std::min(key, kOppositeKey);
  return kind_ == Kind::half ? key / 2 : 2 * std::asin(std::sqrt(key) / 2);
}

double KeyScale::last_square(double reach) const {
  if (reach < 0) return -1;
  if (reach >= (kind_ == Kind::root ? 0x1p510 : distance(kOppositeKey))) return kInfinity;
  const double chord = kind_ == Kind::arc ? 2 * std::sin(reach / 2) : reach;
  double key = kind_ == Kind::half ? 2 * reach : chord * chord;
  // The keys of points that a search without rescaling can reach are zero or normal, and finite.
  if (key < 0x1p-1020) return 0;
  constexpr double kDown = 1 - 0x1p-53;  // A factor that gives the next float down.
  do {
    key *= 1 + 0x1p-51;
  } while (distance(key) <= reach);
  while (distance(key) > reach) key *= kDown;
  return key;
}

}  // namespace nearstat
