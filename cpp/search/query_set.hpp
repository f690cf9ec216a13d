#pragma once

#include "index/curve.hpp"
#include "search/source.hpp"

namespace nearstat {

// The queries of one call, in the order in which they are served: close ones together, so that they
// share cache lines and have much the same k-th distance.
class QuerySet {
 public:
  // Queries ahead, which is about as long as a fetch from memory takes.
  static constexpr std::size_t kLookAhead = 24;

  // Points of the caller's, or rows to map if the index maps its own. With masks, they are the
  // visitors of `left_out`.
  QuerySet(const Index& index, const Points& points, const LeftOut& left_out, Runtime& runtime);
  // The same in the form that the index's source takes.
  QuerySet(const Index& index, const Rows& listed, const LeftOut& left_out);
  // The index's own rows: those listed, which ascend, or all if `rows` is null.
  QuerySet(const Index& index, const std::int64_t* rows, std::size_t count, const LeftOut& left_out,
           Runtime& runtime);

  std::size_t size() const { return count_; }
  const LeftOut& left_out() const { return left_out_; }
  bool are_all_slots() const { return own_rows_ && slots_.empty(); }
  bool follows_curve() const {
    return !own_rows_ && listed_ == nullptr && points_.columns() <= kMostCurveAxes;
  }
  // Null if the queries are points. Else `listed_row` numbers them in it.
  const Rows* listed() const { return listed_; }
  std::size_t listed_row(std::size_t position) const {
    return own_rows_ ? slot(position) : position;
  }
  bool has_extremes() const { return has_extremes_; }

  // The place, among the caller's queries, of the one served at this position.
  std::size_t id(std::size_t position) const {
    if (ids_.size() > 0) return ids_[position];
    return own_rows_ ? index_.rows()[position] : position;
  }
  // Of one of the index's own rows.
  Slot slot(std::size_t position) const {
    return slots_.empty() ? static_cast<Slot>(position) : slots_[position];
  }
  Mask mask(std::size_t position) const {
    return own_rows_ ? left_out_.mask_of_slot(slot(position))
                     : left_out_.mask_of_visitor(id(position));
  }
  // Writes the points at `count` successive positions.
  void copy(std::size_t first, std::size_t count, double* points) const;

 private:
  void list_slots(const std::int64_t* rows, Runtime& runtime);

  const Index& index_;
  const LeftOut& left_out_;
  Points points_;
  Buffer<Divisors> divisors_;  // Of each point, if they are mapped.
  const Rows* listed_ = nullptr;
  std::size_t count_;
  bool own_rows_;
  bool has_extremes_ = false;
  // Empty where the order is implied.
  Buffer<std::uint32_t> ids_;
  std::vector<Slot> slots_;
};

}  // namespace nearstat
