"""Dask graphs over training data that is split among workers."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed

from nearstat._inputs.arrays import as_floats, origin_sample, require_rows
from nearstat._inputs.frames import column_names, require_same_columns
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, MetricLike, PeriodLike
from nearstat.distributed import _tasks
from nearstat.distributed._blocks import Reader, as_row_blocks, numbered_blocks, read_numbers

# Queries are split until the neighbours of a block number at most this.
_BLOCK_ENTRIES = 2**22


def _read_points(block: Any, name: str, first_row: int, space: Space, host: Host) -> Floats:
    return space.map(read_numbers(block, name, first_row), name, host, first_row)


class Shards:
    """One index for each chunk of X. A lost worker's shards are built again from X's own graph."""

    def __init__(
        self, X: Any, metric: MetricLike, p: float | None, period: PeriodLike, n_jobs: int | None
    ) -> None:
        self.X, self.names = as_row_blocks(X, "X"), column_names(X)
        self.n, self.d = self.X.shape
        if self.n == 0 or self.d == 0:
            raise ValueError(f"X has shape {self.X.shape}, but needs at least one row and column.")
        self.space, self.host = Space.parse(metric, p, period, self.d), Host(n_jobs)
        if self.space.matrix is not None:
            # The same origin as on one machine, so that mapped points round in the same way.
            self.space = self.space.anchored(as_floats(origin_sample(self.X).compute(), "X"))
        self._space = delayed(self.space, traverse=False)

    def aligned(self, y: Any, read: Reader) -> Any:
        """y, in the chunks of X."""
        array = as_row_blocks(y, "y", read, keep_flat=True)
        require_rows(array.shape[0], self.n, "y")
        return array.rechunk({0: self.X.chunks[0]})

    def build(self, values: list[Any] | None = None) -> None:
        """`values` has a delayed array for each chunk, from which neighbours report."""
        shards = [
            delayed(_tasks.Shard)(
                self._points(block, "X", start),
                start,
                values and values[i],
                self._space,
                self.host,
            )
            for i, (block, start, _) in enumerate(numbered_blocks(self.X))
        ]
        self.shards = persist(*shards)
        outlines = compute(*(delayed(attrgetter("outline"))(s) for s in self.shards))
        self.outlines = delayed(list(outlines), traverse=False)

    def _points(self, block: Any, name: str, start: int) -> Any:
        return delayed(_read_points)(block, name, start, self._space, self.host)

    def search(self, Q: Any, k: int) -> list[tuple[Any, int]]:
        """For each block of queries, a delayed Part of their k nearest, and their number.

        Q=None stands for each row of X, left out.
        """
        if Q is None:
            blocks = self.search(self.X, k + 1)
            starts = np.cumsum([0] + [size for _, size in blocks]).tolist()
            return [
                (delayed(_tasks.leave_out)(block, start), size)
                for (block, size), start in zip(blocks, starts, strict=False)
            ]
        require_same_columns(Q, self.names, "Q")
        queries = as_row_blocks(Q, "Q")
        if queries.shape[1] != self.d:
            raise ValueError(f"Q has {queries.shape[1]} columns, but X has {self.d}.")
        most = max(_BLOCK_ENTRIES // k, 1)
        sizes = [min(most, size - i) for size in queries.chunks[0] for i in range(0, size, most)]
        return [
            (self._search_block(self._points(block, "Q", start), size, k), size)
            for block, start, size in numbered_blocks(queries.rechunk({0: tuple(sizes) or (0,)}))
        ]

    def _search_block(self, points: Any, size: int, k: int) -> Any:
        """A query's nearest shard gives it a ball. Only shards that it reaches then search."""
        homes = delayed(_tasks.choose_homes)(points, self.outlines, k, self._space)
        numbered = list(enumerate(self.shards))
        at_home = [delayed(_tasks.search_home)(s, i, points, homes, k) for i, s in numbered]
        radii = delayed(_tasks.ball_radii)(homes, *at_home)
        best = None
        for i, shard in numbered:
            away = delayed(_tasks.search_away)(shard, i, points, homes, radii, k)
            best = delayed(_tasks.merge)(best, size, k, at_home[i], away)
        return best


def assemble(
    blocks: list[tuple[Any, int]], finish: Callable[[Any], Any], tail: tuple[int, ...], dtype: Any
) -> Any:
    """The Dask array of finish(block), whose rows each have the shape `tail`."""
    return da.concatenate(
        [da.from_delayed(delayed(finish)(block), (size, *tail), dtype) for block, size in blocks]
    )
