"""The k and the ridge of a local linear fit, by leave-one-out."""

import math
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inference.conformal import covering_multiple
from nearstat._inference.minimiser import first_least, walk
from nearstat._inputs.targets import unit_of
from nearstat._rows.sizes import FEW_ROWS, ROWS_AT_ONCE
from nearstat._search.index import Index
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats

# From the weighted mean to nearly least squares. Equal risks go to the smoother.
RIDGES = [math.inf, 3, 1, 0.3, 0.1, 0.02, 0.001]
_FIRST_KS = [8, 15, 30, 60, 120, 250]
# Where the largest k wins the ladder doubles, up to this many entries in a neighbourhood.
_MOST_ENTRIES = 20_000


def choose_local_fit(
    index: Index, y: Floats, k: int | None, ridge: float | None, average_ties: bool
) -> tuple[int, float]:
    """Whichever of them is None. `y` has a row for each row of the tree."""
    ridges = RIDGES if ridge is None else [ridge]
    if index.most_k < 1 or (k is not None and ridge is not None):
        return k or 1, ridges[0]
    y = y / unit_of(y)
    rows = fixed_rows(min(3 * FEW_ROWS // 2, 8 * ROWS_AT_ONCE // y.shape[1]), index.n)
    responses = _core.Responses(index.tree, y, index.row_weights, index.host)
    targets, weights = taken(y, rows)[:, None, None], taken(index.weights, rows)

    def risks_of(ks: list[int]) -> Any:
        fits = _core.local_estimates(index.own_rows(rows), responses, ks, ridges, average_ties)
        return np.average(np.sum((fits - targets) ** 2, axis=-1), 0, weights)

    ks = sorted({min(rung, index.most_k) for rung in (_FIRST_KS if k is None else [k])})
    risks = risks_of(ks)
    largest = min(index.most_k, max(_MOST_ENTRIES // index.d, 2 * _FIRST_KS[-1]))
    known = dict(zip(ks, risks, strict=True))

    def least_at(count: int) -> float:
        if count not in known:
            known[count] = risks_of([count])[0]
        return float(known[count].min())

    if k is None and first_least(risks.min(axis=1)) == len(ks) - 1:
        walk(
            sorted(
                {min(ks[-1] << step, max(largest, ks[-1])) for step in range(largest.bit_length())}
            ),
            least_at,
            1,
        )
    rung, step = divmod(first_least(np.ravel(list(known.values()))), len(ridges))
    ks = list(known)
    return k or ks[rung], float(ridges[step])


def residual_multiple(
    residuals: Floats, noises: Floats, weights: Floats | None, confidence: float
) -> tuple[Floats, Floats]:
    """For each output, a floor and a multiple of (noise + floor) that covers the residuals.

    The floor keeps a neighbourhood that happens to be quiet from giving an interval of no width.
    """
    sizes = np.abs(residuals)
    floor = np.average(sizes, 0, weights) / 2 + np.finfo(float).tiny
    return floor, covering_multiple(sizes / (noises + floor), weights, confidence)
