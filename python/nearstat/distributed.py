"""Queries and training data larger than one machine's memory, on Dask. Needs the extra ``dask``.

Results are lazy Dask arrays, and are the same as on one machine.
"""

import pickle
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

try:
    import dask.array as da
    from dask.base import compute
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError("nearstat.distributed needs Dask: install nearstat[dask].") from error

from nearstat import _core
from nearstat._estimator import call_without_names
from nearstat._runtime import Host
from nearstat._sharding import Shards, as_row_blocks, assemble, numbered_blocks, read_block
from nearstat._shards import Part
from nearstat._storage import Stored, sealed, unsealed
from nearstat._targets import as_classes, positions_in
from nearstat._types import Floats, MetricLike, WeightsLike
from nearstat._validation import as_k, require_same_columns
from nearstat._weighting import Weighting

__all__ = ["ShardedClassifier", "ShardedRegressor", "ShardedTree", "predict"]


def _apply(estimator: Any, method: str, block: Any, first_row: int) -> Any:
    return call_without_names(estimator, method, read_block(block, "Q", first_row))


def predict(estimator: Any, Q: Any, *, method: str = "predict") -> Any:
    """Map a fitted estimator lazily over the chunks of a Dask array.

    Parameters
    ----------
    estimator
        It is copied now, and each worker gets the copy once.
    Q : dask array of shape (m, d)
    method : str
        Any method that gives one array with a row for each query, such as ``"predict_proba"`` or
        ``"score_samples"``.
    """
    require_same_columns(Q, getattr(estimator, "_columns", None), "Q")
    queries = as_row_blocks(Q, "Q")
    sample = call_without_names(estimator, method, np.zeros((1, queries.shape[1])))
    if not isinstance(sample, np.ndarray):
        raise ValueError(f"{method} must return one array, not {type(sample).__name__}.")
    if queries.shape[0] == 0:
        return da.asarray(sample[:0])
    model = delayed(pickle.loads)(pickle.dumps(estimator))
    return da.concatenate(
        [
            da.from_delayed(
                delayed(_apply)(model, method, block, start),
                (size, *sample.shape[1:]),
                sample.dtype,
            )
            for block, start, size in numbered_blocks(queries)
        ]
    )


class _Sharded(Stored):
    """Its pickle holds the training data, gathered from the workers, and shards it on loading."""

    _compiled: ClassVar[tuple[str, ...]] = ("_shards", "_y", "_weighting")
    _shards: Shards
    _y: Any = None

    def _load(self, X: Any, y: Any) -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        fields: dict[str, Any] = super().__getstate__()["fields"]
        if hasattr(self, "_shards"):
            X, y = compute(self._shards.X, self._y)
            fields["_data"] = (X, y, [int(size) for size in self._shards.X.chunks[0]])
        return sealed(fields)

    def __setstate__(self, state: Any) -> None:
        fields = unsealed(state, type(self).__name__)
        data = fields.pop("_data", None)
        vars(self).update(fields)
        if data is not None:
            X, y, sizes = data
            self._load(da.from_array(X, (tuple(sizes), -1)), y)


class ShardedTree(_Sharded):
    """One tree for each chunk of X, held on the workers.

    Shards are skipped by their bounding boxes, so sorting X along an axis saves work.

    Parameters
    ----------
    X : dask array of shape (n, d) or (n,)
    metric, p, n_jobs
        As for `nearstat.KDTree`. ``n_jobs`` applies to each task.
    """

    def __init__(
        self,
        X: Any,
        *,
        metric: MetricLike = "euclidean",
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric, self.p, self.n_jobs = metric, p, n_jobs
        self._load(X, None)

    def _load(self, X: Any, y: Any) -> None:
        self._shards = Shards(X, self.metric, self.p, self.n_jobs)
        self._shards.build()

    def query(self, Q: Any = None, k: int = 1) -> tuple[Any, Any]:
        """Return two Dask arrays, equal to those of `nearstat.KDTree.query`."""
        k = as_k(k, self._shards.n, Q is None)
        blocks = self._shards.search(Q, k)
        return (
            assemble(blocks, attrgetter("distances"), (k,), np.float64),
            assemble(blocks, attrgetter("values"), (k,), np.int64),
        )


class _ShardedEstimator(_Sharded):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: WeightsLike = "uniform",
        metric: MetricLike = "euclidean",
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.metric, self.p, self.n_jobs = metric, p, n_jobs

    def _values(self, blocks: list[tuple[Any, int, int]]) -> list[Any]:
        """From the blocks of y, what the shards store."""
        raise NotImplementedError

    def _load(self, X: Any, y: Any) -> None:
        vars(self).pop("_shards", None)
        shards = Shards(X, self.metric, self.p, self.n_jobs)
        self._weighting = Weighting(self.weights, None, "index", shards.d)
        if self._weighting.name == "distance":
            raise ValueError("A sharded estimator takes weights by rank, not 'distance'.")
        k = self._weighting.fixed_k or self.n_neighbors
        self.n_neighbors_ = as_k(k, shards.n, False, "n_neighbors")
        self._weighting.rule(self.n_neighbors_)  # Bad weights fail here, and not on a worker.
        self._y = shards.aligned(y)
        shards.build(self._values(list(numbered_blocks(self._y))))
        self._shards = shards

    def _search(self, Q: Any) -> list[tuple[Any, int]]:
        if not hasattr(self, "_shards"):
            raise ValueError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._shards.search(Q, as_k(self.n_neighbors_, self._shards.n, Q is None))


def _weighted_mean(weighting: Weighting, part: Part) -> Floats:
    count, k, *outputs = part.values.shape
    values = np.ascontiguousarray(np.atleast_3d(part.values))
    return _core.regress_ranked(values, weighting.rule(k), Host(1)).reshape(count, *outputs)


class ShardedRegressor(_ShardedEstimator):
    """`nearstat.KNNRegressor` for a fixed k and weights by rank, fitted on Dask arrays.

    Parameters
    ----------
    n_neighbors : int
    weights, metric, p, n_jobs
        As for `nearstat.KNNRegressor`, without ``"distance"``.
    """

    def _values(self, blocks: list[tuple[Any, int, int]]) -> list[Any]:
        return [delayed(read_block)(block, "y", start) for block, start, _ in blocks]

    def fit(self, X: Any, y: Any) -> "ShardedRegressor":
        """Shard X, of shape (n, d), with y, of shape (n,) or (n, outputs)."""
        self._load(X, y)
        return self

    def predict(self, Q: Any = None) -> Any:
        """Estimate at each row of Q, or at each training row left out, lazily."""
        blocks = self._search(Q)
        return assemble(blocks, partial(_weighted_mean, self._weighting), self._y.shape[1:], float)


def _classes_in(block: Any, first_row: int) -> NDArray[Any]:
    return as_classes(block, len(block), f"y, from row {first_row} on,")[0][0]


def _vote(weighting: Weighting, classes: NDArray[Any], with_shares: bool, part: Part) -> Any:
    rule = weighting.rule(part.values.shape[1])
    codes = np.ascontiguousarray(part.values)
    winners, shares = _core.classify_ranked(codes, len(classes), rule, with_shares, Host(1))
    return shares if with_shares else classes[winners]


class ShardedClassifier(_ShardedEstimator):
    """`nearstat.KNNClassifier` for one output, with the parameters of `ShardedRegressor`.

    Attributes
    ----------
    classes_ : ndarray
    """

    def _values(self, blocks: list[tuple[Any, int, int]]) -> list[Any]:
        if self._y.ndim != 1:
            raise ValueError(f"y has shape {self._y.shape}. Pass one label for each row.")
        found = compute(*(delayed(_classes_in)(block, start) for block, start, _ in blocks))
        self.classes_ = np.unique(np.concatenate(found))
        return [delayed(positions_in)(self.classes_, block) for block, _, _ in blocks]

    def fit(self, X: Any, y: Any) -> "ShardedClassifier":
        """Shard X, of shape (n, d), with the labels y, of shape (n,)."""
        self._load(X, y)
        return self

    def predict(self, Q: Any = None) -> Any:
        """Classify each row of Q, or each training row left out, lazily."""
        blocks = self._search(Q)
        vote = partial(_vote, self._weighting, self.classes_, False)
        return assemble(blocks, vote, (), self.classes_.dtype)

    def predict_proba(self, Q: Any = None) -> Any:
        """Give each class's share of the weight, lazily."""
        blocks = self._search(Q)
        vote = partial(_vote, self._weighting, self.classes_, True)
        return assemble(blocks, vote, self.classes_.shape, float)
