"""How well any method could do: the residual variance and the Bayes error."""

import math

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._index import Index
from nearstat._moments import least_norm_weights
from nearstat._results import BayesError, Estimate
from nearstat._risk import Classification, Regression
from nearstat._select_k import choose_k
from nearstat._targets import as_classes, as_responses
from nearstat._types import Floats, Integers, MetricLike
from nearstat._validation import as_choice, as_count, as_k
from nearstat._weighting import Weighting


def residual_variance(
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: str = "gamma",
    k: int = 10,
    metric: MetricLike = "euclidean",
    p: float | None = None,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate E|Y − r(X)|², the least mean squared error of any predictor (Biau and Devroye, §9.1).

    The estimate is not clipped, so it can fall just below zero where there is no noise.

    Parameters
    ----------
    X, y, metric, p, n_jobs
        As for `select_k`.
    method : {"gamma", "difference", "product"}
        ``"difference"`` is half the mean squared difference from the nearest neighbour's response.
        ``"product"`` is the mean of (Y − Y_(1))(Y − Y_(2)). ``"gamma"``, the least biased, takes
        the first at each of the ranks 1, ..., k and extrapolates it, linearly in the mean squared
        distance, to distance zero.
    k : int
        For ``"gamma"``; reduced to n − 1 on a smaller sample.
    """
    index = Index.of(X, metric, p, n_jobs)
    problem = Regression(as_responses(y, index.n))
    ranks = {"gamma": max(min(as_count(k, "k"), index.n - 1), 1), "difference": 1, "product": 2}
    k = as_k(ranks[as_choice(method, "method", ranks)], index.n, True)
    distances, rows, halves, products = _core.neighbour_differences(
        index.left_out(None), problem.compiled(index), problem.responses, k
    )
    if method == "product":
        terms, variance = products, products.var() * 1.3
    else:
        weights = _extrapolation_weights(distances)
        terms, variance = halves @ weights, _variance_over_pairs(halves, weights, rows)
    value, stderr = problem.in_own_units(np.array([terms.mean(), np.sqrt(variance / index.n)]))
    return Estimate(float(value), float(stderr), k, problem.in_own_units(terms))


def _extrapolation_weights(distances: Floats) -> Floats:
    """The intercept of a least squares line is a weighted sum of its ordinates."""
    k = distances.shape[1]
    distances /= distances.max() or 1
    squares = np.einsum("ij,ij->j", distances, distances)
    # With ties, or one far outlier, the ranks are equally distant and give no slope.
    if not squares[-1] - squares[0] > 0.01 * squares[-1]:
        return np.full(k, 1 / k)
    return least_norm_weights(squares[None, :])


def _variance_over_pairs(halves: Floats, weights: Floats, rows: Integers) -> float:
    """n times the variance of the mean. A pair's term varies with the rows at both of its ends."""
    n = len(halves)
    terms = (halves - halves.mean(axis=0)) * weights
    by_row = terms.sum(axis=1) + np.bincount(rows.ravel(), terms.ravel(), n)
    return max(float(by_row @ by_row - np.vdot(terms, terms)) / n, float(terms.sum(axis=1).var()))


def bayes_error(
    X: ArrayLike,
    y: ArrayLike,
    *,
    ties: str = "index",
    metric: MetricLike = "euclidean",
    p: float | None = None,
    n_jobs: int | None = None,
) -> BayesError:
    """Bracket the least error that any classifier can reach.

    With C classes and Bayes error L, the nearest neighbour rule's error tends to at most
    L (2 − C L / (C − 1)) (Biau and Devroye, Theorem 18.1; Cover and Hart, 1967). Inverting that
    gives the lower end. The upper end is the leave-one-out error at the k that `select_k` chooses.

    Parameters
    ----------
    X, ties, metric, p, n_jobs
        As for `select_k`.
    y : array_like of shape (n,)
        Labels.
    """
    index = Index.of(X, metric, p, n_jobs)
    classes, codes = as_classes(y, index.n)
    if len(classes) > 1:
        raise ValueError(f"y has {len(classes)} columns. Pass one column of labels at a time.")
    weighting = Weighting("uniform", None, ties, index.d)
    scorer = Classification(classes, codes).on(index)
    selection = choose_k(scorer, weighting)

    # The limit is for one neighbour, and not for a vote among tied ones.
    nn_error = float(scorer.risks([_core.WeightRule.named("uniform", 1, False)])[0][0])
    upper = float(scorer.risks([weighting.rule(selection.k)])[0][0])
    chance = 1 - 1 / len(classes[0])
    lower = chance * (1 - math.sqrt(max(1 - nn_error / chance, 0))) if chance else 0.0
    return BayesError(min(lower, upper), upper, nn_error, selection.k)
