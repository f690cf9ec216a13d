"""The space in which distances are measured: the keywords `metric`, `p` and `period`."""

import math
import reprlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_floats, central_values, moderating_units, require_finite
from nearstat._inputs.names import in_column_order
from nearstat._search.runtime import Host
from nearstat._search.volumes import cap_volume, log_unit_ball_volume, wrapped_volume
from nearstat._types import Floats, MetricLike, PeriodLike

_EXPONENTS = {
    "minkowski": None,
    **dict.fromkeys(("euclidean", "l2"), 2.0),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("chebyshev", "infinity"), math.inf),
}
_SPHERES = {"cosine": "cosine", "correlation": "cosine", "haversine": "arc"}
# Norms whose scales or matrix are fitted to the rows.
_FITTED = ("seuclidean", "mahalanobis")
# Distances that are not between coordinates.
_WITHOUT_POINTS = ("hamming", "jaccard", "precomputed")
_warns_of_wraps = ContextVar("nearstat_wraps", default=True)
# A pole that was stored as float32 lies just past π/2.
_MOST_LATITUDE = math.pi / 2 * (1 + 2.0**-23)
# Four turns. Near the equator, only the longitude can show that a place is in degrees.
_MOST_LONGITUDE = 8 * math.pi


@contextmanager
def ignoring_wraps() -> Iterator[None]:
    """Within it, a radius past half a period gets no warning."""
    token = _warns_of_wraps.set(False)
    try:
        yield
    finally:
        _warns_of_wraps.reset(token)


@lru_cache
def compiled_norm(p: float) -> _core.Space:
    return _core.Space(p, [])


@dataclass(frozen=True, eq=False)
class Space:
    """A map of the points, and a distance between their images.

    For a norm, the map wraps the columns by `periods` and multiplies them by `scales`, or else it
    applies `matrix`. The kinds "cosine" and "arc" map onto a sphere, and the rest map nothing.
    """

    p: float = 2.0
    kind: str = "norm"  # Or "cosine", "arc", "hamming", "jaccard" or "precomputed".
    matrix: Floats | None = None
    scales: Floats | None = None
    periods: Floats | None = None
    # Subtracted before `matrix` is applied, which keeps precision; see `anchored`.
    origin: Floats | None = None
    takes_images: bool = False
    centres_rows: bool = False  # Which makes the cosine distance that of correlation.
    fitted: str | None = None  # The metric for which `anchored` finds `scales` or `matrix`.
    # Whether its user needs no coordinates, and so takes sparse rows, and rows with no direction.
    takes_any_rows: bool = False

    @classmethod
    def parse(
        cls,
        metric: MetricLike,
        p: float | None,
        period: PeriodLike,
        d: int,
        names: list[Any] | None = None,
        takes_any_rows: bool = False,
    ) -> "Space":
        """For d columns, which have these names if any."""
        space = cls._parse(metric, p, period, d, names)
        if space.kind in _WITHOUT_POINTS and not takes_any_rows:
            raise ValueError(
                f"metric={metric!r} gives the rows no coordinates, which this method needs. It is "
                "for searching, and for the k-NN and kernel estimators."
            )
        return replace(space, takes_any_rows=True) if takes_any_rows else space

    @classmethod
    def _parse(
        cls,
        metric: MetricLike,
        p: float | None,
        period: PeriodLike,
        d: int,
        names: list[Any] | None,
    ) -> "Space":
        if p is not None and (isinstance(p, bool) or not isinstance(p, Real) or not p >= 1):
            raise ValueError(f"p must be a number of at least 1, not {p!r}.")
        if callable(metric):
            raise ValueError("metric must be a name, a vector or a square matrix, not a function.")
        exponent, periods = 2.0 if p is None else float(p), as_periods(period, d, names)
        if not isinstance(metric, str):
            listed = as_floats(in_column_order(metric, "metric", names, d), "metric")
            array = require_finite(np.atleast_1d(listed), "metric").copy()
            if array.ndim == 1:
                return cls(exponent, scales=_as_scales(array, d), periods=periods)
            if periods is not None:
                raise ValueError(
                    "A matrix mixes the columns, so they can have no period. Pass a vector of "
                    "scales."
                )
            return cls(exponent, matrix=_as_matrix(array, d))
        known = [*_EXPONENTS, *_SPHERES, *_FITTED, *_WITHOUT_POINTS]
        fixed = _EXPONENTS.get(as_choice(metric, "metric", known), 2.0)
        if fixed is not None and exponent not in (2, fixed):
            raise ValueError(f"p={p} contradicts metric={metric!r}. Use metric='minkowski'.")
        if metric in _EXPONENTS:
            return cls(fixed or exponent, periods=periods)
        if periods is not None:
            raise ValueError(f"metric={metric!r} takes no period. Leave it out.")
        if metric == "haversine" and d != 2:
            raise ValueError(
                f"metric='haversine' takes rows of (latitude, longitude), not {d} columns."
            )
        if metric in _FITTED:
            return cls(fitted=metric)
        return cls(kind=_SPHERES.get(metric, metric), centres_rows=metric == "correlation")

    def stored(self) -> dict[str, Any]:
        names = ("p", "kind", "matrix", "scales", "periods", "centres_rows", "fitted")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Space":
        # Arrays may come back mapped from a file, unaligned or in another byte order.
        arrays = {k: as_floats(v, k) for k, v in fields.items() if isinstance(v, np.ndarray)}
        return cls(**{**fields, **arrays})

    def anchored(self, points: Floats) -> "Space":
        """Ready to map these points and their queries."""
        if self.fitted and self.scales is None and self.matrix is None:
            return replace(self, **_fitted_map(self.fitted, as_floats(points, "X"))).anchored(
                points
            )
        if self.matrix is None or self.origin is not None:
            return self
        return replace(self, origin=as_floats(central_values(points), "X"))

    @property
    def depends_on_rows(self) -> bool:
        """Whether other rows would give other images, if only in their rounding."""
        return self.matrix is not None or self.fitted is not None

    def unanchored(self) -> "Space":
        space = replace(self, scales=None, matrix=None) if self.fitted else self
        return replace(space, origin=None)

    def is_like(self, other: "Space") -> bool:
        """Whether the same keywords made them."""
        ours, theirs = self.unanchored().stored(), other.unanchored().stored()
        return all(np.array_equal(ours[name], theirs[name]) for name in ours)

    def of_images(self) -> "Space":
        """The same distances, for points that have been mapped already."""
        return replace(self, takes_images=True)

    def of_columns(self, columns: list[int]) -> "Space":
        if self.matrix is not None or self.kind != "norm":
            raise ValueError(
                "This metric mixes the columns, so it does not apply to a subset of them. Pass the "
                "name of a norm, or a vector of scales."
            )
        scales, periods = (None if v is None else v[columns] for v in (self.scales, self.periods))
        return replace(self, scales=scales, periods=periods)

    @property
    def images_serve_as_points(self) -> bool:
        """Whether mapping an image changes nothing, so that an index need not keep the points."""
        return self.takes_images or (
            self.kind == "norm" and not self.depends_on_rows and self.scales is None
        )

    @property
    def maps_nothing(self) -> bool:
        return self.takes_images or (self.periods is None and self.images_serve_as_points)

    def map(self, points: Floats, name: str, host: Host, first_row: int = 0) -> Floats:
        if self.maps_nothing:
            return points
        keep_float32 = self.kind == "cosine" and not self.centres_rows
        points = require_finite(as_floats(points, name, 0, keep_float32), name, first_row)
        if self.kind != "norm":
            points = _centred(points) if self.centres_rows else points
            if self.kind != "cosine" or not self.takes_any_rows:
                _require_on_sphere(points, self.kind, name, first_row)
            to_sphere = _core.map_to_directions if self.kind == "cosine" else _core.map_to_globe
            return to_sphere(points, host)
        if self.matrix is not None and self.origin is not None:
            return _core.map_linearly(points, self.origin, self.matrix, host)
        if self.fitted and self.scales is None:
            raise ValueError(
                f"metric={self.fitted!r} is not available here. Pass scales or a matrix."
            )
        ones = np.ones(points.shape[1])
        periods = ones * np.inf if self.periods is None else self.periods
        return _core.wrap_and_scale(
            points, periods, ones if self.scales is None else self.scales, host
        )

    @property
    def is_flat(self) -> bool:
        """Whether any linear map takes it to a space of its own kind."""
        return self.kind == "norm" and self.periods is None

    def wrapped(self, points: Floats, host: Host) -> Floats:
        return Space(periods=self.periods).map(points, "X", host)

    def kept_inside(self, points: Floats) -> Floats:
        """For points that have been moved a little, perhaps over a pole."""
        if self.kind != "arc":
            return points
        over = np.abs(points[:, 0]) > math.pi / 2
        latitudes = np.where(over, np.copysign(math.pi, points[:, 0]) - points[:, 0], points[:, 0])
        return np.column_stack([latitudes, points[:, 1] + math.pi * over])

    def evenly_scaled(self, points: Floats) -> "Space":
        """A periodic space with each column in units of its spread, wherever its circle is cut."""
        assert self.periods is not None
        spreads = []
        for column, period in zip(points.T, self.periods, strict=True):
            # The median gap between rows that are paired at random.
            gaps = np.abs(np.diff(np.random.default_rng(0).permutation(column))) % period
            spreads.append(np.median(np.minimum(gaps, period - gaps)) or 1.0)
        return replace(self, scales=1 / np.array(spreads))

    def _image_periods(self) -> Floats | None:
        if self.periods is None or self.scales is None:
            return self.periods
        return self.periods * np.where(self.scales > 0, self.scales, np.inf)

    def warn_if_wrapping(self, radii: Floats) -> None:
        """A ball that is wider than a period holds some points twice, but lists each once."""
        periods = self._image_periods()
        if (
            periods is not None
            and radii.max(initial=0) > periods.min() / 2
            and _warns_of_wraps.get()
        ):
            warnings.warn(
                f"The radius {radii.max():g} is more than half the period {periods.min():g}. Each "
                "point is counted once, at its nearest image; its further images are not.",
                stacklevel=4,
            )

    def compiled(self) -> _core.Space:
        if self.kind != "norm":
            return _core.Space(_core.SpaceKind.__members__[self.kind])
        periods = self._image_periods()
        return compiled_norm(self.p) if periods is None else _core.Space(self.p, periods.tolist())

    @property
    def power_of_length(self) -> int:
        """The cosine distance is half the square of a chord. The others are lengths."""
        return 2 if self.kind == "cosine" else 1

    def dimension(self, columns: int) -> int:
        """The power of the radius by which a small ball grows."""
        return max(columns - (self.kind == "cosine") - self.centres_rows, 1)

    def ball_volume(self, columns: int) -> tuple[_core.BallVolume, float]:
        """The core's logarithm of a ball's volume, and the constant to add to it.

        Volumes are in the units of the columns, and on a sphere in those of its surface.
        """
        kind, d = _core.SpaceKind.__members__[self.kind], self.dimension(columns)
        if self.kind == "arc":
            return _core.BallVolume(kind, d, [], 0, 0), math.log(4 * math.pi)
        if self.kind == "cosine":
            flat = log_unit_ball_volume(d, 2) + d / 2 * math.log(2)
            return cap_volume(d), flat
        if self.scales is not None and not self.scales.all():
            raise ValueError("With a scale of zero, a ball has no finite volume. Drop that column.")
        stretch = 0.0 if self.scales is None else np.log(self.scales).sum()
        if self.matrix is not None:
            stretch = np.linalg.slogdet(self.matrix)[1]
        periods = self._image_periods()
        finite = () if periods is None else tuple(periods[np.isfinite(periods)].tolist())
        volume = (
            wrapped_volume(d, self.p, finite) if finite else _core.BallVolume(kind, d, [], 0, 0)
        )
        return volume, log_unit_ball_volume(d, self.p) - float(stretch)

    def distance_between_boxes(
        self, low: Floats, high: Floats, other_low: Floats, other_high: Floats
    ) -> Floats:
        """Just under the least distance, however it is rounded. The corners are images."""
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = np.maximum(np.maximum(other_low - high, low - other_high), 0)
            if (periods := self._image_periods()) is not None:
                gaps = np.fmin(gaps, periods - np.maximum(other_high - low, high - other_low))
            widest = gaps.max(axis=-1)
            scaled = np.nan_to_num(gaps / widest[..., None], nan=0.0)
            norms: Floats = (
                widest * np.maximum(np.linalg.norm(scaled, self.p, axis=-1), 1) * (1 - 1e-9)
            )
        if self.kind == "arc":
            return 2 * np.arcsin(np.minimum(norms / 2, 1))
        return np.minimum(norms**2 / 2, 2) if self.kind == "cosine" else norms


def _centred(points: Floats) -> Floats:
    """Each row less its mean, in a unit in which nothing overflows. A constant row gives zeros."""
    offsets = points / 4 - points[:, :1] / 4
    return np.asarray(offsets - (offsets / points.shape[1]).sum(axis=1, keepdims=True))


def _fitted_map(metric: str, points: Floats) -> dict[str, Any]:
    """As in SciPy, from the unbiased variances or covariances. Constant columns are ignored."""
    units = moderating_units(require_finite(points, "X"))
    offsets = points / units - points[:1] / units
    spreads = offsets.std(axis=0, ddof=1) if len(points) > 1 else np.zeros(len(units))
    varying = spreads > 0
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=varying)
    if metric == "seuclidean":
        return {"scales": scales / units}
    scores = (offsets - offsets.mean(axis=0)) * scales
    variances, axes = np.linalg.eigh(scores.T @ scores / max(len(points) - 1, 1))
    # Directions in which the rows do not vary are left out too, as by a pseudo-inverse.
    real = variances > variances.max() * len(variances) * np.finfo(float).eps * 16
    roots = np.sqrt(np.where(real, variances, np.inf))
    return {"matrix": np.ascontiguousarray(axes.T / roots[:, None] * (scales / units))}


def _require_on_sphere(points: Floats, kind: str, name: str, first_row: int) -> None:
    if kind == "cosine":
        if not (usable := points.any(axis=1)).all():
            raise ValueError(
                f"{name} is all zeros in row {first_row + usable.argmin()}, or for a correlation "
                "constant, and so has no direction, which this method needs. Drop that row."
            )
        return
    for column, most, what in ((0, _MOST_LATITUDE, "latitude"), (1, _MOST_LONGITUDE, "longitude")):
        if (past := np.abs(points[:, column]) > most).any():
            raise ValueError(
                f"{name} has the {what} {points[past.argmax(), column]:g} in row "
                f"{first_row + past.argmax()}, but metric='haversine' takes (latitude, longitude) "
                "in radians. If these are degrees, convert them with numpy.radians."
            )


def as_periods(period: PeriodLike, d: int, names: list[Any] | None) -> Floats | None:
    """One for each column; or None if no column has one."""
    if period is None:
        return None
    periods = as_floats(in_column_order(period, "period", names, d, math.inf), "period")
    if periods.shape not in ((), (d,)) or not (periods > 0).all():
        raise ValueError(
            f"period must be a positive number, or one for each of the {d} columns with inf for "
            f"none, not {reprlib.repr(period)}."
        )
    return None if np.isinf(periods).all() else np.broadcast_to(periods, d).copy()


def _as_scales(scales: Floats, d: int) -> Floats:
    if len(scales) != d or (scales < 0).any() or not scales.any():
        raise ValueError(
            f"metric must have one scale for each of the {d} columns, none negative and not all "
            f"zero, but is {reprlib.repr(scales.tolist())}."
        )
    return scales


def _as_matrix(matrix: Floats, d: int) -> Floats:
    if matrix.shape != (d, d):
        raise ValueError(
            f"metric has shape {matrix.shape}, but X has {d} columns. Pass a {d} x {d} matrix."
        )
    # Rows and columns are brought to one size first, so that units do not look like singularity.
    balanced = matrix
    for axis in (0, 1):
        sizes = np.abs(balanced).max(axis=axis, keepdims=True)
        balanced = balanced / np.where(sizes > 0, sizes, 1)
    if np.linalg.matrix_rank(balanced) < d:
        raise ValueError("metric is a singular matrix. Pass one of full rank, or drop columns.")
    return matrix
