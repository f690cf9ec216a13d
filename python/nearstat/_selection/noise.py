"""How well any method could do: the residual variance and the Bayes error."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._inputs.arguments import as_choice, as_count, as_k
from nearstat._inputs.targets import as_classes, as_responses
from nearstat._results import BayesError, Estimate
from nearstat._search.index import Index
from nearstat._search.runtime import tracked
from nearstat._selection.ladder import choose_k
from nearstat._selection.risk import Classification, Regression, uniform_rule
from nearstat._types import Floats, Integers, MetricLike
from nearstat.weights._moments import least_norm_weights
from nearstat.weights._rules import Weighting

# Keeps each step in NumPy short enough to interrupt.
_ROWS_AT_ONCE = 2**19


class _Differences(NamedTuple):
    """Of consecutive rows from their neighbours, with a column for each rank."""

    distance_norms: Floats
    rows: Integers
    halves: Floats
    products: Floats

    @classmethod
    def of(
        cls, index: Index, compiled: _core.Responses, y: Floats, k: int, start: int
    ) -> "_Differences":
        own = np.arange(start, min(start + _ROWS_AT_ONCE, index.n))
        distances, rows, halves, products = _core.neighbour_differences(
            index.left_out(own), compiled, y[own], k
        )
        largest = distances.max() or 1
        return cls(np.linalg.norm(distances / largest, axis=0) * largest, rows, halves, products)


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
    """Estimate E|Y − r(X)|², the least mean squared error of any predictor.

    See Biau and Devroye, §9.1. It is not clipped, so with no noise it can fall just below zero.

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
    compiled = problem.compiled(index)
    parts = [
        _Differences.of(index, compiled, problem.responses, k, start)
        for start in tracked(range(0, index.n, _ROWS_AT_ONCE))
    ]
    if method == "product":
        terms = np.concatenate([part.products for part in parts])
        variance = 1.3 * terms.var()  # Neighbours share noise; the factor comes from simulation.
    else:
        weights = _extrapolation_weights(parts)
        terms = np.concatenate([part.halves @ weights for part in parts])
        variance = max(_variance_over_pairs(parts, weights, terms), terms.var())
    value, stderr = problem.in_own_units(np.array([terms.mean(), np.sqrt(variance / index.n)]))
    return Estimate(float(value), float(stderr), k, problem.in_own_units(terms))


def _extrapolation_weights(parts: list[_Differences]) -> Floats:
    """The intercept of a least squares line is a weighted sum of its ordinates."""
    norms = np.array([part.distance_norms for part in parts])
    squares = np.sum((norms / (norms.max() or 1)) ** 2, axis=0)
    # With ties, or one far outlier, the ranks are equally distant and give no slope.
    if not squares[-1] - squares[0] > 0.01 * squares[-1]:
        return np.full(len(squares), 1 / len(squares))
    return least_norm_weights(squares[None, :])


def _variance_over_pairs(parts: list[_Differences], weights: Floats, terms: Floats) -> float:
    """n times the variance of the mean. A pair's term varies with the rows at both of its ends."""
    n = len(terms)
    means = np.sum([part.halves.sum(axis=0) for part in parts], axis=0) / n
    by_row, counted_twice = terms - terms.mean(), 0.0
    for part in parts:
        pairs = ((part.halves - means) * weights).ravel()
        by_row += np.bincount(part.rows.ravel(), pairs, n)
        counted_twice += pairs @ pairs
    return float(by_row @ by_row - counted_twice) / n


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
    nn_error = float(scorer.risks([uniform_rule(1)])[0][0])
    upper = float(scorer.risks([weighting.rule(selection.k)])[0][0])
    chance = 1 - 1 / len(classes[0])
    lower = chance * (1 - math.sqrt(max(1 - nn_error / chance, 0))) if chance else 0.0
    return BayesError(min(lower, upper), upper, nn_error, selection.k)
