"""What the figures read from a fitted model, or from a pipeline that ends in one."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nearstat._estimators.base import IndexedEstimator, call_without_names
from nearstat._estimators.density import KNNDensity
from nearstat._search.subsets import fixed_rows
from nearstat._search.tree import KDTree
from nearstat._tables.effects import numbers_of
from nearstat._tables.estimators import TableEstimator
from nearstat._types import Floats
from nearstat.plot._axes import as_text

_POINTS_SHOWN = 2000
# A place has no data if its nearest row is this many times as far as is usual among the rows, and
# at least this share of the figure away.
_EMPTY_GAPS, _EMPTY_SHARE = 4, 0.06


def last_step(model: Any) -> Any:
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


class Fit:
    """Of a model with d columns and one output. Points are in the units of the pipeline's input."""

    def __init__(self, model: Any, d: int, methods: tuple[str, ...]) -> None:
        self.whole, self.model = model, last_step(model)
        if not isinstance(self.model, IndexedEstimator | TableEstimator) or not any(
            hasattr(self.model, method) for method in methods
        ):
            raise ValueError(f"Pass one of nearstat's estimators that has {' or '.join(methods)}.")
        last: Any = self.model
        check_is_fitted(last)
        if model.n_features_in_ != d:
            raise ValueError(
                f"This figure takes a model of {d} column(s), not of {model.n_features_in_}."
            )
        self.is_density = isinstance(last, KNNDensity)
        self.classes = getattr(last, "classes_", None)
        if isinstance(last, TableEstimator):
            self.points, self._y = numbers_of(last)
        else:
            self.points, self._y = last._index.points(), getattr(last, "_y", np.empty((0, 1)))
        if isinstance(self.classes, list) or (self.classes is None and self._y.shape[1] > 1):
            raise ValueError("This figure takes a model with one output.")
        if model is not last and len(model) > 1:
            if not hasattr(model[:-1], "inverse_transform"):
                raise ValueError("The pipeline's steps need inverse_transform, to place its rows.")
            self.points = np.asarray(model[:-1].inverse_transform(self.points), float)
        rows = fixed_rows(_POINTS_SHOWN, len(self.points))
        self.shown = slice(None) if rows is None else rows
        names = last._columns if model is last else list(getattr(model, "feature_names_in_", []))
        self.columns = list(map(as_text, names or (["x"] if d == 1 else ["x0", "x1"])))
        default = "y" if self.classes is None else "class"
        self.output = "density" if self.is_density else as_text((last._outputs or [default])[0])

    def targets(self) -> Any:
        """Of the rows shown: their responses, or the numbers of their classes."""
        if hasattr(self.model, "_codes"):
            return self.model._codes[0][self.shown]
        y = self._y[self.shown]
        return y[:, 0] if self.classes is None else y.argmax(axis=1)

    def grid(self, axis: int, size: int) -> Floats:
        """Over all the data but its far outliers."""
        low, high = np.quantile(self.points[:, axis], [0.001, 0.999])
        margin = 0.02 * (high - low) or 0.5
        return np.linspace(low - margin, high + margin, size)

    def call(self, method: str, points: Floats, *arguments: Any) -> Any:
        if self.whole is not self.model and len(self.whole) > 1:
            points = call_without_names(self.whole[:-1], "transform", points)
        return call_without_names(self.model, method, points, *arguments)

    def at(self, points: Floats) -> Any:
        return self.call("density" if self.is_density else "predict", points)

    def is_empty(self, grid: Floats) -> Any:
        """Whether each of these places is far from all the rows, as the figure shows them."""
        tree = KDTree(np.unique(self.points, axis=0), metric=1 / np.ptp(grid, axis=0))
        usual = np.median(tree.kth_distance(None)) if tree.n > 1 else 0
        return tree.kth_distance(grid) > max(_EMPTY_GAPS * usual, _EMPTY_SHARE)
