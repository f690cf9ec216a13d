"""The rank metrics of Biau and Devroye's Remark 8.2, as pipeline steps."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin

from nearstat import _core
from nearstat._estimators.base import Estimator
from nearstat._inputs.arguments import as_count
from nearstat._inputs.arrays import central_values, moderating_units, require_finite
from nearstat._rows.ranks import mid_ranks
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.runtime import Host
from nearstat._search.sorting import sorting_order
from nearstat._storage import Fields
from nearstat._types import Floats

# Projections closer than this, relative to the spread of the data, differ only by rounding.
_ROUNDING = 1e-9
# A group of rows this much thinner than it is wide gives no reliable normal.
_FLAT = 1e-6


def _sorted_columns(values: Floats) -> Floats:
    return np.array([np.sort(column) for column in values.T])


def _mid_ranks(training: Floats, values: Floats, tolerance: float = 0.0) -> Floats:
    """`training` has a sorted row for each column of `values`."""
    ranks = np.empty(values.shape)
    for j, ordered in enumerate(training):
        # Sorted keys make the bisections share cache lines.
        order = sorting_order(values[:, j], Host(None))
        for rows in np.array_split(order, len(order) // 2**20 + 1):  # Short enough to interrupt.
            ranks[rows, j] = mid_ranks(values[rows, j], ordered, tolerance)
    return ranks


class RankTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Replace each value with its rank in that column of the training data.

    The rank is the mean of the number of training values below it and the number at or below it.
    Predictions from ranks do not change under monotone maps of the axes.

    See Also
    --------
    AffineRankTransformer : Ranks that no affine map changes.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, Remark 8.2.

    Examples
    --------
    >>> from nearstat import RankTransformer
    >>> RankTransformer().fit([[1], [10], [10], [1000]]).transform([[10], [500]])
    array([[2.],
           [3.]])
    """

    _fields: ClassVar[Fields] = {"sorted": "_sorted"}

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
        A column with values past 1e57, or all below 1e-57, is first divided by a power of two.

    See Also
    --------
    RankTransformer : Ranks along the given columns.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, Remark 8.2.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import AffineRankTransformer
    >>> X = np.array([[0, 0], [4, 1], [1, 3], [6, 5], [2, 9]])
    >>> AffineRankTransformer(1).fit_transform(X).ravel()
    array([1. , 1. , 2.5, 3.5, 4.5])
    >>> AffineRankTransformer(1).fit_transform(X @ [[2, 1], [0, 7]]).ravel()  # the same
    array([1. , 1. , 2.5, 3.5, 4.5])
    """

    _fields: ClassVar[Fields] = {
        "sorted": "_sorted",
        "units": "_units",
        "origin": "_origin",
        "directions": "directions_",
        "output_count": "_n_features_out",
    }

    def __init__(self, n_directions: int | None = None) -> None:
        self.n_directions = n_directions

    def fit(self, X: ArrayLike, y: Any = None) -> "AffineRankTransformer":
        """Find the directions, and keep the sorted projections of X on them."""
        points = require_finite(self._read(X, "X", reset=True), "X")
        self._units = moderating_units(points)
        self._origin = central_values(points) / self._units
        centred = points / self._units - self._origin
        basis = _whitening_basis(centred)
        inner = centred @ basis
        rank = basis.shape[1]
        if rank == 0:
            raise ValueError(f"X needs two distinct rows, but has one in n_samples={len(points)}.")
        if self.n_directions is None:
            normals = _normals(inner, 4 * rank)
        else:
            wanted = as_count(self.n_directions, "n_directions")
            normals = np.resize(_normals(inner, wanted), (wanted, rank))

        # The typical deviation along each direction becomes one, whatever the outliers.
        projections = inner[:: len(inner) // FEW_ROWS + 1] @ normals.T
        deviations = np.abs(projections - np.median(projections, axis=0))
        spread = np.maximum(np.median(deviations, axis=0), 1e-4 * deviations.mean(axis=0))
        self.directions_ = np.ascontiguousarray(normals @ basis.T / spread[:, None])
        self._n_features_out = len(normals)
        self._sorted = _sorted_columns(self._project(points))
        return self

    def _project(self, points: Floats) -> Floats:
        return _core.map_linearly(points / self._units, self._origin, self.directions_, Host(None))

    def transform(self, X: ArrayLike) -> Floats:
        """Rank each row of X along each direction."""
        projections = self._project(require_finite(self._read(X, "X", reset=False), "X"))
        return _mid_ranks(self._sorted, projections, _ROUNDING)


def _whitening_basis(points: Floats) -> Floats:
    """Coordinates on the flat that the points span, in which they have unit covariance."""
    centred = points - points.mean(axis=0)
    sizes = np.abs(centred).max(axis=0)
    sizes[sizes == 0] = np.inf
    _, values, vectors = np.linalg.svd(np.linalg.qr(centred / sizes, "r"), full_matrices=False)
    kept = values > 1e-11 * values[0]
    basis: Floats = vectors[kept].T / values[kept] / sizes[:, None] * np.sqrt(len(points))
    return basis


def _hyperplanes(points: Floats, wanted: int) -> Iterator[tuple[Floats, Floats]]:
    """Normals, each with a point of its hyperplane; groups of rows that span none are left out."""
    n, d = points.shape
    for group in points[: min(n // d, wanted) * d].reshape(-1, d, d):
        # With the first difference, which is zero, last: the last axis is normal to the others.
        axes, triangle = np.linalg.qr((group - group[0])[::-1].T)
        heights = np.abs(triangle.diagonal()[:-1])
        if d == 1 or heights.min() > _FLAT * heights.max():
            yield axes[:, -1], group[0]
    # One inverse gives the normals of d faces of a simplex, for the work that one would take.
    rng = np.random.default_rng(0)
    for _ in range(100 + 20 * wanted // d):
        corners = points[rng.choice(n, d + 1, replace=False)]
        left, values, right = np.linalg.svd(corners[1:] - corners[0])
        if values[-1] > _FLAT * values[0]:
            for normal in (left / values) @ right:
                yield normal / np.linalg.norm(normal), corners[0]


def _normals(points: Floats, wanted: int) -> Floats:
    """Up to `wanted` unit normals, no two parallel, each facing the mean of the whitened points."""
    d = points.shape[1]
    mean = points.mean(axis=0)
    found, count = np.empty((wanted, d)), 0
    for normal, point in _hyperplanes(points, wanted):
        if np.abs(found[:count] @ normal).max(initial=0) < 1 - 1e-12:
            found[count] = normal * np.copysign(1, normal @ (mean - point))
            count += 1
        if count == wanted or d == 1:
            break
    normals = found[:count]
    if len(normals) < min(d, wanted):
        raise ValueError(
            "Too few groups of rows of X span a hyperplane. Use RankTransformer for data that "
            "are mostly repeats."
        )
    return normals
