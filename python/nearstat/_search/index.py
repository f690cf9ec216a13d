"""The compiled index, with the metric and the column names that belong to it."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_k
from nearstat._inputs.arrays import as_floats, as_points, require_finite
from nearstat._inputs.frames import column_names, require_same_columns
from nearstat._inputs.memory import require_memory
from nearstat._search.runtime import Host
from nearstat._search.space import Metric
from nearstat._storage import Stored
from nearstat._types import Floats, Integers, MetricLike


class Queries(NamedTuple):
    """One search, as the core takes it. With no points, training rows are left out in turn."""

    core: _core.Index
    points: Floats | None
    rows: Integers | None
    host: Host


def sorting_order(values: Floats, host: Host) -> Integers:
    """A stable argsort that uses threads and can be interrupted: an index on a line is sorted."""
    return _core.Index(np.ascontiguousarray(values)[:, None], 1, host).order()


def fixed_rows(count: int, total: int) -> Integers | None:
    """The same ascending subset at every call, or None for all the rows."""
    if count >= total:
        return None
    return np.sort(np.random.default_rng(0).choice(total, count, replace=False, shuffle=False))


def origin_sample(points: Any) -> Any:
    """Taking it twice changes nothing."""
    return points[:: (len(points) + 99) // 100]


def central_values(points: Floats) -> Floats:
    """Data values near the middle. Subtracting them before a matrix is applied keeps precision."""
    sample = np.sort(origin_sample(points), axis=0)
    origin: Floats = sample[len(sample) // 2].copy()
    return origin


class Index:
    """Owns a copy of the points."""

    def __init__(
        self, points: Floats, metric: Metric, host: Host, names: list[Any] | None = None
    ) -> None:
        self.n: int = points.shape[0]
        self.d: int = points.shape[1]
        self.metric = metric
        self.names = names
        self.host = host
        if self.n == 0 or self.d == 0:
            raise ValueError(f"X has shape {points.shape}, but needs at least one row and column.")
        require_memory(self.n, self.d + 1, 18, "Shard X with nearstat.distributed.")
        # Mapped points cannot be mapped back exactly, so a pickle needs the originals.
        self._originals = None if metric.matrix is None else require_finite(points, "X").copy()
        self._origin = None if metric.matrix is None else central_values(points)
        self.core = _core.Index(self._mapped(points, host), metric.p, host)

    @classmethod
    def of(cls, X: Any, metric: MetricLike, p: float | None, n_jobs: int | None) -> "Index":
        points = as_points(X, "X")
        return cls(points, Metric.parse(metric, p, points.shape[1]), Host(n_jobs), column_names(X))

    def _mapped(self, points: Floats, host: Host) -> Floats:
        if self.metric.matrix is None or self._origin is None:
            return points
        return _core.map_points(points, self._origin, self.metric.matrix, host)

    @property
    def nbytes(self) -> int:
        return self.core.nbytes + (0 if self._originals is None else self._originals.nbytes)

    def points(self) -> Floats:
        return self.core.points(self.host) if self._originals is None else self._originals

    def read(self, Q: Any, name: str = "Q") -> Floats:
        """Points that must have the training data's columns."""
        require_same_columns(Q, self.names, name)
        points = as_points(Q, name)
        if points.shape[1] != self.d:
            hint = f" For one point, pass shape (1, {self.d})." if points.shape[1] == 1 else ""
            raise ValueError(f"{name} has {points.shape[1]} columns, but X has {self.d}.{hint}")
        return points

    def queries(self, Q: Any, host: Host | None = None) -> Queries:
        """The points Q, or every training row left out if Q is None."""
        host = host or self.host
        if Q is None:
            return Queries(self.core, None, None, host)
        points = self.read(Q)
        if self._origin is not None:
            points = self._mapped(require_finite(points, "Q"), host)
        return Queries(self.core, points, None, host)

    def left_out(self, rows: Integers | None) -> Queries:
        """These rows, ascending, each left out; or all of them."""
        return Queries(self.core, None, rows, self.host)

    def count(self, queries: Queries) -> int:
        listed = queries.rows if queries.points is None else queries.points
        return self.n if listed is None else len(listed)

    def check_k(self, k: Any, queries: Queries, name: str = "k") -> int:
        return as_k(k, self.n, queries.points is None, name)

    def nearest(
        self, queries: Queries, k: int, with_distances: bool = True
    ) -> tuple[Floats, Integers]:
        require_memory(
            self.count(queries),
            k,
            16 if with_distances else 8,
            "Query in parts, or use kth_distance or an estimator, which need no such table.",
        )
        return _core.k_nearest(queries, k, with_distances)


class HoldsIndex(Stored):
    """Stores its index, if it has one yet, as points, and builds it again on loading."""

    _derived: ClassVar[tuple[str, ...]] = ("_index",)
    _index: Index
    n_jobs: int | None

    def _compile(self, index: Index) -> None:
        """Make the attributes that live in the core."""

    def _dump(self) -> dict[str, Any]:
        fields = super()._dump()
        if index := vars(self).get("_index"):
            fields["index"] = {
                "points": index.points(),
                "p": index.metric.p,
                "matrix": index.metric.matrix,
                "names": index.names,
            }
        return fields

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        if stored := fields.get("index"):
            # Arrays may come back mapped from a file, unaligned or in another byte order.
            matrix = None if stored["matrix"] is None else as_floats(stored["matrix"], "metric")
            points = as_floats(stored["points"], "X")
            self._index = Index(
                points, Metric(stored["p"], matrix), Host(self.n_jobs), stored["names"]
            )
            self._compile(self._index)
