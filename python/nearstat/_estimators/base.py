"""What the scikit-learn estimators share."""

import warnings
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearstat._estimators.sparse import as_graph, is_distance_mode
from nearstat._inference.conformal import least_probability
from nearstat._inputs.arguments import tail_probability
from nearstat._inputs.arrays import as_floats
from nearstat._inputs.calls import public_call
from nearstat._inputs.frames import as_frame, column_names, dense, is_table, refuse_masked
from nearstat._inputs.names import require_same_columns
from nearstat._inputs.sparse import is_sparse
from nearstat._inputs.targets import as_responses, as_row_weights, known_codes
from nearstat._results import Report
from nearstat._search.forms import as_rows
from nearstat._search.holder import HoldsIndex
from nearstat._search.index import Index, Queries
from nearstat._search.runtime import Host
from nearstat._storage import Configured, Fields
from nearstat._types import (
    Floats,
    Integers,
    MetricLike,
    PeriodLike,
)


class Estimator(Configured, BaseEstimator):  # type: ignore[misc]
    _fields: ClassVar[Fields] = {
        "columns": "_columns",
        "column_count": "n_features_in_",
        "feature_names": "feature_names_in_",
        "notes": "_notes",
    }
    _notes: Sequence[str] = ()  # What `fit` found about the rows.
    _columns: list[Any] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _choices(self) -> list[str]:
        """The method, and each choice that was made for it."""
        return [f"{self!r} was fitted to {self.n_features_in_:,} column(s)."]

    def _require_current(self) -> None:
        check_is_fitted(self)

    def report(self) -> Report:
        """Say in a few sentences what was found about the rows, and what was chosen."""
        self._require_current()
        return Report.of([*self._notes, *self._choices()])

    def _match_names(self, names: list[Any] | None, name: str, *, reset: bool) -> None:
        """Keep X's names, or warn as scikit-learn does if only one side has them."""
        is_named = names is not None and all(isinstance(label, str) for label in names)
        if reset:
            self._columns = names
            self.__dict__.pop("feature_names_in_", None)
            if is_named:
                self.feature_names_in_ = np.array(names, object)
        elif is_named != hasattr(self, "feature_names_in_") and None in (names, self._columns):
            has, was = ("has", "without") if is_named else ("does not have valid", "with")
            warnings.warn(
                f"{name} {has} feature names, but {type(self).__name__} was fitted {was} feature "
                "names",
                stacklevel=2,
            )

    def _match_columns(self, X: Any, name: str, *, reset: bool) -> None:
        self._match_names(column_names(X), name, reset=reset)
        try:
            require_same_columns(X, self._columns, name)
        except ValueError as ours:
            raise ValueError(f"{self._library_complaint(X)}{ours}") from None

    def _library_complaint(self, X: Any) -> str:
        """What scikit-learn says of X's names. Programs that test estimators look for its words."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                validate_data(self, X, reset=False, skip_check_array=True)
            except (ValueError, TypeError) as theirs:
                return f"{theirs} "
        return ""

    def _match_width(self, width: int, name: str, *, reset: bool) -> None:
        if reset:
            self.n_features_in_ = width
        elif width != self.n_features_in_:
            raise ValueError(
                f"{name} has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _read(self, X: Any, name: str, *, reset: bool, keep_rows: bool = False) -> Any:
        """Shapes are scikit-learn's to check. Values are ours, since its errors name no row.

        `keep_rows` is for an index, which reads float32, booleans and sparse rows as they are.
        """
        if not reset:
            check_is_fitted(self)
        refuse_masked(X, name)
        self._match_columns(X, name, reset=reset)
        if (
            keep_rows
            and (is_sparse(X) or getattr(X, "dtype", None) == np.dtype(bool))
            and X.ndim == 2
            and 0 not in X.shape
        ):
            self._match_width(X.shape[1], name, reset=reset)
            return as_rows(X, name)
        values = as_floats(X, name) if is_table(X, as_frame(X, name)) else dense(X, name)
        checked = check_array(values, ensure_all_finite=False, estimator=self, input_name=name)
        self._match_width(checked.shape[1], name, reset=reset)
        return as_floats(checked, name, keep_float32=keep_rows)


class Regressor(RegressorMixin):  # type: ignore[misc]
    @public_call
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of y's variance that the predictions explain, R²."""
        responses = as_responses(y, len(predictions := self.predict(X)))
        weights = as_row_weights(sample_weight, len(responses))
        return float(r2_score(responses, predictions, sample_weight=weights))


class Classifier(ClassifierMixin):  # type: ignore[misc]
    def _left_out_votes(self) -> tuple[list[Floats], Floats | None]:
        """For each output, what some rows left out gave their own class; and their weights."""
        raise NotImplementedError

    def predict_set(self, X: Any = None, confidence: float = 0.9) -> Any:
        """Mark the classes that a row may belong to, so that the true one is marked this often.

        A class is marked if its probability is one that training rows, left out, gave their own
        class (Sadinle, Lei and Wasserman, 2019). So a set can be empty where no class is likely.

        Returns
        -------
        ndarray of bool, of shape (m, classes), or a list of them for several outputs
        """
        tail_probability(confidence)
        tables = self.predict_proba(X)
        votes, weights = self._left_out_votes()
        sets = [
            table >= least_probability(own, weights, confidence)
            for table, own in zip(tables if len(votes) > 1 else [tables], votes, strict=True)
        ]
        return sets if len(sets) > 1 else sets[0]

    @public_call
    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the share of the rows whose labels are all predicted right."""
        rows = len(predictions := self.predict(X))
        classes = self.classes_ if isinstance(self.classes_, list) else [self.classes_]
        found, truth = (known_codes(classes, labels, rows, "y") for labels in (predictions, y))
        weights = as_row_weights(sample_weight, rows)
        return float(np.average((found == truth).all(axis=1), weights=weights))


class IndexedEstimator(HoldsIndex, Estimator):
    """An estimator that keeps its training points in an index."""

    _fields: ClassVar[Fields] = {"replaced": "_replaced"}
    # Parameters that may be changed after `fit`. `_tune` applies them before the next query.
    _adjustable: ClassVar[tuple[str, ...]] = ()
    # For each parameter that has been changed since, its value at that time.
    _replaced: Mapping[str, Any] = MappingProxyType({})
    metric: MetricLike
    p: float | None
    period: PeriodLike

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "n_jobs" and name in self._parameters() and self.__sklearn_is_fitted__():
            replaced = {name: getattr(self, name), **self._replaced}
            if np.array_equal(replaced[name], value):
                del replaced[name]
            self._replaced = replaced
        super().__setattr__(name, value)

    def _tune(self, index: Index) -> None:
        """Settle what depends on the adjustable parameters."""

    def _require_current(self) -> None:
        """Check that it is fitted, and apply the parameters that have been changed since."""
        check_is_fitted(self)
        if not self._replaced:
            return
        if fixed := [name for name in self._replaced if name not in self._adjustable]:
            raise ValueError(f"{fixed[0]} was changed after fit, which needs it. Call fit again.")
        self._tune(self._index)
        self._finish_fit(self._index)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_index")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_given = isinstance(self.metric, str) and self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_given
        return tags

    def _begin_fit(self, X: Any) -> Any:
        """A fit that fails before `_finish_fit` returns leaves the estimator unfitted."""
        self.__dict__.pop("_index", None)
        rows = self._read(X, "X", reset=True, keep_rows=True)
        return rows if self._takes_any_rows else as_floats(rows, "X", keep_float32=True)

    def _finish_fit(self, index: Index) -> None:
        self._compile(index)
        self._index = index
        self.__dict__.pop("_replaced", None)

    def _index_of(
        self, points: Floats, sample_weight: Any = None, groups: Any = None, window: int | None = 0
    ) -> Index:
        return Index.of(
            points,
            self.metric,
            self.p,
            self.period,
            self.n_jobs,
            sample_weight,
            groups,
            window,
            names=self._columns if points.shape[1] == self.n_features_in_ else None,
            takes_any_rows=self._takes_any_rows,
        )

    def _queries(self, X: Any) -> Queries:
        self._require_current()
        points = None if X is None else self._read(X, "X", reset=False, keep_rows=True)
        return self._index.queries(points, Host(self.n_jobs))

    def _graph(self, queries: Queries, wanted: Any, with_distances: bool, name: str) -> Any:
        k = self._index.check_k(wanted, queries.points is None, name)
        distances, rows = self._index.nearest(queries, k, with_distances)
        return as_graph(distances if with_distances else None, rows, None, self._index.rows_given)


class NeighbourEstimator(IndexedEstimator):
    """An estimator with a number of neighbours, and scikit-learn's methods for finding them."""

    n_neighbors_: int

    @property
    def n_samples_fit_(self) -> int:
        """The number of training rows."""
        check_is_fitted(self)
        return self._index.rows_given

    def _default_k(self) -> int:
        return self.n_neighbors_

    def _rank_queries(self, X: Any) -> Queries:
        queries = self._queries(X)
        self._index.check_k(self.n_neighbors_, X is None, "n_neighbors")
        return queries

    @overload
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: Literal[True] = True,
    ) -> tuple[Floats, Integers]: ...
    @overload
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        *,
        return_distance: Literal[False],
    ) -> Integers: ...
    @overload
    def kneighbors(
        self, X: ArrayLike | None, n_neighbors: int | None, return_distance: bool
    ) -> Any: ...
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Floats, Integers] | Integers:
        """Find the nearest training rows, as `KDTree.query` does; by default its own k."""
        queries = self._queries(X)
        wanted = self._default_k() if n_neighbors is None else n_neighbors
        k = self._index.check_k(wanted, X is None, "n_neighbors")
        distances, rows = self._index.nearest(queries, k, bool(return_distance))
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Give `kneighbors` as a sparse table of ones, or with ``mode="distance"`` of distances."""
        queries = self._queries(X)
        wanted = self._default_k() if n_neighbors is None else n_neighbors
        return self._graph(queries, wanted, is_distance_mode(mode), "n_neighbors")


def call_without_names(estimator: Any, method: str, points: Floats, *arguments: Any) -> Any:
    """For points known to be in the right columns, of whose missing names scikit-learn warns."""
    if not hasattr(estimator, "feature_names_in_"):
        return getattr(estimator, method)(points, *arguments)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return getattr(estimator, method)(points, *arguments)


def shaped_like_y(values: Floats, flat: bool) -> Floats:
    return values[:, 0] if flat else values
