"""The Bayes error: how well any classifier could do."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._inputs.calls import public_call
from nearstat._results import BayesError
from nearstat._rows.sizes import FEW_ROWS, SOME_ROWS
from nearstat._search.index import Index
from nearstat._search.subsets import fixed_rows
from nearstat._selection.ladder import choose_k
from nearstat._selection.risk import Classification, Problem, Scorer, uniform_rule
from nearstat._selection.rows import held_apart, with_copies_as_weight
from nearstat._selection.ties import settled_ties
from nearstat._types import Floats, MetricLike, PeriodLike
from nearstat.weights._rules import Weighting

# The error of one neighbour is compared with the mean error of this many, to see where it is going.
_RANKS = 16


def _nearest_errors(scorer: Scorer, ties: str) -> tuple[float, float]:
    """The one-neighbour error, and its limit at distance zero less two standard errors."""
    index = scorer.index
    (labels,) = scorer.compiled
    truth = np.ascontiguousarray(scorer.problem.targets[:, 0])
    k = min(_RANKS, index.most_k)
    near, far = (
        1 - _core.own_shares(index.own_rows(None), labels, uniform_rule(j, ties), truth)
        for j in (1, k)
    )

    def usual_lengths(rows: int, ranks: Sequence[int]) -> Floats:
        found = _core.kth_distances(index.own_rows(fixed_rows(rows, index.n)), ranks)
        return np.asarray(np.median(found, axis=0) ** (1 / index.space.power_of_length))

    distances = usual_lengths(SOME_ROWS, range(1, k + 1))
    steps = distances[0] / max(distances.mean() - distances[0], distances[0] / _RANKS, 1e-300)
    error, farther = np.average([near, far], 1, index.weights)
    terms = near - steps * (far - near)
    spread = np.sqrt(np.cov(terms, aweights=index.weights) / index.n)
    limit = max(error - steps * max(farther - error, 0) - 2 * spread, 0)
    # Once the nearest row is half as far as a typical one, the first ranks say nothing of the
    # limit.
    (typical,) = usual_lengths(FEW_ROWS // 10, [max(index.most_k // 2, 1)])
    reach = 2 * distances[0] / typical if typical > 0 else 0
    return float(error), float(limit * max(1 - reach**4, 0))


@public_call
def bayes_error(
    X: ArrayLike,
    y: ArrayLike,
    *,
    ties: str = "auto",
    copies: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> BayesError:
    """Bracket the least error that any classifier can reach.

    With C classes and Bayes error L, the nearest neighbour rule's error tends to at most
    L (2 − C L / (C − 1)) (Biau and Devroye, Theorem 18.1; Cover and Hart, 1967). Inverting that
    gives the lower end. The limit is found by extrapolating the errors of the first ranks, linearly
    in their distance, to distance zero. The upper end is the leave-one-out error at the best k.

    Parameters
    ----------
    X, ties, copies, sample_weight, groups, window, metric, p, period, n_jobs
        As for `select_k`.
    y : array_like of shape (n,)
        Labels.

    See Also
    --------
    residual_variance : The same question for a numeric response.

    References
    ----------
    Cover and Hart (1967). Nearest neighbor pattern classification. IEEE Transactions on Information
    Theory 13.

    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, chapter 18.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import bayes_error
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(0, 2, 5000)
    >>> found = bayes_error(rng.normal(size=5000) + 2 * y, y)  # truly 0.16
    >>> round(found.lower, 2), round(found.upper, 2)
    (0.12, 0.16)
    """
    index = Index.of(X, metric, p, period, n_jobs, sample_weight, groups, window)
    problem = Problem.of(y, "zero_one", None, index)
    if problem.targets.shape[1] > 1:
        raise ValueError(
            f"y has {problem.targets.shape[1]} columns. Pass one column of labels at a time."
        )
    _, repeats, notes = held_apart(index, problem.targets, copies, 0)
    if repeats:
        index = with_copies_as_weight(index, repeats)
        problem = Problem.of(y, "zero_one", None, index)
    assert isinstance(problem, Classification)
    weighting = Weighting(
        "uniform", None, settled_ties(ties, index, problem.targets.T), index.dimension
    )
    scorer = problem.on(index)
    k = choose_k(scorer, weighting).k
    upper = float(scorer.risks([weighting.rule(k)])[0][0])
    nn_error, limit = _nearest_errors(scorer, weighting.ties)
    chance = 1 - 1 / len(problem.classes[0])
    lower = chance * (1 - math.sqrt(max(1 - limit / chance, 0))) if chance else 0.0
    return BayesError(min(lower, upper), upper, nn_error, k, tuple(notes))
