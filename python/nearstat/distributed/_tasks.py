"""The tasks that Dask's workers run. Nothing here knows of Dask."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers


class Outline(NamedTuple):
    """What every task knows of a shard."""

    rows: int
    low: Floats
    high: Floats

    def distance_from(self, points: Floats, space: Space) -> Floats:
        return space.distance_between_boxes(points, points, self.low, self.high)


class Shard:
    """Consecutive rows of the training data, with what a neighbour among them reports."""

    def __init__(
        self, points: Floats, first_row: int, values: NDArray[Any] | None, space: Space, host: Host
    ) -> None:
        self.index = Index(points, space.of_images(), host)
        self.first_row = first_row
        self.values = None if values is None else values.copy()
        self.outline = Outline(len(points), points.min(axis=0), points.max(axis=0))

    def __reduce__(self) -> tuple[Any, ...]:
        index = self.index
        return Shard, (index.points(), self.first_row, self.values, index.space, index.host)

    def __sizeof__(self) -> int:
        """The scheduler reads this, and so sends the queries to the shard and not the reverse."""
        return self.index.nbytes + (0 if self.values is None else self.values.nbytes)


class Part(NamedTuple):
    """One shard's nearest points to some of a block's queries."""

    queries: Integers
    distances: Floats
    rows: Integers  # Within the whole training set.
    values: NDArray[Any]  # Their responses or labels, or their rows again.


def _search(shard: Shard, points: Floats, wanted: NDArray[np.bool_], k: int) -> Part:
    index, queries = shard.index, np.flatnonzero(wanted)
    distances, rows = index.nearest(index.queries(points[queries]), min(k, index.n))
    global_rows = rows + shard.first_row
    return Part(
        queries, distances, global_rows, global_rows if shard.values is None else shard.values[rows]
    )


def choose_homes(points: Floats, outlines: list[Outline], k: int, space: Space) -> Integers:
    """For each query the nearest shard that has k rows, or -1 if none has."""
    homes, least = np.full(len(points), -1), np.full(len(points), np.inf)
    for number, outline in enumerate(outlines):
        if outline.rows >= k:
            distance = outline.distance_from(points, space)
            homes[distance < least] = number
            least = np.minimum(least, distance)
    return homes


def search_home(shard: Shard, number: int, points: Floats, homes: Integers, k: int) -> Part:
    return _search(shard, points, homes == number, k)


def ball_radii(homes: Integers, *parts: Part) -> Floats:
    """The k-th distance at home bounds the true one."""
    radii = np.full(len(homes), np.inf)
    for part in parts:
        radii[part.queries] = part.distances[:, -1]
    return radii


def search_away(
    shard: Shard, number: int, points: Floats, homes: Integers, radii: Floats, k: int
) -> Part:
    reached = shard.outline.distance_from(points, shard.index.space) <= radii
    return _search(shard, points, reached & (homes != number), k)


def merge(best: Part | None, count: int, k: int, *parts: Part) -> Part:
    """Add one shard's parts to the k best of the shards before it, for all `count` queries.

    Shards come in row order, so a stable sort by distance ranks by (distance, global row). Places
    not yet filled hold NaN, which sorts last.
    """
    if best is None:
        sample = parts[0].values
        blank = np.zeros((count, k, *sample.shape[2:]), sample.dtype)
        best = Part(
            np.arange(count), np.full((count, k), np.nan), np.zeros((count, k), np.int64), blank
        )
    elif not any(len(part.queries) for part in parts):
        return best
    merged = Part(*map(np.copy, best))
    for part in parts:
        both = np.hstack([merged.distances[part.queries], part.distances])
        kept = np.arange(len(both))[:, None], np.argsort(both, axis=1, kind="stable")[:, :k]
        for table, added in zip(merged[1:], part[1:], strict=True):
            table[part.queries] = np.hstack([table[part.queries], added])[kept]
    return merged


def leave_out(part: Part, first_row: int) -> Part:
    """Drop each query's own row; or the last, if earlier copies of it fill all the places."""
    count, k = part.rows.shape
    own = part.rows == first_row + part.queries[:, None]
    own[:, -1] |= ~own.any(axis=1)
    distances, rows, values = (t[~own].reshape(count, k - 1, *t.shape[2:]) for t in part[1:])
    return Part(part.queries, distances, rows, values)
