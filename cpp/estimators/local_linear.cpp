#include "estimators/local_linear.hpp"

#include "estimators/planes.hpp"

namespace nearstat {

void local_linear(Search& search, const Responses& y, const LocalLadder& ladder,
                  const LocalResults& results) {
  const std::size_t d = search.index().dimension();
  const std::size_t per_query = ladder.ks.size() * ladder.ridges.size() * y.outputs();
  search.run({ladder.ks.back(), {}, ladder.average_ties},
             [&, design = Design(search, y.row_weights(), &y), plane = Plane(search, y.outputs()),
              weights = std::vector<double>()](Query query, const Found& found) mutable {
               design.gather(query.point, found);
               std::size_t at = query.id * per_query;
               for (const std::size_t k : ladder.ks) {
                 design.weigh(k, ladder.average_ties, weights);
                 plane.accumulate(design, weights);
                 for (const double ridge : ladder.ridges) {
                   plane.set_ridge(ridge, design.query());
                   for (std::size_t output = 0; output < y.outputs(); ++output, ++at) {
                     results.estimates[at] = plane.estimate(output) * y.unit();
                     if (results.noises == nullptr) continue;
                     const std::vector<double>& slopes = plane.slopes(output);
                     if (results.gradients != nullptr) {
                       design.write_gradient(slopes, y.unit(), results.gradients + at * d);
                     }
                     const auto [noise, error] = plane.spread(output);
                     results.noises[at] = noise * y.unit();
                     results.errors[at] = error * y.unit();
                   }
                   search.checkpoint();
                 }
               }
             });
}

}  // namespace nearstat
