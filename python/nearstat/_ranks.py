"""The rank metrics of Biau and Devroye's Remark 8.2, as pipeline steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin

from nearstat import _core
from nearstat._estimator import Estimator
from nearstat._index import metric_origin, sorting_order
from nearstat._runtime import Host
from nearstat._types import Floats, Integers
from nearstat._validation import as_count, require_finite

# Projections closer than this, relative to the spread of the data, differ only by rounding.
_ROUNDING = 1e-9


def _sorted_columns(values: Floats) -> Floats:
    return np.array([np.sort(column) for column in values.T])


def _mid_ranks(training: Floats, values: Floats, tolerance: float = 0.0) -> Floats:
    """`training` has a sorted row for each column of `values`."""
    ranks = np.empty(values.shape)
    for j, ordered in enumerate(training):
        # Sorted keys make the bisections share cache lines.
        order = sorting_order(values[:, j], Host(None))
        for rows in np.array_split(order, len(order) // 2**20 + 1):  # Short enough to interrupt.
            below = np.searchsorted(ordered, values[rows, j] - tolerance, "left")
            up_to = np.searchsorted(ordered, values[rows, j] + tolerance, "right")
            ranks[rows, j] = (below + up_to) / 2
    return ranks


class RankTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Replace each value with its rank in that column of the training data.

    The rank is the mean of the number of training values below it and the number at or below it.
    Predictions from ranks do not change under monotone maps of the axes.

    Examples
    --------
    >>> from nearstat import RankTransformer
    >>> RankTransformer().fit([[1], [10], [10], [1000]]).transform([[10], [500]])
    array([[2.],
           [3.]])
    """

    def fit(self, X: ArrayLike, y: Any = None) -> "RankTransformer":
        """Keep the sorted columns of X."""
        self._sorted = _sorted_columns(require_finite(self._read(X, "X", reset=True), "X"))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Rank each value of X."""
        values = require_finite(self._read(X, "X", reset=False), "X")
        return _mid_ranks(self._sorted, values)


class AffineRankTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Replace each point with its ranks along directions that the data themselves define.

    Direction j is normal to the hyperplane through the j-th group of d training rows. So
    predictions from these ranks do not change under any affine map of the space. A group that gives
    no hyperplane, or one parallel to an earlier one, makes way for a fixed pseudo-random group.
    Data in a flat of lower dimension are ranked within that flat.

    Parameters
    ----------
    n_directions : int, optional
        At least d, or the ranks lose information. The default is 4d, or as many as the data give.

    Attributes
    ----------
    directions_ : ndarray of shape (n_directions, d)
    """

    def __init__(self, n_directions: int | None = None) -> None:
        self.n_directions = n_directions

    def fit(self, X: ArrayLike, y: Any = None) -> "AffineRankTransformer":
        """Find the directions, and keep the sorted projections of X on them."""
        points = require_finite(self._read(X, "X", reset=True), "X")
        self._origin = metric_origin(points)
        basis = _whitening_basis(points - self._origin)
        inner = (points - self._origin) @ basis
        rank = basis.shape[1]
        if rank == 0:
            raise ValueError(f"X needs two distinct rows, but has one in n_samples={len(points)}.")
        if self.n_directions is None:
            normals = _normals(inner, 4 * rank)
        else:
            wanted = as_count(self.n_directions, "n_directions")
            normals = np.resize(_normals(inner, wanted), (wanted, rank))

        # The typical deviation along each direction becomes one, whatever the outliers.
        projections = inner @ normals.T
        deviations = np.abs(projections - np.median(projections, axis=0))
        spread = np.maximum(np.median(deviations, axis=0), 1e-4 * deviations.mean(axis=0))
        self.directions_ = np.ascontiguousarray(normals @ basis.T / spread[:, None])
        self._n_features_out = len(normals)
        self._sorted = _sorted_columns(self._project(points))
        return self

    def _project(self, points: Floats) -> Floats:
        return _core.map_points(points, self._origin, self.directions_, Host(None))

    def transform(self, X: ArrayLike) -> Floats:
        """Rank each row of X along each direction."""
        projections = self._project(require_finite(self._read(X, "X", reset=False), "X"))
        return _mid_ranks(self._sorted, projections, _ROUNDING)


def _whitening_basis(points: Floats) -> Floats:
    """Coordinates on the flat that the points span, in which they have unit covariance."""
    centred = points - points.mean(axis=0)
    sizes = np.abs(centred).max(axis=0)
    sizes[sizes == 0] = np.inf
    _, values, vectors = np.linalg.svd(centred / sizes, full_matrices=False)
    kept = values > 1e-11 * values[0]
    basis: Floats = vectors[kept].T / values[kept] / sizes[:, None] * np.sqrt(len(points))
    return basis


def _groups(n: int, d: int, wanted: int) -> Iterator[Integers]:
    yield from np.arange(min(n // d, wanted) * d).reshape(-1, d)
    rng = np.random.default_rng(0)
    for _ in range(100 + 20 * wanted):
        yield rng.choice(n, d, replace=False)


def _normals(points: Floats, wanted: int) -> Floats:
    """Up to `wanted` unit normals, no two parallel, each facing the mean of the whitened points."""
    n, d = points.shape
    mean = points.mean(axis=0)
    normals = np.empty((0, d))
    for group in _groups(n, d, wanted):
        _, values, vectors = np.linalg.svd(points[group] - points[group[0]])
        normal = vectors[-1] * np.copysign(1, vectors[-1] @ (mean - points[group[0]]))
        spans = d == 1 or values[-2] > 1e-6 * values[0]
        if spans and np.abs(normals @ normal).max(initial=0) < 1 - 1e-12:
            normals = np.vstack([normals, normal])
        if len(normals) == wanted or d == 1:
            break
    if len(normals) < min(d, wanted):
        raise ValueError(
            "Too few groups of rows of X span a hyperplane. Use RankTransformer for data that "
            "are mostly repeats."
        )
    return normals
