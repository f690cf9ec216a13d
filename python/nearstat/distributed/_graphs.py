"""Dask graphs over training data that is split among workers."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from dask.base import get_scheduler
from dask.distributed import futures_of
from dask.threaded import get as get_by_threads

from nearstat._inputs.arrays import as_floats, origin_sample, require_rows
from nearstat._inputs.frames import column_names
from nearstat._inputs.names import require_same_columns
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, MetricLike, PeriodLike
from nearstat.distributed import _tasks
from nearstat.distributed._blocks import Reader, as_row_blocks, read_numbers
from nearstat.distributed._regions import Regions
from nearstat.distributed._routing import Graph, Key

# Queries are split until the neighbours of a block number at most this.
_BLOCK_ENTRIES = 2**22
# Rows for each region in the sample that places the cuts. Sizes then differ by about a tenth.
_SAMPLED = 100


def _read_points(name: str, first_row: int, host: Host, space: Space, block: Any) -> Floats:
    return space.map(read_numbers(block, name, first_row), name, host, first_row)


def _starts(sizes: Any) -> list[int]:
    return [0, *np.cumsum(sizes).tolist()]


def _compute(graph: Graph, keys: list[Key]) -> Any:
    objects = graph.objects(keys)
    get = get_scheduler() or get_by_threads
    return get(objects.dask.cull(set(objects.__dask_keys__())), objects.__dask_keys__())


def _is_lost(collection: Any) -> bool:
    return any(
        future.cancelled() or future.client.status != "running" for future in futures_of(collection)
    )


class Answers(NamedTuple):
    """A `Found` for each block of queries."""

    graph: Graph
    keys: list[Key]
    sizes: list[int]

    def array(self, finish: Callable[[Any], Any], tail: tuple[int, ...], dtype: Any) -> Any:
        return self.graph.array(finish, self.keys, self.sizes, tail, dtype)


class Shards:
    """One index for each of as many regions as X has chunks. Lost ones are built again from X."""

    def __init__(
        self, X: Any, metric: MetricLike, p: float | None, period: PeriodLike, n_jobs: int | None
    ) -> None:
        self.X, self.names = as_row_blocks(X, "X"), column_names(X)
        self.n, self.d = self.X.shape
        if self.n == 0 or self.d == 0:
            raise ValueError(f"X has shape {self.X.shape}, but needs at least one row and column.")
        self.space, self.host = Space.parse(metric, p, period, self.d, self.names), Host(n_jobs)
        if self.space.matrix is not None:
            # The same origin as on one machine, so that mapped points round in the same way.
            self.space = self.space.anchored(as_floats(origin_sample(self.X).compute(), "X"))
        self.count: int = self.X.numblocks[0]

    def aligned(self, y: Any, read: Reader) -> Any:
        """y, in the chunks of X."""
        array = as_row_blocks(y, "y", read, keep_flat=True)
        require_rows(array.shape[0], self.n, "y")
        return array.rechunk({0: self.X.chunks[0]})

    def _points(self, graph: Graph, array: Any, name: str) -> list[tuple[Key, int]]:
        """Each block's images, and its first row."""
        space = graph.constant(self.space)
        return [
            (graph.add("read", partial(_read_points, name, start, self.host), space, block), start)
            for block, start in zip(graph.blocks(array), _starts(array.chunks[0]), strict=False)
        ]

    def build(self, y: Any = None, read: Callable[[Any, int], Any] | None = None) -> None:
        """read(a block of y, its first row) gives the values that neighbours report."""
        graph, step = Graph(), max(self.n // (_SAMPLED * self.count), 1)
        blocks = self._points(graph, self.X, "X")
        samples = [graph.add("sample", partial(_tasks.sample, i, step), key) for key, i in blocks]
        points, rows = map(np.concatenate, zip(*_compute(graph, samples), strict=True))
        self._regions = Regions.of(points, rows, self.count)

        regions = graph.constant(self._regions)
        responses = [[]] * self.count if y is None else [[key] for key in graph.blocks(y)]
        parcels = [
            graph.add("address", partial(_tasks.address_rows, start, read), regions, key, *values)
            for (key, start), values in zip(blocks, responses, strict=True)
        ]
        held = graph.route("shuffle", parcels, self.count, _tasks.select_rows)
        make = partial(_tasks.Shard, self.space, self.host)
        self._recipe = graph.objects([graph.add("shard", make, key) for key in held])
        self._shards = self._recipe.persist()

        graph = Graph()
        keys = [graph.add("outline", attrgetter("outline"), s) for s in graph.blocks(self._shards)]
        lows, highs, first_rows = map(np.array, zip(*_compute(graph, keys), strict=True))
        self._outlines = _tasks.Outlines(lows, highs, first_rows, self.space)

    def require_data(self) -> None:
        if _is_lost(self._recipe):
            raise ValueError(
                "The training data were persisted on a Dask client that has closed, as a Dask "
                "frame is by fitting. Fit again, or pickle the object before closing the client."
            )

    def search(self, Q: Any, k: int) -> Answers:
        """Q=None stands for each row of X, left out."""
        if _is_lost(self._shards):
            self.require_data()
            self._shards = self._recipe.persist()
        if Q is not None:
            require_same_columns(Q, self.names, "Q")
        queries = self.X if Q is None else as_row_blocks(Q, "Q")
        if queries.shape[1] != self.d:
            raise ValueError(f"Q has {queries.shape[1]} columns, but X has {self.d}.")
        most = max(_BLOCK_ENTRIES // k, 1)
        sizes = [min(most, size - i) for size in queries.chunks[0] for i in range(0, size, most)]
        search = _SearchGraph(self._shards, self._outlines, sizes or [0], k + (Q is None))
        graph = search.graph
        if Q is None and len(sizes) == self.count:
            keys = search.wave(None, range(len(sizes)))
        else:
            regions = graph.constant(self._regions)
            parcels = [
                graph.add("address", partial(_tasks.address_queries, start), regions, key)
                for key, start in self._points(
                    graph, queries.rechunk({0: tuple(sizes) or (0,)}), "Q"
                )
            ]
            # A block for each shard at a time, which bounds the memory and keeps the tasks linear.
            keys = []
            for first in range(0, len(parcels), self.count):
                blocks = range(first, min(first + self.count, len(parcels)))
                keys += search.wave(parcels[first : blocks.stop], blocks)
        if Q is None:
            keys = [graph.add("leave-out", _tasks.leave_out, key) for key in keys]
        return Answers(graph, keys, sizes or [0])


class _SearchGraph:
    """A query's own region gives it a ball. Only the shards that the ball reaches then search."""

    def __init__(self, shards: Any, outlines: _tasks.Outlines, sizes: list[int], k: int) -> None:
        self.graph, self.k = Graph(), k
        self.shards = self.graph.blocks(shards)
        self.outlines = self.graph.constant(outlines)
        self.starts = self.graph.constant(np.array(_starts(sizes)))

    def wave(self, parcels: list[Key] | None, blocks: range) -> list[Key]:
        """With no parcels, each shard's own rows are its queries."""
        graph, count, outlines = self.graph, len(self.shards), self.outlines
        own = [] if parcels is None else graph.route("send", parcels, count, _tasks.select_rows)
        homes = [
            graph.add(
                "home", partial(_tasks.search_home, self.k, i), outlines, shard, *own[i : i + 1]
            )
            for i, shard in enumerate(self.shards)
        ]
        balls = [graph.add("balls", attrgetter("balls"), key) for key in homes]
        visitors = graph.route("reach", balls, count, _tasks.select_balls, outlines)
        found = [
            graph.add("away", partial(_tasks.search_away, self.k), *keys)
            for keys in zip(self.shards, homes, visitors, strict=True)
        ]
        return graph.route(
            "merge", found, len(blocks), _tasks.select_found, self.starts, first_target=blocks.start
        )
