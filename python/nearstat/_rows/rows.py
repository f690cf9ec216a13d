"""The one description of a sample's rows, from which every entropy and information starts."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.arguments import is_auto, is_unstated
from nearstat._inputs.targets import as_row_weights
from nearstat._rows.cells import TOLERANCE, Cells
from nearstat._rows.copies import as_copies, find_copies
from nearstat._rows.serial import (
    MOST_SERIAL_COLUMNS,
    as_serial,
    is_serial,
    is_sorted,
    memory,
    theiler_window,
)
from nearstat._rows.sizes import FEW_ROWS, ROWS_AT_ONCE
from nearstat._search.index import Index
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._search.subsets import fixed_rows, some_rows, taken
from nearstat._types import Floats, Integers, Seed


class Statements(NamedTuple):
    """What the user says of the rows. "auto" and None leave it to be found."""

    sample_weight: Any = None
    groups: Any = None
    window: Any = None
    copies: Any = "auto"
    serial: Any = "auto"

    def literally(self) -> "Statements":
        """With nothing left to be found, as `method="plain"` takes them."""
        copies, serial = ("keep" if is_auto(self.copies) else self.copies), as_serial(self.serial)
        return self._replace(copies=copies, serial=bool(serial))


def statements_for(
    k: Any, sample_weight: Any, groups: Any, window: Any, copies: Any, serial: Any
) -> Statements:
    """With a given k, a series widens the error but leaves no window out, unless one is given."""
    return Statements(
        sample_weight,
        groups,
        0 if is_unstated(window) and not is_auto(k) else window,
        copies,
        serial,
    )


def noise_source(random_state: Seed, table: Floats) -> np.random.Generator:
    """Random numbers that depend on the seed, and on the order of the table's first values.

    With one stream for all tables its noise would be the same in each, and so a bias. The stream is
    also apart from `default_rng(seed)`, which may be what generated the data.
    """
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    entropy = np.random.default_rng(random_state).integers(2**63, size=2).tolist()
    rises = (table[1:FEW_ROWS] > table[: FEW_ROWS - 1][: len(table) - 1]).sum(axis=1)
    return np.random.default_rng([*entropy, zlib.crc32(rises.astype("<i4").tobytes())])


@dataclass
class Rows:
    """Observations: one for all the copies of a row, and none for a row of no weight."""

    table: Floats  # As recorded. Labels are codes.
    weights: Floats | None
    left_out: LeftOut  # Their groups, and the window that no neighbour may come from.
    places: Integers | None  # For each row given, its row here or else -1; None if the same.
    host: Host
    rng: np.random.Generator
    cells: list[Cells | None] = field(default_factory=list)  # The rounding of each column.
    memory: int = 0  # The lag past which the rows of a series are independent; 0 if it is none.
    is_sorted: bool = False  # By a column of an information's X or Y.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        table: Floats,
        stated: Statements,
        random_state: Seed,
        host: Host,
        *,
        as_given: bool = False,
    ) -> "Rows":
        """`as_given` looks for no rounding.

        Seriality is for `as_series`, which knows the columns.
        """
        n = len(table)
        weights, left_out = (
            as_row_weights(stated.sample_weight, n),
            LeftOut.parse(stated.groups, stated.window, n),
        )
        rows = cls(
            table, weights, left_out, None, host, np.random.default_rng(), memory=left_out.window
        )
        if weights is not None and not weights.all():
            rows = rows._taking(
                np.flatnonzero(weights), np.where(weights > 0, np.cumsum(weights > 0) - 1, -1)
            )
        if not as_given and stated.copies != "merge":
            rows = rows._unfolded()
        rows.cells = [None] * table.shape[1] if as_given else host.map(Cells.of, rows.table.T, n)
        if as_given or all(
            cells or is_constant(column)
            for cells, column in zip(rows.cells, rows.table.T, strict=True)
        ):
            rows = rows._merged(stated.copies)
        as_copies(stated.copies)
        if rows.weights is not None and rows.weights.min() == rows.weights.max():
            rows.weights = None
        rows.rng = noise_source(random_state, rows.table)
        rows.notes = [describe_rows(rows.n, weights, left_out), *rows.notes]
        return rows

    def _taking(self, chosen: Integers, places: Integers) -> "Rows":
        """These rows. `places` has, for each present one, its position among them or else -1."""
        groups = taken(self.left_out.groups, chosen)
        return replace(
            self,
            table=self.table[chosen],
            weights=taken(self.weights, chosen),
            left_out=LeftOut.parse(groups, self.left_out.window, len(chosen)),
            places=places if self.places is None else np.append(places, -1)[self.places],
        )

    def _unfolded(self) -> "Rows":
        """A frequency table, whose weights count the rows in each cell of a grid, as those rows."""
        if self.weights is None or not self.left_out.is_self:
            return self
        with np.errstate(over="ignore", invalid="ignore"):
            counts = self.weights / self.weights.min()
            if counts.max() == 1 or not np.allclose(counts, counts.round(), 0, TOLERANCE):
                return self
        if not all(
            (cells := Cells.of(np.repeat(column, 2))) and cells.on_grid for column in self.table.T
        ):
            return self
        # A very large table is thinned, and its rows keep the weight of those that they stand for.
        kept = np.ceil(counts.round() * min(max(self.n, ROWS_AT_ONCE) / counts.sum(), 1)).astype(
            np.int64
        )
        order = np.random.default_rng(0).permutation(kept.sum())
        places = np.argsort(order)[np.cumsum(kept) - 1]
        return replace(self, weights=counts.round() / kept)._taking(
            np.repeat(np.arange(self.n), kept)[order], places
        )

    def _merged(self, copies: Any) -> "Rows":
        columns = zip(self.cells, self.table.T, strict=True)
        recorded = np.column_stack(
            [
                column if cells is None else cells.values[cells.locate(column)]
                for cells, column in columns
            ]
        )
        found, notes = find_copies(recorded, copies, self.host)
        if found is None:
            return replace(self, notes=notes)
        rows = self._taking(found.first, found.kinds)
        cells = [
            cells and Cells.of(column)
            for cells, column in zip(self.cells, rows.table.T, strict=True)
        ]
        return replace(rows, weights=found.totals(self.weights), cells=cells, notes=notes)

    def as_series(self, stated: Statements, *variables: list[Floats]) -> "Rows":
        """With its memory and a window, if it is a series: if each variable has a serial column."""
        serial = as_serial(stated.serial)
        variables = tuple(columns[:MOST_SERIAL_COLUMNS] for columns in variables)
        if serial is None and self.left_out.is_self:
            serial = all(any(map(is_serial, columns)) for columns in variables)
            serial = serial and not any(
                is_sorted(column) for columns in variables for column in columns
            )
        if not serial:
            return self
        lag = max(memory([column for columns in variables for column in columns]), self.memory)
        window = theiler_window(lag, self.n) if is_unstated(stated.window) else self.left_out.window
        note = (
            f"They form a series with a memory of about {lag:,} rows, so rows within {window:,} "
            "positions are not neighbours, and errors come from long blocks (serial=False or "
            "window= overrides this)."
        )
        return replace(
            self,
            left_out=self.left_out._replace(window=window),
            memory=lag,
            notes=[*self.notes, note],
        )

    @property
    def n(self) -> int:
        return len(self.table)

    @property
    def most_k(self) -> int:
        """How many neighbours every row has."""
        return self.n - self.left_out.most_lost(self.n, None)

    @property
    def size(self) -> float:
        """How many equal, independent rows it is worth at least."""
        size = effective_size(self.weights, self.n) / max(self.memory, 1)
        if self.left_out.groups is None:
            return size
        return min(size, effective_size(np.bincount(self.left_out.groups, self.weights), 0))

    @property
    def steps(self) -> Floats:
        return np.array([cells.step if cells else 0.0 for cells in self.cells])

    def spread(self, j: int) -> Floats:
        """Column j, with each rounded value drawn afresh from its cell."""
        column, cells = self.table[:, j], self.cells[j]
        return column if cells is None else cells.spread(column, self.rng)

    def index_of(self, points: Floats, space: Space | None = None) -> Index:
        """Of these images of the rows."""
        return Index(points, space or Space(), self.host, None, self.weights, self.left_out)

    def thinned(self, most: int) -> Integers:
        """At most so many rows, which without weights have nearly the weighted rows' law."""
        if self.weights is None:
            return some_rows(most, self.n)
        chances = self.weights * self.weights.sum() / (self.weights @ self.weights)
        chosen = np.flatnonzero(np.diff(np.floor(np.cumsum(np.minimum(chances, 1))), prepend=0))
        return np.asarray(taken(chosen, fixed_rows(most, len(chosen))))

    def by_row_given(self, values: Floats) -> Floats:
        return values if self.places is None else np.append(values, np.nan)[self.places]


def is_constant(column: Floats) -> bool:
    return bool(column[0] == column[-1] and np.ptp(column) == 0)


def describe_rows(n: int, weights: Floats | None, left_out: LeftOut) -> str:
    parts = [f"{n:,} rows were used"]
    if weights is not None:
        parts.append(f"weighted, and worth {effective_size(weights, n):,.0f} equal ones")
    if left_out.groups is not None and not left_out.has_copies:
        parts.append(
            f"in {len(np.unique(left_out.groups)):,} groups whose rows are not each other's "
            "neighbours"
        )
    if left_out.window:
        parts.append(f"with no neighbours within {left_out.window:,} positions")
    return ", ".join(parts) + "."


def effective_size(weights: NDArray[Any] | None, rows: int) -> float:
    """Kish's: how many equal rows would give a mean the same variance."""
    return rows if weights is None else float(weights.sum() ** 2 / (weights @ weights))
