"""Linear maps that put columns on one scale and decorrelate them, whatever the outliers."""

from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import central_values
from nearstat._inputs.names import describe_column, describe_columns
from nearstat._search.index import fixed_rows
from nearstat._search.runtime import Host
from nearstat._types import Floats

_FITTED_ROWS = 20_000
# Rows this many times as far out as the median row do not shape the map.
_OUTLYING = 8


def _is_float32(values: Floats) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())


def typical_deviations(centred: Floats) -> Floats:
    """The median absolute value of each column, leaving out zeros; 1 for a column of them."""
    sizes = [column[column > 0] for column in np.abs(centred).T]
    return np.array([np.median(column) if len(column) else 1.0 for column in sizes])


class _Bulk(NamedTuple):
    """The bulk of a sample, centred, with unit variances."""

    points: Floats
    origin: Floats
    scales: Floats

    @classmethod
    def of(cls, points: Floats) -> "_Bulk":
        rows = fixed_rows(max(_FITTED_ROWS, 20 * points.shape[1]), len(points))
        sample = points if rows is None else points[rows]
        origin = central_values(sample)
        scales = typical_deviations(sample - origin)
        with np.errstate(over="ignore"):
            scaled = (sample - origin) / scales
        scaled = _without_outliers(scaled, np.abs(scaled).max(axis=1))
        scaled = scaled - scaled.mean(axis=0)
        deviations = scaled.std(axis=0)
        deviations[deviations == 0] = 1
        return cls(scaled / deviations, origin, scales * deviations)


def _without_outliers(points: Floats, sizes: Floats) -> Floats:
    kept = sizes <= _OUTLYING * np.median(sizes)
    return points[kept] if kept.sum() > 2 * points.shape[1] and np.median(sizes) > 0 else points


def _principal_axes(points: Floats) -> tuple[Floats, Floats]:
    """Standard deviations and directions, through QR: a covariance would square the condition."""
    triangle = np.linalg.qr(points - points.mean(axis=0), mode="r")
    _, values, axes = np.linalg.svd(triangle)
    return values / np.sqrt(len(points)), axes


def require_full_rank(points: Floats, name: str, names: list[Any] | None) -> None:
    """Refuse a sample that lies in a flat, and so has no density."""
    n, d = points.shape
    for j, column in enumerate(points.T):
        if (column[:64] == column[0]).all() and (column == column[0]).all():
            raise ValueError(
                f"{name} has no density: {describe_column(j, names)} is constant. Drop it."
            )
    if n <= d:
        raise ValueError(f"{name} has {n} rows, too few for a density in {d} dimensions.")
    if d == 1:
        return
    bulk = _Bulk.of(points)
    deviations, axes = _principal_axes(bulk.points)
    precision = 2.0**-23 if _is_float32(points[:_FITTED_ROWS]) else 2.0**-50
    rounding = 4 * precision * (1 + np.abs(bulk.origin) / bulk.scales) @ np.abs(axes[-1])
    if deviations[-1] < np.clip(rounding, 1e-12, 1e-4):
        involved = np.flatnonzero(abs(axes[-1]) > 1e-3).tolist()
        cause = (
            "is almost always one value" if len(involved) == 1 else "determine each other linearly"
        )
        raise ValueError(
            f"{name} has no density: {describe_columns(involved, names)} {cause}. Drop one."
        )


class Whitening(NamedTuple):
    """Given its determinant, any map leaves an entropy right. A good one cuts the bias."""

    origin: Floats
    matrix: Floats
    log_determinant: float

    @classmethod
    def of(cls, points: Floats) -> "Whitening":
        bulk = _Bulk.of(points)
        deviations, axes = _principal_axes(bulk.points)
        # An outlier across a narrow direction shows only once the columns are decorrelated.
        sizes = np.linalg.norm(bulk.points @ (axes.T / deviations), axis=1)
        deviations, axes = _principal_axes(_without_outliers(bulk.points, sizes))
        matrix = (axes.T / deviations) @ axes / bulk.scales
        return cls(
            bulk.origin, matrix, -float(np.log(deviations).sum() + np.log(bulk.scales).sum())
        )

    def __call__(self, points: Floats, host: Host) -> Floats:
        return _core.map_linearly(points, self.origin, self.matrix, host)
