"""Dask graphs that take rows from many tasks to many others.

A task for each pair would be quadratic. So rows go through stages, as in a butterfly network: each
task reads a few of the stage before, and keeps what is bound for its own range of targets.
"""

import math
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
from dask.highlevelgraph import HighLevelGraph

Key = tuple[Any, ...]
_MOST_INPUTS = 10


def _itself(value: Any) -> Any:
    return value


class Graph:
    """Tasks on the blocks of some Dask arrays. `delayed` would take quadratic time to join them."""

    def __init__(self) -> None:
        self._tasks: dict[Key, Any] = {}
        self._inputs: list[Any] = []
        self._token = uuid.uuid4().hex

    def blocks(self, array: Any) -> list[Key]:
        self._inputs.append(array)
        return [(array.name, i, *[0] * (array.ndim - 1)) for i in range(array.numblocks[0])]

    def add(self, name: str, function: Callable[..., Any], *keys: Key) -> Key:
        key = (f"{name}-{self._token}", len(self._tasks))
        self._tasks[key] = (function, *keys)
        return key

    def constant(self, value: Any) -> Key:
        """Each worker gets it once."""
        return self.add("constant", partial(_itself, value))

    def route(
        self,
        name: str,
        sources: list[Key],
        count: int,
        select: Callable[..., Any],
        *shared: Key,
        first_target: int = 0,
    ) -> list[Key]:
        """For each of `count` targets, what select(targets, *shared, *parcels) keeps for it.

        `targets` is a range. The parcels come in the order of their sources.
        """
        stages = max(math.ceil(math.log(max(len(sources), count), _MOST_INPUTS) - 1e-9), 1)
        fan_in, fan_out = (_root(size, stages) for size in (len(sources), count))
        holders = [sources]  # For each range of targets.
        for stage in reversed(range(stages)):
            width = fan_out**stage
            holders = [
                [
                    self.add(
                        f"{name}-{stages - stage}",
                        partial(select, range(first_target + start, first_target + start + width)),
                        *shared,
                        *keys[i : i + fan_in],
                    )
                    for i in range(0, len(keys), fan_in)
                ]
                for start in range(0, count, width)
                for keys in [holders[start // (width * fan_out)]]
            ]
        return [keys[0] for keys in holders]

    def array(
        self,
        finish: Callable[[Any], Any],
        keys: list[Key],
        sizes: list[int],
        tail: tuple[int, ...],
        dtype: Any,
    ) -> Any:
        """The Dask array of finish(each key's result), whose rows each have the shape `tail`."""
        name = f"nearstat-{uuid.uuid4().hex}"
        blocks: dict[Any, Any] = {
            (name, i, *[0] * len(tail)): (finish, key) for i, key in enumerate(keys)
        }
        steps = f"steps-{self._token}-{len(self._tasks)}"
        graph = HighLevelGraph.from_collections(steps, dict(self._tasks), self._inputs)
        graph = HighLevelGraph(
            {**graph.layers, name: blocks}, {**graph.dependencies, name: {steps}}
        )
        return da.Array(graph, name, (tuple(sizes), *[(size,) for size in tail]), dtype)

    def objects(self, keys: list[Key]) -> Any:
        """An array in name only, by which Dask can persist these results."""
        return self.array(_itself, keys, [1] * len(keys), (), object)


def _root(size: int, stages: int) -> int:
    root = int(size ** (1 / stages))
    return root if root**stages >= size else root + 1
