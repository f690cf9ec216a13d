"""Whether rows that repeat are copies of one observation, as after a join or a resample.

Rounded or discrete rows also repeat by chance, and those are separate observations. Chance shows in
the rest of the table: rows that could as well have occurred do occur, and about as often. Copies
have no such company.
"""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import moderating_units
from nearstat._rows.cells import TOLERANCE, Cells
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers

# A row is compared with the corners of the parallelograms that it forms with this many neighbours.
_NEIGHBOURS = 8


class Repeats(NamedTuple):
    """Which rows are equal."""

    first: Integers  # The first row of each kind, ascending.
    kinds: Integers  # Each row's position in `first`.

    @classmethod
    def of(cls, table: Floats) -> "Repeats | None":
        """None if all the rows differ."""
        for column in (*table.T[:1], *table.T[-1:]):  # Sorting one column usually settles it.
            ordered = np.sort(column)
            if (ordered[1:] != ordered[:-1]).all():
                return None
        first, kinds = _core.equal_rows(np.ascontiguousarray(table, np.float64), Host(1))
        return None if len(first) == len(table) else cls(first, kinds)

    @property
    def counts(self) -> Integers:
        return np.bincount(self.kinds)

    def totals(self, weights: Floats | None) -> Floats:
        return np.bincount(self.kinds, weights).astype(np.float64)

    def split(self, parts: Integers) -> "Repeats | None":
        """With the rows of each kind dealt out in turn to this many kinds."""
        counts, turns = self.counts, np.empty(len(self.kinds), np.int64)
        starts = np.repeat(np.cumsum(counts) - counts, counts)
        turns[np.argsort(self.kinds, kind="stable")] = np.arange(len(turns)) - starts
        return Repeats.of(np.column_stack([self.kinds, turns % parts[self.kinds]]))

    def describe(self) -> str:
        return (
            f"The {len(self.kinds):,} rows are repeats of {len(self.first):,} distinct rows, up to "
            f"{self.counts.max():,} times each."
        )


def as_copies(copies: Any) -> str:
    return as_choice(copies, "copies", ("auto", "merge", "keep"))


def find_copies(table: Floats, copies: Any, host: Host) -> tuple[Repeats | None, list[str]]:
    """The rows that count as one, by the keyword `copies`, and what to report. Labels are codes."""
    stated = as_copies(copies)
    if stated == "keep" or (repeats := Repeats.of(table)) is None:
        return None, []
    found = repeats if stated == "merge" else _beyond_chance(repeats, table[repeats.first], host)
    if found is None:
        return None, [
            f"{repeats.describe()} They are separate observations (copies='merge' overrides this)."
        ]
    return found, [
        f"{found.describe()} Copies count as one observation (copies='keep' overrides this)."
    ]


def _beyond_chance(repeats: Repeats, distinct: Floats, host: Host) -> Repeats | None:
    counts, n = repeats.counts, len(repeats.kinds)
    distinct = distinct[:, (distinct != distinct[0]).any(axis=0)]
    # A row far more frequent than even a Markov chain's longest stay is a point mass, such as
    # zeros.
    ordinary = counts <= 2 * np.log(n) * counts.mean()
    if len(counts) <= _NEIGHBOURS or counts[ordinary].max() == 1:
        return None
    if (counts == 2).all():
        return repeats
    # By chance, so many different counts would not share a factor. The table was stacked on itself.
    stacked = np.gcd.reduce(counts) if len(counts) > _NEIGHBOURS**2 and np.ptp(counts) else 1
    sizes = np.array([len(np.unique(column)) for column in distinct.T])
    spans = distinct.max(axis=0) / 2 - distinct.min(axis=0) / 2
    whole = np.array([(column == np.floor(column)).all() for column in distinct.T], bool)
    discrete = whole & (spans < sizes)
    if size := _size_of_observation(distinct, counts // stacked, ordinary, discrete, host):
        return repeats.split(-(-counts // (size * stacked))) if size * stacked > 1 else None

    # Each distinct row has a code of its own; or they are so few that they look like a design.
    coded, few = (discrete & (sizes == len(counts))).any(), len(counts) ** 2 <= n
    if discrete.all():  # Real frequencies vary more than those of a resample.
        return None if coded or few or counts.var() > counts.mean() else repeats
    if few and (discrete.any() or len(sizes) == 1):
        return None
    if few or (coded and np.median(counts) > 2):
        raise ValueError(
            f"{repeats.describe()} They could be copies, as after a join, or separate observations "
            "of a few categories, and the result depends on which. Pass copies='merge' to count "
            "each distinct row once, or copies='keep' to count them all."
        )
    return repeats.split(np.where(ordinary, 1, counts))


def _count_of(table: Floats) -> int:
    return len(_core.equal_rows(np.ascontiguousarray(table), Host(1))[0])


def _size_of_observation(
    distinct: Floats, counts: Integers, ordinary: Any, discrete: Any, host: Host
) -> int:
    """How many equal rows make one observation, if chance explains at least half of the repeats.

    Else 0.
    """
    # Trailing labels that follow from the other columns, such as classes, say nothing about the
    # grid.
    least = max(np.flatnonzero(np.append(True, ~discrete))[-1], 1)
    width = bisect_left(
        range(len(discrete)), True, least, key=lambda j: _count_of(distinct[:, :j]) == len(counts)
    )
    if width == 1 and (cells := Cells.of(np.repeat(distinct[:, 0], counts))) and cells.on_grid:
        return 1
    # Most of the other columns' values occur with most of the last one's.
    if (
        discrete[-1]
        and width > 1
        and 2 * len(counts) > _count_of(distinct[:, :-1]) * max(_count_of(distinct[:, -1:]), 3)
    ):
        return 1
    candidates = np.flatnonzero(ordinary)
    shares = np.cumsum(counts[candidates]) / counts[candidates].sum()
    steps = (np.arange(FEW_ROWS) + 0.5) / FEW_ROWS
    probes, times = np.unique(candidates[shares.searchsorted(steps)], return_counts=True)

    # How often each would occur if the columns were independent, judging by the other rows.
    n, own = counts.sum(), counts[probes]
    by_chance = np.full(len(probes), float(n))
    for column in distinct.T:
        codes = _core.equal_rows(np.ascontiguousarray(column[:, None]), host)[1]
        by_chance *= (np.bincount(codes, counts)[codes[probes]] - own) / (n - own)

    corners = _corner_counts(distinct[:, :width], counts, probes, host)
    company = np.maximum(np.log1p(by_chance), np.log1p(corners).mean(axis=1).filled(0))
    if 2 * company @ times < np.log(own) @ times:
        return 0
    # A row's cell holds one row more than those around it: itself. After a bootstrap it holds two
    # more.
    around = corners[:, :3].mean(axis=1).filled(0)
    # On an uneven grid the corners miss, and the margins tell more.
    expected = np.where(2 * around < by_chance, by_chance, around)
    excess = np.average(own - expected, weights=times)
    return 2 if round(excess) == 2 and len(counts) > FEW_ROWS // 2 and not discrete.all() else 1


def _corner_counts(distinct: Floats, counts: Integers, probes: Integers, host: Host) -> Any:
    """For a row a with neighbours b and c, on a grid b + c − a is a row about as often as a
    repeats.

    Gives how often each such corner occurs, masked where it lies outside the data.
    """
    points = distinct / moderating_units(distinct)
    low, high = points.min(axis=0), points.max(axis=0)
    # Indicators get equal steps, or all of a row's neighbours would differ in one category.
    two_valued = ((points == low) | (points == high)).all(axis=0)
    points = (points - low) / np.where(two_valued, high - low, points.std(axis=0))
    index = Index(points, Space(1), host)
    sides, rows = index.nearest(index.own_rows(probes), _NEIGHBOURS)
    corners = (points[rows[:, :1]] - points[probes, None]) + points[rows[:, 1:]]
    misses, found = index.nearest(index.queries(corners.reshape(-1, index.d)), 1)
    tolerance = sides[:, :1] * TOLERANCE
    found = np.where(
        found.reshape(len(rows), -1) == probes[:, None], rows[:, 1:], found.reshape(len(rows), -1)
    )
    occurrences = counts[found] * (misses.reshape(found.shape) <= tolerance)
    possible = (
        (corners >= -tolerance[..., None]) & (corners <= points.max(axis=0) + tolerance[..., None])
    ).all(axis=2)
    return np.ma.array(occurrences, mask=~possible)
