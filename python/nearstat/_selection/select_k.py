"""The choice of k."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._inputs.calls import public_call
from nearstat._results import KSelection
from nearstat._search.index import Index
from nearstat._selection.ladder import choose_k, score_ks
from nearstat._selection.risk import Problem, Scorer
from nearstat._selection.ties import settled_ties
from nearstat._types import KernelLike, MetricLike, PeriodLike, WeightsLike
from nearstat.weights._rules import Weighting


@public_call
def select_k(
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: str | None = None,
    weights: WeightsLike = "uniform",
    candidates: ArrayLike | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    kernel: KernelLike = None,
    ties: str = "auto",
    copies: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> KSelection:
    """Choose the number of neighbours by its risk, with one search for all candidates.

    The risk is exact leave-one-out (Biau and Devroye, §16.3), or that on a validation set (§16.2).

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,)
    y : array_like of shape (n,) or (n, outputs)
        Losses are averaged over the outputs.
    loss : {"squared", "brier", "zero_one"}, optional
        By default ``"brier"``, the squared error of the class shares, for text labels, and else
        ``"squared"``.
    weights, kernel, ties, copies
        As for `KNNRegressor`, except that ``weights`` cannot be a vector, which would fix k.
    candidates : sequence of int, optional
        These are scored on every row. By default a ladder of k reaches until the risk has clearly
        risen, and more than 5,000 rows may be scored on a fixed subset. If the best k is then in
        the hundreds or more, a screen with less noise proposes it. The result's ``rule`` says
        which. A response far outside the bulk is then scored as the nearest ordinary value.
    validation : (X_test, y_test), optional
    sample_weight : array_like of shape (n,), optional
        It multiplies each neighbour's weight, and each row's loss. A row of weight zero is absent.
    groups : array_like of shape (n,), optional
        Labels. A row's whole group is left out with it.
    window : int, optional
        So are the rows within this many positions of it. By default one is found if the noise is
        serial.
    metric, p, period, n_jobs
        As for `KDTree`.

    See Also
    --------
    select_weights : Chooses the weights too.
    nearstat.plot.risk : Draws the result.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, chapter 16.

    Examples
    --------
    >>> from nearstat import select_k
    >>> select_k([0, 1, 2, 3], [0, 0, 1, 1], candidates=[1, 2, 3]).risk.round(3)
    array([0.25 , 0.25 , 0.444])
    """
    index = Index.of(
        X, metric, p, period, n_jobs, sample_weight, groups, window, takes_any_rows=True
    )
    problem = Problem.of(y, loss, validation, index, tames=candidates is None)
    weighting = Weighting(
        weights, kernel, settled_ties(ties, index, problem.training.T), index.dimension
    )
    if weighting.fixed_k is not None:
        raise ValueError(
            "A vector of weights fixes k. Pass a name or a function, or use select_weights."
        )
    scorer = problem.on(problem.apart(index, copies, window))
    if candidates is None:
        return choose_k(scorer, weighting)
    return score_ks(scorer, weighting, as_candidates(candidates, scorer), None)


def as_candidates(candidates: Any, scorer: Scorer) -> list[int]:
    if not np.iterable(candidates) or not (ks := list(candidates)):
        raise ValueError(f"candidates must list at least one k, not {candidates!r}.")
    return sorted({scorer.index.check_k(k, scorer.leaves_out, "candidates: k") for k in ks})
