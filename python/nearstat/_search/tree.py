"""The k-d tree's public queries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._inputs.arrays import as_floats, as_radii
from nearstat._inputs.frames import row_labels
from nearstat._inputs.memory import ALWAYS_FITS, memory_limit, require_memory
from nearstat._inputs.pairing import require_same_order
from nearstat._search.index import HoldsIndex, Index, Queries
from nearstat._search.left_out import LeftOut
from nearstat._types import Floats, Integers, MetricLike, PeriodLike

# Up to this many pairs to a row are listed without counting them first.
_UNCOUNTED_PAIRS = 64
# In the result, and while it is gathered.
_PAIR_BYTES = 20


class KDTree(HoldsIndex):
    """Exact nearest neighbours, ranked by distance and then by row.

    In every method, ``Q`` has a row for each query, and ``Q=None`` stands for the rows of ``X``,
    each left out of its own neighbours. With ``groups``, a label for each row, its whole group is
    left out; with ``window``, so are the rows within that many positions of it. The tree keeps a
    copy of ``X`` and never changes, so several threads may use it at once.

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,)
        The points. A 1-D array is n points on a line.
    metric : str, or array_like of shape (d,) or (d, d)
        ``"minkowski"``, ``"euclidean"``, ``"manhattan"``, ``"chebyshev"``, ``"cosine"``, or
        ``"haversine"`` for (latitude, longitude) in radians. A vector multiplies each column by its
        scale. A matrix A stands for the norm of A(x - y).
    p : float
        The exponent, at least 1, of the norm for ``"minkowski"``, a vector or a matrix.
    period : float or array_like of shape (d,), optional
        A gap g counts as min(g, period - g). ``inf`` leaves a column without one.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use, within
        ``OMP_NUM_THREADS``; -1 is every core, and -2 all but one.

    Examples
    --------
    >>> from nearstat import KDTree
    >>> KDTree([0, 2, 4, 2]).query([3], k=3)
    (array([[1., 1., 1.]]), array([[1, 2, 3]]))
    """

    _derived = ("_row_labels",)

    def __init__(
        self,
        X: ArrayLike,
        *,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_jobs = n_jobs
        self._index = Index.of(X, metric, p, period, n_jobs, may_be_empty=True)
        self._row_labels = row_labels(X)

    @classmethod
    def _parameters(cls) -> dict[str, Any]:
        return {"n_jobs": None}

    def _compile(self, index: Index) -> None:
        self._row_labels = None  # A pickle holds nothing of pandas.

    @property
    def n(self) -> int:
        """The number of points."""
        return self._index.n

    @property
    def d(self) -> int:
        """Their dimension."""
        return self._index.d

    @property
    def nbytes(self) -> int:
        """The memory that the index holds, its copy of the points included."""
        return self._index.nbytes

    def __repr__(self) -> str:
        return f"KDTree(n={self.n}, d={self.d})"

    def query(
        self,
        Q: ArrayLike | None = None,
        k: int = 1,
        *,
        groups: ArrayLike | None = None,
        window: int = 0,
    ) -> tuple[Floats, Integers]:
        """Find the k nearest points to each query.

        Returns
        -------
        distance : ndarray of float64, shape (m, k)
        index : ndarray of int64, shape (m, k)
            Rows of ``X``, nearest first.
        """
        index = self._leaving_out(Q, groups, window)
        return index.nearest(index.queries(Q), index.check_k(k, Q is None))

    def kth_distance(
        self,
        Q: ArrayLike | None = None,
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
        index = self._leaving_out(Q, groups, window)
        queries = index.queries(Q)
        given: Any = k
        if np.ndim(given) == 0:
            return _core.kth_distances(queries, [index.check_k(k, Q is None)])[:, 0]
        ks = [index.check_k(rank, Q is None) for rank in given]
        if not ks:
            raise ValueError("k is an empty sequence. Pass at least one rank.")
        require_memory(self._index.count(queries), len(ks), 8, "Query in parts.")
        ladder = sorted(set(ks))
        distances = _core.kth_distances(queries, ladder)
        return distances if ks == ladder else distances[:, np.searchsorted(ladder, ks)]

    def count_within(
        self,
        Q: ArrayLike | None,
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
        index = self._leaving_out(Q, groups, window)
        queries = index.queries(Q)
        radii = self._radii(r, Q, queries)
        if index.n == 0:
            return np.zeros(index.count(queries), np.int64)
        return _core.count_within(queries, radii, bool(closed))

    def query_radius(
        self,
        Q: ArrayLike | None,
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
        index = self._leaving_out(Q, groups, window)
        queries = index.queries(Q)
        return index.within(queries, self._radii(r, Q, queries), bool(closed))

    def query_pairs(self, r: float) -> Integers:
        """List the pairs of rows i < j at a distance of at most ``r``, sorted by i and then by j.

        Returns
        -------
        ndarray of int64, shape (pairs, 2)
        """
        if np.ndim(r) != 0:
            raise ValueError(f"r has shape {np.shape(r)}. Pass one radius.")
        index, radius = self._index, float(as_radii(r)[0])
        index.space.warn_if_wrapping(as_radii(r))
        queries = index.own_rows(None)
        most = _UNCOUNTED_PAIRS * index.n
        if most * _PAIR_BYTES > ALWAYS_FITS:
            most = min(most, memory_limit() // (2 * _PAIR_BYTES))
        while (pairs := _core.gather_pairs(queries, radius, most)) is None:
            most = _core.count_pairs(index.tree, radius, index.host)
            require_memory(most, 2, _PAIR_BYTES // 2, "Use a smaller r, or count_pairs.")
        return pairs

    def count_pairs(self, r: ArrayLike) -> Any:
        """Count the pairs that `query_pairs` lists, with whole pairs of subtrees at once.

        Returns
        -------
        int, or an ndarray of int64 for a sequence of radii
        """
        if np.ndim(r) > 1:
            raise ValueError(f"r has shape {np.shape(r)}. Pass one radius or a sequence of them.")
        self._index.space.warn_if_wrapping(as_radii(r))
        counts = [_core.count_pairs(self._index.tree, x, self._index.host) for x in as_radii(r)]
        return counts[0] if np.ndim(r) == 0 else np.array(counts, np.int64)

    def _leaving_out(self, Q: ArrayLike | None, groups: ArrayLike | None, window: int) -> Index:
        if groups is None and type(window) is int and window == 0:
            return self._index
        require_same_order(X=self._row_labels, groups=row_labels(groups))
        left_out = LeftOut.parse(groups, window, self.n)
        if Q is not None and not left_out.is_self:
            raise ValueError("groups and window describe the rows of X, so they go with Q=None.")
        return self._index.leaving_out(left_out)

    def _radii(self, r: ArrayLike, Q: ArrayLike | None, queries: Queries) -> Floats:
        rows = {"X": self._row_labels} if Q is None else {"Q": row_labels(Q)}
        require_same_order(**rows, r=row_labels(r))
        radii = as_floats(r, "r")
        count = self._index.count(queries)
        if radii.shape not in ((), (1,), (count,)):
            raise ValueError(
                f"r has shape {radii.shape}. Pass one radius, or one for each of {count} queries."
            )
        self._index.space.warn_if_wrapping(radii)
        return as_radii(radii)
