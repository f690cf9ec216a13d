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
  if (index.maps_rows()) {
    has_extremes_ = false;
    divisors_ = Buffer<Divisors>(count_);
    find_divisors(points, divisors_.data(), runtime);
  }
  if (count_ < kLeastOrdered) return;
  ids_ = follows_curve()
             ? order_along_curve(points, runtime)
             : partition(Coordinates(points, divisors_.data()), kQueriesToCell, runtime).rows;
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
  list_slots(rows, runtime);
}

void QuerySet::copy(std::size_t first, std::size_t count, double* points) const {
  const auto copy_all = [&](auto d) {
    if (own_rows_) {
      for (std::size_t i = 0; i < count; ++i)
        copy_own_point(index_, slot(first + i), points + i * d);
      return;
    }
    points_.visit([&](const auto& table) {
      for (std::size_t i = 0; i < count; ++i) {
        const auto* upcoming = table.data + d * id(std::min(first + i + kLookAhead, count_ - 1));
        __builtin_prefetch(upcoming);
        __builtin_prefetch(upcoming + d - 1);
        const auto* source = table.data + d * id(first + i);
        for (std::size_t j = 0; j < d; ++j) points[i * d + j] = source[j];
      }
    });
  };
  // A loop over so few axes would take longer to start than to run.
  if (index_.dimension() == 2) return copy_all(std::integral_constant<std::size_t, 2>());
  if (index_.dimension() == 3) return copy_all(std::integral_constant<std::size_t, 3>());
  const std::size_t d = index_.dimension();
  copy_all(d);
  for (std::size_t i = 0; divisors_.size() > 0 && i < count; ++i)
    to_direction(points + i * d, d, divisors_[id(first + i)]);
}

void QuerySet::list_slots(const std::int64_t* rows, Runtime& runtime) {
  constexpr std::size_t kWord = 64;
  constexpr std::size_t kPiece = 1 << 15;
  const std::size_t n = index_.size();
  // A bit for each wanted row, and the first one's place for each word of bits.
  std::vector<std::uint64_t> wanted(n / kWord + 1);
  Buffer<std::uint32_t> first_id(wanted.size());
  for (std::size_t id = count_; id-- > 0;) {
    const auto row = static_cast<std::size_t>(rows[id]);
    if (row >= n || (id > 0 && rows[id] <= rows[id - 1]))
      throw std::invalid_argument("The rows to leave out must ascend and lie within X.");
    wanted[row / kWord] |= std::uint64_t{1} << row % kWord;
    first_id[row / kWord] = static_cast<std::uint32_t>(id);
  }
  const auto bit_of = [&](Row row) { return wanted[row / kWord] >> row % kWord & 1U; };
  std::vector<std::vector<Slot>> pieces(n / kPiece + 1);
  runtime.for_each(pieces.size(), 2 * static_cast<double>(n), [&](std::size_t piece) {
    const std::size_t end = std::min(n, (piece + 1) * kPiece);
    Buffer<Slot> found(end - piece * kPiece + 1);
    std::size_t count = 0;
    for (std::size_t slot = piece * kPiece; slot < end; ++slot) {
      found[count] = static_cast<Slot>(slot);
      count += bit_of(index_.rows()[slot]);
    }
    pieces[piece].assign(found.data(), found.data() + count);
  });
  slots_.reserve(count_);
  for (const auto& piece : pieces) slots_.insert(slots_.end(), piece.begin(), piece.end());
  ids_ = Buffer<std::uint32_t>(slots_.size());
  runtime.for_pieces(slots_.size(), 8, [&](std::size_t begin, std::size_t end) {
    for (std::size_t position = begin; position < end; ++position) {
      const Row row = index_.rows()[slots_[position]];
      const std::uint64_t earlier = wanted[row / kWord] & ((std::uint64_t{1} << row % kWord) - 1);
      ids_[position] =
          first_id[row / kWord] + static_cast<std::uint32_t>(__builtin_popcountll(earlier));
    }
  });
}

}  // namespace nearstat
