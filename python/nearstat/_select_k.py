"""The choice of k."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._index import Index
from nearstat._memory import require_memory
from nearstat._results import KSelection
from nearstat._risk import Problem, Scorer, first_least
from nearstat._types import Floats, Integers, KernelLike, MetricLike, WeightsLike
from nearstat._validation import as_k
from nearstat._weighting import Weighting

# A sample up to this size is always scored whole.
ALWAYS_SCORED = 5000
_PILOT_ROWS = 2000
_FIRST_REACH = 64
_LARGEST_K = 2**16


def select_k(
    X: ArrayLike,
    y: ArrayLike,
    *,
    loss: str = "squared",
    weights: WeightsLike = "uniform",
    candidates: ArrayLike | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    kernel: KernelLike = None,
    ties: str = "index",
    metric: MetricLike = "euclidean",
    p: float | None = None,
    n_jobs: int | None = None,
) -> KSelection:
    """Choose the number of neighbours by its risk, with one search for all candidates.

    The risk is exact leave-one-out (Biau and Devroye, §16.3), or that on a validation set (§16.2).

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,)
    y : array_like of shape (n,) or (n, outputs)
        Losses are averaged over the outputs.
    loss : {"squared", "zero_one"}
    weights, kernel, ties
        As for `KNNRegressor`, except that ``weights`` cannot be a vector, which would fix k.
    candidates : sequence of int, optional
        These are scored on every row. By default a ladder of k reaches until the risk has clearly
        risen, and more than 5,000 rows may be scored on a fixed subset.
    validation : (X_test, y_test), optional
    metric, p, n_jobs
        As for `KDTree`.

    Examples
    --------
    >>> from nearstat import select_k
    >>> select_k([0, 1, 2, 3], [0, 0, 1, 1], candidates=[1, 2, 3]).risk.round(3)
    array([0.25 , 0.25 , 0.444])
    """
    index = Index.of(X, metric, p, n_jobs)
    weighting = Weighting(weights, kernel, ties, index.d)
    if weighting.fixed_k is not None:
        raise ValueError(
            "A vector of weights fixes k. Pass a name or a function, or use select_weights."
        )
    scorer = Problem.of(y, loss, validation, (index.n, index.d), index.names).on(index)
    if candidates is None:
        return choose_k(scorer, weighting)
    return score_ks(scorer, weighting, as_candidates(candidates, scorer), None)


def as_candidates(candidates: Any, scorer: Scorer) -> list[int]:
    if not np.iterable(candidates) or not (ks := list(candidates)):
        raise ValueError(f"candidates must list at least one k, not {candidates!r}.")
    return sorted({as_k(k, scorer.index.n, scorer.leaves_out, "candidates: k") for k in ks})


def score_ks(
    scorer: Scorer, weighting: Weighting, ks: list[int], rows: Integers | None
) -> KSelection:
    if not weighting.is_plain:
        require_memory(len(ks), sum(ks) // len(ks), 16, "Pass fewer candidates.")
    risk, stderr = scorer.risks([weighting.rule(k) for k in ks], rows)
    problem = scorer.problem
    return KSelection(
        k=ks[first_least(risk)],
        candidates=np.array(ks),
        risk=problem.in_own_units(risk),
        stderr=problem.in_own_units(stderr),
        loss=problem.loss,
        rows=rows,
    )


def ladder(least: int, top: int, ratio: float) -> list[int]:
    """Steps of one while they exceed the ratio, and then of that ratio, from least to top."""
    ks = [min(least, top)]
    while ks[-1] < top:
        ks.append(min(max(ks[-1] + 1, round(ks[-1] * ratio)), top))
    return ks


def _first_clear_rise(ks: list[int], risk: Floats, rows: int, loss: str) -> int | None:
    """The first k past the best whose risk is higher by four standard errors of the difference.

    Two estimates differ by the gap in their risks and by the noise of the one with fewer
    neighbours. That sets the variance of the difference between their losses on one row.
    """
    best = first_least(risk)
    gap = risk[best:] - risk[best]
    if loss == "squared":
        variance = 4 * risk[best] * (gap + risk[best] / ks[best])
    else:
        variance = 2 * gap + np.sqrt(risk[best] / ks[best])
    risen = gap > 4 * np.sqrt(variance / rows)
    return ks[best + int(risen.argmax())] if risen.any() else None


def _row_cost(scorer: Scorer, weighting: Weighting, ks: list[int]) -> float:
    """Rough nanoseconds; a formula and never a timing, so that results are reproducible."""
    search = scorer.index.core.ladder_cost(ks, not weighting.is_plain)
    return search if weighting.is_plain else search + 1.5 * sum(ks)


def choose_k(scorer: Scorer, weighting: Weighting, rows: int | None = None) -> KSelection:
    """Find how far the ladder must reach, on a few rows; then score it on `rows` or on a budget."""
    order_free = weighting.ties == "average"
    least = as_k(weighting.least_k, scorer.index.n, scorer.leaves_out, "the smallest k")
    cap = min(scorer.largest_k, max(_LARGEST_K, scorer.index.n // 32))
    budget = max(1e9, 1000.0 * scorer.index.n)

    def affordable(ks: list[int], share: float, at_least: int) -> int:
        return min(
            max(int(share * budget / _row_cost(scorer, weighting, ks)), at_least), scorer.size
        )

    def rise(ks: list[int], count: int) -> int | None:
        risk, _ = scorer.risks([weighting.rule(k) for k in ks], scorer.subset(count, order_free))
        return _first_clear_rise(ks, risk, count, scorer.problem.loss)

    top = min(_FIRST_REACH, cap)
    while top < cap:
        if risen := rise(ladder(least, top, 2), min(_PILOT_ROWS, scorer.size)):
            top = risen
            break
        top = min(4 * top, cap)
    top = max(top, min(16, cap))

    if rows is None:
        fine = ladder(least, top, 1.06 if weighting.is_plain else 1.12)
        if affordable(fine, 1, ALWAYS_SCORED) == scorer.size:
            return score_ks(scorer, weighting, fine, None)
        # The top rungs cost the most, so more rows to trim them pay for themselves.
        coarse = ladder(max(least, top // 64), top, 2)
        top = rise(coarse, affordable(coarse, 0.25, _PILOT_ROWS)) or top
    # On a subset, noise hides what a fine ladder would gain. Far below the top it gains nothing.
    knee = max(least, top // 16)
    ks = ladder(least, knee, 3)[:-1] + ladder(knee, top, 1.4 if top > 64 else 1.15)
    count = rows or affordable(ks, 0.75, ALWAYS_SCORED)
    return score_ks(scorer, weighting, ks, scorer.subset(count, order_free))
