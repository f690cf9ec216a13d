"""Spanning trees, and clusters by density."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from nearstat import _core
from nearstat._estimators.base import IndexedEstimator
from nearstat._inputs.arguments import as_choice, as_count, as_not_negative, as_positive
from nearstat._inputs.arrays import as_floats, require_finite, require_rows
from nearstat._inputs.calls import keeps_threads, public_call
from nearstat._inputs.sparse import checked_copy, is_sparse
from nearstat._rows.sizes import ROWS_AT_ONCE
from nearstat._search.index import Index
from nearstat._search.runtime import forced_strategy
from nearstat._storage import Fields
from nearstat._types import Floats, Integers, MetricLike, PeriodLike


def _core_rank(min_samples: Any, index: Index, name: str = "min_samples") -> int:
    """How many other rows that is. A row counts itself."""
    if (count := as_count(min_samples, name)) > index.n:
        raise ValueError(
            f"{name}={count} is too large: n_samples={index.n}. Use {name} <= {index.n}, or more "
            "rows."
        )
    return count - 1


def minimum_spanning_tree(
    X: ArrayLike,
    *,
    min_samples: int = 1,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> tuple[Floats, Integers]:
    """Find the shortest set of edges that connects all the rows.

    Edges are ordered by (distance, lower row, higher row), which makes the tree unique.

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,)
    min_samples : int
        Past 1, the distance is that of mutual reachability: at least each row's core distance, the
        radius that holds this many rows, itself included.
    metric, p, period, n_jobs
        As for `KDTree`.

    Returns
    -------
    distances : ndarray of shape (n − 1,)
    pairs : ndarray of int64, of shape (n − 1, 2)

    See Also
    --------
    HDBSCAN : The clusters in this tree.

    References
    ----------
    Borůvka (1926). O jistém problému minimálním.

    Examples
    --------
    >>> from nearstat import minimum_spanning_tree
    >>> distances, pairs = minimum_spanning_tree([0, 10, 1, 3])
    >>> distances, pairs.tolist()
    (array([1., 2., 7.]), [[0, 2], [2, 3], [1, 3]])
    """
    index = Index.of(X, metric, p, period, n_jobs, takes_any_rows=True)
    rank = _core_rank(min_samples, index)
    distances, ends = _core.spanning_tree(index.tree, rank, forced_strategy.get(), index.host)
    return distances, ends.reshape(-1, 2)


class _Clusters(ClusterMixin, IndexedEstimator):  # type: ignore[misc]
    _fields: ClassVar[Fields] = {"labels": "labels_"}
    _takes_any_rows = True
    labels_: Integers

    def _found(self) -> str:
        noise = np.count_nonzero(self.labels_ < 0)
        return (
            f"It found {self.labels_.max() + 1:,} cluster(s) in {len(self.labels_):,} rows, of "
            f"which {noise:,} are noise."
        )


class DBSCAN(_Clusters):
    """Clusters of rows that are linked through dense neighbourhoods of one radius.

    It keeps no neighbourhood, so its memory does not depend on ``eps``.

    Parameters
    ----------
    eps : float
        The radius. `nearstat.plot.k_distances` suggests one.
    min_samples : int
        A row is a core row if this many lie within ``eps`` of it, itself included. Core rows within
        ``eps`` of each other share a cluster. Any other row joins its nearest core row within
        ``eps``, or is noise.
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster, or -1 for noise.
    core_sample_indices_ : ndarray of int64
    components_ : ndarray
        The core rows.

    See Also
    --------
    HDBSCAN : For clusters of different densities, with no radius to choose.

    References
    ----------
    Ester, Kriegel, Sander and Xu (1996). A density-based algorithm for discovering
    clusters in large spatial databases with noise. KDD.

    Examples
    --------
    >>> from nearstat import DBSCAN
    >>> DBSCAN(1.5, min_samples=2).fit_predict([[0], [1], [2], [10], [11], [50]])
    array([ 0,  0,  0,  1,  1, -1])
    """

    _fields: ClassVar[Fields] = {"cores": "core_sample_indices_"}

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    @public_call
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> "DBSCAN":
        """Cluster X, of shape (n, d). A row counts as ``sample_weight`` rows."""
        index = self._index_of(self._begin_fit(X))
        eps, least = as_positive(self.eps, "eps"), as_count(self.min_samples, "min_samples")
        given, others = None, (index.own_rows(None), np.array([eps]))
        if sample_weight is not None:
            weights = require_finite(as_floats(sample_weight, "sample_weight"), "sample_weight")
            weights = np.full(index.n, weights) if weights.ndim == 0 else weights
            require_rows(len(weights), index.n, "sample_weight")
            if weights.ndim != 1 or not weights.any():
                raise ValueError("sample_weight must have one weight for each row, not all zero.")
            values = _core.Responses(index.tree, weights[:, None], None, index.host)
            given = weights + _core.sum_within(others[0], values, others[1]) >= least
        elif least > index.n or index.is_graph:
            given = 1 + _core.count_within(*others, True) >= least
        self.labels_, is_core = _core.density_clusters(
            index.tree, eps, least - 1, given, forced_strategy.get(), index.host
        )
        self.core_sample_indices_ = np.flatnonzero(is_core)
        self._finish_fit(index)
        return self

    @property
    def components_(self) -> Any:
        """The core rows."""
        return self._index.given_points()[self.core_sample_indices_]

    def _choices(self) -> list[str]:
        return [
            f"DBSCAN (Ester et al., 1996) was run with eps={self.eps:g} and "
            f"min_samples={self.min_samples}. {self._found()}"
        ]


class HDBSCAN(_Clusters):
    """Clusters of any shape and of different densities, and the rows that belong to none.

    All merges at one distance happen at once, so the order of the rows does not matter. Copies of a
    row count as only half again as dense as the place where they meet other rows.

    Parameters
    ----------
    min_cluster_size : int
    min_samples : int, optional
        The density at a row is one over the radius that holds this many rows, itself included. By
        default it is ``min_cluster_size``.
    cluster_selection_method : {"eom", "leaf"}
        The clusters that last longest as the density rises, or the smallest ones.
    cluster_selection_epsilon : float
        Clusters that are nearer to each other than this stay together.
    max_cluster_size : int, optional
        ``"eom"`` chooses no larger cluster.
    allow_single_cluster : bool
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster, or -1 for noise. Clusters are numbered in the order of their first rows.
    probabilities_ : ndarray of shape (n,)
        How firmly each row belongs to its cluster, from 0 to 1.

    See Also
    --------
    DBSCAN : For one given radius.
    nearstat.plot.cluster_tree : How the clusters split.

    References
    ----------
    Campello, Moulavi and Sander (2013). Density-based clustering based on hierarchical density
    estimates. PAKDD.

    Examples
    --------
    >>> from nearstat import HDBSCAN
    >>> model = HDBSCAN(3).fit([[0], [1], [2], [20], [24], [28], [99]])
    >>> model.labels_, model.predict([[1.5], [60]])
    (array([ 0,  0,  0,  1,  1,  1, -1]), array([ 0, -1]))
    """

    _fields: ClassVar[Fields] = {"probabilities": "probabilities_", "hierarchy": "_hierarchy"}

    def __init__(
        self,
        min_cluster_size: int = 5,
        *,
        min_samples: int | None = None,
        cluster_selection_method: str = "eom",
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        allow_single_cluster: bool = False,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_method = cluster_selection_method
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.allow_single_cluster = allow_single_cluster
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    @keeps_threads
    def fit(self, X: ArrayLike, y: Any = None) -> "HDBSCAN":
        """Cluster X, of shape (n, d)."""
        index = self._index_of(self._begin_fit(X))
        least = as_count(self.min_cluster_size, "min_cluster_size", least=2)
        method = as_choice(
            self.cluster_selection_method, "cluster_selection_method", ("eom", "leaf")
        )
        most = (
            index.n
            if self.max_cluster_size is None
            else as_count(self.max_cluster_size, "max_cluster_size")
        )
        epsilon = as_not_negative(self.cluster_selection_epsilon, "cluster_selection_epsilon")
        if self.min_samples is None:
            rank = _core_rank(least, index, "min_cluster_size")
        else:
            rank = _core_rank(self.min_samples, index)
        choice = method == "leaf", bool(self.allow_single_cluster), min(most, index.n), epsilon
        tree = _core.cluster_hierarchy(
            index.tree, rank, min(least, index.n + 1), *choice, forced_strategy.get(), index.host
        )
        # A row stays in a cluster below this distance. The root has no birth, and keeps its last
        # rows.
        tree["limits"] = np.where(
            tree["parents"] < 0, np.nextafter(epsilon or tree["deaths"], math.inf), tree["births"]
        )
        tree["rank"] = rank
        owners = np.append(tree["chosen"], -1)[tree["last"]]
        rows = np.flatnonzero(owners >= 0)
        rows = rows[tree["exits"][rows] < tree["limits"][owners[rows]]]
        _, first, numbers = np.unique(owners[rows], return_index=True, return_inverse=True)
        self.labels_, self.probabilities_ = np.full(index.n, -1), np.zeros(index.n)
        self.labels_[rows] = np.argsort(np.argsort(first))[numbers]
        deaths, exits = tree["deaths"][owners[rows]], tree["exits"][rows]
        self.probabilities_[rows] = np.divide(
            deaths, exits, out=np.ones(len(rows)), where=exits > deaths
        )
        self._hierarchy = tree
        self._finish_fit(index)
        return self

    def predict(self, X: ArrayLike) -> Integers:
        """Give the cluster that each new row would join, or -1, with the clusters held fixed."""
        self._require_current()
        index, tree = self._index, self._hierarchy
        points, rank = self._read(X, "X", reset=False, keep_rows=True), tree["rank"]
        points = checked_copy(points, "X") if is_sparse(points) else points
        limits = np.append(tree["limits"], 0)[np.append(tree["chosen"], -1)[tree["last"]]]
        # The row of least mutual reachability is looked for among twice as many as set the core.
        k, labels = min(2 * rank + 1, index.n), []
        step = ROWS_AT_ONCE * 16 // k + 1
        for start in range(0, points.shape[0], step):
            distances, rows = index.nearest(index.queries(points[start : start + step]), k)
            reaches = np.maximum(distances, tree["cores"][rows])
            best = np.arange(len(rows)), reaches.argmin(axis=1)
            reach = np.maximum(reaches[best], distances[:, rank - 1] if rank else 0)
            labels.append(np.where(reach < limits[rows[best]], self.labels_[rows[best]], -1))
        return np.concatenate(labels)

    def _choices(self) -> list[str]:
        return [
            f"HDBSCAN (Campello, Moulavi and Sander, 2013) was run with min_cluster_size="
            f"{self.min_cluster_size}, min_samples={self._hierarchy['rank'] + 1} and the selection "
            f"{self.cluster_selection_method!r}. {self._found()}"
        ]
