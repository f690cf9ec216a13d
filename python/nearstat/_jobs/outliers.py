"""Scores for how far a row lies from the others."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from nearstat import _core
from nearstat._estimators.base import NeighbourEstimator
from nearstat._inference.conformal import Scores
from nearstat._inputs.arguments import as_count, is_auto
from nearstat._inputs.arrays import numbers_in
from nearstat._inputs.calls import keeps_threads, public_call
from nearstat._inputs.frames import column_names
from nearstat._inputs.tables import is_listed_table
from nearstat._jobs.coordinates import coordinates, curves_for, holds_only_numbers
from nearstat._rows.copies import Repeats
from nearstat._rows.rows import describe_rows
from nearstat._rows.sizes import MANY_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.runtime import Host
from nearstat._search.subsets import some_rows, taken
from nearstat._selection.rows import copies_among, with_copies_as_weight
from nearstat._storage import Fields
from nearstat._tables.reader import TableReader
from nearstat._types import Floats, Integers, MetricLike, PeriodLike

# Breunig et al.'s factor is about one for an ordinary row. This is scikit-learn's threshold.
_OUTLYING_FACTOR = 1.5
# Scores hardly improve beyond this many neighbours, and the time grows with them.
_MOST_NEIGHBOURS = 50


def _threshold(scores: Floats, contamination: Any) -> float:
    """The score below which about that share lie. Rows that tie there go to the nearer side."""
    if (
        isinstance(contamination, bool)
        or not isinstance(contamination, Real)
        or not 0 < float(contamination) <= 0.5
    ):
        raise ValueError(
            f"contamination must be a share above 0 and up to 0.5, not {contamination!r}."
        )
    offset, wanted = (
        float(np.quantile(scores, float(contamination))),
        float(contamination) * len(scores),
    )
    below, through = np.count_nonzero(scores < offset), np.count_nonzero(scores <= offset)
    is_nearer = through - below > 1 and through - wanted < wanted - below
    if through < len(scores) and (below == 0 or is_nearer):
        return offset / 2 + float(scores[scores > offset].min()) / 2
    return offset


class _Detector(OutlierMixin, NeighbourEstimator):  # type: ignore[misc]
    _fields: ClassVar[Fields] = {"k": "n_neighbors_", "offset": "offset_"}
    _takes_any_rows = True


def _is_for_new_rows(model: "LocalOutlierFactor") -> bool:
    if not model.novelty:
        raise AttributeError(
            "Scoring new rows takes novelty=True. For the training rows, use fit_predict or "
            "negative_outlier_factor_."
        )
    return True


def _is_for_own_rows(model: "LocalOutlierFactor") -> bool:
    if model.novelty:
        raise AttributeError("fit_predict takes novelty=False.")
    return True


class LocalOutlierFactor(_Detector):
    """How much sparser a row's neighbourhood is than those of its neighbours.

    The k neighbours are distinct rows, each of which counts as often as it occurs. So however many
    copies a row has, its density is finite and the scores near it stay ordinary.

    Parameters
    ----------
    n_neighbors : int
    contamination : float or "auto"
        The share of the training rows that are outliers. ``"auto"`` flags factors above 1.5.
    novelty : bool
        True gives ``predict``, ``decision_function`` and ``score_samples`` for new rows. False
        gives ``fit_predict`` for the training rows.
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    negative_outlier_factor_ : ndarray of shape (n,)
        About -1 for an ordinary row, and lower for an outlier.
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int

    See Also
    --------
    KNNOutlierDetector : For p-values, and for raw tables.

    References
    ----------
    Breunig, Kriegel, Ng and Sander (2000). LOF: identifying density-based local outliers. SIGMOD.

    Examples
    --------
    >>> from nearstat import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [3], [30]])
    array([ 1,  1,  1,  1, -1])
    """

    _fields: ClassVar[Fields] = {"scores": "negative_outlier_factor_", "reaches": "_reaches"}
    _derived = ("_distinct", "_copies", "_kinds")

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        contamination: float | str = "auto",
        novelty: bool = False,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.novelty = novelty
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def _compile(self, index: Index) -> None:
        repeats = Repeats.of(
            index.tree.points(index.host) if index.tree.has_points else index.table()
        )
        self._distinct = with_copies_as_weight(index, repeats)
        self._copies = np.ones(index.n) if repeats is None else repeats.totals(None)
        self._kinds = None if repeats is None else repeats.kinds

    def _distinct_k(self) -> int:
        return min(self.n_neighbors_, self._distinct.n - 1)

    @keeps_threads
    def fit(self, X: ArrayLike, y: Any = None) -> "LocalOutlierFactor":
        """Score the rows of X, of shape (n, d)."""
        index = self._index_of(self._begin_fit(X))
        self.n_neighbors_ = index.check_k(self.n_neighbors, True, "n_neighbors")
        self._compile(index)
        factors, self._reaches = np.ones(1), np.zeros((2, 1))
        if k := self._distinct_k():
            factors, self._reaches = _core.fit_outlier_factors(
                self._distinct.own_rows(None), self._copies, k
            )
        scores = self.negative_outlier_factor_ = -taken(factors, self._kinds)
        self.offset_ = (
            -_OUTLYING_FACTOR
            if is_auto(self.contamination)
            else _threshold(scores, self.contamination)
        )
        self._index = index
        self.__dict__.pop("_replaced", None)
        return self

    @available_if(_is_for_own_rows)  # type: ignore[untyped-decorator]
    def fit_predict(self, X: ArrayLike, y: Any = None) -> Integers:
        """Fit, and give -1 for each row of X that is an outlier, and 1 for the others."""
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @available_if(_is_for_new_rows)  # type: ignore[untyped-decorator]
    def score_samples(self, X: ArrayLike) -> Floats:
        """Give minus the factor of each new row."""
        self._require_current()
        queries = self._distinct.queries(
            self._read(X, "X", reset=False, keep_rows=True), Host(self.n_jobs)
        )
        return -_core.outlier_factors(queries, self._copies, self._reaches, self._distinct_k() or 1)

    @available_if(_is_for_new_rows)  # type: ignore[untyped-decorator]
    def decision_function(self, X: ArrayLike) -> Floats:
        """Give `score_samples` less ``offset_``, which is negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    @available_if(_is_for_new_rows)  # type: ignore[untyped-decorator]
    def predict(self, X: ArrayLike) -> Integers:
        """Give -1 for each new row that is an outlier, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _training_scores(self) -> Floats:
        return np.asarray(self.negative_outlier_factor_)

    def _choices(self) -> list[str]:
        flagged = np.count_nonzero(self.negative_outlier_factor_ < self.offset_)
        return [
            "The local outlier factor (Breunig et al., 2000) was taken over the "
            f"{self._distinct_k():,} nearest of {self._distinct.n:,} distinct rows. {flagged:,} "
            f"of {self._index.n:,} rows exceed the threshold of {-self.offset_:.3g} "
            "(contamination= overrides this)."
        ]


class KNNOutlierDetector(_Detector, TableReader):
    """Outliers by the root mean square distance to the k nearest rows, with p-values.

    X is numbers, which are used as they are; or a frame with labels, text, dates or gaps, whose
    columns are then read as by `TableRegressor` and given equal spreads.

    Parameters
    ----------
    n_neighbors : int or "auto"
        ``"auto"`` is the square root of the number of rows, up to 50.
    contamination : float
        The share of the training rows that `predict` flags.
    copies, window, metric, p, period, n_jobs
        As for `KNNRegressor`. Copies, groups and windows are left out of the training rows' scores,
        against which p-values are taken.

    Attributes
    ----------
    offset_ : float
        The score below which a row is an outlier.
    n_neighbors_ : int

    See Also
    --------
    LocalOutlierFactor : For data whose ordinary regions differ much in density.

    References
    ----------
    Chazal, Cohen-Steiner and Mérigot (2011). Geometric inference for probability measures.
    Foundations of Computational Mathematics 11.

    Examples
    --------
    >>> from nearstat import KNNOutlierDetector
    >>> model = KNNOutlierDetector().fit([[x] for x in range(99)])
    >>> model.pvalues([[50], [500]])
    array([1.  , 0.01])
    """

    _fields: ClassVar[Fields] = {"curves": "_curves", "calibration": "_calibration"}
    _derived = ("_scores",)

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        contamination: float = 0.05,
        copies: str = "auto",
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.copies = copies
        self.window = window
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = False  # In an array.
        return tags

    def _raw_points(self, X: Any) -> tuple[Any, Floats | None]:
        """The coordinates, and for a raw table its rows as they were recorded."""
        self._curves = None
        if column_names(X) is None and not is_listed_table(X):
            return self._begin_fit(X), None
        self.__dict__.pop("_index", None)
        if holds_only_numbers(columns := self._read_columns(X, reset=True)):
            return np.column_stack([column.floats() for column in columns]), None
        if self.period is not None or not (
            isinstance(self.metric, str) and self.metric in ("minkowski", "euclidean", "manhattan")
        ):
            raise ValueError(
                "A table with labels, dates or gaps takes a plain norm, with no period."
            )
        features = self._fit_encoder(columns, None, None)
        self._curves = curves_for(self._encoder, features)
        return coordinates(self._curves, features, Host(self.n_jobs)), self._encoder.as_recorded(
            columns, features
        )

    @public_call
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "KNNOutlierDetector":
        """Learn from ordinary rows, among which a few outliers do little harm."""
        points, recorded = self._raw_points(X)
        index = self._index_of(points, sample_weight, groups, self.window)
        repeats, notes = copies_among(
            index, np.empty((index.n, 0)), self.copies, taken(recorded, index.present)
        )
        if repeats is not None:
            weights = np.zeros(index.rows_given)
            weights[index.given(repeats.first)] = (
                taken(index.weights, repeats.first) if index.weights is not None else 1
            )
            index = index.weighted(weights)
        automatic = max(min(math.isqrt(index.n), _MOST_NEIGHBOURS, index.most_k), 1)
        wanted = (
            automatic if is_auto(self.n_neighbors) else as_count(self.n_neighbors, "n_neighbors")
        )
        self.n_neighbors_ = index.check_k(wanted, True, "n_neighbors")
        self._notes = [describe_rows(index.n, index.weights, index.left_out), *notes]
        self._calibration = self._distances(index, index.own_rows(None))
        sample = index.given_points()[some_rows(MANY_ROWS, index.rows_given)]
        self.offset_ = _threshold(
            -self._distances(index, index.queries(sample)), self.contamination
        )
        self._finish_fit(index)
        return self

    def _compile(self, index: Index) -> None:
        self._scores = Scores(self._calibration, index.weights)

    def _distances(self, index: Index, queries: Queries) -> Floats:
        return _core.distances_to_measure(queries, index.row_weights, self.n_neighbors_)

    def _queries(self, X: Any) -> Queries:
        self._require_current()
        if X is None or (
            self._curves is None and column_names(X) is None and not is_listed_table(X)
        ):
            return super()._queries(X)
        host = Host(self.n_jobs)
        if self._curves is not None:
            return self._index.queries(
                coordinates(
                    self._curves, self._encoder.features(self._read_columns(X, reset=False)), host
                ),
                host,
            )
        columns = self._read_columns(X, reset=False)
        return self._index.queries(numbers_in(columns, "X"), host)

    def score_samples(self, X: Any = None) -> Floats:
        """Give minus the distance, which is low for an outlier. None is the training rows."""
        queries = self._queries(X)
        return -self._index.answer(queries, lambda part: self._distances(self._index, part))

    def decision_function(self, X: Any) -> Floats:
        """Give `score_samples` less ``offset_``, which is negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: Any) -> Integers:
        """Give -1 for each row that is an outlier, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def pvalues(self, X: Any = None) -> Floats:
        """Give the chance that an ordinary row scores as low. None is the training rows.

        For new ordinary rows they are uniform, or where scores tie larger than uniform.
        """
        distances = -self.score_samples(X)
        return self._scores.chance_of_reaching(distances, is_among=X is None)

    def _training_scores(self) -> Floats:
        return -self._calibration

    def _choices(self) -> list[str]:
        columns = [] if self._curves is None else self._describe_columns()
        return [
            *columns,
            f"A row's score is its root mean square distance to the {self.n_neighbors_:,} nearest "
            "rows (Chazal, Cohen-Steiner and Mérigot, 2011; n_neighbors= overrides this). Beyond "
            f"{-self.offset_:.4g} it is an outlier (contamination= overrides this).",
        ]
