"""Nearest neighbour classification."""

from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from nearstat import _core
from nearstat._estimators.base import RankEstimator
from nearstat._inputs.memory import require_memory
from nearstat._inputs.targets import as_classes, output_names, side_by_side
from nearstat._search.index import Index
from nearstat._selection.risk import Classification
from nearstat._storage import Fields
from nearstat._types import Floats


class KNNClassifier(ClassifierMixin, RankEstimator):  # type: ignore[misc]
    """The class with the most weight among the neighbours (Biau and Devroye, §17.4).

    A tied vote goes to the first class in ``classes_``. The parameters are those of `KNNRegressor`,
    and ``n_neighbors="auto"`` minimises the leave-one-out error rate.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
        Sorted.
    n_neighbors_ : int
    selection_ : KSelection or None

    Examples
    --------
    >>> from nearstat import KNNClassifier
    >>> model = KNNClassifier(3).fit([[0], [1], [2], [9]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [8]]).tolist()
    ['low', 'high']
    """

    _fields: ClassVar[Fields] = {"codes": "_codes", "classes": "classes_"}
    _derived = ("_labels",)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> "KNNClassifier":
        """Index X, of shape (n, d), with labels y, of shape (n,) or (n, outputs)."""
        points = self._begin_fit(X)
        classes, self._codes = as_classes(y, len(points))
        self.classes_ = classes[0] if len(classes) == 1 else classes
        self._outputs = output_names(y)
        index = self._index_of(points)
        self._settle_weights(index, lambda: Classification(classes, self._codes))
        self._finish_fit(index)
        return self

    def _class_lists(self) -> list[NDArray[Any]]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _compile(self, index: Index) -> None:
        super()._compile(index)
        self._labels = Classification(self._class_lists(), self._codes).compiled(index)

    def predict(self, Q: ArrayLike | None = None) -> NDArray[Any]:
        """Classify each row of Q, or each training row left out if Q is None."""
        queries = self._rank_queries(Q)
        columns = [
            classes[_core.classify(queries, labels, self._rule, False)[0]]
            for classes, labels in zip(self._class_lists(), self._labels, strict=True)
        ]
        return columns[0] if len(columns) == 1 else side_by_side(columns)

    def predict_proba(self, Q: ArrayLike | None = None) -> Floats | list[Floats]:
        """Give each class's share of the weight, in the order of ``classes_``.

        A class that negative weights leave below zero gets zero, and the rest are rescaled.

        Returns
        -------
        ndarray of shape (m, classes), or a list of them for several outputs
        """
        queries = self._rank_queries(Q)
        width = sum(map(len, self._class_lists()))
        require_memory(self._index.count(queries), width, 8, "Predict in parts.")
        shares = [_core.classify(queries, labels, self._rule, True)[1] for labels in self._labels]
        return shares[0] if len(shares) == 1 else shares
