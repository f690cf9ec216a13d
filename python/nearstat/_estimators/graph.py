"""The neighbour graph."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearstat._estimators.base import IndexedEstimator
from nearstat._inputs.arguments import as_choice, as_count
from nearstat._storage import Fields
from nearstat._types import MetricLike, PeriodLike


class KNNTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, IndexedEstimator):  # type: ignore[misc]
    """The sparse graph that scikit-learn's ``metric="precomputed"`` estimators take.

    It is laid out like that of scikit-learn's ``KNeighborsTransformer``: a row for each query, a
    column for each training row, and the entries of a row in rank order.

    Parameters
    ----------
    n_neighbors : int
        In ``"distance"`` mode each row holds one entry more, since a training point is its own
        nearest neighbour.
    mode : {"distance", "connectivity"}
        Whether the entries are distances or ones.
    metric, p, period, n_jobs
        As for `KDTree`.

    Examples
    --------
    >>> from nearstat import KNNTransformer
    >>> KNNTransformer(1).fit_transform([[0], [1], [3]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """

    _fields: ClassVar[Fields] = {"row_count": "n_samples_fit_", "output_count": "_n_features_out"}

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: str = "distance",
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def _entries_per_row(self) -> int:
        mode = as_choice(self.mode, "mode", ("distance", "connectivity"))
        return as_count(self.n_neighbors, "n_neighbors") + (mode == "distance")

    def fit(self, X: ArrayLike, y: Any = None) -> "KNNTransformer":
        """Index X, of shape (n, d)."""
        points = self._begin_fit(X)
        self._entries_per_row()
        self.n_samples_fit_ = self._n_features_out = len(points)
        self._finish_fit(self._index_of(points))
        return self

    def transform(self, X: ArrayLike) -> "csr_matrix[np.float64]":
        """Link each row of X to its nearest training rows."""
        queries = self._queries(X)
        distances_wanted = self.mode == "distance"
        name = "n_neighbors + 1" if distances_wanted else "n_neighbors"
        k = self._index.check_k(self._entries_per_row(), X is None, name)
        distances, rows = self._index.nearest(queries, k, distances_wanted)
        entries = distances.ravel() if distances_wanted else np.ones(rows.size)
        offsets = np.arange(0, rows.size + 1, k)
        return csr_matrix((entries, rows.ravel(), offsets), shape=(len(rows), self._index.n))
