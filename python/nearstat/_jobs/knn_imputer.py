"""Gaps in a table of numbers, filled from the nearest rows."""

import warnings
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from nearstat import _core
from nearstat._estimators.base import Estimator
from nearstat._inputs.arguments import as_choice, as_k
from nearstat._inputs.arrays import as_floats, numbers_in
from nearstat._inputs.names import describe_column, describe_columns
from nearstat._inputs.tables import read_table
from nearstat._search.runtime import Host
from nearstat._storage import Fields
from nearstat._types import Floats


class KNNImputer(OneToOneFeatureMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Fills each gap with the mean of the nearest rows that have that column.

    Rows are compared on the columns that both have, as they are, so scale the columns first. Ties
    go to the earlier row. A row that shares no column with any gets the column's mean, and a
    warning.

    Parameters
    ----------
    n_neighbors : int
    weights : {"uniform", "distance"}
    missing_values : float
        What marks a gap, beside NaN.
    add_indicator : bool
        Whether to append a column of zeros and ones for each column that had gaps in `fit`.
    n_jobs : int, optional
        As for `KDTree`.

    See Also
    --------
    TableImputer : More accurate, and for labels, dates and any units.

    References
    ----------
    Troyanskaya et al. (2001). Missing value estimation methods for DNA microarrays.
    Bioinformatics 17.

    Examples
    --------
    >>> from nearstat import KNNImputer
    >>> KNNImputer(2).fit_transform([[1, 10], [2, None], [3, 30], [9, 90]])[1]
    array([ 2., 20.])
    """

    _fields: ClassVar[Fields] = {"donors": "_donors"}

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        missing_values: float = np.nan,
        add_indicator: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.missing_values = missing_values
        self.add_indicator = add_indicator
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_donors")

    def _numbers(self, X: Any, *, reset: bool) -> Floats:
        """A new array, with NaN for each gap."""
        columns, names = read_table(X)
        if reset:
            self._match_names(names, "X", reset=True)
        else:
            self._match_columns(X, "X", reset=False)
        self._match_width(len(columns), "X", reset=reset)
        for column in columns:
            if column.categorical or column.kind != "number":
                raise ValueError(
                    f"X must hold real numbers, but X{column.place} holds "
                    f"{'categories' if column.categorical else column.contents}, which have no "
                    "mean. Use TableImputer."
                )
        table = numbers_in(columns, "X", allow_gaps=True)
        table[table == as_floats(self.missing_values, "missing_values")] = np.nan
        return table

    def _settings(self, rows: int) -> tuple[int, bool]:
        by_distance = as_choice(self.weights, "weights", ("uniform", "distance")) == "distance"
        return as_k(self.n_neighbors, rows, False, "n_neighbors"), by_distance

    def fit(self, X: ArrayLike, y: Any = None) -> "KNNImputer":
        """Keep the rows of X, of shape (n, d), as donors."""
        self.__dict__.pop("_donors", None)
        table = self._numbers(X, reset=True)
        self._settings(len(table))
        if len(empty := np.flatnonzero(np.isnan(table).all(axis=0))):
            raise ValueError(
                f"X has no value at all in {describe_columns(empty.tolist(), self._columns)}. "
                "Drop it."
            )
        self._donors = table
        return self

    def _marked(self) -> Any:
        return np.flatnonzero(np.isnan(self._donors).any(axis=0) & bool(self.add_indicator))

    def transform(self, X: ArrayLike) -> Floats:
        """Give X with its gaps filled."""
        check_is_fitted(self)
        table, host = self._numbers(X, reset=False), Host(self.n_jobs)
        gaps, donors = np.isnan(table), as_floats(self._donors, "X")
        rows = np.flatnonzero(gaps.any(axis=1))
        # Equal rows are filled once. No value is infinite, so infinity can stand for a gap.
        first, kinds = _core.equal_rows(np.where(gaps[rows], np.inf, table[rows]), host)
        table[rows] = _core.impute(donors, table[rows[first]], *self._settings(len(donors)), host)[
            kinds
        ]
        if (left := np.isnan(table)).any():
            row, column = np.argwhere(left)[0]
            warnings.warn(
                f"{left.any(axis=1).sum():,} row(s) of X, such as row {row}, share no column with "
                "any row that has their gap's column, such as "
                f"{describe_column(column, self._columns)}. Those gaps get the column's mean.",
                stacklevel=2,
            )
            table = np.where(left, np.nanmean(donors, axis=0), table)
        return np.hstack([table, gaps[:, self._marked()]]) if self.add_indicator else table

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Give the names of the columns that `transform` returns."""
        names = super().get_feature_names_out(input_features)
        return np.array(
            [*names, *(f"missingindicator_{name}" for name in names[self._marked()])], object
        )

    def _choices(self) -> list[str]:
        return [
            f"Each gap gets the mean, with {self.weights} weights, of the {self.n_neighbors} "
            f"nearest of {len(self._donors):,} rows that have its column (Troyanskaya et al., "
            "2001)."
        ]
