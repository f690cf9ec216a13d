"""The default density estimate: its corrections, and the k that goes with them."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from nearstat import _core
from nearstat._inference.extrapolation import COARSER
from nearstat._inference.minimiser import best_of, walk
from nearstat._inputs.arrays import moderating_units
from nearstat._maps.whitening import THINNEST, principal_axes
from nearstat._rows.sizes import FEW_ROWS, MANY_ROWS, SOME_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import fixed_rows, taken
from nearstat._search.volumes import log_unit_ball_volume
from nearstat._selection.screen import FIRST_K
from nearstat._types import Floats

# An edge lies one gap past the outermost row, and at most this many; that many give the gap's size.
_EDGE_GAPS = 8
# From this many columns on, a ball is so wide that the density's overall shape matters within it.
MANY_COLUMNS = 5
# A normal start's key for the squared error that showed only beside another correction.
HIDDEN = "hidden_error"


def edges_of(index: Index, curved: bool) -> _core.Edges | None:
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
        _core.Responses(index.tree, images, index.row_weights, index.host), axes.tolist(), curved
    )


def fit_normal_start(index: Index) -> dict[str, Floats] | None:
    """A normal law for the rows, its variances shrunk to their mean (Chen et al., 2010)."""
    images = taken(index.tree.points(index.host), fixed_rows(MANY_ROWS, index.n))
    if (moderating_units(images) != 1).any():
        return None
    deviations, axes = principal_axes(images)
    (n, d), variances = images.shape, deviations**2
    if (mean := variances.sum() / d) == 0:
        return None
    squares = np.sum((variances / mean) ** 2)
    share = min((squares + d * d) / ((n + 1) * max(squares - d, THINNEST)), 1)
    # The last entry is for all the directions in which the rows do not vary.
    variances = (1 - share) * np.append(variances, 0) + share * mean
    return {"mean": images.mean(axis=0), "axes": axes, "variances": variances}


def points_of(index: Index, queries: Queries) -> Floats:
    points: Floats = queries.points
    return taken(index.tree.points(index.host), queries.rows) if points is None else points


def corrected_densities(
    index: Index,
    queries: Queries,
    k: int,
    edges: _core.Edges | None,
    start: dict[str, Floats] | None,
) -> Floats:
    """For each query: the log of the mass over the volume, its variance, and the bias that shows.

    With a normal start, the density is taken to vary within the ball as that law's does (Hjort and
    Glad, 1995). The bias is then taken to be as large as the estimate's departure from that law,
    together with the noise of fitting the law.
    """
    found = _core.edge_densities(
        queries, index.space.ball_volume(index.d)[0], index.row_weights, edges, k
    )
    if start is not None:
        offsets = points_of(index, queries) - start["mean"]
        squares = (offsets @ start["axes"].T) ** 2
        rest = np.maximum(np.einsum("ij,ij->i", offsets, offsets) - squares.sum(axis=1), 0)
        dimensions = np.append(np.ones(squares.shape[1]), index.d - squares.shape[1])
        table = np.column_stack([squares, rest * (dimensions[-1] > 0)])
        found[:, 0] -= np.nan_to_num(
            _core.normal_ball_excess(
                table, start["variances"], dimensions, found[:, 3].copy(), index.host
            )
        )
        total = index.n if index.weights is None else index.weights.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            squared = table @ (1 / start["variances"])
            normal = -(squared + dimensions @ np.log(2 * np.pi * start["variances"])) / 2
            departures = found[:, 0] - math.log(total) - log_unit_ball_volume(index.d, 2) - normal
            noise = (squared**2 + index.d) / (2 * min(index.n, MANY_ROWS))
            found[:, 2] = np.sqrt(np.where(np.isfinite(departures), departures**2 + noise, 0))
    return found[:, :3]


def usual_misfit(index: Index, k: int, start: dict[str, Floats]) -> float:
    """The mean squared departure from the normal start, beyond its noise.

    A wide ball hides most of a departure, so one that shows anywhere is allowed for everywhere.
    """
    rows = fixed_rows(FEW_ROWS, index.n)
    _, variances, departures = corrected_densities(index, index.own_rows(rows), k, None, start).T
    noise = index.d * (index.d + 3) / (2 * min(index.n, MANY_ROWS))
    excess = np.average(departures**2 - variances, weights=taken(index.weights, rows)) - noise
    return float(max(excess, start.get(HIDDEN, 0)))


def least_error_k(
    index: Index, edges: _core.Edges | None = None, start: Any = None
) -> tuple[int, float]:
    """Balance the known variance of log f_k against its bias, as seen at the sample points.

    log f_k has mean log f + log k − ψ(k) + b_k and variance ψ'(k), or more near an edge. Its
    difference from log f_j, at j = k/4, has the difference of their variances, and the rest of the
    mean square is that of b_k − b_j. b_k grows like k^(2/d) at first, but in the tails, which
    dominate, no faster than √k. Returns k, and its mean squared error.
    """
    d, most = index.dimension, min(index.n // 2, index.most_k)
    if most < COARSER:
        return max(most, 1), math.inf
    rows = fixed_rows(SOME_ROWS if d < MANY_COLUMNS else FEW_ROWS, index.n)
    queries, weights = index.own_rows(rows), taken(index.weights, rows)

    @cache
    def estimates(k: int) -> tuple[Floats, Floats]:
        logs, variances, _ = corrected_densities(index, queries, k, edges, start).T
        return logs + digamma(k) - math.log(k), variances * k * polygamma(1, k)

    def error_at(k: int) -> float:
        j = max(round(k / COARSER), 1)
        (logs, variances), (finer, finer_variances) = estimates(k), estimates(j)
        usable = np.flatnonzero(np.isfinite(logs) & np.isfinite(finer))
        if len(usable) == 0:
            return math.inf
        squares = (logs[usable] - finer[usable]) ** 2 - (finer_variances - variances)[usable]
        excess, variance = np.average([squares, variances[usable]], 1, taken(weights, usable))
        bias = max(excess, 0) / (1 - (j / k) ** min(2 / d, 0.5)) ** 2
        return float(variance + (math.log(k) - digamma(k)) ** 2 + bias)

    top = most if start is None else min(most, FIRST_K)  # A start that fits has no bias to stop k.
    errors = walk(
        sorted({round(2 ** (step / 2)) for step in range(2, int(2 * math.log2(top)) + 1)}),
        error_at,
        COARSER,
    )
    k = best_of(errors)
    return k if math.isfinite(errors[k]) else max(round(math.sqrt(index.n)), 1), errors[k]
