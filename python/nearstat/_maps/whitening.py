"""Linear maps that put columns on one scale and decorrelate them, whatever the outliers."""

from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import central_values
from nearstat._inputs.names import describe_columns
from nearstat._rows.cells import TOLERANCE
from nearstat._rows.sizes import ROWS_AT_ONCE, ROWS_PER_PARAMETER, SOME_ROWS
from nearstat._search.runtime import Host
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats

# Rows this many times as far out as the median row are outliers. They do not shape a map.
OUTLYING = 8
# A direction this much thinner than the others holds nothing but rounding.
THINNEST = 1e-12


class NoDensityError(ValueError):
    """The rows lie in a flat, or a value has positive probability."""


def _without_outliers(points: Floats, sizes: Floats) -> Floats:
    kept = sizes <= OUTLYING * np.median(sizes)
    return points[kept] if kept.sum() > 2 * points.shape[1] and np.median(sizes) > 0 else points


def principal_axes(points: Floats, centre: bool = True) -> tuple[Floats, Floats]:
    """Standard deviations and directions, through QR: a covariance would square the condition."""
    centred = points - points.mean(axis=0) if centre else points
    # LAPACK cannot be interrupted, so it gets some rows at a time.
    parts = np.array_split(centred, len(points) // ROWS_AT_ONCE + 1)
    triangles = np.vstack([np.linalg.qr(part, mode="r") for part in parts])
    _, values, axes = np.linalg.svd(triangles, full_matrices=False)
    return values / np.sqrt(len(points)), axes


class Whitening(NamedTuple):
    """Given its determinant, any map leaves an entropy right. A good one cuts the bias."""

    origin: Floats
    matrix: Floats
    log_determinant: float
    axes: Floats | None = None  # The rows that turn its images into principal components.

    @classmethod
    def of(
        cls, points: Floats, name: str = "X", names: list[Any] | None = None, columns: Any = None
    ) -> "Whitening":
        """It refuses a sample that lies in a flat, and so has no density.

        `columns` are the points' own, among `names`.
        """
        n, d = points.shape
        if n <= d:
            raise NoDensityError(f"{name} has {n} rows, too few for a density in {d} dimensions.")
        sample = taken(points, fixed_rows(max(SOME_ROWS, ROWS_PER_PARAMETER * d), n))
        origin = central_values(sample)
        sizes = np.sort(np.abs(sample - origin).T)
        scales = sizes[np.arange(d), (len(sample) + (sizes == 0).sum(axis=1) - 1) // 2]
        scales[scales == 0] = 1
        with np.errstate(over="ignore"):
            reaches = np.abs((sample - origin) / scales).max(axis=1)
            is_float32 = (sample.astype(np.float32) == sample).all()
        bulk = _without_outliers(sample - origin, reaches)
        # Among very few rows an outlier stays, so squares are taken in units of the widest.
        widths = np.abs(bulk).max(axis=0)
        scales = widths * (bulk / np.where(widths > 0, widths, 1)).std(axis=0)
        bulk = bulk / np.where(scales > 0, scales, 1)
        deviations, axes = principal_axes(bulk)
        precision = 4 * float(np.finfo(np.float32 if is_float32 else np.float64).eps)
        rounding = (
            precision * (1 + np.abs(origin) / np.where(scales > 0, scales, 1)) @ np.abs(axes[-1])
        )
        if deviations[-1] < np.clip(rounding, THINNEST, TOLERANCE / 10):
            involved = (np.arange(d) if columns is None else columns)[
                abs(axes[-1]) > TOLERANCE
            ].tolist()
            cause = "is constant" if len(involved) == 1 else "determine each other linearly"
            raise NoDensityError(
                f"{name} has no density: {describe_columns(involved, names)} {cause}. Drop one."
            )
        # An outlier across a narrow direction shows only once the columns are decorrelated.
        inner = _without_outliers(
            bulk, np.linalg.norm((bulk - np.median(bulk, axis=0)) @ (axes.T / deviations), axis=1)
        )
        if len(inner) < len(bulk):
            deviations, axes = principal_axes(inner)
        if deviations[-1] < THINNEST:
            raise NoDensityError(f"{name} has no density: most of its rows lie in a flat.")
        matrix = (axes.T / deviations) @ axes / scales
        return cls(origin, matrix, -float(np.log(deviations).sum() + np.log(scales).sum()), axes)

    def __call__(self, points: Floats, host: Host) -> Floats:
        return _core.map_linearly(np.ascontiguousarray(points), self.origin, self.matrix, host)


def decorrelated(table: Floats) -> Floats:
    """For columns of about unit size. It turns their axes least, and drops what is redundant."""
    if table.shape[1] == 0:
        return table
    if table.shape[1] == 1:
        centred: Floats = table - table.mean()
        size = np.sqrt(np.einsum("ij,ij", centred, centred) / len(table))
        return np.divide(centred, size, out=centred) if size > THINNEST**0.5 else table[:, :0]
    sizes, axes = principal_axes(table)
    kept = sizes > THINNEST**0.5
    white: Floats = (table - table.mean(axis=0)) @ (axes[kept].T / sizes[kept])
    return white @ axes if kept.sum() == table.shape[1] else white
