"""Neighbours and their graphs, in scikit-learn's forms."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from nearstat._estimators.base import IndexedEstimator, NeighbourEstimator
from nearstat._estimators.sparse import as_graph, is_distance_mode
from nearstat._inputs.arguments import as_count
from nearstat._inputs.arrays import as_radii
from nearstat._inputs.calls import public_call
from nearstat._storage import Fields
from nearstat._types import Floats, Integers, MetricLike, PeriodLike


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

    See Also
    --------
    NearestNeighbors : Gives the same graph on request.

    Examples
    --------
    >>> from nearstat import KNNTransformer
    >>> KNNTransformer(1).fit_transform([[0], [1], [3]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """

    _fields: ClassVar[Fields] = {"row_count": "n_samples_fit_", "output_count": "_n_features_out"}
    _adjustable = ("n_neighbors", "mode")
    _takes_any_rows = True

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
        return as_count(self.n_neighbors, "n_neighbors") + is_distance_mode(self.mode)

    def fit(self, X: ArrayLike, y: Any = None) -> "KNNTransformer":
        """Index X, of shape (n, d)."""
        points = self._begin_fit(X)
        self._entries_per_row()
        self.n_samples_fit_ = self._n_features_out = points.shape[0]
        self._finish_fit(self._index_of(points))
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Link each row of X to its nearest training rows."""
        with_distances = is_distance_mode(self.mode)
        name = "n_neighbors + 1" if with_distances else "n_neighbors"
        return self._graph(self._queries(X), self._entries_per_row(), with_distances, name)


class NearestNeighbors(NeighbourEstimator):
    """scikit-learn's class of this name, with ties broken by row.

    In every method, ``X=None`` stands for the training rows, each left out of its own neighbours.

    Parameters
    ----------
    n_neighbors : int
    radius : float
        What the methods use unless they are told otherwise.
    metric, p, period, n_jobs
        As for `KDTree`.

    See Also
    --------
    KDTree : More kinds of query, and rows that change.

    Examples
    --------
    >>> from nearstat import NearestNeighbors
    >>> NearestNeighbors(2).fit([[0], [1], [3]]).kneighbors([[2]])
    (array([[1., 1.]]), array([[1, 2]]))
    """

    _adjustable = ("n_neighbors", "radius")
    _takes_any_rows = True

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 1.0,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def _default_k(self) -> int:
        return self.n_neighbors

    def fit(self, X: ArrayLike, y: Any = None) -> "NearestNeighbors":
        """Index X, of shape (n, d)."""
        self._finish_fit(self._index_of(self._begin_fit(X)))
        return self

    def _within(self, X: Any, radius: Any) -> tuple[Floats, Integers, Integers]:
        radii = as_radii(self.radius if radius is None else radius, "radius")
        queries = self._queries(X)
        self._index.space.warn_if_wrapping(radii)
        return self._index.within(queries, radii)

    @public_call
    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Give arrays that hold an array for each query. They are always sorted by distance."""
        distances, rows, offsets = self._within(X, radius)

        def by_query(values: Any) -> Any:
            return np.fromiter(np.split(values, offsets[1:-1]), object, len(offsets) - 1)

        return (by_query(distances), by_query(rows)) if return_distance else by_query(rows)

    @public_call
    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: ArrayLike | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Give `radius_neighbors` as a sparse table, as `kneighbors_graph` does."""
        with_distances = is_distance_mode(mode)
        distances, rows, offsets = self._within(X, radius)
        return as_graph(distances if with_distances else None, rows, offsets, self.n_samples_fit_)
