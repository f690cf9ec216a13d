"""The columns' scales under which neighbours predict best (Biau and Devroye, Remark 8.2)."""

import math

import numpy as np

from nearstat import _core
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host, tracked
from nearstat._search.space import Space
from nearstat._types import Floats, Integers

# The rows on which scales are learned. One in four of them is a query.
_SAMPLE_ROWS = 12_000
_NEIGHBOURS = 50
_FIRST_SHARPNESS = 3
# Adam's steps (Kingma and Ba, 2015). Their fixed number bounds how far a scale can be overfitted.
_SEARCHES, _STEPS_TO_A_SEARCH, _STEP = 8, 5, 0.15
_MOMENTUM = 0.9


def learn_scales(
    points: Floats, y: Floats, weights: Floats | None, left_out: LeftOut, p: int, host: Host
) -> Floats:
    """For standardised columns, with the largest scale one. The weights are positive."""
    n, d = points.shape
    k = min(_NEIGHBOURS, n - left_out.most_lost(n, None))
    if k < 2 or d < 2 or not np.ptp(y, axis=0).any():
        return np.ones(d)
    rows = fixed_rows(_SAMPLE_ROWS // 4, n)
    queries = np.arange(n) if rows is None else rows
    masses = np.ones(len(queries)) if weights is None else taken(weights, rows)
    count = masses.sum() ** 2 / (masses @ masses)

    def neighbours_under(logs: Floats) -> Integers:
        index = Index(points * np.exp(logs[:d] / p), Space(p), host, left_out=left_out)
        return index.nearest(index.own_rows(rows), k, False)[1]

    def log_risk(logs: Floats, neighbours: Integers) -> tuple[float, Floats]:
        *slopes, risk = _core.soft_risk(
            points, y, weights, queries, neighbours, p == 2, logs.tolist(), host
        )
        risk += np.finfo(float).tiny
        return math.log(risk), np.array(slopes) / risk

    logs = np.append(np.zeros(d), math.log(_FIRST_SHARPNESS))
    first = neighbours = neighbours_under(logs)
    mean, square = np.zeros((2, d + 1))
    for search in tracked(range(_SEARCHES)):
        for step in range(search * _STEPS_TO_A_SEARCH + 1, (search + 1) * _STEPS_TO_A_SEARCH + 1):
            slopes = log_risk(logs, neighbours)[1]
            slopes[:d] += (logs[:d] - logs[:d].mean()) / count
            mean += (1 - _MOMENTUM) * (slopes - mean)
            square += (slopes**2 - square) / step
            size = np.sqrt(square) + np.finfo(float).eps
            logs -= _STEP * mean / (1 - _MOMENTUM**step) / size
        neighbours = neighbours_under(logs)

    # Each free scale gains about 1/count by chance. As in James and Stein's rule, the scales keep
    # the share of their gain that this does not explain.
    gain = log_risk(np.append(np.zeros(d), logs[d]), first)[0] - log_risk(logs, neighbours)[0]
    kept = 1 - (d - 1) / count / gain if gain * count > d - 1 else 0
    return np.asarray(np.exp(kept * (logs[:d] - logs[:d].max()) / p))


def sample_for_scales(left_out: LeftOut, rows: Integers) -> tuple[Integers, LeftOut]:
    """A sample of these rows, and what each of them leaves out.

    They come in a fixed random order, so that ties favour no end of a sorted file; but a series
    stays in order, in which a window leaves out at least what it did.
    """
    chosen = np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS]
    if left_out.window:
        chosen.sort()
    return chosen, LeftOut.parse(taken(left_out.groups, chosen), left_out.window, len(chosen))
