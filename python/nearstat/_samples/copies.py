"""Rows that were recorded more than once, as by a join, a resample or a Markov chain.

Rows of discrete or rounded data repeat by chance, and those repeats are real. They are told apart
by whether new rows would repeat old ones too. On a lattice that is full enough for that, the fourth
corner of a parallelogram of neighbouring rows is a row as well. Among copies, it never is.
"""

from typing import NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import moderating_units
from nearstat._samples.bases import ROWS_AT_ONCE
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers

_PROBES = 500
_CORNER_NEIGHBOURS = 8
# Farther cells differ in density, which would hide the excess that a resample leaves.
_NEAREST_CORNERS = 3
# Relative to the parallelogram's side. It allows for rows that went through float32.
_CORNER_TOLERANCE = 1e-3
# Real repeats come with at least as many occupied corners as repeated rows. Between one-hot
# columns, only every other corner is a possible row.
_CORNER_SHARE = 0.8
# A resample leaves most rows with few copies. Rows that mostly have this many are a table's cells,
# unless there are very many cells, and they come all equally often or one after the other.
MANY = 8
# A row's cell holds one row more than those around it: itself. After a bootstrap it holds two more.
_CLEARLY_RESAMPLED = 1.5


class Repeats(NamedTuple):
    """Which rows are equal."""

    first: Integers  # The first row of each kind, ascending.
    kinds: Integers  # Each row's position in `first`.

    @classmethod
    def of(cls, table: Floats) -> "Repeats | None":
        """None if all the rows differ."""
        for column in table.T[:2]:  # Sorting one column usually settles it.
            ordered = np.sort(column)
            if (ordered[1:] != ordered[:-1]).all():
                return None
        first, kinds = _core.equal_rows(np.ascontiguousarray(table), Host(1))
        return None if len(first) == len(table) else cls(first, kinds)

    @property
    def counts(self) -> Integers:
        return np.bincount(self.kinds)

    def totals(self, weights: Floats | None) -> Floats:
        return np.bincount(self.kinds, weights).astype(np.float64)

    def are_real(self, table: Floats, host: Host) -> bool:
        """Whether chance explains many of them. `table` is the one that they were found in."""
        counts = self.counts
        if len(counts) <= _CORNER_NEIGHBOURS:
            return True
        tiled_or_chained = np.gcd.reduce(counts) > 1 or (np.diff(self.kinds) >= 0).all()
        if np.median(counts[counts > 1]) >= MANY and not (
            tiled_or_chained and len(counts) > MANY**2
        ):
            return True
        occupied = _corners(table, self.first, fixed_rows(_PROBES, len(counts)), host) >= 0
        return bool(
            min(occupied.any(axis=1).mean(), 2 * occupied.mean())
            >= _CORNER_SHARE * np.mean(counts > 1)
        )

    def beyond_chance(self, table: Floats, host: Host) -> "Repeats | None":
        """Those that are copies. A resampled lattice keeps as many rows as chance gives it."""
        counts, n = self.counts, len(self.kinds)
        sizes = np.full(len(counts), np.gcd.reduce(counts) if len(counts) > MANY**2 else 1)
        if sizes[0] == 1 and not self.are_real(table, host):
            # A row of values that are each common, such as zeros, repeats by chance in any table.
            shares = [
                np.bincount(codes)[codes[self.first]] / n
                for codes in (np.unique(column, return_inverse=True)[1] for column in table.T)
            ]
            sizes = np.where(n * np.prod(shares, axis=0) >= MANY, 1, counts)
        elif sizes[0] == 1 and self._is_resampled_lattice(table, host):
            sizes[:] = 2
        if sizes.max() == 1:
            return None
        turns = np.empty(n, np.int64)
        turns[np.argsort(self.kinds, kind="stable")] = np.arange(n) - np.repeat(
            np.cumsum(counts) - counts, counts
        )
        return Repeats.of(np.column_stack([self.kinds, turns // sizes[self.kinds]]).astype(float))

    def _is_resampled_lattice(self, table: Floats, host: Host) -> bool:
        counts = self.counts
        if len(counts) < _PROBES or np.median(counts) >= MANY:
            return False
        probes, times = np.unique(
            taken(self.kinds, fixed_rows(4 * _PROBES, len(self.kinds))), return_counts=True
        )
        corners = _corners(table, self.first, probes, host)[:, :_NEAREST_CORNERS]
        excess = counts[probes, None] - np.where(corners < 0, 0, counts[corners])
        weights = (corners != probes[:, None]) * times[:, None]
        return bool(
            weights.any()
            and _CLEARLY_RESAMPLED < np.average(excess, weights=weights) < 2 * _CLEARLY_RESAMPLED
        )


def _corners(table: Floats, distinct: Integers, probes: Integers | None, host: Host) -> Integers:
    """Among the distinct rows, for a with neighbours b and c: the row at b + c − a, or −1."""
    points = table.take(distinct, axis=0).astype(np.float64, copy=False)
    units, spreads = moderating_units(points), np.empty(points.shape[1])
    # In pieces, since NumPy reduces a narrow table slowly and cannot be interrupted.
    for j, unit in enumerate(units):
        column = points[:, j] / unit
        low, high = column.min(), column.max()
        # Indicators get equal steps, or all of a row's neighbours would differ in one category.
        spreads[j] = (
            high - low if ((column == low) | (column == high)).all() else column.std()
        ) or 1
    origin = points[0] / units
    for start in range(0, len(points), ROWS_AT_ONCE):
        part = points[start : start + ROWS_AT_ONCE]
        part[:] = (part / units - origin) / spreads
    index = Index(points, Space(1), host)
    sides, rows = index.nearest(index.own_rows(probes), _CORNER_NEIGHBOURS)
    corners = (points[rows[:, :1]] - taken(points, probes)[:, None]) + points[rows[:, 1:]]
    misses, found = (
        table.reshape(len(rows), -1)
        for table in index.nearest(index.queries(corners.reshape(-1, index.d)), 1)
    )
    return np.where(misses <= _CORNER_TOLERANCE * sides[:, :1], found, -1)
