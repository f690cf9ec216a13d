// Mixtures of normal laws. The statistics use one as a reference: a law that resembles the data and
// whose entropy is known, so that an estimator's error on it can be measured.
#pragma once

#include <vector>

#include "index/matrix.hpp"

namespace nearstat {

// Chooses the number of components and fits them, by EM. A component is split in two while that
// gains more log-likelihood than `price` for each new parameter (Pelleg and Moore, 2000). Returns
// each row's share in each component, one component after another.
std::vector<double> fit_mixture(const Matrix& points, double price, std::size_t most_components,
                                Runtime& runtime);

// For each component: its mean, the lower triangular matrix that whitens it, and the logarithm of
// its share times its density at the mean.
struct Components {
  Matrix means;
  const double* whiteners;
  const double* log_peaks;
};

// Writes the log of the mixture's density at each point and, unless `shares` is null, the point's
// share in each component.
void mixture_log_densities(const Matrix& points, const Components& components, double* logs,
                           double* shares, Runtime& runtime);

// How far a normal density changes within balls. For each row of `squares` and its radius, writes
// the log of the density's mean over the ball, less that at its centre. A row holds the centre's
// squared offsets in some orthogonal subspaces, with these `variances` and these `dimensions`.
void normal_ball_excess(const Matrix& squares, const double* variances, const double* dimensions,
                        const double* radii, double* logs, Runtime& runtime);

}  // namespace nearstat
