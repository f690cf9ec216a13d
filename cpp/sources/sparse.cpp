#include "sources/sparse.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/wide.hpp"

namespace nearstat {
namespace {

constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();
// Bounds all that float32 loses by underflow, for values scaled to at most one.
constexpr float kUnderflow = 1e-30F;
// A query larger than this, in the rows' unit, could overflow float32, and is not filtered.
constexpr double kLargestSize = 1e25;
// The overlaps of this many rows are summed at a time, so that they stay in the first cache.
constexpr std::size_t kRowsAtOnce = 8192;
// Hamming's overlaps compare float32 values, which may be equal where the values are not, so they
// bound a key from below alone.
bool bounds_from_above(RowMetric metric) { return metric != RowMetric::hamming; }

struct Posting {
  Row row;
  float value;
};

class SparseSource final : public Source {
 public:
  SparseSource(std::shared_ptr<const SparseRows> given, Runtime& runtime)
      : rows(std::move(given)), metric(rows->metric), sizes(padded_for_filter(size())) {
    if (rows->entries() > UINT32_MAX) throw std::invalid_argument("X has over 2^32 - 1 entries.");
    const SparseRows::View all{(*rows)[0].columns, (*rows)[0].values, rows->entries()};
    double largest = 0;
    for (std::size_t at = 0; at < all.size; ++at)
      largest = std::max(largest, std::abs(all.values[at]));
    if (metric == RowMetric::euclidean || metric == RowMetric::manhattan) {
      scale = std::isnormal(largest) ? std::ldexp(0.5, -std::min(std::ilogb(largest), 1000)) : 1;
    }
    list_rows(all, runtime);
  }

  std::size_t size() const override { return rows->size; }
  std::size_t dimension() const override { return rows->dimension; }
  std::size_t bytes() const override {
    return rows->bytes() + postings.bytes() + 4 * (columns.size() + starts.size() + sizes.size());
  }
  bool accepts(const Rows* queries) const override {
    const auto* sparse = dynamic_cast<const SparseRows*>(queries);
    return sparse != nullptr && sparse->metric == metric;
  }
  const Rows* own_rows() const override { return rows.get(); }
  Plan plan(const Index& index, const Task& task) const override;

  float scaled(double value) const {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return static_cast<float>(std::clamp(value * scale, -kLargest, kLargest));
  }

  // A row of zeros counts as a unit vector that overlaps no other, and so is at cosine distance 1.
  double size_of(SparseRows::View row) const {
    if (metric == RowMetric::cosine) return 1;
    if (metric == RowMetric::hamming || metric == RowMetric::jaccard)
      return static_cast<double>(row.size);
    return std::accumulate(row.values, row.values + row.size, 0.0, [&](double sum, double x) {
      return sum +
             (metric == RowMetric::euclidean ? (x * scale) * (x * scale) : std::abs(x * scale));
    });
  }

  std::shared_ptr<const SparseRows> rows;
  RowMetric metric;
  double scale = 1;  // A power of two that brings the values to at most one.
  std::vector<float> sizes;
  std::vector<std::int32_t> columns;  // Those that any row has, ascending.
  std::vector<std::uint32_t> starts;  // Of each one's postings.
  Buffer<Posting> postings;           // Within a column, the rows ascend.

 private:
  void list_rows(SparseRows::View all, Runtime& runtime) {
    // Hashed features can have far more columns than entries, and are then numbered by sorting.
    const bool is_wide = dimension() > 2 * all.size;
    if (is_wide) {
      columns.assign(all.columns, all.columns + all.size);
      std::sort(columns.begin(), columns.end());
      columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    }
    const auto place_of = [&](std::int32_t column) -> std::size_t {
      return is_wide ? std::lower_bound(columns.begin(), columns.end(), column) - columns.begin()
                     : column;
    };
    std::vector<std::uint32_t> next(is_wide ? columns.size() : dimension());
    for (std::size_t at = 0; at < all.size; ++at) {
      if (at % (1U << 20) == 0) runtime.checkpoint();
      ++next[place_of(all.columns[at])];
    }
    starts.push_back(0);
    for (std::size_t place = 0; place < next.size(); ++place) {
      const std::uint32_t count = std::exchange(next[place], starts.back());
      if (count == 0) continue;
      if (!is_wide) columns.push_back(static_cast<std::int32_t>(place));
      starts.push_back(starts.back() + count);
    }
    columns.shrink_to_fit();
    starts.shrink_to_fit();
    postings = Buffer<Posting>(all.size);
    for (std::size_t row = 0; row < size(); ++row) {
      if (row % 1024 == 0) runtime.checkpoint();
      const SparseRows::View own = (*rows)[row];
      sizes[row] = static_cast<float>(size_of(own));
      for (std::size_t at = 0; at < own.size; ++at) {
        postings[next[place_of(own.columns[at])]++] = {static_cast<Row>(row),
                                                       scaled(own.values[at])};
      }
    }
  }
};

class SparseSearcher final : public ListSearcher {
 public:
  SparseSearcher(const Index& index, const SparseSource& source, Runtime& runtime)
      : ListSearcher(index, runtime),
        source_(source),
        overlaps_(std::min(kRowsAtOnce, source.sizes.size())) {}

  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    const SparseRows::View query = static_cast<const SparseRows&>(*batch_.listed)[batch_.ids[i]];
    nearest_.reset(k, radius, batch_.mask(i));
    const double own = source_.size_of(query);
    const auto measure = [&](Row row) {
      const SparseRows::View other = (*source_.rows)[row];
      nearest_.offer(source_.rows->distance(query, other), row);
      work_.spend(4 * (query.size + other.size + 4));
    };
    const double slack = static_cast<double>(query.size + 8) * 0x1p-22;
    if (query.size == 0 && source_.metric == RowMetric::cosine) {
      for (Row row = 0; row < source_.size() && nearest_.limit() >= 1; ++row)
        nearest_.offer(1, row);
    } else if (own < kLargestSize && slack < 1) {
      with_wide_vectors([&] {
        filter(query, static_cast<float>(own), static_cast<float>(slack), k, radius,
               batch_.mask(i));
      });
      for (const Candidate candidate : candidates_) {
        if (candidate.lower <= limit_) measure(candidate.row);
      }
    } else {
      for (Row row = 0; row < source_.size(); ++row) measure(row);
    }
    nearest_.write(found);
  }

 private:
  struct Cursor {
    const Posting* next;
    const Posting* end;
    float value;
  };
  struct Candidate {
    float lower;  // Bounds on its key.
    float upper;
    Row row;
  };

  // At least the key of any distance within this one.
  float key_at(double distance) const {
    double key = distance * source_.scale;
    if (source_.metric == RowMetric::euclidean) key *= key;
    if (source_.metric == RowMetric::cosine) key *= 2;
    if (source_.metric == RowMetric::hamming) key *= static_cast<double>(source_.dimension());
    return key < kLargestSize ? static_cast<float>(key) * (1 + 0x1p-20F) + kUnderflow
                              : kFloatInfinity;
  }

  void open_lists(SparseRows::View query) {
    cursors_.clear();
    auto place = source_.columns.begin();
    for (std::size_t at = 0; at < query.size; ++at) {
      place = std::lower_bound(place, source_.columns.end(), query.columns[at]);
      if (place == source_.columns.end()) break;
      if (*place != query.columns[at]) continue;
      const std::uint32_t* start = &source_.starts[place - source_.columns.begin()];
      const Posting* postings = source_.postings.data();
      cursors_.push_back(
          {postings + start[0], postings + start[1], source_.scaled(query.values[at])});
    }
  }

  // Of the rows from `begin`, as many as `overlaps_` holds.
  template <class Part>
  void sum_overlaps(std::size_t begin, const Part& part) {
    std::fill(overlaps_.begin(), overlaps_.end(), 0.0F);
    float* __restrict overlaps = overlaps_.data();
    const std::size_t end = begin + overlaps_.size();
    for (Cursor& cursor : cursors_) {
      const Posting* next = cursor.next;
      const float own = cursor.value;
      constexpr std::ptrdiff_t kStep = 4;
      for (; cursor.end - next >= kStep && next[kStep - 1].row < end; next += kStep) {
        for (std::ptrdiff_t i = 0; i < kStep; ++i)
          overlaps[next[i].row - begin] += part(own, next[i].value);
      }
      for (; next != cursor.end && next->row < end; ++next)
        overlaps[next->row - begin] += part(own, next->value);
      work_.spend(static_cast<std::size_t>(next - std::exchange(cursor.next, next)) + 1);
    }
  }

  void sum_overlaps(std::size_t begin) {
    switch (source_.metric) {
      case RowMetric::manhattan:
        return sum_overlaps(begin, [](float x, float y) {
          return std::max(std::min(std::abs(x), x < 0 ? -y : y), 0.0F);
        });
      case RowMetric::hamming:
        return sum_overlaps(begin, [](float x, float y) { return x == y ? 1.0F : 0.5F; });
      case RowMetric::jaccard:
        return sum_overlaps(begin, [](float, float) { return 1.0F; });
      default:
        return sum_overlaps(begin, [](float x, float y) { return x * y; });
    }
  }

  // Leaves candidates that include the answer; or offers the rows itself, where the keys give no
  // upper bounds or are exact.
  void filter(SparseRows::View query, float own, float slack, std::size_t k, double radius,
              const Mask* mask) {
    open_lists(query);
    candidates_.clear();
    limit_ = key_at(radius);
    std::size_t thin_at = k;
    for (std::size_t begin = 0; begin < source_.size() && nearest_.limit() >= 0;
         begin += overlaps_.size()) {
      sum_overlaps(begin);
      const float* overlaps = overlaps_.data();
      const float* sizes = &source_.sizes[begin];
      const std::size_t count = std::min(overlaps_.size(), source_.size() - begin);
      work_.spend(count / kLanes);
      if (source_.metric == RowMetric::jaccard) {
        offer_sets(query, begin, count);
        continue;
      }
      const auto lower = [&](std::size_t r) {
        return (1 - slack) * (own + sizes[r]) - 2 * overlaps[r] - kUnderflow;
      };
      for_each_passing(
          count, [&](std::size_t r) { return lower(r) <= limit_; },
          [&](std::size_t r) {
            const auto row = static_cast<Row>(begin + r);
            if (mask != nullptr && mask->hides(row)) return;
            if (!bounds_from_above(source_.metric)) {
              nearest_.offer(source_.rows->distance(query, (*source_.rows)[row]), row);
              limit_ = key_at(nearest_.limit());
              return;
            }
            candidates_.push_back(
                {lower(r), lower(r) + 2 * (slack * (own + sizes[r]) + kUnderflow), row});
            if (candidates_.size() >= thin_at) thin_at = 2 * thin(k);
          });
    }
    if (candidates_.size() > k) thin(k);
  }

  // Counts are exact in float32, so these rows need no second look.
  void offer_sets(SparseRows::View query, std::size_t begin, std::size_t count) {
    const auto own = static_cast<float>(query.size);
    const float* overlaps = overlaps_.data();
    const float* sizes = &source_.sizes[begin];
    // Within the limit, shared >= slope * (own + size). Below 1, that needs something shared.
    float slope = 0;
    const auto set_slope = [&] {
      const double limit = std::clamp(nearest_.limit(), 0.0, 1.0);
      slope = static_cast<float>((1 - limit) / (2 - limit)) * (1 - 0x1p-20F);
    };
    set_slope();
    for_each_passing(
        count, [&](std::size_t r) { return overlaps[r] >= slope * (own + sizes[r]); },
        [&](std::size_t r) {
          const auto other = static_cast<double>((*source_.rows)[begin + r].size);
          nearest_.offer(jaccard_distance(overlaps[r], own, other), static_cast<Row>(begin + r));
          set_slope();
        });
  }

  // Drops the candidates that k others surely beat. Returns how many are left.
  std::size_t thin(std::size_t k) {
    uppers_.clear();
    for (const Candidate& candidate : candidates_) uppers_.push_back(candidate.upper);
    std::nth_element(uppers_.begin(), uppers_.begin() + static_cast<std::ptrdiff_t>(k - 1),
                     uppers_.end());
    limit_ = std::min(limit_, uppers_[k - 1]);
    const auto loses = [&](const Candidate& candidate) { return candidate.lower > limit_; };
    candidates_.erase(std::remove_if(candidates_.begin(), candidates_.end(), loses),
                      candidates_.end());
    return std::max(candidates_.size(), k);
  }

  const SparseSource& source_;
  std::vector<float> overlaps_;
  std::vector<Cursor> cursors_;
  std::vector<Candidate> candidates_;
  std::vector<float> uppers_;
  float limit_ = 0;
  NearestRows nearest_;
};

Plan SparseSource::plan(const Index& index, const Task& /*task*/) const {
  Plan plan;
  plan.make = [this, &index](Runtime& runtime) {
    return std::make_unique<SparseSearcher>(index, *this, runtime);
  };
  plan.batch_size = kLanes;
  plan.query_nanoseconds = 2000 + static_cast<double>(size());
  return plan;
}

}  // namespace

std::shared_ptr<Source> make_sparse_source(std::shared_ptr<const SparseRows> rows,
                                           Runtime& runtime) {
  return std::make_shared<SparseSource>(std::move(rows), runtime);
}

}  // namespace nearstat
