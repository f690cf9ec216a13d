"""Gaps in a raw table, each predicted from the other columns."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearstat._inputs.calls import keeps_threads
from nearstat._inputs.columns import Column
from nearstat._inputs.labels import spelling
from nearstat._inputs.names import describe_columns
from nearstat._inputs.spellings import Style, as_written
from nearstat._inputs.writing import with_values
from nearstat._jobs.coordinates import coordinates, curves_for
from nearstat._jobs.linear_fills import LinearFills
from nearstat._search.index import Index
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host, tracked
from nearstat._search.space import Space
from nearstat._search.subsets import fixed_rows
from nearstat._storage import Fields
from nearstat._tables.encoding import Features, is_gap
from nearstat._tables.model import Model
from nearstat._tables.reader import TableReader
from nearstat._types import Floats, Integers

# There is a model for each column, so they share a sample of a larger table.
_MOST_ROWS = 100_000
# A column of more labels than this, or of text, takes the value of the nearest row.
_MOST_CLASSES = 50


class TableImputer(OneToOneFeatureMixin, TransformerMixin, TableReader):  # type: ignore[misc]
    """Fills each gap in a raw table, and returns the same kind of table with the same dtypes.

    Each column with gaps is predicted from the others, as by `TableRegressor` or `TableClassifier`.
    Floats get the estimate. Whole numbers, dates and labels get a value that the column has, and
    markers such as ``?`` count as gaps.

    Parameters
    ----------
    n_jobs : int, optional
        As for `KDTree`.

    See Also
    --------
    KNNImputer : scikit-learn's simpler method, for numbers on one scale.

    References
    ----------
    Buck (1960). A method of estimation of missing values in multivariate data suitable for use with
    an electronic computer. Journal of the Royal Statistical Society B 22.

    Examples
    --------
    >>> from nearstat import TableImputer
    >>> pets = {"kind": ["cat", "dog"] * 9 + [None, "cat"], "kg": [4.0, 20.0] * 9 + [20.0, None]}
    >>> filled = TableImputer().fit_transform(pets)
    >>> filled["kind"][-2], round(filled["kg"][-1])
    ('dog', 4)
    """

    _fields: ClassVar[Fields] = {"values": "_values"}
    _derived = ("_features", "_guesses", "_models")

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_models")

    @keeps_threads
    def fit(self, X: Any, y: Any = None) -> "TableImputer":
        """Learn from a frame, an array, a dict or a list of dicts."""
        self.__dict__.pop("_models", None)
        columns = self._read_columns(X, reset=True)
        features = self._fit_encoder(columns, None, None, warns=False)
        gaps = [self._gaps_in(j, column) for j, column in enumerate(columns)]
        if empty := [j for j, own in enumerate(gaps) if own.all()]:
            raise ValueError(
                f"X has no value at all in {describe_columns(empty, self._columns)}. Drop it."
            )
        rows = np.arange(len(features.values))
        if (sample := fixed_rows(_MOST_ROWS, len(rows))) is not None:
            # A column that is nearly empty keeps some of its values too.
            rare = [
                np.flatnonzero(~own)[: _MOST_ROWS // 100]
                for own in gaps
                if own[sample].mean() > 0.99
            ]
            rows = np.unique(np.concatenate([sample, *rare]))
        self._learn_from(features.take(rows))
        # For each column: the rows that have it, their values, and what those spell if they are
        # text.
        self._values = []
        for j, (column, own) in enumerate(zip(columns, gaps, strict=True)):
            known = np.flatnonzero(~own[rows])
            given = column.take(rows[known])
            self._values.append((known, given.values, self._as_read(j, given).values))
        self._models: dict[int, Model] = {}  # Each is fitted when its column first has a gap.
        return self

    def _learn_from(self, features: Features) -> None:
        self._features, self._guesses = features, LinearFills(features, self._encoder.quantities)

    def _as_read(self, j: int, column: Column) -> Column:
        coder = self._encoder.coders[j]
        return as_written(column, Style(*coder["style"]))[0] if "style" in coder else column

    def _gaps_in(self, j: int, column: Column) -> Any:
        return is_gap(self._encoder.coders[j], self._as_read(j, column))

    def _estimates(self, j: int, y: Floats, are_classes: bool, asked: Features) -> Floats:
        host, own = Host(self.n_jobs), self._encoder.owners.index(j)
        if j not in self._models:
            seen = self._guesses.completed(self._features.take(self._values[j][0]), own)
            # A second view would double the time, for about a hundredth of the error.
            self._models[j] = Model.fit(
                self._encoder, seen, y, None, LeftOut(), are_classes, host, j, ("values",)
            )
        return self._models[j].estimates(self._guesses.completed(asked, own), host).values

    def _nearest(self, j: int, asked: Features) -> Integers:
        host, seen = Host(self.n_jobs), self._features.take(self._values[j][0])
        curves = curves_for(self._encoder, seen, j)
        index = Index(coordinates(curves, seen, host), Space(), host)
        return index.nearest(index.queries(coordinates(curves, asked, host)), 1)[1][:, 0]

    def _fills(self, j: int, column: Column, asked: Features) -> Any:
        """For the gaps of a column, whose rows have these features."""
        coder, (known, given, read) = self._encoder.coders[j], self._values[j]
        if coder["kind"] == "none":
            return given[self._nearest(j, asked)]
        y = self._features.values[known, self._encoder.owners.index(j)]
        if coder["kind"] == "label":
            levels, first, codes = np.unique(y, return_index=True, return_inverse=True)
            if len(levels) > _MOST_CLASSES or coder["rare"] > 1 / 2 or len(levels) < 2:
                return given[self._nearest(j, asked)]
            shares = self._estimates(j, np.eye(len(levels))[codes], True, asked)
            shares -= levels < 0  # The rare labels share a code, but are no one class.
            return given[first[shares.argmax(axis=1)]]
        estimates = self._estimates(j, y[:, None].copy(), False, asked)[:, 0]
        if column.values.dtype.kind == "f" and coder["kind"] == "number":
            return coder["centre"] + np.nan_to_num(coder["spread"], posinf=0) * estimates
        levels, first = np.unique(y, return_index=True)
        donors = first[np.searchsorted(levels[1:] / 2 + levels[:-1] / 2, estimates)]
        if column.kind != "label":
            return read[donors]
        return np.array(
            [value if isinstance(value, str) else spelling(value) for value in given[donors]],
            object,
        )

    def transform(self, X: Any) -> Any:
        """Give a copy of X with its gaps filled."""
        check_is_fitted(self)
        columns = self._read_columns(X, reset=False)
        features, fills = self._encoder.features(columns), {}
        for j in tracked(range(len(columns))):
            if len(rows := np.flatnonzero(self._gaps_in(j, columns[j]))):
                fills[j] = rows, self._fills(j, columns[j], features.take(rows))
        return with_values(X, self._columns, fills)

    def _dump(self) -> dict[str, Any]:
        fields = super()._dump()
        if self.__sklearn_is_fitted__():
            models = {j: model.stored() for j, model in self._models.items()}
            fields.update(features=self._features.stored(), models=models)
        return fields

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        if "models" in fields:
            self._learn_from(Features.from_stored(fields["features"]))
            host = Host(self.n_jobs)
            self._models = {j: Model.from_stored(one, host) for j, one in fields["models"].items()}

    def _choices(self) -> list[str]:
        return [
            *self._describe_columns(),
            f"Each gap is predicted from the other columns, by a table model of up to "
            f"{len(self._features.values):,} rows.",
        ]
