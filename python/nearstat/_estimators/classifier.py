"""Nearest neighbour classification."""

from typing import Any, ClassVar

from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from nearstat import _core
from nearstat._estimators.base import RankEstimator
from nearstat._inputs.memory import require_memory
from nearstat._inputs.targets import (
    as_classes,
    as_row_weights,
    output_names,
    side_by_side,
    with_class_weights,
)
from nearstat._search.index import Index, Queries, taken
from nearstat._selection.risk import Classification
from nearstat._storage import Fields
from nearstat._types import (
    ClassWeightLike,
    Floats,
    KernelLike,
    MetricLike,
    PeriodLike,
    WeightsLike,
)


class KNNClassifier(ClassifierMixin, RankEstimator):  # type: ignore[misc]
    """The class with the most weight among the neighbours (Biau and Devroye, §17.4).

    A tied vote goes to the first class in ``classes_``. The other parameters are those of
    `KNNRegressor`, and ``n_neighbors="auto"`` minimises the leave-one-out error rate.

    Parameters
    ----------
    class_weight : "balanced" or dict, optional
        It multiplies the weights of each class's rows. ``"balanced"`` gives all classes the same
        total. With several outputs, pass a list of dicts.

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

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: WeightsLike = "uniform",
        kernel: KernelLike = None,
        ties: str = "index",
        class_weight: ClassWeightLike = None,
        window: int = 0,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            kernel=kernel,
            ties=ties,
            window=window,
            metric=metric,
            p=p,
            period=period,
            n_jobs=n_jobs,
        )
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "KNNClassifier":
        """Index X, of shape (n, d), with labels y, of shape (n,) or (n, outputs)."""
        points = self._begin_fit(X)
        classes, codes = as_classes(y, len(points))
        self.classes_ = classes[0] if len(classes) == 1 else classes
        self._outputs = output_names(y)
        weights = with_class_weights(
            as_row_weights(sample_weight, len(points)), self.class_weight, classes, codes
        )
        index = self._index_of(points, weights, groups, self.window)
        self._codes = [taken(column, index.present) for column in codes]
        self._settle_weights(index, lambda: Classification(classes, self._codes))
        self._finish_fit(index)
        return self

    def _class_lists(self) -> list[NDArray[Any]]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _compile(self, index: Index) -> None:
        super()._compile(index)
        self._labels = Classification(self._class_lists(), self._codes).compiled(index)

    def _vote(self, queries: Queries, labels: _core.Labels, shares: bool) -> NDArray[Any]:
        return self._index.answer(
            queries, lambda part: _core.classify(part, labels, self._rule, shares)[shares]
        )

    def predict(self, X: ArrayLike | None = None) -> NDArray[Any]:
        """Classify each row of X, or each training row left out if X is None."""
        queries = self._rank_queries(X)
        columns = [
            classes[self._vote(queries, labels, False)]
            for classes, labels in zip(self._class_lists(), self._labels, strict=True)
        ]
        return columns[0] if len(columns) == 1 else side_by_side(columns)

    def predict_proba(self, X: ArrayLike | None = None) -> Floats | list[Floats]:
        """Give each class's share of the weight, in the order of ``classes_``.

        A class that negative weights leave below zero gets zero, and the rest are rescaled.

        Returns
        -------
        ndarray of shape (m, classes), or a list of them for several outputs
        """
        queries = self._rank_queries(X)
        width = sum(map(len, self._class_lists()))
        require_memory(self._index.count(queries), width, 8, "Predict in parts.")
        shares = [self._vote(queries, labels, True) for labels in self._labels]
        return shares[0] if len(shares) == 1 else shares
