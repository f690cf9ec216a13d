#include "estimators/pairs.hpp"

#include <algorithm>
#include <mutex>

#include "search/rescaling.hpp"

namespace nearstat {
namespace {

constexpr std::size_t kPairTasks = 256;

void list_branches(const Index& index, std::size_t id, std::vector<Branch>& branches) {
  const Node& node = index.node(id);
  for (std::size_t lane = 0; lane < node.count; ++lane) {
    if (node.is_subtree(lane) && node.size(lane) > index.size() / kPairTasks) {
      list_branches(index, node.child[lane], branches);
    } else {
      branches.push_back({id, lane});
    }
  }
}

template <class Entry, class Body>
bool unless_full(const Body& body) {
  try {
    body();
  } catch (const typename Lists<Entry>::Full&) {
    return false;
  }
  return true;
}

}  // namespace

std::vector<std::uint64_t> count_pairs(const Index& index, const std::vector<double>& radii,
                                       Runtime& runtime) {
  index.require_points();
  if (radii.empty()) return {};
  Plan plan;
  plan.rescales = index.extremes().any || index.space().always_rescales() ||
                  std::any_of(radii.begin(), radii.end(),
                              [&](double radius) { return radius_needs_rescaling(index, radius); });
  std::vector<Branch> branches;
  list_branches(index, 0, branches);
  std::vector<std::uint64_t> totals(radii.size());
  std::mutex mutex;
  const auto nanoseconds = static_cast<double>(50 * index.size() * index.dimension());
  runtime.for_each_with_state(branches.size(), nanoseconds, [&] {
    const std::shared_ptr<Searcher> searcher = kernels().make_searcher(index, plan, runtime);
    return [&, searcher](std::size_t task) {
      const std::vector<std::uint64_t> counts = searcher->pairs(branches[task], radii);
      const std::scoped_lock lock(mutex);
      for (std::size_t i = 0; i < counts.size(); ++i) totals[i] += counts[i];
    };
  });
  return totals;
}

bool gather_within(Search& search, const Radii& radii, Lists<Neighbour>& lists) {
  return unless_full<Neighbour>([&] {
    search.run_within(radii, [&](Query query, Neighbours found) {
      std::copy(found.begin(), found.end(), lists.add(query, found.size()));
    });
  });
}

bool gather_later_rows(Search& search, double radius, Lists<Row>& lists) {
  const Row* rows = search.index().rows();
  const auto sort_rows = kernels().sort_rows;
  return unless_full<Row>([&] {
    search.run_within({&radius, 1},
                      [&, scratch = std::vector<Row>()](Query query, const Ball& ball) mutable {
                        lists.prefetch(query.upcoming_id);
                        if (scratch.size() < ball.size + kRowPadding)
                          scratch.resize(2 * ball.size + kRowPadding);
                        Row* end = scratch.data();
                        ball.for_each_slot([&](Slot slot) {
                          *end = rows[slot];
                          end += rows[slot] > query.id ? 1 : 0;
                        });
                        const auto count = static_cast<std::size_t>(end - scratch.data());
                        sort_rows(scratch.data(), count, lists.add(query, count));
                        if (count > kRowPadding) search.checkpoint();
                      });
  });
}

}  // namespace nearstat
