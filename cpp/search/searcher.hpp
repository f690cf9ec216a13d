#pragma once

#include <memory>
#include <stdexcept>

#include "search/left_out.hpp"
#include "search/work.hpp"

namespace nearstat {

class Projection;
class Rows;
class Shortlists;

enum class Strategy : std::uint8_t {
  automatic,
  tree,        // Depth first, nearest box first, keeping the best candidates.
  lanes,       // For small k and dense queries: close ones walk together, one to a vector lane.
  parties,     // For dense radius queries: close ones share a walk and a list of candidates.
  shell,       // Whole subtrees inside a bracket on the k-th distance; only the shell is scanned.
  line,        // Bisection in sorted data, for d = 1.
  scan,        // Every point against a batch of queries, in cache-sized tiles.
  clusters,    // The scan, with tiles that are clusters, of which far ones are skipped.
  projection,  // The scan, on the points' images in their principal directions.
  mutual,      // The scan of all the index's own rows, which filters each pair once for both.
};

// The most axes and the largest k that the walk by lanes takes.
constexpr std::size_t kLaneDimension = 4;
constexpr std::size_t kLaneK = 33;
// A scan gives up on a radius with more points than this, so that a batch's lists stay small.
constexpr std::size_t kMostScannedWithin = 4096;
// The filter scores this many queries at once.
constexpr std::size_t kFilterGroup = 6;
constexpr std::size_t kRowPadding = 64;
constexpr std::size_t kProductColumns = 32;

// One child of a node.
struct Branch {
  std::size_t node;
  std::size_t lane;
};

// Queries that are served together.
struct Batch : Matrix {
  const Mask* masks = nullptr;
  const double* radii = nullptr;  // Closed, if the queries are for the points within them.
  bool follows_curve = false;     // Whether any run of the queries is compact.
  // In place of points, a source may take the rows `ids` of `listed`.
  const Rows* listed = nullptr;
  const std::size_t* ids = nullptr;
  std::size_t first = 0;            // How many queries are served before these.
  const double* reaches = nullptr;  // If set, `nearest_within` is asked for no more than these.

  const Mask* mask(std::size_t i) const { return masks == nullptr ? nullptr : masks + i; }
};

// One thread's search state. Every strategy gives the same neighbours. Answers are written to the
// caller's lists and balls, never returned as views of the searcher's own memory.
class Searcher {
 public:
  Searcher(const Index& index, Runtime& runtime) : index_(index), work_(runtime) {}
  Searcher(const Searcher&) = delete;
  Searcher& operator=(const Searcher&) = delete;
  virtual ~Searcher() = default;

  // Takes the next queries, and the largest k that will be asked of them. It forgets earlier ones,
  // so that sums do not depend on which thread had which batch.
  virtual void start(const Batch& batch, std::size_t /*k*/) { batch_ = batch; }

  // The k nearest to query i of the batch, in rank order; or all, if its mask leaves fewer.
  virtual void nearest(std::size_t i, std::size_t k, NeighbourList& found) = 0;
  // Those of them within a closed radius, which may spare much of the search.
  virtual void nearest_within(std::size_t i, std::size_t k, double radius, NeighbourList& found) {
    nearest(i, k, found);
    found.keep_nearest(k, radius);
  }
  // The k nearest as a set. Successive queries with the same `rung` should have the same k.
  virtual void ball(std::size_t i, std::size_t k, std::size_t rung, Ball& ball) = 0;
  // The points whose distance is in (inner, outer], as a set.
  virtual void ring(std::size_t i, double inner, double outer, Ball& ball) = 0;
  // The points at distance at most `radius`, in rank order.
  virtual void within(std::size_t i, double radius, NeighbourList& found) = 0;
  // The same in no order, with long runs of copies given apart and not listed.
  virtual void within(std::size_t i, double radius, NeighbourList& found,
                      std::vector<Copies>& copies) = 0;

  // The number of pairs of points whose earlier slot is in the branch, within each ascending
  // radius.
  virtual std::vector<std::uint64_t> pairs(Branch /*branch*/,
                                           const std::vector<double>& /*radii*/) {
    throw std::logic_error("This strategy counts no pairs.");
  }

  Work& work() { return work_; }

 protected:
  const Index& index_;
  Work work_;
  Batch batch_;
};

// Whether a scan first takes a limit from each query's own leaf. With more axes, that leaf is
// hardly nearer than any other.
inline bool glance_pays(const Index& index, std::size_t k) {
  return index.dimension() <= 16 && k < index.leaf_size() / 2;
}

// What a searcher is made for.
struct Plan {
  Strategy strategy = Strategy::tree;
  bool rescales = false;                         // See rescaling.hpp.
  std::shared_ptr<const Tiles> tiles;            // For a scan that filters.
  std::shared_ptr<const Projection> projection;  // If set, the tiles are those of its images.
  std::shared_ptr<const Shortlists> shortlists;  // If set, the queries are all the slots, in order.
  // With several, batches are served in turn, and this many threads share the points of each scan.
  std::size_t shares = 1;
  // If not zero, a scan's few queries come in a multiple of this many batches. That depends on the
  // threads, so each query is then a task of its own.
  std::size_t batches_at_once = 0;
  double query_nanoseconds = 0;
  // A source sets these, and none of the above but the cost.
  std::function<std::unique_ptr<Searcher>(Runtime&)> make;
  std::size_t batch_size = 0;
};

// The entry points that exist once for each instruction set.
struct Kernels {
  std::unique_ptr<Searcher> (*make_searcher)(const Index&, const Plan&, Runtime&);
  // Sums a value over a ball. levels[0] has the values by slot, and levels[l + 1] the sums of the
  // blocks of levels[l]. Nothing is subtracted, so a value outside the ball cannot disturb it.
  double (*sum_over)(const Ball&, const double* const* levels);
  // The k-th smallest, from 1. `values` needs kLanes of padding, `scratch` 3 (count + kLanes).
  double (*kth_smallest)(const double* values, std::size_t count, std::size_t k, double* scratch);
  // Of distinct rows, with kRowPadding of padding.
  void (*sort_rows)(const Row* rows, std::size_t count, Row* sorted);
  // The product, by rows, of a block of kLanes points with `inner` axes and a matrix that has as
  // many rows. `columns` is a multiple of kProductColumns.
  void (*multiply)(const float* block, std::size_t inner, const float* right, std::size_t columns,
                   float* product);
  // Offers them the pairs of points that share a tile, or else all the other pairs.
  void (*fill_shortlists)(const Index&, const Tiles&, bool within_tiles, Shortlists&, Runtime&);
};

// Those of the active instruction set.
const Kernels& kernels();

std::unique_ptr<Searcher> make_searcher(const Index& index, const Plan& plan, Runtime& runtime);

}  // namespace nearstat
