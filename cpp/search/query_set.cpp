#include "search/query_set.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "index/partition.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kQueriesToCell = 64;
// Fewer queries share too little to repay their ordering.
constexpr std::size_t kLeastOrdered = 64;

void require_suits(const LeftOut& left_out, const Index& index, std::size_t visitors) {
  if (!left_out.suits(index, visitors))
    throw std::invalid_argument("The rows left out belong to another search.");
}

void require_accepted(const Index& index, const Rows* listed) {
  const Source* source = index.source();
  if (source == nullptr ? listed != nullptr
                        : !source->accepts(listed) ||
                              (listed != nullptr && listed->dimension != index.dimension())) {
    throw std::invalid_argument("The queries are not in the form of the index's rows.");
  }
}

}  // namespace

QuerySet::QuerySet(const Index& index, const Rows& listed, const LeftOut& left_out)
    : index_(index), left_out_(left_out), listed_(&listed), count_(listed.size), own_rows_(false) {
  require_accepted(index, listed_);
  require_suits(left_out, index, count_);
}

QuerySet::QuerySet(const Index& index, const Points& points, const LeftOut& left_out,
                   Runtime& runtime)
    : index_(index), left_out_(left_out), points_(points), count_(points.rows()), own_rows_(false) {
  if (points.columns() != index.dimension()) {
    throw std::invalid_argument("Q has " + std::to_string(points.columns()) +
                                " columns, but X has " + std::to_string(index.dimension()) + ".");
  }
  if (count_ > kMaxRows) {
    throw std::invalid_argument("Q has more than " + std::to_string(kMaxRows) +
                                " rows. Pass it in parts.");
  }
  require_accepted(index, nullptr);
  require_suits(left_out, index, count_);
  has_extremes_ = find_extremes(points, "Q", runtime).any;
  if (count_ < kLeastOrdered) return;
  ids_ = follows_curve() ? order_along_curve(points, runtime)
                         : partition(Coordinates(points), kQueriesToCell, runtime).rows;
}

QuerySet::QuerySet(const Index& index, const std::int64_t* rows, std::size_t count,
                   const LeftOut& left_out, Runtime& runtime)
    : index_(index),
      left_out_(left_out),
      listed_(index.source() == nullptr ? nullptr : index.source()->own_rows()),
      count_(rows == nullptr ? index.size() : count),
      own_rows_(true) {
  require_suits(left_out, index, 0);
  if (rows == nullptr) return;
  std::vector<bool> wanted(index.size());
  for (std::size_t id = 0; id < count; ++id) {
    if (rows[id] < 0 || static_cast<std::size_t>(rows[id]) >= index.size() ||
        (id > 0 && rows[id] <= rows[id - 1])) {
      throw std::invalid_argument("The rows to leave out must ascend and lie within X.");
    }
    wanted[static_cast<std::size_t>(rows[id])] = true;
  }
  ids_ = Buffer<std::uint32_t>(count);
  slots_.reserve(count);
  for (Slot slot = 0; slot < index.size(); ++slot) {
    if (slot % (1U << 20) == 0) runtime.checkpoint();
    const Row row = index.rows()[slot];
    if (!wanted[row]) continue;
    ids_[slots_.size()] =
        static_cast<std::uint32_t>(std::lower_bound(rows, rows + count, row) - rows);
    slots_.push_back(slot);
  }
}

}  // namespace nearstat
