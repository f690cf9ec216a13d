"""Regressors and classifiers made from one smoother, of responses or of the classes' indicators."""

from typing import Any, ClassVar, TypeVar

from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._estimators.base import Classifier, IndexedEstimator, Regressor, shaped_like_y
from nearstat._inputs.arrays import as_floats
from nearstat._inputs.calls import public_call
from nearstat._inputs.targets import as_indicators, as_responses, is_flat, output_names
from nearstat._maps.standard import tamed
from nearstat._rows.rows import describe_rows
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import some_rows, taken
from nearstat._selection.rows import held_apart
from nearstat._storage import Fields
from nearstat._types import Floats

_Model = TypeVar("_Model", bound="Smoother")


class Smoother(IndexedEstimator):
    _fields: ClassVar[Fields] = {"responses": "_y", "outputs": "_outputs"}
    _derived: ClassVar[tuple[str, ...]] = ("_responses",)
    _y: Floats
    copies: str
    window: int | None

    @public_call
    def fit(
        self: _Model,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> _Model:
        """Index X, of shape (n, d), with y, of shape (n,) or for a regressor (n, outputs)."""
        points = self._begin_fit(X)
        targets = self._read_targets(y, points.shape[0])
        self._outputs = output_names(y)
        index = self._index_of(points, sample_weight, groups, self.window)
        self._y = taken(targets, index.present).copy()
        self._notes = [describe_rows(index.n, index.weights, index.left_out)]
        self._tune(index)
        self._finish_fit(index)
        return self

    def _read_targets(self, y: Any, rows: int) -> Floats:
        raise NotImplementedError

    def _targets(self) -> Any:
        """What the rows are judged by: the responses, or the class numbers."""
        return self._y

    def _judged(self) -> Floats:
        """The responses on which settings are scored."""
        return self._y

    def _estimates_at(self, queries: Queries) -> Floats:
        raise NotImplementedError

    def _estimates(self, X: Any) -> Floats:
        return self._estimates_at(self._queries(X))

    def _compile(self, index: Index) -> None:
        self._responses = _core.Responses(
            index.tree, as_floats(self._y, "y"), index.row_weights, index.host
        )


class SmoothingRegressor(Regressor, Smoother):
    _fields: ClassVar[Fields] = {"flat": "_flat"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_targets(self, y: Any, rows: int) -> Floats:
        responses = as_responses(y, rows)
        self._flat = is_flat(y)
        return responses

    def _judged(self) -> Floats:
        return tamed(self._y)

    def predict(self, X: ArrayLike | None = None) -> Floats:
        """Estimate at each row of X, or at each training row left out if X is None."""
        return shaped_like_y(self._estimates(X), self._flat)


class SmoothingClassifier(Classifier, Smoother):
    _fields: ClassVar[Fields] = {"classes": "classes_"}

    def _read_targets(self, y: Any, rows: int) -> Floats:
        self.classes_, indicators = as_indicators(y, rows)
        return indicators

    def _targets(self) -> Any:
        return self._y.argmax(axis=1)[:, None]

    def predict_proba(self, X: ArrayLike | None = None) -> Floats:
        """Give each class's share of the weight, in the order of ``classes_``."""
        return self._probabilities(self._estimates(X))

    def _probabilities(self, estimates: Floats) -> Floats:
        return estimates

    def _left_out_votes(self) -> tuple[list[Floats], Floats | None]:
        index = held_apart(self._index, self._targets(), self.copies, self.window)[0]
        rows = some_rows(SOME_ROWS, index.n)
        table = self._probabilities(self._estimates_at(index.own_rows(rows)))
        return [(table * self._y[rows]).sum(axis=1)], taken(index.weights, rows)

    def predict(self, X: ArrayLike | None = None) -> Any:
        """Take the most probable class, or the first of those that tie."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]
