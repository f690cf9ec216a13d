"""The k-d tree's public queries."""

import copy
import math
import threading
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._inputs.arrays import as_floats, as_radii, require_finite
from nearstat._inputs.frames import row_labels
from nearstat._inputs.memory import ALWAYS_FITS, memory_limit, require_memory
from nearstat._inputs.pairing import require_same_order
from nearstat._search.changing import LiveRows, Searched
from nearstat._search.index import Index, Queries
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._storage import Stored
from nearstat._types import Floats, Integers, MetricLike, PeriodLike, RowsLike

# Up to this many pairs to a row are listed without counting them first.
_UNCOUNTED_PAIRS = 64
# In the result, and while it is gathered.
_PAIR_BYTES = 20
# A tree of so few values is built in microseconds, and is past no limit on shape or memory.
_FEW_VALUES = 2**16


def _pairs_within(index: Index, radii: Floats) -> Integers:
    ascending, places = np.unique(radii, return_inverse=True)
    if index.tree.has_points:
        counts = _core.count_pairs(index.tree, ascending.tolist(), index.host)
    else:
        rows = index.own_rows(None)
        counts = [_core.count_within(rows, r, True).sum() // 2 for r in ascending[:, None]]
    return np.array(counts, np.int64)[places]


def _weights_for(index: Index, weights: Any) -> Floats:
    values = np.ones(index.n) if weights is None else as_floats(weights, "weights")
    if values.shape != (index.n,):
        raise ValueError(f"weights has shape {values.shape}. Pass one for each of {index.n} rows.")
    return require_finite(values, "weights")


def _weighted_pairs(
    index: Index, queries: Queries, radii: Floats, own: Floats, theirs: Floats
) -> Floats:
    """For each radius, the sum of the weights' products, over the pairs within it."""
    if index.n == 0 or len(theirs) == 0:
        return np.zeros(len(radii))
    values = _core.Responses(index.tree, own[:, None], None, index.host)
    return np.array([theirs @ _core.sum_within(queries, values, r) for r in radii[:, None]])


class KDTree(Stored):
    """Exact nearest neighbours, ranked by distance and then by row.

    In every method, ``Q`` has a row for each query, and ``Q=None`` stands for the rows of ``X``,
    each left out of its own neighbours. With ``groups``, a label for each row, its whole group is
    left out; with ``window``, so are the rows within that many positions of it. The tree keeps a
    copy of ``X``. Several threads may use it at once, and a query sees it before or after a change.
    After changes, it answers as a new tree of its live rows would, under their own numbers.

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,), or a sparse matrix
        The points. A 1-D array is n points on a line.
    metric : str, or array_like of shape (d,) or (d, d)
        ``"minkowski"``, ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``, ``"cosine"``,
        ``"correlation"``, ``"seuclidean"``, ``"mahalanobis"``, ``"hamming"``, ``"jaccard"``, or
        ``"haversine"`` for (latitude, longitude) in radians. A vector multiplies each column by its
        scale. A matrix A stands for the norm of A(x - y).
    p : float
        The exponent, at least 1, of the norm for ``"minkowski"``, a vector or a matrix.
    period : float or array_like of shape (d,), optional
        A gap g counts as min(g, period - g). ``inf`` leaves a column without one.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use, within
        ``OMP_NUM_THREADS``; -1 is every core, and -2 all but one.

    See Also
    --------
    NearestNeighbors : The same search, with scikit-learn's interface.
    nearstat.compat : The same with SciPy's.

    References
    ----------
    Friedman, Bentley and Finkel (1977). An algorithm for finding best matches in logarithmic
    expected time. ACM Transactions on Mathematical Software 3.

    Examples
    --------
    >>> from nearstat import KDTree
    >>> KDTree([0, 2, 4, 2]).query([3], k=3)
    (array([[1., 1., 1.]]), array([[1, 2, 3]]))
    """

    _derived = ("_row_labels", "_rows", "_lock")

    def __init__(
        self,
        X: RowsLike,
        *,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        given: Any = X
        name = metric if isinstance(metric, str) else None
        if name == "precomputed":
            raise ValueError(
                "A KDTree measures its own distances. NearestNeighbors takes given ones."
            )
        is_default = name == "minkowski" and type(p) is int and p == 2 and period is None
        if is_default and _core.is_ready(given, -1) and 0 < given.size <= _FEW_VALUES:
            index, self._row_labels = Index.of_plain(given, Host(n_jobs)), None
        else:
            index = Index.of(X, metric, p, period, n_jobs, may_be_empty=True, takes_any_rows=True)
            self._row_labels = row_labels(X)
        self.n_jobs, self._rows, self._lock = n_jobs, LiveRows.of(index), threading.Lock()

    @classmethod
    def _parameters(cls) -> dict[str, Any]:
        return {"n_jobs": None}

    def _dump(self) -> dict[str, Any]:
        index, numbers = (rows := self._rows).whole
        changes = None if numbers is None else (numbers[0], rows.next_number)
        return {"index": index.stored(), "changes": changes}

    def _restore(self, fields: dict[str, Any]) -> None:
        index = Index.from_stored(fields["index"], Host(self.n_jobs), takes_any_rows=True)
        self._rows, self._lock = LiveRows.of(index, *fields["changes"] or ()), threading.Lock()
        self._row_labels = None  # A pickle holds nothing of pandas.

    def _on_threads(self, n_jobs: int) -> "KDTree":
        """An unchanged tree, sharing this one's index."""
        tree, index = object.__new__(KDTree), copy.copy(self._index)
        index.host = Host(n_jobs)
        vars(tree).update(vars(self), n_jobs=n_jobs, _rows=LiveRows.of(index))
        return tree

    @property
    def _index(self) -> Index:
        return self._rows.whole.rows

    @property
    def n(self) -> int:
        """The number of points."""
        return self._rows.n

    @property
    def d(self) -> int:
        """Their dimension."""
        return self._rows.first.d

    @property
    def nbytes(self) -> int:
        """The memory that the index holds, its copy of the points included."""
        return self._rows.nbytes

    def __repr__(self) -> str:
        return f"KDTree(n={self.n}, d={self.d})"

    def insert(self, X: RowsLike) -> Integers:
        """Add rows, and return their numbers, which go on from the highest ever given."""
        with self._lock:
            rows = self._rows
            changed = rows.with_rows(rows.first.read(X, "X", keep_float32=True))
            numbers = np.arange(rows.next_number, changed.next_number)
            self._rows, self._row_labels = changed, None
        return numbers

    def remove(self, rows: ArrayLike) -> None:
        """Remove the rows with these numbers. The other rows keep theirs."""
        numbers = np.ravel(rows)
        if numbers.size and numbers.dtype.kind not in "iu":
            raise ValueError(
                f"rows must be whole numbers, not {numbers.dtype}. Nothing was removed."
            )
        with self._lock:
            self._rows, self._row_labels = self._rows.without(numbers.astype(np.int64)), None

    def query(
        self,
        Q: "RowsLike | None" = None,
        k: int = 1,
        *,
        distance_upper_bound: float = math.inf,
        groups: ArrayLike | None = None,
        window: int = 0,
    ) -> tuple[Floats, Integers]:
        """Find the k nearest points to each query.

        Only points nearer than ``distance_upper_bound`` count. As in SciPy, the other ranks get an
        infinite distance, and a row one past the highest ever given.

        Returns
        -------
        distance : ndarray of float64, shape (m, k)
        index : ndarray of int64, shape (m, k)
            Rows of ``X``, nearest first.
        """
        live = self._rows
        index, searched = self._searching(live, Q, groups, window)
        queries, k, bound = index.queries(Q), index.check_k(k, Q is None), distance_upper_bound
        if bound == math.inf:
            found = index.nearest(queries, k)
            return found if searched.numbers is None else (found[0], searched.numbered(found[1]))
        if not isinstance(bound, Real) or not bound >= 0:
            raise ValueError(f"distance_upper_bound must be a number of 0 or more, not {bound!r}.")
        require_memory(index.count(queries), k, 24, "Query in parts, or use query_radius.")
        distances, rows = _core.k_nearest_below(queries, k, float(bound), -1)
        return distances, searched.numbered(rows, live.next_number)

    def kth_distance(
        self,
        Q: "RowsLike | None" = None,
        k: int | Sequence[int] | Integers = 1,
        *,
        groups: ArrayLike | None = None,
        window: int = 0,
    ) -> Floats:
        """Find the distance to the k-th nearest point, without listing the nearer ones.

        Returns
        -------
        ndarray of shape (m,), or (m, len(k)) for a sequence of k
        """
        index, _ = self._searching(self._rows, Q, groups, window)
        queries = index.queries(Q)
        given: Any = k
        if np.ndim(given) == 0:
            return _core.kth_distances(queries, [index.check_k(k, Q is None)])[:, 0]
        ks = [index.check_k(rank, Q is None) for rank in given]
        if not ks:
            raise ValueError("k is an empty sequence. Pass at least one rank.")
        require_memory(index.count(queries), len(ks), 8, "Query in parts.")
        ladder = sorted(set(ks))
        distances = _core.kth_distances(queries, ladder)
        return distances if ks == ladder else distances[:, np.searchsorted(ladder, ks)]

    def count_within(
        self,
        Q: "RowsLike | None",
        r: ArrayLike,
        *,
        closed: bool = True,
        groups: ArrayLike | None = None,
        window: int = 0,
    ) -> Integers:
        """Count the points within ``r`` of each query.

        ``r`` is one radius or one for each query. Points at exactly that distance count if
        ``closed``.

        Returns
        -------
        ndarray of int64, shape (m,)
        """
        index, _ = self._searching(self._rows, Q, groups, window)
        queries = index.queries(Q)
        radii = self._radii(index, r, Q, queries)
        if index.n == 0:
            return np.zeros(index.count(queries), np.int64)
        return _core.count_within(queries, radii, bool(closed))

    def query_radius(
        self,
        Q: "RowsLike | None",
        r: ArrayLike,
        *,
        closed: bool = True,
        groups: ArrayLike | None = None,
        window: int = 0,
    ) -> tuple[Floats, Integers, Integers]:
        """List the points that `count_within` counts, in rank order.

        Returns
        -------
        distance : ndarray of float64
        index : ndarray of int64
        offsets : ndarray of int64, shape (m + 1,)
            Query i has the entries ``offsets[i]:offsets[i + 1]``.
        """
        index, searched = self._searching(self._rows, Q, groups, window)
        queries = index.queries(Q)
        radii = self._radii(index, r, Q, queries)
        distances, rows, offsets = index.within(queries, radii, bool(closed))
        return distances, searched.numbered(rows), offsets

    def query_pairs(self, r: float) -> Integers:
        """List the pairs of rows i < j at a distance of at most ``r``, sorted by i and then by j.

        Returns
        -------
        ndarray of int64, shape (pairs, 2)
        """
        if np.ndim(r) != 0:
            raise ValueError(f"r has shape {np.shape(r)}. Pass one radius.")
        whole, radius = self._rows.whole, float(as_radii(r)[0])
        index = whole.rows
        index.space.warn_if_wrapping(as_radii(r))
        queries = index.own_rows(None)
        most = _UNCOUNTED_PAIRS * index.n
        if most * _PAIR_BYTES > ALWAYS_FITS:
            most = min(most, memory_limit() // (2 * _PAIR_BYTES))
        while (pairs := _core.gather_pairs(queries, radius, most)) is None:
            most = _pairs_within(index, np.array([radius])).item()
            require_memory(most, 2, _PAIR_BYTES // 2, "Use a smaller r, or count_pairs.")
        return whole.numbered(pairs)

    def count_pairs(
        self, r: ArrayLike, other: "KDTree | None" = None, *, weights: Any = None
    ) -> Any:
        """Count the pairs that `query_pairs` lists, or those of a row here and a row of ``other``.

        With ``weights``, a pair counts as the product of its rows' weights. They are an array, or
        with ``other`` a pair of arrays, either of which may be None.

        Returns
        -------
        int, or with weights float; or an ndarray for a sequence of radii
        """
        if np.ndim(r) > 1:
            raise ValueError(f"r has shape {np.shape(r)}. Pass one radius or a sequence of them.")
        index, radii = self._index, as_radii(r)
        index.space.warn_if_wrapping(radii)
        counts: Any
        if other is not None:
            counts = self._pairs_with(index, other, radii, weights)
        elif weights is None:
            counts = _pairs_within(index, radii)
        else:
            require_same_order(X=self._row_labels, weights=row_labels(weights))
            own = _weights_for(index, weights)
            counts = _weighted_pairs(index, index.own_rows(None), radii, own, own) / 2
        return counts.item() if np.ndim(r) == 0 else counts

    def _pairs_with(self, index: Index, other: Any, radii: Floats, weights: Any) -> Any:
        if not isinstance(other, KDTree):
            raise ValueError(f"other must be a KDTree, not {type(other).__name__}.")
        visitors = other._index
        if not index.space.is_like(visitors.space):
            raise ValueError("The two trees differ in their metric or period. Build them alike.")
        if None not in (index.names, visitors.names) and index.names != visitors.names:
            raise ValueError("The two trees' columns have different names, or another order.")
        queries = index.queries(index.read(visitors.stored_points(), "other", keep_float32=True))
        if weights is None:
            counts = [_core.count_within(queries, r, True).sum() for r in radii[:, None]]
            return np.array(counts, np.int64) * (index.n > 0)
        if not isinstance(weights, tuple) or len(weights) != 2:
            raise ValueError(
                "With another tree, weights must be a pair: (this tree's, the other's)."
            )
        for tree, own in zip((self, other), weights, strict=True):
            require_same_order(X=tree._row_labels, weights=row_labels(own))
        return _weighted_pairs(
            index, queries, radii, *map(_weights_for, (index, visitors), weights)
        )

    def _searching(
        self, live: LiveRows, Q: "RowsLike | None", groups: ArrayLike | None, window: int
    ) -> tuple[Index, Searched]:
        searched = live.whole if Q is None else live.searched
        if groups is None and type(window) is int and window == 0:
            return searched.rows, searched
        require_same_order(X=self._row_labels, groups=row_labels(groups))
        left_out = LeftOut.parse(groups, window, live.n)
        if Q is not None and not left_out.is_self:
            raise ValueError("groups and window describe the rows of X, so they go with Q=None.")
        return searched.rows.leaving_out(left_out), searched

    def _radii(self, index: Index, r: ArrayLike, Q: "RowsLike | None", queries: Queries) -> Floats:
        rows = {"X": self._row_labels} if Q is None else {"Q": row_labels(Q)}
        require_same_order(**rows, r=row_labels(r))
        radii = as_floats(r, "r")
        count = index.count(queries)
        if radii.shape not in ((), (1,), (count,)):
            raise ValueError(
                f"r has shape {radii.shape}. Pass one radius, or one for each of {count} queries."
            )
        index.space.warn_if_wrapping(radii)
        return as_radii(radii)
