"""The choice of a weight vector."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.optimize import nnls

from nearstat import _core
from nearstat._inference.minimiser import first_least
from nearstat._inputs.calls import public_call
from nearstat._results import WeightSelection
from nearstat._search.index import Index
from nearstat._search.runtime import tracked
from nearstat._selection.risk import Problem, Scorer
from nearstat._selection.ties import settled_ties
from nearstat._types import Floats, MetricLike, PeriodLike, WeightsLike
from nearstat.weights._rules import rank_weights

# The problem has a k by k matrix, and its solver cannot be interrupted.
_LARGEST_K = 1000


@public_call
def select_weights(
    X: ArrayLike,
    y: ArrayLike,
    k: int,
    *,
    candidates: Sequence[WeightsLike] | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    loss: str | None = None,
    ties: str = "auto",
    copies: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> WeightSelection:
    """Choose the weights of the k nearest by their risk (Biau and Devroye, §16.1).

    Parameters
    ----------
    X, y, validation, ties, copies, sample_weight, groups, window, metric, p, period, n_jobs
        As for `select_k`.
    k : int
    candidates : sequence, optional
        Weight vectors of length at most k, or names or functions as for `KNNRegressor`. By
        default, for k up to 1,000, the choice is among all probability vectors that do not
        increase with rank.
    loss : {"squared", "brier", "zero_one"}, optional
        As for `select_k`. The last two need ``candidates``.

    See Also
    --------
    select_k : Chooses among uniform weights.
    nearstat.weights : Weights by formula.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, §16.1.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import select_weights
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> select_weights(X, X[:, 0], 4).weights.round(2)
    array([0.49, 0.25, 0.13, 0.13])
    """
    index = Index.of(X, metric, p, period, n_jobs, sample_weight, groups, window)
    problem = Problem.of(y, loss, validation, index)
    average = settled_ties(ties, index, problem.training.T) == "average"
    index = problem.apart(index, copies, window)
    k = index.check_k(k, validation is None)
    if candidates is None:
        if problem.loss != "squared" or k > _LARGEST_K:
            raise ValueError(
                f"The best monotone weights are found for the squared loss and k <= {_LARGEST_K}, "
                f"not for loss={problem.loss!r} and k={k}. Pass candidates, such as ['uniform', "
                "'optimal']."
            )
        return _best_monotone(problem.on(index), k, average)

    vectors = [rank_weights(candidate, k, index.dimension) for candidate in candidates]
    if not vectors or max(map(len, vectors)) > k:
        raise ValueError(f"candidates must list at least one vector, none longer than k={k}.")
    risk, _ = problem.on(index).risks([_core.WeightRule.by_rank(v, average) for v in vectors])
    best = first_least(risk)
    risk = problem.in_own_units(risk)
    return WeightSelection(vectors[best], float(risk[best]), risk, tuple(problem.notes))


def _error_products(scorer: Scorer, k: int, average: bool) -> Floats:
    """The mean product of the errors of the uniform estimates for i and j neighbours."""
    outputs = scorer.problem.targets.shape[1]
    step = max(2**22 // (k * outputs), 1)
    products = np.zeros((k, k))
    weights = np.ones(scorer.size) if scorer.weights is None else scorer.weights
    for start in tracked(range(0, scorer.size, step)):
        rows = np.arange(start, min(start + step, scorer.size))
        queries, targets = scorer.select(rows)
        means = _core.running_means(queries, scorer.compiled, k, average)
        errors = ((means - targets[:, :, None]) * np.sqrt(weights[rows, None, None])).reshape(-1, k)
        products += errors.T @ errors
    mean: Floats = products / (weights.sum() * outputs)
    return mean


def _best_monotone(scorer: Scorer, k: int, average: bool) -> WeightSelection:
    """Such a vector is a mixture a of uniform ones, whose risk is a'Ga with G the error products.

    With G = R'R, the non-negative least squares solution of [R; 1']a = [0; 1] is a multiple of the
    best mixture, since the risk is homogeneous in a.
    """
    products = _error_products(scorer, k, average)
    values, vectors = eigh(products / (products.diagonal().max() or 1))
    root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
    mixture = nnls(np.vstack([root, np.ones(k)]), np.eye(k + 1)[k], maxiter=30 * k)[0]
    mixture /= mixture.sum()
    weights = np.cumsum((mixture / np.arange(1, k + 1))[::-1])[::-1].copy()
    least = mixture @ products @ mixture
    if scorer.index.weights is not None:
        # Each estimate then divides by a total of its own, so the risk is only nearly quadratic.
        least = scorer.risks([_core.WeightRule.by_rank(weights, average)])[0][0]
        if products.diagonal().min() < least:
            best = products.diagonal().argmin() + 1
            weights, least = (np.arange(k) < best) / best, products.diagonal().min()
    risk = scorer.problem.in_own_units(least)
    return WeightSelection(
        weights,
        float(risk),
        scorer.problem.in_own_units(products.diagonal()),
        tuple(scorer.problem.notes),
    )
