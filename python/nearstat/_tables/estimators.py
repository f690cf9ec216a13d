"""Regression and classification on a table as it comes."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_is_fitted

from nearstat._estimators.base import Classifier, Estimator, Regressor
from nearstat._estimators.local_linear import (
    LocalLinearRegressor,
    as_probabilities,
    averaged_bounds,
    best_shares,
)
from nearstat._inputs.columns import Column, read_columns
from nearstat._inputs.frames import as_array, as_frame, column_names, dense
from nearstat._inputs.memory import require_memory
from nearstat._inputs.names import describe_column
from nearstat._inputs.pairing import pairs_rows
from nearstat._inputs.targets import (
    as_indicators,
    as_responses,
    as_row_weights,
    output_names,
    single_output,
)
from nearstat._maps.bases import folds_of
from nearstat._maps.standard import standardised
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host, tracked
from nearstat._selection.rows import left_out_with
from nearstat._selection.scales import learn_scales, sample_for_scales
from nearstat._storage import Fields
from nearstat._tables.encoding import View, encode, fit_coder, fit_target_codes, read_values
from nearstat._types import Floats, Integers

# Each member's view of the columns, and its norm.
_MEMBERS: list[tuple[View, int]] = [("values", 1), ("ranks", 1), ("indicators", 2)]
# A plane costs the square of its columns, and those of the smallest scales add nothing.
_MOST_COLUMNS = 48


def _as_recorded(column: Column, values: Floats) -> Floats:
    """For telling copies: numbers in their own units, in which whole ones show; else `values`."""
    return np.nan_to_num(column.floats() if column.kind == "number" else values, nan=-1)


class _Table(Estimator):
    _fields: ClassVar[Fields] = {
        "coders": "_coders",
        "members": "_members",
        "shares": "_shares",
        "importances": "feature_importances_",
        "outputs": "_outputs",
    }
    # Each has a "view", the "columns" of it that are kept, their "scales", and a "model".
    _members: list[dict[str, Any]]

    def __init__(
        self, *, copies: str = "auto", window: int | None = None, n_jobs: int | None = None
    ) -> None:
        self.copies = copies
        self.window = window
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_members")

    def _read_columns(self, X: Any, *, reset: bool) -> list[Column]:
        if reset:
            self.__dict__.pop("_members", None)
        else:
            check_is_fitted(self)
        X = dense(X, "X")
        if column_names(X) is None:
            if isinstance(X, Mapping) or as_frame(X) is not None:
                raise ValueError(
                    f"X is a {type(X).__name__}, but must be a table. For one row pass a frame of "
                    "one row, such as frame.iloc[[0]], and for one column series.to_frame()."
                )
            check_array(as_array(X, "X"), dtype=None, ensure_all_finite=False)
        self._match_columns(X, "X", reset=reset)
        columns = read_columns(X, "X")
        self._match_width(len(columns), "X", reset=reset)
        if not columns or len(columns[0].values) == 0:
            raise ValueError("X is empty, but needs at least one row and column.")
        return columns

    def _fit(self, columns: list[Column], y: Floats, sample_weight: Any, groups: Any) -> None:
        n, host = len(y), Host(self.n_jobs)
        weights = as_row_weights(sample_weight, n)
        present = np.arange(n) if weights is None else np.flatnonzero(weights)
        self._coders = [fit_coder(column, present) for column in columns]
        values = list(map(read_values, self._coders, columns))
        targets = y if isinstance(self, Classifier) else standardised(y)
        left_out, self._notes = left_out_with(
            LeftOut.parse(groups, self.window, n),
            np.column_stack([_as_recorded(*pair) for pair in zip(columns, values, strict=True)]),
            y.argmax(axis=1)[:, None] if isinstance(self, Classifier) else y,
            weights,
            self.copies,
            0,
            host,
        )
        folds, masses = folds_of(left_out, n), np.ones(n) if weights is None else weights
        codes = [
            fit_target_codes(coder, column, targets, masses, folds)
            if coder["kind"] == "label"
            else None
            for coder, column in zip(self._coders, values, strict=True)
        ]
        rows, sampled = sample_for_scales(left_out, present)
        members: list[dict[str, Any]] = []
        parts = []
        for view, p in tracked(_MEMBERS):
            encoded, sources = self._encoded(values, view, codes)
            sample = np.column_stack([column[rows] for column in encoded])
            scales = learn_scales(sample, targets[rows], masses[rows], sampled, p, host)
            spreads = scales * sample.std(axis=0)
            kept = np.sort(np.argsort(-spreads, kind="stable")[:_MOST_COLUMNS])
            part = np.bincount(
                sources[kept], spreads[kept] ** p / (np.sum(spreads[kept] ** p) or 1), len(columns)
            )
            member = {"view": view, "columns": kept, "scales": scales[kept]}
            model = LocalLinearRegressor(
                copies="keep", window=self.window or 0, p=p, n_jobs=self.n_jobs
            )
            member["model"] = model.fit(_points(member, encoded), y, weights, left_out.groups)
            members.append(member)
            parts.append(part)
        self._shares = best_shares([member["model"] for member in members])
        importances = np.average(parts, 0, self._shares)
        self.feature_importances_ = importances / (importances.sum() or 1)
        self._members = members

    def _choices(self) -> list[str]:
        kinds = {
            "label": "labels",
            "number": "numbers",
            "time": "times",
            "none": "nothing, since no value recurs",
        }
        return [
            *(
                f"The {describe_column(j, self._columns)} is read as {kinds[coder['kind']]}, and "
                f"has {share:.0%} of the distance."
                for j, (coder, share) in enumerate(
                    zip(self._coders, self.feature_importances_, strict=True)
                )
            ),
            f"The estimate is a mean of {len(self._members)} local linear fits (Stone, 1977), "
            "each with scales that were learned for its own view of the columns.",
        ]

    def _encoded(
        self, values: list[Floats], view: View, codes: list[Any] | None = None
    ) -> tuple[list[Floats], Integers]:
        """The columns of a view, and the column of X that each comes from."""
        parts = [
            encode(coder, values[j], view, codes[j] if codes else None)
            for j, coder in enumerate(self._coders)
        ]
        sizes = list(map(len, parts))
        require_memory(len(values[0]), sum(sizes), 16, "Pass fewer rows or columns.")
        if not any(sizes):
            return [np.zeros(len(values[0]))], np.zeros(1, np.int64)
        return [column for part in parts for column in part], np.repeat(range(len(sizes)), sizes)

    def _images(self, X: Any) -> Iterator[Floats | None]:
        """X as each member sees it, one at a time."""
        check_is_fitted(self)
        if X is None:
            return iter([None] * len(self._members))
        values = list(map(read_values, self._coders, self._read_columns(X, reset=False)))
        return (_points(one, self._encoded(values, one["view"])[0]) for one in self._members)

    def _models(self) -> list[LocalLinearRegressor]:
        check_is_fitted(self)
        for member in self._members:
            member["model"].n_jobs = self.n_jobs
        return [member["model"] for member in self._members]

    def _estimates(self, X: Any) -> Floats:
        members = zip(self._models(), self._images(X), self._shares, strict=True)
        return np.asarray(sum(share * model.predict(Q) for model, Q, share in members))

    def kneighbors(self, X: Any = None, n_neighbors: int = 5, return_distance: bool = True) -> Any:
        """Find the training rows most like each row of X, by the first member's learned distance.

        Returns
        -------
        distance, index : ndarray of shape (m, n_neighbors)
            The rows are positions, as ``iloc`` takes them.
        """
        return self._models()[0].kneighbors(next(self._images(X)), n_neighbors, return_distance)


def _points(member: dict[str, Any], encoded: list[Floats]) -> Floats:
    points = np.column_stack([encoded[j] for j in member["columns"]])
    points *= member["scales"]
    return points


class TableRegressor(Regressor, _Table):
    """Regression on a raw table: numbers in any units, text, categories, dates and gaps.

    It averages three `LocalLinearRegressor` models, each with its own view of the columns and its
    own learned scales, by their leave-one-out errors. In every method, ``X=None`` stands for the
    training rows, each left out.

    Parameters
    ----------
    copies, window, n_jobs
        As for `KNNRegressor`.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (columns,)
        Each column's share of the learned distances. Columns that say the same thing split theirs.
    """

    @pairs_rows
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "TableRegressor":
        """Learn from a frame or an array X, with one response for each row."""
        columns = self._read_columns(X, reset=True)
        self._outputs = output_names(y)
        responses = as_responses(single_output(y), len(columns[0].values))
        self._fit(columns, responses, sample_weight, groups)
        return self

    def predict(self, X: Any = None) -> Floats:
        """Estimate the mean response of each row of X."""
        return self._estimates(X)[:, 0]

    def predict_interval(
        self, X: Any = None, confidence: float = 0.95, *, target: str = "mean"
    ) -> tuple[Floats, Floats]:
        """Bound the mean response, or with ``target="response"`` a new one, as (lower, upper)."""
        lower, upper = averaged_bounds(
            self._models(), list(self._images(X)), self._shares, confidence, target
        )
        return lower[:, 0], upper[:, 0]


class TableClassifier(Classifier, _Table):
    """`TableRegressor` on the classes' indicators, with the same parameters.

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_ : ndarray of shape (columns,)
    """

    _fields: ClassVar[Fields] = {"classes": "classes_"}

    @pairs_rows
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "TableClassifier":
        """Learn from a frame or an array X, with one label for each row."""
        columns = self._read_columns(X, reset=True)
        self.classes_, indicators = as_indicators(y, len(columns[0].values))
        self._outputs = output_names(y)
        self._fit(columns, indicators, sample_weight, groups)
        return self

    def predict_proba(self, X: Any = None) -> Floats:
        """Give each class's probability, in the order of ``classes_``."""
        return as_probabilities(self._estimates(X), self._models()[0])

    def predict(self, X: Any = None) -> Any:
        """Classify each row of X."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
