"""SciPy's k-d tree interface on nearstat's search, so that one changed import moves a program over.

The answers are exact whatever ``eps`` is, and ties go to the earlier row. It has no nodes.
"""

import operator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, coo_matrix

from nearstat._inputs.arguments import as_choice
from nearstat._search import tree as native
from nearstat._search.space import ignoring_wraps
from nearstat._storage import Stored
from nearstat._types import Floats, Integers

__all__ = ["KDTree", "cKDTree"]


def _real(values: ArrayLike) -> Floats:
    if np.iscomplexobj(values):
        raise TypeError("KDTree does not work with complex data")
    return np.asarray(values, np.float64)


def _lists(rows: Integers, offsets: Integers, is_sorted: bool) -> list[list[int]]:
    if is_sorted and len(rows):
        base = (rows.max() + 1) * np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        rows = np.sort(base + rows) - base
    flat, ends = rows.tolist(), offsets.tolist()
    return [flat[start:end] for start, end in pairwise(ends)]


class cKDTree(Stored):
    """`scipy.spatial.cKDTree`, with its arguments and the shapes of its results.

    ``leafsize``, ``compact_nodes`` and ``balanced_tree`` change nothing. As in SciPy, a query uses
    one thread unless ``workers`` is given. The first query with each ``p`` builds a tree for it.

    Attributes
    ----------
    data, n, m, leafsize, mins, maxes, boxsize, indices
        As in SciPy.

    See Also
    --------
    nearstat.KDTree : The native interface, which has more.

    Examples
    --------
    >>> from nearstat.compat import cKDTree
    >>> cKDTree([[0, 0], [3, 4], [9, 9]]).query([3, 0], k=2)
    (array([3., 4.]), array([0, 1]))
    """

    _fields = {name: name for name in ("data", "leafsize", "boxsize")}  # noqa: RUF012
    _derived = ("n", "m", "_trees")

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        self.data = np.array(_real(data), order="C", copy=copy_data or None)
        if self.data.ndim != 2:
            raise ValueError(
                "data must be of shape (n, m), where there are n points of dimension m"
            )
        if not np.isfinite(self.data).all():
            raise ValueError("data must be finite, check for nan or inf values")
        if leafsize < 1:
            raise ValueError("leafsize must be at least 1")
        self.leafsize, self.boxsize = leafsize, None
        if boxsize is not None:
            self.boxsize = np.broadcast_to(_real(boxsize), self.data.shape[1]).copy()
            if ((self.boxsize > 0) & ((self.data < 0) | (self.data >= self.boxsize))).any():
                raise ValueError("Some data lie outside the periodic box, from 0 to boxsize.")
        self._restore({})

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        self.n, self.m = self.data.shape
        self._trees: dict[float, native.KDTree] = {}
        self._tree(2)

    def _tree(self, p: float, workers: int | None = None) -> native.KDTree:
        if not p >= 1:
            raise ValueError("Only p-norms with 1<=p<=infinity permitted")
        if p not in self._trees:
            period = (
                None if self.boxsize is None else np.where(self.boxsize > 0, self.boxsize, np.inf)
            )
            # The caller may have changed its array since the first tree copied it.
            points = self._trees[2]._index.given_points() if self._trees else self.data
            self._trees[p] = native.KDTree(points, p=float(p), period=period)
        if workers is None:
            return self._trees[p]
        if operator.index(workers) != -1 and workers < 1:
            raise ValueError(f"Invalid number of workers {workers}, must be -1 or > 0")
        return self._trees[p]._on_threads(workers)

    @property
    def mins(self) -> Floats:
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @property
    def maxes(self) -> Floats:
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    @property
    def indices(self) -> Integers:
        return self._tree(2)._index.tree.order()[: self.n]

    def _points(self, x: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        points = _real(x)
        if points.shape[-1:] != (self.m,):
            raise ValueError(
                f"x must consist of vectors of length {self.m} but has shape {points.shape}"
            )
        if not np.isfinite(points).all():
            raise ValueError("'x' must be finite, check for nan or inf values")
        return points.reshape(-1, self.m), points.shape[:-1]

    def _require_like(self, other: "cKDTree") -> None:
        if not isinstance(other, cKDTree):
            raise TypeError(f"other must be a tree of nearstat.compat, not {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"The trees have different dimensionality: {self.m} and {other.m}")

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = np.inf,
        workers: int = 1,
    ) -> tuple[Any, Any]:
        """Find the k nearest points, or those at a list of ranks. A missing one is (inf, n)."""
        (points, shape), tree = self._points(x), self._tree(p, workers)
        is_count = np.ndim(k) == 0
        ranks = np.arange(int(k)) if is_count else np.asarray(k, np.int64) - 1
        if len(ranks) == 0 or ranks.min() < 0:
            raise ValueError(f"k must be at least 1, or list ranks from 1, not {k!r}.")
        most = min(int(ranks.max()) + 1, self.n)
        distances, rows = np.empty((len(points), 0)), np.empty((len(points), 0), np.int64)
        if most:
            distances, rows = tree.query(
                points, most, distance_upper_bound=max(distance_upper_bound, 0)
            )
        if most <= ranks.max() or not is_count:
            padding, ranks = ((0, 0), (0, 1)), ranks.clip(max=most)
            distances = np.pad(distances, padding, constant_values=np.inf)[:, ranks]
            rows = np.pad(rows, padding, constant_values=self.n)[:, ranks]
        shape += () if is_count and len(ranks) == 1 else (len(ranks),)
        if not shape:
            return distances.item(), rows.item()
        return distances.reshape(shape), rows.reshape(shape)

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int = 1,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """List the points within r: a list for one point, and else an array of lists."""
        (points, shape), tree = self._points(x), self._tree(p, workers)
        radii = np.broadcast_to(_real(r), shape).ravel()
        with ignoring_wraps():
            if return_length:
                return tree.count_within(points, radii).reshape(shape)[()]
            _, rows, offsets = tree.query_radius(points, radii)
        lists = _lists(rows, offsets, bool(shape) if return_sorted is None else return_sorted)
        return np.fromiter(lists, object, len(lists)).reshape(shape) if shape else lists[0]

    def _within(self, other: "cKDTree", r: float, p: float) -> tuple[Floats, Integers, Integers]:
        self._require_like(other)
        with ignoring_wraps():
            return other._tree(p).query_radius(self.data, r)

    def query_ball_tree(
        self, other: "cKDTree", r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """For each of these points, list the other tree's points within r."""
        return _lists(*self._within(other, r, p)[1:], is_sorted=True)

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """Find the pairs i < j within r, as a ``"set"`` of tuples or an ``"ndarray"``."""
        as_choice(output_type, "output_type", ("set", "ndarray"))
        with ignoring_wraps():
            pairs = self._tree(p).query_pairs(r)
        return pairs if output_type == "ndarray" else set(zip(*pairs.T.tolist(), strict=True))

    def count_neighbors(
        self,
        other: "cKDTree",
        r: ArrayLike,
        p: float = 2.0,
        weights: Any = None,
        cumulative: bool = True,
    ) -> Any:
        """Count the ordered pairs between the trees within each r, or between successive ones."""
        self._require_like(other)
        radii = _real(r)
        if radii.ndim > 1:
            raise ValueError("r must be either a single value or a one-dimensional array of values")
        if not cumulative and (np.diff(np.atleast_1d(radii)) < 0).any():
            raise ValueError("r must be non-decreasing for non-cumulative counting.")
        if weights is not None and not isinstance(weights, tuple):
            if other is not self:
                raise ValueError(
                    "Two different trees are used. Specify weights for both in a tuple."
                )
            weights = (weights, weights)
        if weights is not None and all(own is None for own in weights):
            weights = None
        tree, listed = self._tree(p), np.atleast_1d(radii)
        with ignoring_wraps():
            if other is self and weights is None:
                counts = 2 * tree.count_pairs(listed.clip(0)) + self.n
            else:
                counts = tree.count_pairs(listed.clip(0), other._tree(p), weights=weights)
        counts = counts * (listed >= 0)
        counts = counts if cumulative else np.diff(counts, prepend=0)
        return counts if radii.ndim else counts.item()

    def sparse_distance_matrix(
        self, other: "cKDTree", max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """Give the distances of at most ``max_distance`` between the two trees' points."""
        kinds = ("dok_matrix", "dok_array", "coo_matrix", "coo_array", "dict", "ndarray")
        as_choice(output_type, "output_type", kinds)
        distances, columns, offsets = self._within(other, max_distance, p)
        rows = np.repeat(np.arange(self.n), np.diff(offsets))
        if output_type == "ndarray":
            table = np.empty(len(rows), [("i", np.intp), ("j", np.intp), ("v", np.float64)])
            table["i"], table["j"], table["v"] = rows, columns, distances
            return table
        if output_type == "dict":
            pairs = zip(rows.tolist(), columns.tolist(), strict=True)
            return dict(zip(pairs, distances.tolist(), strict=True))
        kind = coo_array if output_type.endswith("array") else coo_matrix
        matrix = kind((distances, (rows, columns)), shape=(self.n, other.n))
        return matrix.todok() if output_type.startswith("dok") else matrix


class KDTree(cKDTree):
    """`scipy.spatial.KDTree`. It is `cKDTree`, but gives NumPy's scalars for a single neighbour."""

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize)

    def query(
        self,
        x: ArrayLike,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = np.inf,
        workers: int = 1,
    ) -> tuple[Any, Any]:
        """As `cKDTree.query`."""
        if k is None:
            raise ValueError("k must be an integer or a sequence of integers")
        distances, rows = super().query(x, k, eps, p, distance_upper_bound, workers)
        return distances, np.intp(rows) if isinstance(rows, int) else rows
