#include "sources/bits.hpp"

#include <array>
#include <utility>

#include "runtime/wide.hpp"

#ifdef NEARSTAT_X86_KERNELS
#include <immintrin.h>
#endif

namespace nearstat {
namespace {

using Word = std::uint64_t;

constexpr std::size_t kWordBits = 64;
// A tile of rows stays in the first cache while a batch of queries passes over it.
constexpr std::size_t kTileWords = 3072;
// Queries are counted this many at once, so that each load of the rows serves them all.
constexpr std::size_t kTogether = 4;
constexpr std::size_t kMostBatch = 64;
constexpr std::size_t kMostListed = std::size_t{1} << 17;
constexpr double kNanosecondsPerWord = 0.1;

using Together = std::array<const Word*, kTogether>;

// Blocks hold kLanes rows word by word. For query q and row r of the tile, the number of bits that
// they share goes to shared[q * rows + r].
void count_shared_portably(const Word* blocks, std::size_t rows, std::size_t words,
                           const Together& queries, float* shared) {
  for (std::size_t q = 0; q < kTogether; ++q) {
    for (std::size_t first = 0; first < rows; first += kLanes) {
      const Word* block = blocks + first * words;
      std::array<int, kLanes> sums{};
      for (std::size_t w = 0; w < words; ++w) {
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
          sums[lane] += __builtin_popcountll(block[w * kLanes + lane] & queries[q][w]);
        }
      }
      std::copy(sums.begin(), sums.end(), shared + q * rows + first);
    }
  }
}

#ifdef NEARSTAT_X86_KERNELS
__attribute__((target("avx512f,avx512dq,avx512vpopcntdq"))) void count_shared_in_vectors(
    const Word* blocks, std::size_t rows, std::size_t words, const Together& queries,
    float* shared) {
  constexpr std::size_t kBlocks = kFilterBlock / kLanes;
  for (std::size_t first = 0; first < rows; first += kFilterBlock) {
    __m512i sums[kTogether][kBlocks] = {};
    for (std::size_t w = 0; w < words; ++w) {
      for (std::size_t q = 0; q < kTogether; ++q) {
        const __m512i query = _mm512_set1_epi64(static_cast<long long>(queries[q][w]));
        for (std::size_t b = 0; b < kBlocks; ++b) {
          const __m512i block =
              _mm512_loadu_si512(blocks + (first + b * kLanes) * words + w * kLanes);
          sums[q][b] += _mm512_popcnt_epi64(block & query);
        }
      }
    }
    for (std::size_t q = 0; q < kTogether; ++q) {
      for (std::size_t b = 0; b < kBlocks; ++b) {
        _mm256_storeu_ps(shared + q * rows + first + b * kLanes, _mm512_cvtepi64_ps(sums[q][b]));
      }
    }
  }
}
#endif

void count_shared(const Word* blocks, std::size_t rows, std::size_t words, const Together& queries,
                  float* shared) {
#ifdef NEARSTAT_X86_KERNELS
  if (active_isa() == Isa::avx512 && has_vector_popcount()) {
    return count_shared_in_vectors(blocks, rows, words, queries, shared);
  }
#endif
  with_wide_vectors([&] { count_shared_portably(blocks, rows, words, queries, shared); });
}

// Exact in float32, since there are at most kMaxColumns bits.
float size_of_set(const Word* row, std::size_t words) {
  int size = 0;
  for (std::size_t w = 0; w < words; ++w) size += __builtin_popcountll(row[w]);
  return static_cast<float>(size);
}

class BitSource final : public Source {
 public:
  BitSource(std::shared_ptr<const BitRows> given, RowMetric kind, Runtime& runtime)
      : rows(std::move(given)),
        metric(kind),
        words(rows->words.columns),
        blocks(padded_for_filter(size()) * words),
        sizes(padded_for_filter(size())) {
    runtime.for_pieces(
        sizes.size(), 4.0 * static_cast<double>(words), [&](std::size_t begin, std::size_t end) {
          for (std::size_t row = begin; row < end; ++row) {
            Word* lane = Blocks<Word>{blocks.data(), words}.point(row);
            for (std::size_t w = 0; w < words; ++w)
              lane[w * kLanes] = row < size() ? rows->words[row][w] : 0;
            if (row < size())
              with_wide_vectors([&] { sizes[row] = size_of_set(rows->words[row], words); });
          }
        });
  }

  std::size_t size() const override { return rows->size; }
  std::size_t dimension() const override { return rows->dimension; }
  std::size_t bytes() const override { return blocks.bytes() + sizes.size() * sizeof(float); }
  bool accepts(const Rows* queries) const override {
    return dynamic_cast<const BitRows*>(queries) != nullptr;
  }
  const Rows* own_rows() const override { return rows.get(); }
  Plan plan(const Index& index, const Task& task) const override;

  std::shared_ptr<const BitRows> rows;
  RowMetric metric;
  std::size_t words;
  Buffer<Word> blocks;
  std::vector<float> sizes;
};

class BitSearcher final : public ListSearcher {
 public:
  BitSearcher(const Index& index, const BitSource& source, Runtime& runtime)
      : ListSearcher(index, runtime),
        source_(source),
        tile_(std::min(padded_for_filter(kTileWords / source.words + 1), source.sizes.size())),
        shared_(kTogether * tile_) {}

  void start(const Batch& batch, std::size_t k) override {
    Searcher::start(batch, k);
    k_ = batch.radii == nullptr ? k : 0;
    if (k_ == 0) return;
    nearest_.resize(batch.rows);
    for (std::size_t i = 0; i < batch.rows; ++i) nearest_[i].reset(k, kInfinity, batch.mask(i));
    scan(0, batch.rows, nearest_.data());
  }

  void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) override {
    if (k <= k_) {
      nearest_[i].write(found);
      return found.keep_nearest(k, radius);
    }
    alone_.reset(k, radius, batch_.mask(i));
    scan(i, 1, &alone_);
    alone_.write(found);
  }

 private:
  // `nearest` has an entry for each of `count` queries of the batch, from `first`.
  void scan(std::size_t first, std::size_t count, NearestRows* nearest) {
    const auto& queries = static_cast<const BitRows&>(*batch_.listed).words;
    const auto query = [&](std::size_t i) {
      return queries[batch_.ids[first + std::min(i, count - 1)]];
    };
    own_sizes_.resize(count);
    for (std::size_t i = 0; i < count; ++i) own_sizes_[i] = size_of_set(query(i), source_.words);
    for (std::size_t begin = 0; begin < source_.size(); begin += tile_) {
      const std::size_t rows = std::min(tile_, source_.sizes.size() - begin);
      for (std::size_t i = 0; i < count; i += kTogether) {
        count_shared(source_.blocks.data() + begin * source_.words, rows, source_.words,
                     {query(i), query(i + 1), query(i + 2), query(i + 3)}, shared_.data());
        for (std::size_t q = 0; q < std::min(kTogether, count - i); ++q) {
          with_wide_vectors(
              [&] { offer(&shared_[q * rows], begin, own_sizes_[i + q], nearest[i + q]); });
        }
        work_.spend(rows * source_.words);
      }
    }
  }

  // Under either distance, a row is within the limit only if shared >= slope * its size + least.
  // Half a bit of slack exceeds the rounding of that line.
  void offer(const float* shared, std::size_t begin, float own, NearestRows& nearest) const {
    const bool is_jaccard = source_.metric == RowMetric::jaccard;
    const auto columns = static_cast<double>(source_.dimension());
    const float* sizes = &source_.sizes[begin];
    float slope = 0;
    float least = 0;
    const auto draw_line = [&] {
      const double limit = std::clamp(nearest.limit(), 0.0, 1.0);
      slope = is_jaccard ? static_cast<float>((1 - limit) / (2 - limit)) : 0.5F;
      least = slope * own - static_cast<float>(is_jaccard ? 0 : limit * columns / 2) - 0.5F;
    };
    if (nearest.limit() < 0) return;
    draw_line();
    for_each_passing(
        std::min(tile_, source_.size() - begin),
        [&](std::size_t r) { return shared[r] >= slope * sizes[r] + least; },
        [&](std::size_t r) {
          const double limit = nearest.limit();
          nearest.offer(is_jaccard ? jaccard_distance(shared[r], own, sizes[r])
                                   : (own + sizes[r] - 2 * shared[r]) / columns,
                        static_cast<Row>(begin + r));
          if (nearest.limit() != limit) draw_line();
        });
  }

  const BitSource& source_;
  std::size_t tile_;
  std::vector<float> shared_;
  std::vector<float> own_sizes_;
  std::vector<NearestRows> nearest_;  // Of each query of the batch, for the k that it started with.
  std::size_t k_ = 0;
  NearestRows alone_;
};

Plan BitSource::plan(const Index& index, const Task& task) const {
  Plan plan;
  plan.make = [this, &index](Runtime& runtime) {
    return std::make_unique<BitSearcher>(index, *this, runtime);
  };
  plan.batch_size = std::clamp<std::size_t>(
      std::min(kMostListed / (task.k + 1), task.query_count / kLanes), 1, kMostBatch);
  plan.query_nanoseconds = kNanosecondsPerWord * static_cast<double>(size() * (words + 2));
  return plan;
}

}  // namespace

BitRows::BitRows(const Table<std::uint64_t>& packed, std::size_t columns)
    : Rows(packed.rows, columns), words(packed) {
  if (columns == 0 || columns > kMaxColumns ||
      packed.columns != (columns + kWordBits - 1) / kWordBits) {
    throw std::invalid_argument("The words do not match the number of columns.");
  }
}

std::shared_ptr<Source> make_bit_source(std::shared_ptr<const BitRows> rows, RowMetric metric,
                                        Runtime& runtime) {
  return std::make_shared<BitSource>(std::move(rows), metric, runtime);
}

}  // namespace nearstat
