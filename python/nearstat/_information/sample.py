"""A sample of points, read for an entropy, a divergence, a dimension or a density."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearstat._inputs.arguments import as_choice, is_auto
from nearstat._inputs.arrays import as_floats, as_points, moderating_units, require_finite
from nearstat._inputs.frames import column_names
from nearstat._inputs.names import describe_column, describe_columns, in_column_order, named_entries
from nearstat._maps.whitening import NoDensityError, Whitening
from nearstat._rows.rows import Rows, Statements
from nearstat._rows.sizes import MANY_ROWS
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._search.subsets import taken
from nearstat._types import Floats, Seed

# The rank of `method="plain"`, as Kraskov, Stögbauer and Grassberger (2004) advise.
PLAIN_K = 4


def is_plain(method: Any) -> bool:
    return as_choice(method, "method", ("auto", "plain")) == "plain"


def as_steps(resolution: Any, d: int, names: list[Any] | None) -> Floats:
    """One step for each column, with NaN for one that is to be found."""
    if is_auto(resolution):
        return np.full(d, np.nan)
    listed = in_column_order(resolution, "resolution", names, d, np.nan)
    steps = np.array(-1.0) if isinstance(resolution, str) else as_floats(listed, "resolution")
    unnamed = np.isnan(steps) & (named_entries(resolution) is not None)
    if steps.shape not in ((), (d,)) or not ((steps >= 0) & (steps < np.inf) | unnamed).all():
        raise ValueError(
            f"resolution must be 'auto', a step of 0 or more, or one for each of the {d} columns, "
            f"not {reprlib.repr(resolution)}."
        )
    return np.broadcast_to(steps, d).copy()


@dataclass
class Sample:
    """The rows, in units in which their squares are in range."""

    rows: Rows
    space: Space
    units: Floats
    stated_steps: Floats  # In those units, with NaN where none was stated.
    name: str
    names: list[Any] | None

    @classmethod
    def of(
        cls,
        X: Any,
        stated: Statements,
        space_keywords: tuple[Any, Any, Any],
        resolution: Any,
        random_state: Seed,
        host: Host,
        *,
        plain: bool = False,
        name: str = "X",
        names: list[Any] | None = None,
        units: Floats | None = None,
    ) -> "Sample":
        """`units` are those of another sample, whose columns this one must have."""
        points, names = require_finite(as_points(X, name), name), names or column_names(X)
        d = points.shape[1]
        if 0 in points.shape:
            raise ValueError(
                f"{name} has shape {points.shape}, but needs at least one row and column."
            )
        if units is not None and len(units) != d:
            raise ValueError(
                f"{name} has {d} columns, but X has {len(units)}. Pass the same columns."
            )
        space, steps = Space.parse(*space_keywords, d, names), as_steps(resolution, d, names)
        if space.is_flat:
            units = moderating_units(points) if units is None else units
            points = points if (units == 1).all() else points / units
        else:
            units = np.ones(d)
            space.map(points, name, host)  # It refuses what is not in the space.
            points = space.wrapped(points, host)
        as_given = plain or not np.isnan(steps).any()
        # A stated step accounts for every repeat, so none is taken for a copy.
        copies = "keep" if as_given and is_auto(stated.copies) else stated.copies
        stated = stated.literally() if plain else stated._replace(copies=copies)
        rows = Rows.of(points, stated, random_state, host, as_given=as_given)
        rows.cells = [
            cells if np.isnan(step) else None for cells, step in zip(rows.cells, steps, strict=True)
        ]
        rows = rows.as_series(stated, list(rows.table.T))
        return cls(rows, space, units, steps / units, name, names)

    @property
    def steps(self) -> Floats:
        """The rounding step of each column, in the user's units."""
        return (
            np.where(np.isnan(self.stated_steps), self.rows.steps, self.stated_steps) * self.units
        )

    def spread(self, columns: Any = True) -> Floats:
        """The points, with the rounded values of these columns drawn afresh from their cells."""
        rows, points = self.rows, self.rows.table
        if len(rounded := np.flatnonzero((self.steps > 0) & columns)) == 0:
            return points
        points = points.copy()
        for j in rounded.tolist():
            points[:, j] = (
                rows.spread(j)
                if rows.cells[j]
                else points[:, j] + self.stated_steps[j] * (rows.rng.random(rows.n) - 0.5)
            )
        rows.notes.append(
            "Rounded values were spread over their cells in "
            f"{describe_columns(rounded.tolist(), self.names)}, "
            "with the steps in .resolution (resolution= overrides this)."
        )
        return self.space.kept_inside(points)

    def with_density(self) -> Floats:
        """`spread`, for rows that must have a density."""
        rows = self.rows
        if rows.n < 2:
            raise ValueError(f"{self.name} has shape {rows.table.shape}, but needs two rows.")
        for j, cells in enumerate(rows.cells):
            if cells is not None and (top := cells.point_mass()) is not None:
                raise NoDensityError(
                    f"{self.name} has no density: in {describe_column(j, self.names)}, the value "
                    f"{cells.values[top] * self.units[j] + 0:g} occurs {cells.counts[top]} times "
                    f"in {rows.n} rows, and the others are not rounded. Treat those rows apart, "
                    "or state the step with resolution=."
                )
        return self.spread()

    def whitening(self) -> Whitening:
        """It is fitted to the recorded values, in which columns that determine each other show."""
        rows = self.rows.thinned(MANY_ROWS)
        table = taken(self.rows.table, rows) if len(rows) > 2 * len(self.units) else self.rows.table
        return Whitening.of(table, self.name, self.names)

    def standardising(self, whiten: bool) -> tuple[Any, Space, float]:
        """The map and the space for an estimate of given ranks, and what to add to its entropy."""
        largest = self.units.max()
        if whiten and self.space.kind == "norm":
            whitening = self.whitening()
            if len(self.units) > 1 and self.space.is_flat:
                log_stretch = float(np.log(self.units).sum()) - whitening.log_determinant
                return lambda rows: whitening(rows, self.rows.host), self.space, log_stretch
            if len(self.units) > 1:
                return lambda rows: rows, self.space.evenly_scaled(self.rows.table), 0.0
        scales = self.units / largest
        return (lambda rows: rows * scales), self.space, len(scales) * float(np.log(largest))
