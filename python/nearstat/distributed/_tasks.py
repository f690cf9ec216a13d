"""The tasks that Dask's workers run. Nothing here knows of Dask."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers
from nearstat.distributed._regions import Regions

_Parcel = TypeVar("_Parcel", bound=tuple[Any, ...])


class Rows(NamedTuple):
    """Points on their way to a shard, ascending by number."""

    targets: Integers
    numbers: Integers  # Within the whole of X or Q.
    points: Floats
    values: NDArray[Any]  # What a neighbour reports: its response or label, or its number again.


class Balls(NamedTuple):
    """Queries that their own shard could not settle."""

    homes: Integers
    numbers: Integers
    points: Floats
    radii: Floats
    last_rows: Integers  # Of the k-th nearest at home.


class Found(NamedTuple):
    """The k nearest so far. A place that is not filled has the distance NaN, which sorts last."""

    numbers: Integers
    distances: Floats
    rows: Integers
    values: NDArray[Any]


class Outlines(NamedTuple):
    """The shards' boxes and earliest rows."""

    lows: Floats
    highs: Floats
    first_rows: Integers
    space: Space

    def reached(self, balls: Balls, shards: range) -> NDArray[np.bool_]:
        part = slice(shards.start, shards.stop)
        low, high = self.lows[part].min(axis=0), self.highs[part].max(axis=0)
        within = self.space.distance_between_boxes(balls.points, balls.points, low, high)
        outranked = (balls.radii == 0) & (balls.last_rows < self.first_rows[part].min())
        return np.asarray((within <= balls.radii) & ~outranked)


class Shard:
    """The rows of one region, in their own order."""

    def __init__(self, space: Space, host: Host, rows: Rows) -> None:
        self.index = Index(rows.points, space.of_images(), host)
        self.numbers, self.values = rows.numbers, rows.values
        self.outline = (rows.points.min(axis=0), rows.points.max(axis=0), rows.numbers[0])

    def rows(self) -> Rows:
        return Rows(self.numbers, self.numbers, self.index.points(), self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.index.space, self.index.host, self.rows())

    def __sizeof__(self) -> int:
        """The scheduler reads this, and so sends the queries to the shard and not the reverse."""
        return self.index.nbytes + self.numbers.nbytes + self.values.nbytes


def _where(parcel: _Parcel, chosen: Any) -> _Parcel:
    return type(parcel)(*(column[chosen] for column in parcel))


def _joined(parcels: list[_Parcel]) -> _Parcel:
    return type(parcels[0])(*map(np.concatenate, zip(*parcels, strict=True)))


def _among(values: Integers, first: int, stop: int) -> NDArray[np.bool_]:
    return (first <= values) & (values < stop)


def sample(first_row: int, step: int, points: Floats) -> tuple[Floats, Integers]:
    count = -(-len(points) // step)
    rows = np.random.default_rng(first_row).choice(len(points), count, replace=False)
    return points[rows], first_row + rows


def address_rows(
    first_row: int,
    read: Callable[[Any, int], NDArray[Any]] | None,
    regions: Regions,
    points: Floats,
    y: Any = None,
) -> Rows:
    numbers = first_row + np.arange(len(points))
    values = numbers if read is None else read(y, first_row)
    return Rows(regions.locate(points, numbers), numbers, points, values)


def address_queries(first_row: int, regions: Regions, points: Floats) -> Rows:
    numbers = first_row + np.arange(len(points))
    return Rows(regions.locate(points), numbers, points, np.empty((len(points), 0)))


def select_rows(targets: range, *parcels: Rows) -> Rows:
    return _joined([_where(p, _among(p.targets, targets.start, targets.stop)) for p in parcels])


def search(k: int, shard: Shard, queries: Rows | Balls) -> Found:
    index = shard.index
    distances, rows = index.nearest(index.queries(queries.points), min(k, index.n))
    if k > index.n:
        distances = np.pad(distances, ((0, 0), (0, k - index.n)), constant_values=np.nan)
        rows = np.pad(rows, ((0, 0), (0, k - index.n)))
    return Found(queries.numbers, distances, shard.numbers[rows], shard.values[rows])


class AtHome(NamedTuple):
    found: Found
    balls: Balls


def search_home(
    k: int, number: int, outlines: Outlines, shard: Shard, queries: Rows | None = None
) -> AtHome:
    """With no queries, of the shard's own rows. The k-th distance at home bounds the true one."""
    queries = shard.rows() if queries is None else queries
    found = search(k, shard, queries)
    radii = np.where(np.isnan(found.distances[:, -1]), np.inf, found.distances[:, -1])
    homes = np.full(len(radii), number)
    balls = Balls(homes, queries.numbers, queries.points, radii, found.rows[:, -1])
    # The other regions are those across each cut above this one.
    leaves, first, stop = np.zeros(len(radii), bool), 0, len(outlines.lows)
    while stop - first > 1:
        middle = (first + stop) // 2
        leaves |= outlines.reached(
            balls, range(middle, stop) if number < middle else range(first, middle)
        )
        first, stop = (first, middle) if number < middle else (middle, stop)
    return AtHome(found, _where(balls, leaves))


def select_balls(targets: range, outlines: Outlines, *parcels: Balls) -> Balls:
    balls = _joined(list(parcels))
    away = (balls.homes != targets.start) | (len(targets) > 1)
    return _where(balls, outlines.reached(balls, targets) & away)


def search_away(k: int, shard: Shard, home: AtHome, balls: Balls) -> Found:
    """All that this shard has found, for its own queries and for others."""
    found = search(k, shard, balls)
    return _joined([home.found, _where(found, found.distances[:, 0] <= balls.radii)])


def select_found(blocks: range, starts: Integers, *parcels: Found) -> Found:
    """One entry for each query in these blocks, ascending, merged by (distance, row)."""
    first, stop = starts[blocks.start], starts[min(blocks.stop, len(starts) - 1)]
    found = _joined([_where(p, _among(p.numbers, first, stop)) for p in parcels])
    order = np.argsort(found.numbers, kind="stable")
    _, firsts, counts = np.unique(found.numbers[order], return_index=True, return_counts=True)
    best, k = _where(found, order[firsts]), found.rows.shape[1]
    for turn in range(1, counts.max(initial=0)):
        repeated = np.flatnonzero(counts > turn)
        others = order[firsts[repeated] + turn]
        both = [
            np.hstack([a[repeated], b[others]]) for a, b in zip(best[1:], found[1:], strict=True)
        ]
        kept = np.arange(len(repeated))[:, None], np.lexsort((both[1], both[0]))[:, :k]
        for table, merged in zip(best[1:], both, strict=True):
            table[repeated] = merged[kept]
    return best


def leave_out(found: Found) -> Found:
    """Drop each query's own row; or the last, if earlier copies of it fill all the places."""
    count, k = found.rows.shape
    own = found.rows == found.numbers[:, None]
    own[:, -1] |= ~own.any(axis=1)
    return Found(found.numbers, *(t[~own].reshape(count, k - 1, *t.shape[2:]) for t in found[1:]))
