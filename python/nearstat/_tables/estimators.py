"""Regression and classification on a table as it comes."""

import warnings
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from nearstat._estimators.base import Classifier, Regressor
from nearstat._inputs.arguments import as_choice, tail_probability
from nearstat._inputs.arrays import as_levels
from nearstat._inputs.calls import public_call
from nearstat._inputs.columns import Column
from nearstat._inputs.memory import require_memory
from nearstat._inputs.names import describe_column
from nearstat._inputs.targets import (
    as_indicators,
    as_responses,
    as_row_weights,
    output_names,
    single_output,
    unit_of,
)
from nearstat._maps.standard import standardised
from nearstat._results import Explanation
from nearstat._rows.sizes import MANY_ROWS, SOME_ROWS
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._search.subsets import some_rows, taken
from nearstat._selection.rows import left_out_with
from nearstat._storage import Fields
from nearstat._tables.costs import Costs, Sample
from nearstat._tables.encoding import Features
from nearstat._tables.intervals import Intervals, extents_of
from nearstat._tables.model import Model
from nearstat._tables.reader import TableReader
from nearstat._types import Floats, Integers

# This share of the priors joins each estimate, so that no class is ever ruled out.
_LEAST_DOUBT = 0.002


def _is_row_number(column: Column) -> bool:
    """Whole numbers that all differ, and fill at least half of their range."""
    if column.kind != "number" or column.missing.any():
        return False
    values = column.floats()
    if (values % 1).any() or np.ptp(values) >= 2 * len(values):
        return False
    return len(np.unique(values)) == len(values)


class TableEstimator(TableReader):
    _fields: ClassVar[Fields] = {
        "outputs": "_outputs",
        "unit": "_unit",
        "extents": "_extents",
        "risks": "_risks",
    }
    _derived: ClassVar[tuple[str, ...]] = ("_model", "_sample", "_costs", "_intervals")
    _model: Model

    def __init__(
        self, *, copies: str = "auto", window: int | None = None, n_jobs: int | None = None
    ) -> None:
        self.copies = copies
        self.window = window
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _training_columns(self, X: Any) -> list[Column]:
        self.__dict__.pop("_model", None)
        return self._read_columns(X, reset=True)

    def _fit(self, columns: list[Column], y: Floats, sample_weight: Any, groups: Any) -> None:
        n, host, are_classes = len(y), Host(self.n_jobs), isinstance(self, Classifier)
        weights = as_row_weights(sample_weight, n)
        present = None if weights is None or weights.all() else np.flatnonzero(weights)
        self._unit = unit_of(y)
        y = y / self._unit
        features = self._fit_encoder(columns, y if are_classes else standardised(y), present)
        left_out, self._notes = left_out_with(
            LeftOut.parse(groups, self.window, n),
            self._encoder.as_recorded(columns, features),
            y.argmax(axis=1)[:, None] if are_classes else y * self._unit,
            weights,
            self.copies,
            0,
            host,
        )
        model = Model.fit(self._encoder, features, y, weights, left_out, are_classes, host)
        features = features.take(present)
        self._extents = extents_of(self._encoder, features.values)
        self._risks: dict[tuple[int, ...], float] = {}
        rows = some_rows(MANY_ROWS, len(model.y))
        self._use(model, Sample(rows, features.take(rows)))
        self._warn_of_row_numbers(columns, host)

    def _use(self, model: Model, sample: Sample) -> None:
        self._sample, self._costs = sample, Costs(model, self._encoder, sample, self._risks)
        self._intervals: list[Intervals] = []  # Filled on first use.
        self._model = model

    def _warn_of_row_numbers(self, columns: list[Column], host: Host) -> None:
        for j in (j for j, column in enumerate(columns) if _is_row_number(column)):
            if (
                self._costs.of_column(j, host) > self._costs.risk(host)
                and self.feature_importances_.argmax() == j
            ):
                name = describe_column(j, self._columns, "Column")
                warnings.warn(
                    f"{name} looks like a row number, and matters more than any other. If the rows "
                    "were sorted by the response, it will mislead on new rows: drop it.",
                    stacklevel=5,
                )

    def _dump(self) -> dict[str, Any]:
        fields = super()._dump()
        if self.__sklearn_is_fitted__():
            rows, features = self._sample
            fields.update(model=self._model.stored(), sample=(rows, features.stored()))
        return fields

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        if "model" in fields:
            rows, features = fields["sample"]
            model = Model.from_stored(fields["model"], Host(self.n_jobs))
            self._use(model, Sample(rows, Features.from_stored(features)))

    @property
    def feature_importances_(self) -> Floats:
        """What permuting each column adds to the leave-one-out error, as shares of the sum."""
        check_is_fitted(self)
        return self._costs.shares(Host(self.n_jobs))

    def _choices(self) -> list[str]:
        shares, (first, *others) = self.feature_importances_, self._model.members
        ks = " and ".join(f"{member.settings['k']:,}" for member in (first, *others))
        adjusted = self._model.state["shares"][:, 1].sum()
        return [
            *(
                line + f" Its importance is {share:.0%}." * (coder["kind"] != "none")
                for line, coder, share in zip(
                    self._describe_columns(), self._encoder.coders, shares, strict=True
                )
            ),
            f"The estimate is a mean of local linear fits (Stone, 1977) to the {ks} nearest rows, "
            f"each under its own learned scales. For {adjusted:.0%} of it, the neighbours' "
            "responses were adjusted by a trend fitted to all the rows. These choices have the "
            "least leave-one-out risk.",
        ]

    def _features(self, X: Any) -> Features | None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return None if X is None else self._read_features(X)

    def explain(self, X: Any = None, n_rows: int = 10) -> Explanation:
        """Find the training rows that weigh most in the prediction for each row of X.

        Returns
        -------
        Explanation
            Its ``rows`` are positions, as ``iloc`` takes them, and with its ``weights`` have the
            shape (m, n_rows).
        """
        features, host = self._features(X), Host(self.n_jobs)
        count = self._model.index.check_k(n_rows, X is None, "n_rows")
        total = self._model.index.rows_given if features is None else len(features.values)
        require_memory(total, count, 16, "Explain in parts.")
        parts = [
            self._model.heaviest_rows(
                features, np.arange(start, min(start + SOME_ROWS, total)), count, host
            )
            for start in range(0, total, SOME_ROWS)
        ]
        return Explanation(*map(np.concatenate, zip(*parts, strict=True)))

    def kneighbors(self, X: Any = None, n_neighbors: int = 5, return_distance: bool = True) -> Any:
        """Find the training rows most like each row of X, by the first of the learned distances.

        Returns
        -------
        distance, index : ndarray of shape (m, n_neighbors)
            The rows are positions, as ``iloc`` takes them.
        """
        features = self._features(X)
        member = self._model.members[0]
        k = member.index.check_k(n_neighbors, X is None, "n_neighbors")
        found = member.index.nearest(member.queries(features, None, Host(self.n_jobs)), k)
        return found if return_distance else found[1]


class TableRegressor(Regressor, TableEstimator):
    """Regression on a raw table: numbers in any units, labels, text, dates and gaps.

    It predicts from the most similar training rows, under distances that it learns. Each of their
    responses is first adjusted for how that row differs from the query. In every method, X is a
    frame, an array, a dict or a list of dicts, and ``X=None`` stands for the training rows, each
    left out.

    Parameters
    ----------
    copies, window, n_jobs
        As for `KNNRegressor`.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (columns,)
        What permuting each column adds to the error, as shares of the sum.

    See Also
    --------
    TableClassifier : The same for classes.
    KNNRegressor : For numbers that already have a meaningful distance.

    References
    ----------
    Stone (1977). Consistent nonparametric regression. Annals of Statistics 5.

    Lei, G'Sell, Rinaldo, Tibshirani and Wasserman (2018). Distribution-free predictive inference
    for regression. Journal of the American Statistical Association 113.

    Examples
    --------
    >>> from nearstat import TableRegressor
    >>> homes = {"town": ["Ayr", "Ely"] * 100, "area": [50 + i * 37 % 150 for i in range(200)]}
    >>> prices = [area * (4 if area % 2 else 2) for area in homes["area"]]
    >>> TableRegressor().fit(homes, prices).predict({"town": "ELY", "area": 100}).round()
    array([400.])
    """

    @public_call
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "TableRegressor":
        """Learn from a table X, with one response for each row."""
        columns = self._training_columns(X)
        self._outputs = output_names(y)
        responses = as_responses(single_output(y), len(columns[0].values))
        self._fit(columns, responses, sample_weight, groups)
        return self

    def predict(self, X: Any = None) -> Floats:
        """Estimate the mean response of each row of X."""
        features = self._features(X)
        return self._model.estimates(features, Host(self.n_jobs)).values[:, 0] * self._unit

    def _calibrated(self, host: Host) -> Intervals:
        if not self._intervals:
            parts = self._model, self._encoder, self._sample, self._costs, self._extents
            self._intervals.append(Intervals(*parts, host))
        return self._intervals[0]

    def _possible(self, bounds: Floats) -> Floats:
        """In y's units. A response that was never negative gets no negative bound."""
        with np.errstate(over="ignore"):
            return (bounds.clip(0) if self._model.state["range"][0] >= 0 else bounds) * self._unit

    def predict_quantiles(self, X: Any, q: ArrayLike) -> Floats:
        """Give the values that a new response stays at or below, with each chance in q.

        Returns
        -------
        ndarray of shape (m, len(q))
        """
        levels, features, host = as_levels(q), self._features(X), Host(self.n_jobs)
        estimates = self._model.estimates(features, host)
        return self._possible(self._calibrated(host).quantiles(features, estimates, levels, host))

    def predict_interval(
        self, X: Any = None, confidence: float = 0.95, *, target: str = "mean"
    ) -> tuple[Floats, Floats]:
        """Bound the mean response, or with ``target="response"`` a new one.

        The interval for a response follows the local noise and its skew. Both are wider for a row
        that has an unknown label, or that lies beyond the training rows.

        Returns
        -------
        lower, upper : ndarray of shape (m,)
        """
        tail = tail_probability(confidence)
        if as_choice(target, "target", ("mean", "response")) == "response":
            lower, upper = self.predict_quantiles(X, [tail, 1 - tail]).T
            return lower, upper
        features, host = self._features(X), Host(self.n_jobs)
        estimates = self._model.estimates(features, host)
        lower, upper = self._possible(
            self._calibrated(host).for_mean(features, estimates, tail, host)
        ).T
        return lower, upper


class TableClassifier(Classifier, TableEstimator):
    """Classification on a raw table. It is `TableRegressor` on the classes' indicators.

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_ : ndarray of shape (columns,)

    See Also
    --------
    TableRegressor : For the parameters, and the forms that X can take.
    KNNClassifier : For embeddings, or thousands of classes.

    References
    ----------
    Stone (1977). Consistent nonparametric regression. Annals of Statistics 5.

    Examples
    --------
    >>> from nearstat import TableClassifier
    >>> table = {"weight": [3, 4, 5, 4.5, 20, 25, "?", 30] * 5, "age": range(40)}
    >>> model = TableClassifier().fit(table, (["cat"] * 4 + ["dog"] * 4) * 5)
    >>> model.predict([{"weight": 22, "age": 3}]).tolist()
    ['dog']
    """

    _fields: ClassVar[Fields] = {"classes": "classes_", "smoothing": "_smoothing"}

    @public_call
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "TableClassifier":
        """Learn from a table X, with one label for each row."""
        columns = self._training_columns(X)
        self.classes_, indicators = as_indicators(y, len(columns[0].values))
        self._outputs = output_names(y)
        self._fit(columns, indicators, sample_weight, groups)
        priors = np.average(self._model.y, 0, self._model.index.weights)
        self._smoothing = priors * max(_LEAST_DOUBT, 1 / len(self._model.y))
        return self

    def _probabilities(self, features: Features | None, rows: Integers | None = None) -> Floats:
        shares = self._model.estimates(features, Host(self.n_jobs), rows).values + self._smoothing
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def _left_out_votes(self) -> tuple[list[Floats], Floats | None]:
        check_is_fitted(self)
        y = self._model.y
        rows = some_rows(SOME_ROWS, len(y))
        return [np.sum(self._probabilities(None, rows) * y[rows], 1)], taken(
            self._model.index.weights, rows
        )

    def predict_proba(self, X: Any = None) -> Floats:
        """Give each class's probability, in the order of ``classes_``."""
        return self._probabilities(self._features(X))

    def predict(self, X: Any = None) -> Any:
        """Classify each row of X."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
