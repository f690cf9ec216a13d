"""The Bayes error: how well any classifier could do."""

import math

from numpy.typing import ArrayLike

from nearstat._results import BayesError
from nearstat._search.index import Index
from nearstat._selection.ladder import choose_k
from nearstat._selection.risk import Classification, Problem, uniform_rule
from nearstat._types import MetricLike, PeriodLike
from nearstat.weights._rules import Weighting


def bayes_error(
    X: ArrayLike,
    y: ArrayLike,
    *,
    ties: str = "index",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int = 0,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> BayesError:
    """Bracket the least error that any classifier can reach.

    With C classes and Bayes error L, the nearest neighbour rule's error tends to at most
    L (2 − C L / (C − 1)) (Biau and Devroye, Theorem 18.1; Cover and Hart, 1967). Inverting that
    gives the lower end. The upper end is the leave-one-out error at the k that `select_k` chooses.

    Parameters
    ----------
    X, ties, sample_weight, groups, window, metric, p, period, n_jobs
        As for `select_k`.
    y : array_like of shape (n,)
        Labels.
    """
    index = Index.of(X, metric, p, period, n_jobs, sample_weight, groups, window)
    problem = Problem.of(y, "zero_one", None, index)
    assert isinstance(problem, Classification)
    classes = problem.classes
    if len(classes) > 1:
        raise ValueError(f"y has {len(classes)} columns. Pass one column of labels at a time.")
    weighting = Weighting("uniform", None, ties, index.dimension)
    scorer = problem.on(index)
    selection = choose_k(scorer, weighting)

    # The limit is for one neighbour, and not for a vote among tied ones.
    nn_error = float(scorer.risks([uniform_rule(1)])[0][0])
    upper = float(scorer.risks([weighting.rule(selection.k)])[0][0])
    chance = 1 - 1 / len(classes[0])
    lower = chance * (1 - math.sqrt(max(1 - nn_error / chance, 0))) if chance else 0.0
    return BayesError(min(lower, upper), upper, nn_error, selection.k)
