"""Search, regression and classification on training data that is split among workers."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from numpy.typing import NDArray

from nearstat import _core
from nearstat._inference.conformal import least_probability
from nearstat._inputs.arguments import as_k, tail_probability
from nearstat._inputs.calls import public_call
from nearstat._inputs.labels import positions_in
from nearstat._inputs.targets import as_classes
from nearstat._results import Report
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.runtime import Host
from nearstat._storage import Configured, Fields
from nearstat._types import Floats, MetricLike, PeriodLike, WeightsLike
from nearstat.distributed._blocks import (
    Reader,
    in_fixed_order,
    numbered_blocks,
    read_labels,
    read_numbers,
)
from nearstat.distributed._graphs import Answers, Shards
from nearstat.distributed._tasks import Found
from nearstat.weights._rules import Weighting


class _Sharded(Configured):
    """Its pickle holds the training data, gathered from the workers, and shards it on loading."""

    _derived: ClassVar[tuple[str, ...]] = ("_shards", "_y", "_weighting")
    _shards: Shards
    _y: Any = None

    def _load(self, X: Any, y: Any) -> None:
        raise NotImplementedError

    def _dump(self) -> dict[str, Any]:
        fields = super()._dump()
        if hasattr(self, "_shards"):
            self._shards.require_data()
            fields["points"], fields["responses"] = compute(self._shards.X, self._y)
            fields["shard_sizes"] = [int(size) for size in self._shards.X.chunks[0]]
            fields["columns"] = self._shards.names
        return fields

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        if "points" in fields:
            self._load(
                da.from_array(fields["points"], (tuple(fields["shard_sizes"]), -1)),
                fields["responses"],
            )
            self._shards.names = fields["columns"]


class ShardedTree(_Sharded):
    """One tree for each of as many regions of space as X has chunks, held on the workers.

    Parameters
    ----------
    X : dask array of shape (n, d) or (n,)
    metric, p, period, n_jobs
        As for `nearstat.KDTree`. ``n_jobs`` applies to each task.
    """

    def __init__(
        self,
        X: Any,
        *,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric, self.p, self.period, self.n_jobs = metric, p, period, n_jobs
        self._load(*in_fixed_order(X, None))

    def _load(self, X: Any, y: Any) -> None:
        self._shards = Shards(X, self.metric, self.p, self.period, self.n_jobs)
        self._shards.build()

    def query(self, Q: Any = None, k: int = 1) -> tuple[Any, Any]:
        """Return two Dask arrays, equal to those of `nearstat.KDTree.query`."""
        k = as_k(k, self._shards.n, Q is None)
        blocks = self._shards.search(Q, k)
        return (
            blocks.array(attrgetter("distances"), (k,), np.float64),
            blocks.array(attrgetter("values"), (k,), np.int64),
        )


class _ShardedEstimator(_Sharded):
    _fields: ClassVar[Fields] = {"k": "n_neighbors_"}
    _read_y: Reader = staticmethod(read_numbers)

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: WeightsLike = "uniform",
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors, self.weights = n_neighbors, weights
        self.metric, self.p, self.period, self.n_jobs = metric, p, period, n_jobs

    def _reader(self) -> Callable[[Any, int], Any]:
        """From a block of y and its first row, what the shards store."""
        raise NotImplementedError

    def _load(self, X: Any, y: Any) -> None:
        vars(self).pop("_shards", None)
        shards = Shards(X, self.metric, self.p, self.period, self.n_jobs)
        self._weighting = Weighting(self.weights, None, "index", shards.space.dimension(shards.d))
        if self._weighting.name == "distance":
            raise ValueError("A sharded estimator takes weights by rank, not 'distance'.")
        k = self._weighting.fixed_k or self.n_neighbors
        self.n_neighbors_ = as_k(k, shards.n, False, "n_neighbors")
        self._weighting.rule(self.n_neighbors_)  # Bad weights fail here, and not on a worker.
        self._y = shards.aligned(y, self._read_y)
        shards.build(self._y, self._reader())
        self._shards = shards

    def report(self) -> Report:
        """Say what was fitted."""
        return Report.of(
            [
                f"{self._shards.n:,} rows were used, in {self._shards.count:,} shards. Each "
                f"estimate takes the {self.n_neighbors_:,} nearest, and ties go by row (Biau and "
                "Devroye, Definition 8.1)."
            ]
        )

    def _search(self, Q: Any) -> Answers:
        if not hasattr(self, "_shards"):
            raise ValueError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._shards.search(Q, as_k(self.n_neighbors_, self._shards.n, Q is None))


def _responses_in(block: Any, first_row: int) -> Floats:
    return read_numbers(block, "y", first_row)


def _weighted_mean(weighting: Weighting, part: Found) -> Floats:
    count, k, *outputs = part.values.shape
    values = np.ascontiguousarray(np.atleast_3d(part.values))
    return _core.regress_ranked(values, weighting.rule(k), Host(1)).reshape(count, *outputs)


class ShardedRegressor(_ShardedEstimator):
    """`nearstat.KNNRegressor` for a fixed k and weights by rank, fitted on Dask arrays.

    Parameters
    ----------
    n_neighbors : int
    weights, metric, p, period, n_jobs
        As for `nearstat.KNNRegressor`, without ``"distance"``.
    """

    def _reader(self) -> Callable[[Any, int], Any]:
        return _responses_in

    @public_call
    def fit(self, X: Any, y: Any) -> "ShardedRegressor":
        """Shard X, of shape (n, d), with y, of shape (n,) or (n, outputs)."""
        self._load(*in_fixed_order(X, y))
        return self

    def predict(self, Q: Any = None) -> Any:
        """Estimate at each row of Q, or at each training row left out, lazily."""
        blocks = self._search(Q)
        return blocks.array(partial(_weighted_mean, self._weighting), self._y.shape[1:], float)


def _classes_in(block: Any, first_row: int) -> NDArray[Any]:
    return as_classes(block, len(block), f"y, from row {first_row} on,")[0][0]


def _codes_in(classes: NDArray[Any], block: Any, first_row: int) -> NDArray[Any]:
    return positions_in(classes, block)


def _vote(weighting: Weighting, classes: NDArray[Any], with_shares: bool, part: Found) -> Any:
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

    _fields: ClassVar[Fields] = {"classes": "classes_"}
    _read_y: Reader = staticmethod(read_labels)

    def _reader(self) -> Callable[[Any, int], Any]:
        if self._y.ndim != 1:
            raise ValueError(f"y has shape {self._y.shape}. Pass one label for each row.")
        blocks = numbered_blocks(self._y)
        found = compute(*(delayed(_classes_in)(block, start) for block, start, _ in blocks))
        self.classes_ = np.unique(np.concatenate(found))
        return partial(_codes_in, self.classes_)

    @public_call
    def fit(self, X: Any, y: Any) -> "ShardedClassifier":
        """Shard X, of shape (n, d), with the labels y, of shape (n,)."""
        self._load(*in_fixed_order(X, y))
        return self

    def predict(self, Q: Any = None) -> Any:
        """Classify each row of Q, or each training row left out, lazily."""
        blocks = self._search(Q)
        vote = partial(_vote, self._weighting, self.classes_, False)
        return blocks.array(vote, (), self.classes_.dtype)

    def predict_proba(self, Q: Any = None) -> Any:
        """Give each class's share of the weight, lazily."""
        blocks = self._search(Q)
        vote = partial(_vote, self._weighting, self.classes_, True)
        return blocks.array(vote, self.classes_.shape, float)

    def predict_set(self, Q: Any = None, confidence: float = 0.9) -> Any:
        """As `nearstat.KNNClassifier.predict_set`, lazily. It searches the training rows first."""
        tail_probability(confidence)
        tables, step = self.predict_proba(None), self._shards.n // SOME_ROWS + 1
        votes, labels = compute(tables[::step], self._y[::step])
        own = votes[np.arange(len(votes)), positions_in(self.classes_, labels)]
        return self.predict_proba(Q) >= least_probability(own, None, confidence)
