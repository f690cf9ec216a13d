"""The choice of columns."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nearstat._inference.minimiser import first_least
from nearstat._inputs.arguments import as_choice, as_count
from nearstat._inputs.calls import public_call
from nearstat._results import FeatureSelection
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.index import Index
from nearstat._search.runtime import tracked
from nearstat._selection.ladder import choose_k, score_ks
from nearstat._selection.risk import Problem
from nearstat._selection.select_k import as_candidates
from nearstat._selection.ties import settled_ties
from nearstat._types import KernelLike, MetricLike, PeriodLike, WeightsLike
from nearstat.weights._rules import Weighting

# Limits on an exhaustive search, in rough seconds of one core.
_AFFORDABLE = 60
_REFUSED = 3600

Subset = tuple[int, ...]


class _Trial(NamedTuple):
    risk: float
    k: int


@public_call
def select_features(
    X: ArrayLike,
    y: ArrayLike,
    size: int | None = None,
    *,
    search: str = "auto",
    loss: str | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    weights: WeightsLike = "uniform",
    candidates: ArrayLike | None = None,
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
) -> FeatureSelection:
    """Choose a subset of the columns, and k with it, by their risk (Biau and Devroye, §16.4).

    Columns are compared in the units in which they come, so bring them to one scale first.

    Parameters
    ----------
    X, y, loss, validation, weights, kernel, ties, copies, sample_weight, groups, window
        As for `select_k`.
    candidates : array_like, optional
        The values of k. Without them, all subsets are scored on the same rows: at most 5,000, or a
        fiftieth of a larger sample.
    size : int, optional
        How many columns. By default the size is chosen too, and equal risks go to the smaller.
    search : {"auto", "exhaustive", "forward"}
        Forward search adds the best column at each step, and can miss the best subset (Theorem
        16.2). ``"auto"`` is exhaustive if that takes about a minute of one core or less. An
        exhaustive search of more than about an hour is refused.
    metric
        The name of a norm, or a vector of scales.
    p, period, n_jobs
        As for `KDTree`.

    See Also
    --------
    FeatureSelector : The same for a pipeline.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, §16.4.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import select_features
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> select_features(X, X[:, 0] * X[:, 2]).features
    [0, 2]
    """
    whole = Index.of(X, metric, p, period, n_jobs, sample_weight, groups, window)
    points, n, d, names = whole.given_points(), whole.n, whole.d, whole.names
    if (1 if size is None else as_count(size, "size")) > d:
        raise ValueError(f"size={size}, but X has only {d} columns.")
    problem = Problem.of(y, loss, validation, whole, tames=True)
    whole = problem.apart(whole, copies, window)
    # Risks stay in the unit in which they cannot overflow until they have been compared.
    unit, problem.unit = problem.unit, 1.0
    rows = max(SOME_ROWS, n // 50) if candidates is None else len(problem.targets)
    search = _settle_search(search, d, size, 2e-3 + 1e-7 * n + 2e-5 * min(rows, n))
    ks = None if candidates is None else list(np.atleast_1d(candidates).tolist())
    trials: dict[Subset, _Trial] = {}

    def best_of(subsets: list[Subset]) -> Subset:
        for subset in tracked([subset for subset in subsets if subset not in trials]):
            index = Index(
                points.take(subset, axis=1),
                whole.space.of_columns(list(subset)),
                whole.host,
                None,
                whole.given_weights,
                whole.left_out,
            )
            scorer = problem.on(index, subset)
            weighting = Weighting(
                weights, kernel, settled_ties(ties, index, problem.training.T), index.dimension
            )
            fixed = ks if weighting.fixed_k is None else [weighting.fixed_k]
            if fixed is None:
                selection = choose_k(scorer, weighting, rows)
            else:
                selection = score_ks(scorer, weighting, as_candidates(fixed, scorer), None)
            trials[subset] = _Trial(selection.best_risk, selection.k)
        return subsets[first_least(np.array([trials[subset].risk for subset in subsets]))]

    if search == "forward":
        best = _forward(best_of, d, size)
    else:
        sizes = range(1, d + 1) if size is None else [size]
        best = best_of([subset for s in sizes for subset in combinations(range(d), s)])

    columns = names or [f"x{j}" for j in range(d)]
    ranked = sorted(trials, key=lambda subset: trials[subset].risk)
    problem.unit = unit
    risks = problem.in_own_units(np.array([trials[subset].risk for subset in ranked]))
    return FeatureSelection(
        features=list(best),
        names=[columns[j] for j in best],
        k=trials[best].k,
        risk=float(risks[ranked.index(best)]),
        loss=problem.loss,
        search=search,
        subsets=ranked,
        subset_risks=risks,
        subset_ks=np.array([trials[subset].k for subset in ranked]),
        columns=columns,
        notes=tuple(problem.notes),
    )


def _settle_search(search: str, d: int, size: int | None, seconds_each: float) -> str:
    count = 2**d - 1 if size is None else math.comb(d, size)
    if as_choice(search, "search", ("auto", "exhaustive", "forward")) == "auto":
        return "exhaustive" if count <= max(_AFFORDABLE / seconds_each, d) else "forward"
    if search == "exhaustive" and count > _REFUSED / seconds_each:
        shown = f"{count:,}" if count < 10**15 else f"about 10^{math.log10(count):.0f}"
        raise ValueError(
            f"An exhaustive search would try {shown} subsets, and at most "
            f"{int(_REFUSED / seconds_each):,} are allowed for a sample of this size. "
            "Use search='forward', a smaller size, or fewer columns."
        )
    return search


def _forward(best_of: Callable[[list[Subset]], Subset], d: int, size: int | None) -> Subset:
    """With no size given, it stops after two steps that gain nothing."""
    path: list[Subset] = []
    for _ in range(size or d):
        chosen = path[-1] if path else ()
        path.append(best_of([tuple(sorted((*chosen, j))) for j in range(d) if j not in chosen]))
        if size is None and len(path[-1]) - len(best_of(path)) == 2:
            break
    return path[-1] if size else best_of(path)
