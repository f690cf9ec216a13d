#include "index/box.hpp"

#include <algorithm>
#include <numeric>

namespace nearstat {

Box::Box(const Coordinates& points, const std::vector<Row>& rows) : ends_(2 * points.columns()) {
  points.visit([&](const auto& table) {
    double* ends = ends_.data();
    const std::size_t d = points.columns();
    for (std::size_t j = 0; j < d; ++j) ends[2 * j] = ends[2 * j + 1] = table[rows[0]][j];
    for (const Row row : rows) {
      const auto point = table[row];
      for (std::size_t j = 0; j < d; ++j) {
        const double value = point[j];
        ends[2 * j] = std::min(ends[2 * j], value);
        ends[2 * j + 1] = std::max(ends[2 * j + 1], value);
      }
    }
  });
}

std::vector<std::uint32_t> Box::widest_axes(std::size_t count) const {
  std::vector<std::uint32_t> axes(dimension());
  std::iota(axes.begin(), axes.end(), 0U);
  const auto end = axes.begin() + static_cast<std::ptrdiff_t>(std::min(count, axes.size()));
  std::partial_sort(axes.begin(), end, axes.end(),
                    [&](auto a, auto b) { return width(a) > width(b); });
  axes.erase(end, axes.end());
  return axes;
}

}  // namespace nearstat
