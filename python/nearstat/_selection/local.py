"""The k and the ridge of a local linear fit, by leave-one-out."""

import math
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.targets import unit_of
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._selection.risk import first_least
from nearstat._types import Floats

# From the weighted mean to nearly least squares. Equal risks go to the smoother.
RIDGES = [math.inf, 3, 1, 0.3, 0.1, 0.02, 0.001]
_FIRST_KS = [8, 15, 30, 60, 120, 250]
# Where the largest k wins the ladder doubles, up to this many entries in a neighbourhood.
_MOST_ENTRIES = 20_000
_LEAST_LARGEST_K = 500
_SCORED_ROWS = 1500
_MOST_SCORES = 2**22


def choose_local_fit(
    index: Index, y: Floats, k: int | None, ridge: float | None, average_ties: bool
) -> tuple[int, float]:
    """Whichever of them is None. `y` has a row for each row of the tree."""
    ridges = RIDGES if ridge is None else [ridge]
    if index.most_k < 1 or (k is not None and ridge is not None):
        return k or 1, ridges[0]
    y = y / unit_of(y)
    rows = fixed_rows(min(_SCORED_ROWS, _MOST_SCORES // len(RIDGES) // y.shape[1]), index.n)
    responses = _core.Responses(index.tree, y, index.row_weights, index.host)
    targets, weights = taken(y, rows)[:, None, None], taken(index.weights, rows)

    def risks_of(ks: list[int]) -> Any:
        fits = _core.local_estimates(index.own_rows(rows), responses, ks, ridges, average_ties)
        return np.average(np.sum((fits - targets) ** 2, axis=-1), 0, weights)

    ks = sorted({min(rung, index.most_k) for rung in (_FIRST_KS if k is None else [k])})
    risks = risks_of(ks)
    largest = min(index.most_k, max(_MOST_ENTRIES // index.d, _LEAST_LARGEST_K))
    while k is None and ks[-1] < largest and risks[-1].min() < risks[:-1].min(initial=np.inf):
        ks.append(min(2 * ks[-1], largest))
        risks = np.vstack([risks, risks_of(ks[-1:])])
    rung, step = divmod(first_least(risks.ravel()), len(ridges))
    return k or ks[rung], float(ridges[step])


def residual_multiple(
    residuals: Floats, noises: Floats, weights: Floats | None, confidence: float
) -> tuple[Floats, Floats]:
    """For each output, a floor and a multiple of (noise + floor) that covers the residuals.

    The floor keeps a neighbourhood that happens to be quiet from giving an interval of no width.
    """
    sizes = np.abs(residuals)
    floor = np.average(sizes, 0, weights) / 2 + np.finfo(float).tiny
    # As in conformal prediction, the new response counts as one row more.
    level = min(confidence * (1 + 1 / len(sizes)), 1)
    ratios = sizes / (noises + floor)
    return floor, np.quantile(ratios, level, axis=0, method="inverted_cdf", weights=weights)
