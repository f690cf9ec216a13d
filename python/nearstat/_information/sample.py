"""A sample, read for an entropy or a divergence."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import as_points, moderating_units, require_finite
from nearstat._inputs.frames import column_names
from nearstat._inputs.names import describe_column
from nearstat._inputs.targets import as_row_weights
from nearstat._results import Estimate
from nearstat._samples.rounding import Spread, as_steps
from nearstat._samples.serial import error_by_blocks, series_window
from nearstat._samples.whitening import Whitening, require_full_rank
from nearstat._search.index import Index, taken
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers

# The share of a series that is left out on each side of a row. With more, a slow series loses the
# only rows that it has in a whole range of values, such as those of one summer.
_MOST_LEFT_OUT = 1 / 500


def mean_and_error(terms: Floats, weights: Floats | None, window: int = 0) -> tuple[float, float]:
    """The weighted mean, and its standard error. `window` is the memory of serial rows, or 0."""
    n = len(terms)
    mean = float(np.average(terms, weights=weights))
    deviations = (terms - mean) * (1 / n if weights is None else weights / weights.sum())
    error = float(np.sqrt(np.einsum("i,i", deviations, deviations) * n / max(n - 1, 1)))
    return mean, max(error, error_by_blocks(deviations, window)) if window else error


def log_masses(index: Index, ranks: list[int], mixtures: Floats, name: str = "X") -> Floats:
    """For each row, each mixture over the ranks j of log(n V_j), for the j-ball's volume V_j.

    With weights, n is the total weight of the other rows over the mean weight in the ball.
    """
    volume, log_unit = index.space.ball_volume(index.d)
    logs = _core.log_volumes(index.own_rows(None), volume, index.row_weights, ranks, mixtures)
    if not (finite := np.isfinite(logs)).all():
        raise ValueError(
            f"Row {np.argwhere(~finite)[0, 0]} of {name} is at distance zero from its neighbour, "
            "so the estimate is infinite. Use resolution='auto', or state the rounding step."
        )
    seen = (index.most_k + 1) / index.n
    others: Any = index.n if index.weights is None else _others(index.weights)[:, None]
    logs += log_unit + np.log(others * seen)
    return logs


def _others(weights: Floats) -> Floats:
    """As n is for equal rows: the total of the others, times n / (n − 1)."""
    total = weights.sum()
    others: Floats = (
        np.maximum(total - weights, total * 2.0**-52) * len(weights) / (len(weights) - 1)
    )
    return others


@dataclass
class Sample:
    """Rows that have a density, in units in which their squares are in range."""

    spread: Spread
    space: Space
    host: Host
    units: Floats
    present: Integers | None  # The rows of positive weight, if not all.
    rows_given: int
    window: int  # The memory of serial rows, or 0.

    @classmethod
    def of(
        cls,
        X: Any,
        name: str,
        space_keywords: tuple[Any, Any, Any],
        sample_weight: Any,
        resolution: Any,
        serial: Any,
        rng: np.random.Generator,
        host: Host,
        units: Floats | None = None,
    ) -> "Sample":
        given, names = require_finite(as_points(X, name), name), column_names(X)
        weights = as_row_weights(sample_weight, len(given))
        present = None if weights is None or weights.all() else np.flatnonzero(weights)
        points, weights = taken(given, present), taken(weights, present)
        if len(points) < 2 or points.shape[1] == 0:
            raise ValueError(f"{name} has shape {points.shape}, but needs two rows and one column.")
        d = points.shape[1]
        if units is not None and len(units) != d:
            raise ValueError(
                f"{name} has {d} columns, but X has {len(units)}. Pass the same columns."
            )
        space = Space.parse(*space_keywords, d, names)
        if space.is_flat:
            units = moderating_units(points) if units is None else units
            points = points if (units == 1).all() else points / units
        else:
            units = np.ones(d)
            space.map(given, name, host)  # It refuses what is not in the space.
            points = space.wrapped(points, host)
        if space.kind == "norm":
            require_full_rank(points, name, names)
        spread = Spread.of(points, weights, as_steps(resolution, d, names) / units, rng, host)
        spread.points = space.kept_inside(spread.points)
        _require_no_atom(spread, units, name, names)
        return cls(
            spread, space, host, units, present, len(given), series_window(spread.recorded, serial)
        )

    def index_of(self, points: Floats, space: Space, textbook: bool = False) -> Index:
        """Of a map of the sample's points. A textbook estimate leaves out no window."""
        return Index(
            points,
            space,
            self.host,
            None,
            self.spread.weights,
            LeftOut(
                None, 0 if textbook else min(self.window, math.ceil(_MOST_LEFT_OUT * len(points)))
            ),
        )

    def standardising(self, whiten: bool) -> tuple[Callable[[Floats], Floats], Space, float]:
        """The map and the space for an estimate of given ranks, and what to add to its terms."""
        points, largest = self.spread.points, self.units.max()
        if whiten and self.space.kind == "norm" and len(self.units) > 1:
            if not self.space.is_flat:
                return lambda rows: rows, self.space.evenly_scaled(points), 0.0
            whitening = Whitening.of(points)
            log_stretch = float(np.log(self.units).sum()) - whitening.log_determinant
            return lambda rows: whitening(rows, self.host), self.space, log_stretch
        return (
            lambda rows: rows * (self.units / largest),
            self.space,
            len(self.units) * float(np.log(largest)),
        )

    def estimate(self, value: float, stderr: float, k: int, terms: Floats, bias: float) -> Estimate:
        pointwise = self.spread.by_row(terms)
        if self.present is not None:
            pointwise, kept = np.full(self.rows_given, np.nan), pointwise
            pointwise[self.present] = kept
        return Estimate(
            float(value),
            float(stderr),
            k,
            pointwise,
            self.spread.steps * self.units,
            float(bias),
            self.window > 0,
        )


def _require_no_atom(spread: Spread, units: Floats, name: str, names: list[Any] | None) -> None:
    for j, cells in enumerate(spread.cells):
        if cells is not None and (atom := cells.atom()) is not None:
            raise ValueError(
                f"{name} has no density: in {describe_column(j, names)}, the value "
                f"{cells.values[atom] * units[j] + 0:g} occurs {cells.counts[atom]} times in "
                f"{cells.counts.sum()} rows, far more than rounding explains. Treat those rows "
                "apart, or state the step with resolution=."
            )
