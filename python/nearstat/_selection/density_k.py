"""The k of a density estimate, and the edges that it allows for."""

import math
from functools import cache

import numpy as np
from scipy.special import digamma, polygamma

from nearstat import _core
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._types import Floats

# An edge lies one gap past the outermost row, and at most this many; that many give the gap's size.
_EDGE_GAPS = 8
# The error is a mean over this many rows; over fewer where searching is slow.
_ROWS = 5000
_ROWS_IN_HIGH_DIMENSION = 1000
_HIGH_DIMENSION = 5
# The ladder has two rungs to a doubling. It ends this many rungs past the best.
_RUNGS_PAST_BEST = 4


def edges_of(index: Index) -> _core.Edges | None:
    """The box that holds the rows, if the space has edges."""
    if index.space.kind != "norm" or index.n <= 2 * _EDGE_GAPS:
        return None
    images = index.tree.points(index.host)
    outermost = np.r_[: _EDGE_GAPS + 1, -1 - _EDGE_GAPS : 0]
    ends = np.column_stack([np.sort(column)[outermost] for column in images.T])
    with np.errstate(over="ignore"):
        below, above = ends[_EDGE_GAPS] - ends[0], ends[-1] - ends[-1 - _EDGE_GAPS]
        low, high = ends[0] - below / _EDGE_GAPS, ends[-1] + above / _EDGE_GAPS
    bounded = (low < high) & (
        True if index.space.periods is None else np.isinf(index.space.periods)
    )
    axes = np.column_stack(
        [np.where(bounded, low, -np.inf), np.where(bounded, high, np.inf), below, above]
    )
    return _core.Edges(
        _core.Responses(index.tree, images, index.row_weights, index.host), axes.tolist()
    )


def least_error_k(index: Index, edges: _core.Edges | None) -> int:
    """Balance the known variance of log f_k against its bias, as seen at the sample points.

    log f_k has mean log f + log k − ψ(k) + b_k and variance ψ'(k), or more near an edge. Its
    difference from log f_j, at j = k/4, has the difference of their variances, and the rest of the
    mean square is that of b_k − b_j. b_k grows like k^(2/d) at first, but in the tails, which
    dominate, no faster than √k.
    """
    n, d = index.n, index.dimension
    if n < 8:
        return max(n // 2, 1)
    rows = fixed_rows(_ROWS if d < _HIGH_DIMENSION else _ROWS_IN_HIGH_DIMENSION, n)
    queries, weights = index.own_rows(rows), taken(index.weights, rows)
    volume = index.space.ball_volume(index.d)[0]

    @cache
    def estimates(k: int) -> tuple[Floats, Floats]:
        logs, variances, _ = _core.edge_densities(queries, volume, index.row_weights, edges, k)
        return logs + digamma(k) - math.log(k), variances * k * polygamma(1, k)

    errors: dict[int, float] = {}
    for k in sorted({round(2 ** (rung / 2)) for rung in range(2, int(2 * math.log2(n / 2)) + 1)}):
        j = max(round(k / 4), 1)
        (logs, variances), (finer, finer_variances) = estimates(k), estimates(j)
        usable = np.flatnonzero(np.isfinite(logs) & np.isfinite(finer))
        if len(usable) == 0:
            continue
        squares = (logs[usable] - finer[usable]) ** 2 - (finer_variances - variances)[usable]
        excess, variance = np.average([squares, variances[usable]], 1, taken(weights, usable))
        errors[k] = (
            variance
            + (math.log(k) - digamma(k)) ** 2
            + max(excess, 0) / (1 - (j / k) ** min(2 / d, 0.5)) ** 2
        )
        if len(errors) - 1 - np.argmin(list(errors.values())) >= _RUNGS_PAST_BEST:
            break
    return min(errors, key=errors.__getitem__, default=max(round(math.sqrt(n)), 1))
