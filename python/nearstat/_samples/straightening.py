"""Maps of known Jacobian that take the dependence out of a sample's columns.

An entropy is the sum of the columns' entropies less their dependence. The first part is easy at any
dimension. Of the second, the covariance of the normal scores explains a share exactly, and only the
rest needs neighbours, which are biased. So a map is good if it leaves little of that rest, that is,
if it lowers `_Columns.entropy`.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearstat._samples.bases import (
    ROWS_AT_ONCE,
    ROWS_PER_PARAMETER,
    Basis,
    bases_for,
    least_squares,
)
from nearstat._samples.scores import (
    covariance,
    effective_size,
    inverse_root,
    normal_scores,
    score_table,
)
from nearstat._samples.unmixing import quick_entropy, unmixing_matrix
from nearstat._samples.whitening import Whitening
from nearstat._search.index import fixed_rows, taken
from nearstat._search.runtime import Host
from nearstat._types import Floats

_FITTED_ROWS = 10_000
# Of entropy, in units of 1/n, that each fitted parameter must gain. Chance gives a half.
_PRICE = 2.0
# The axes are fitted to the noise in the columns' entropies too: on normal data they gain about 3.
_AXIS_PRICE, _AXIS_OPTIMISM = 5.0, 3.0
# A column of unit variance has at most 1.42, less the 0.04 by which `quick_entropy` falls short.
_NEARLY_NORMAL = 1.35
# Past these, the time that fitting takes outgrows the search's.
_MOST_MIXED_COLUMNS = 50
_MOST_BENT_COLUMNS = 24
# Given axes that are worse by less than this, for each column, may yet be the better once bent.
_CLOSE_AXES = 0.05
# A fitted scale is kept within this factor of its median.
_SCALE_RANGE = 30
# Added to a relative residual before its logarithm, so that one near zero is no outlier.
_LEAST_LOGGED = 0.1
# A fitted scale below this share of the mean one gives its row no further weight.
_LEAST_TRUSTED = 0.15
# A row this many times as far out as the median one would decide the axes alone.
_FAR_OUT = 100

# From the other columns to a value for each row.
_Curve = Callable[[Floats], Floats]


class _Columns:
    """Rows on which maps are fitted and compared."""

    def __init__(self, points: Floats, weights: Floats | None) -> None:
        self.points, self.weights = np.array(points, order="F"), weights
        self.size = effective_size(weights, len(points))
        self.scores = score_table(points, weights)

    def entropy(self) -> float:
        """If the columns had a normal copula."""
        marginals = sum(quick_entropy(column, self.weights) for column in self.points.T)
        return marginals + inverse_root(covariance(self.scores, self.weights))[1]

    def share_of(self, j: int) -> Callable[[Floats], float]:
        """The part of `entropy` that depends on column j, as a function of that column."""
        roots = np.ones(len(self.points)) if self.weights is None else np.sqrt(self.weights)
        others = np.linalg.qr(np.delete(self.scores, j, 1) * roots[:, None])[0]

        def share(column: Floats) -> float:
            scores = normal_scores(np.argsort(column), self.weights) * roots
            left = 1 - np.sum((scores @ others) ** 2) / (scores @ scores)
            return quick_entropy(column, self.weights) + float(np.log(max(left, 1e-15))) / 2

        return share

    def replace(self, j: int, column: Floats) -> None:
        self.points[:, j] = column
        self.scores[:, j] = normal_scores(np.argsort(column), self.weights)


class _Bend(NamedTuple):
    """Replaces a column y with (y − centre) / scale, both functions of the other columns."""

    gain: float
    centre: _Curve
    scale: _Curve

    def apply(self, points: Floats, j: int) -> tuple[Floats, Floats]:
        """The new column, and the log of the scale."""
        others = np.delete(points, j, 1)
        scale = self.scale(others)
        return (points[:, j] - self.centre(others)) / scale, np.log(scale)


def _scales(
    basis: Basis, terms: Floats, residuals: Floats, weights: Floats | None
) -> Iterator[tuple[_Curve, Floats]]:
    """With the scale, its square or its logarithm linear in the terms; each with its fit."""
    sizes = np.abs(residuals)
    typical = np.median(sizes) or 1.0

    def scale_of(fitted: Floats, power: int) -> Floats:
        low, high = 1 / _SCALE_RANGE, float(_SCALE_RANGE)
        if power == 0:
            return np.exp(np.clip(fitted, np.log(low), np.log(high)))
        return np.clip(fitted, low**power, high**power) ** (1 / power)

    for power in (0, 1, 2):
        values = (
            np.log(sizes / typical + _LEAST_LOGGED) if power == 0 else (sizes / typical) ** power
        )
        fit = least_squares(terms, values, weights)
        for _ in range(2 if power else 0):  # Where the scale is small, it must be the more exact.
            precision = np.maximum(terms @ fit, _LEAST_TRUSTED * values.mean()) ** -2
            fit = least_squares(
                terms, values, precision if weights is None else precision * weights
            )
        yield (
            (lambda x, fit=fit, power=power: scale_of(basis(x) @ fit, power)),  # type: ignore[misc]
            scale_of(terms @ fit, power),
        )


def _best_bend(columns: _Columns, j: int) -> _Bend:
    y, others, weights = columns.points[:, j], np.delete(columns.points, j, 1), columns.weights
    share, price = columns.share_of(j), _PRICE / columns.size
    bases = bases_for(others, columns.size)
    tables = [basis(others) for basis in bases]
    before, median = share(y), np.median(y)
    best = _Bend(0, lambda x: np.full(len(x), median), lambda x: np.ones(len(x)))
    residuals, paid = y - median, 0.0
    for basis, terms in zip(bases, tables, strict=True):
        fit = least_squares(terms, y, weights)
        if (gain := before - share(y - terms @ fit) - price * len(fit)) > best.gain:
            best = best._replace(gain=gain, centre=lambda x, basis=basis, fit=fit: basis(x) @ fit)  # type: ignore[misc]
            residuals, paid = y - terms @ fit, price * len(fit)
    for basis, terms in zip(bases[:2], tables, strict=False):
        for scale, values in _scales(basis, terms, residuals, weights):
            after = share(residuals / values) + np.average(np.log(values), weights=weights)
            if (gain := before - after - paid - price * terms.shape[1]) > best.gain:
                best = best._replace(gain=gain, scale=scale)
    # A column that reaches from a fixed edge to one that the others move, as in a composition.
    near = _FAR_OUT * np.median(np.abs(y - median))
    for edge in [end for end in (y.min(), y.max()) if bases and abs(end - median) < near]:
        for scale, values in _scales(bases[0], tables[0], y - edge, weights):
            after = share((y - edge) / values) + np.average(np.log(values), weights=weights)
            if (gain := before - after - price * tables[0].shape[1]) > best.gain:
                best = _Bend(gain, lambda x, edge=edge: np.full(len(x), edge), scale)  # type: ignore[misc]
    return best


def _bent(columns: _Columns) -> tuple[list[tuple[int, _Bend]], float]:
    """Changes the columns, the most promising first. Returns the changes, and their total gain."""
    d = columns.points.shape[1]
    if d > _MOST_BENT_COLUMNS:
        return [], 0.0
    first = [_best_bend(columns, j) for j in range(d)]
    bends: list[tuple[int, _Bend]] = []
    for j in sorted((j for j in range(d) if first[j].gain > 0), key=lambda j: -first[j].gain):
        if (bend := _best_bend(columns, j) if bends else first[j]).gain > 0:
            columns.replace(j, bend.apply(columns.points, j)[0])
            bends.append((j, bend))
    return bends, sum(bend.gain for _, bend in bends)


class _Axes(NamedTuple):
    entropy: float  # With the price of fitting them.
    points: Floats
    fitted: _Columns
    log_stretch: float


class Straightened(NamedTuple):
    points: Floats
    # For each row, what to add to its term in the entropy of `points`.
    log_jacobians: Floats
    # How much the bends took out. Shapes that needed them are likely to hide more.
    bent: float


def straightened(points: Floats, weights: Floats | None, host: Host) -> Straightened:
    n, d = points.shape
    rows = fixed_rows(_FITTED_ROWS, n)
    own_weights = taken(weights, rows)
    columns = _Columns(taken(points, rows), own_weights)
    axes = [_Axes(columns.entropy(), points, columns, 0.0)]
    if d <= _MOST_MIXED_COLUMNS and d * d * ROWS_PER_PARAMETER <= 2 * columns.size:
        whitening = Whitening.of(points)
        white = whitening(points, host)
        sizes = np.abs(taken(white, rows)).max(axis=1)
        near = np.flatnonzero(sizes < _FAR_OUT * np.median(sizes))
        matrix = unmixing_matrix(taken(white, rows)[near], taken(own_weights, near))
        unmixed = _Columns(taken(white, rows) @ matrix.T, own_weights)
        stretch = whitening.log_determinant + np.linalg.slogdet(matrix)[1]
        entropy = unmixed.entropy() - stretch + _AXIS_PRICE * d * (d - 1) / columns.size
        if entropy < axes[0].entropy:
            close = bool(axes[0].entropy - entropy < _CLOSE_AXES * d)
            normal = sum(
                quick_entropy(source, own_weights) > _NEARLY_NORMAL for source in unmixed.points.T
            )
            stretch -= _AXIS_OPTIMISM * normal * (normal - 1) / columns.size
            axes = [*axes[:close], _Axes(entropy, white @ matrix.T, unmixed, stretch)]
    bent = [_bent(choice.fitted) for choice in axes]
    best = int(
        np.argmin([choice.entropy - gain for choice, (_, gain) in zip(axes, bent, strict=True)])
    )
    (bends, gain), points = bent[best], axes[best].points.copy()
    log_jacobians = np.full(n, -axes[best].log_stretch)
    for start in range(0, n, ROWS_AT_ONCE):
        part = points[start : start + ROWS_AT_ONCE]
        for j, bend in bends:
            part[:, j], log_scales = bend.apply(part, j)
            log_jacobians[start : start + ROWS_AT_ONCE] += log_scales
    return Straightened(points, log_jacobians, gain)
