"""The columns' scales under which neighbours predict best (Biau and Devroye, Remark 8.2)."""

import math

import numpy as np

from nearstat import _core
from nearstat._search.index import Index
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host, tracked
from nearstat._search.space import Space
from nearstat._search.subsets import taken
from nearstat._types import Floats, Integers

# The rows on which scales are learned. Each search takes a new batch of them as its queries.
_SAMPLE_ROWS, _BATCH = 12_000, 500
_NEIGHBOURS = 40
_FIRST_SHARPNESS = 3
# Adam's steps (Kingma and Ba, 2015). Their fixed number bounds how far a scale can be overfitted.
_SEARCHES, _STEPS_TO_A_SEARCH, _STEP = 8, 3, 0.25
_MOMENTUM = 0.8
# The pull of the logs of the scales towards their mean, in rows' worth.
_TOWARDS_EQUAL = 12


def learn_scales(
    points: Floats,
    y: Floats,
    weights: Floats | None,
    left_out: LeftOut,
    p: int,
    host: Host,
    blocks: Integers | None = None,
) -> Floats:
    """For standardised columns, with the largest scale one.

    The weights are positive. Columns with the same number in `blocks` share a scale.
    """
    n, d = points.shape
    owners = np.arange(d) if blocks is None else blocks
    free = int(owners.max()) + 1
    owners = np.append(owners, free)  # The last of the logs is the rule's sharpness.
    k = min(_NEIGHBOURS, n - left_out.most_lost(n, None))
    if k < 2 or free < 2 or not np.ptp(y, axis=0).any():
        return np.ones(d)
    count = n if weights is None else weights.sum() ** 2 / (weights @ weights)
    order = np.random.default_rng(0).permutation(n)

    def neighbours_under(logs: Floats, queries: Integers) -> Integers:
        scaled = (points * np.exp(logs[owners[:d]] / p)).astype(np.float32)
        index = Index(scaled, Space(p), host, left_out=left_out)
        return index.nearest(index.own_rows(queries), k, False)[1]

    def log_risk(logs: Floats, queries: Integers, neighbours: Integers) -> tuple[float, Floats]:
        *slopes, risk = _core.soft_risk(
            points, y, weights, queries, neighbours, p == 2, logs[owners].tolist(), host
        )
        risk += np.finfo(float).tiny
        return math.log(risk), np.bincount(owners, slopes) / risk

    logs = np.append(np.zeros(free), math.log(_FIRST_SHARPNESS))
    mean, square = np.zeros((2, free + 1))
    for search in tracked(range(_SEARCHES)):
        queries = np.sort(order[(search * _BATCH + np.arange(min(_BATCH, n))) % n])
        neighbours = neighbours_under(logs, queries)
        for step in range(search * _STEPS_TO_A_SEARCH + 1, (search + 1) * _STEPS_TO_A_SEARCH + 1):
            slopes = log_risk(logs, queries, neighbours)[1]
            slopes[:free] += _TOWARDS_EQUAL * (logs[:free] - logs[:free].mean()) / count
            mean += (1 - _MOMENTUM) * (slopes - mean)
            square += (slopes**2 - square) / step
            size = np.sqrt(square) + np.finfo(float).eps
            logs -= _STEP * mean / (1 - _MOMENTUM**step) / size
    return np.asarray(np.exp((logs[owners[:d]] - logs[:free].max()) / p))


def sample_for_scales(left_out: LeftOut, rows: Integers) -> tuple[Integers, LeftOut]:
    """A sample of these rows, and what each of them leaves out.

    They come in a fixed random order, so that ties favour no end of a sorted file; but a series
    stays in order, in which a window leaves out at least what it did.
    """
    chosen = np.random.default_rng(0).permutation(rows)[:_SAMPLE_ROWS]
    if left_out.window:
        chosen.sort()
    return chosen, LeftOut.parse(taken(left_out.groups, chosen), left_out.window, len(chosen))
