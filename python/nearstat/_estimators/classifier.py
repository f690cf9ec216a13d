"""Nearest neighbour classification."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearstat import _core
from nearstat._estimators.base import Classifier
from nearstat._estimators.weighted import RankEstimator
from nearstat._inputs.arguments import as_not_negative, is_auto
from nearstat._inputs.calls import public_call
from nearstat._inputs.labels import positions_in
from nearstat._inputs.memory import require_memory
from nearstat._inputs.targets import (
    as_classes,
    as_label_columns,
    as_row_weights,
    output_names,
    side_by_side,
    with_class_weights,
    with_new_classes,
)
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import some_rows, taken
from nearstat._selection.calibration import choose_votes, class_priors, log_probabilities
from nearstat._selection.risk import Classification
from nearstat._selection.rows import held_apart
from nearstat._storage import Fields
from nearstat._types import (
    ClassWeightLike,
    DistanceWeightsLike,
    Floats,
    KernelLike,
    MetricLike,
    PeriodLike,
    WeightsLike,
)
from nearstat.weights._rules import Weighting

# The most entries in the table of votes from which prediction sets are calibrated.
_MOST_VOTES = 2**25


class KNNClassifier(Classifier, RankEstimator):
    """The class with the most weight among the neighbours (Biau and Devroye, §17.4).

    A tied vote goes to the first class in ``classes_``. The other parameters are those of
    `KNNRegressor`, and ``n_neighbors="auto"`` minimises the leave-one-out Brier score.
    The votes are then calibrated, which corrects for classes that differ in spread, and k is
    changed if calibrated votes gain by it. A given k gives the plain vote.

    Parameters
    ----------
    smoothing : float or "auto"
        This many rows' worth of the classes' priors join each vote. ``"auto"`` is 0 if k or the
        weights are given, and is otherwise chosen by the leave-one-out log-loss. A number
        also switches the calibration off.
    class_weight : "balanced" or dict, optional
        It multiplies the weights of each class's rows. ``"balanced"`` gives all classes the same
        total. With several outputs, pass a list of dicts.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several outputs
        Sorted.
    n_neighbors_ : int
    smoothing_ : float
    ties_ : str
    selection_ : KSelection or None

    See Also
    --------
    TableClassifier : For columns in different units, labels, text and gaps.
    bayes_error : How low the error can go.

    References
    ----------
    Cover and Hart (1967). Nearest neighbor pattern classification. IEEE Transactions on Information
    Theory 13.

    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, chapters 17 to 19.

    Examples
    --------
    >>> from nearstat import KNNClassifier
    >>> model = KNNClassifier(3).fit([[0], [1], [2], [9]], ["low", "low", "high", "high"])
    >>> model.predict([[0.5], [8]]).tolist()
    ['low', 'high']
    """

    _fields: ClassVar[Fields] = {
        "codes": "_codes",
        "classes": "classes_",
        "smoothing": "smoothing_",
        "calibrations": "_calibrations",
    }
    _derived = ("_labels", "_smoothings")

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: WeightsLike = "uniform",
        kernel: KernelLike = None,
        distance_weights: DistanceWeightsLike = None,
        ties: str = "auto",
        copies: str = "auto",
        smoothing: float | str = "auto",
        class_weight: ClassWeightLike = None,
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            kernel=kernel,
            distance_weights=distance_weights,
            ties=ties,
            copies=copies,
            window=window,
            metric=metric,
            p=p,
            period=period,
            n_jobs=n_jobs,
        )
        self.smoothing = smoothing
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @public_call
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "KNNClassifier":
        """Index X, of shape (n, d), with labels y, of shape (n,) or (n, outputs)."""
        points = self._begin_fit(X)
        classes, codes = as_classes(y, points.shape[0])
        self.classes_ = classes[0] if len(classes) == 1 else classes
        self._outputs = output_names(y)
        weights = with_class_weights(
            as_row_weights(sample_weight, points.shape[0]), self.class_weight, classes, codes
        )
        index = self._index_of(points, weights, groups, self.window)
        self._codes = [taken(column, index.present) for column in codes]
        self._tune(index)
        self._finish_fit(index)
        return self

    @public_call
    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: Any = None) -> "KNNClassifier":
        """Add rows, and keep k. The first call is `fit`.

        New classes may come at any time. ``classes`` can list some before any row has them.
        """
        if not self.__sklearn_is_fitted__():
            self.fit(X, y)
            index, columns = self._index, [known[:0] for known in self._class_lists()]
        else:
            index = self._grown_index(X)
            columns = as_label_columns(y, index.n - self._index.n)
        before = self._class_lists()
        if len(columns) != len(before):
            raise ValueError(f"y must have the same {len(before)} outputs as in training.")
        announced = (
            [None] * len(before) if classes is None else [classes] if len(before) == 1 else classes
        )
        lists, codes = [], []
        for known, own, labels, more in zip(before, self._codes, columns, announced, strict=True):
            grown = with_new_classes(
                with_new_classes(known, labels), known if more is None else np.asarray(more)
            )
            lists.append(grown)
            codes.append(
                np.concatenate([positions_in(grown, known)[own], positions_in(grown, labels)])
            )
        is_same = list(map(len, lists)) == list(map(len, before))
        self._take_over(
            index,
            classes_=lists[0] if len(lists) == 1 else lists,
            _codes=codes,
            _calibrations=self._calibrations if is_same else None,  # They knew no new class.
        )
        return self

    def _tune(self, index: Index) -> None:
        stated = None if is_auto(self.smoothing) else as_not_negative(self.smoothing, "smoothing")
        scorer = self._settle_weights(
            index, self._codes, lambda: Classification(self._class_lists(), self._codes, "brier")
        )
        self.smoothing_, self._calibrations = stated or 0.0, None
        if stated is None and scorer and self.selection_ and self.distance_weights is None:
            weighting = Weighting(self.weights, self.kernel, self._weighting[2], index.dimension)
            self.selection_, votes = choose_votes(
                scorer, weighting, self.selection_, self._priors(index)
            )
            self.smoothing_, self._calibrations = votes.smoothing, votes.calibrations
            self._use(weighting, self.selection_.k)

    def _choices(self) -> list[str]:
        lines = [
            f"Each class is voted on by {self._describe_neighbours()} (Biau and Devroye, §17.4)."
        ]
        if self.smoothing_:
            calibrated = ", and was calibrated on the rows left out" * (
                self._calibrations is not None
            )
            lines.append(
                f"The vote has {self.smoothing_:g} rows' worth of the priors{calibrated} "
                "(smoothing= overrides this)."
            )
        return [*super()._choices(), *lines]

    def _class_lists(self) -> list[NDArray[Any]]:
        return self.classes_ if isinstance(self.classes_, list) else [self.classes_]

    def _priors(self, index: Index) -> list[Floats]:
        return [
            class_priors(codes, len(classes), index.weights)
            for codes, classes in zip(self._codes, self._class_lists(), strict=True)
        ]

    def _compile(self, index: Index) -> None:
        super()._compile(index)
        self._labels = Classification(self._class_lists(), self._codes).compiled(index)
        share = self.smoothing_ / (self.smoothing_ + self.n_neighbors_)
        priors = self._priors(index) if share else [np.empty(0)] * len(self._codes)
        self._smoothings = [_core.Smoothing(shares.tolist(), share) for shares in priors]

    def _votes(self, queries: Queries, shares: bool) -> list[NDArray[Any]]:
        """For each output, the winners' numbers or the probabilities."""

        def vote(labels: _core.Labels, smoothing: _core.Smoothing, shares: bool) -> NDArray[Any]:
            return self._index.answer(
                queries,
                lambda part: _core.classify(part, labels, self._rule_for(part), smoothing, shares)[
                    shares
                ],
            )

        if self._calibrations is None:
            return [
                vote(*pair, shares) for pair in zip(self._labels, self._smoothings, strict=True)
            ]
        outputs = zip(self._labels, self._smoothings, self._calibrations, strict=True)
        tables = [
            np.exp(log_probabilities(vote(labels, smoothing, True), own))
            for labels, smoothing, own in outputs
        ]
        return tables if shares else [table.argmax(axis=1) for table in tables]

    def predict(self, X: ArrayLike | None = None) -> NDArray[Any]:
        """Classify each row of X, or each training row left out if X is None."""
        queries = self._rank_queries(X)
        columns = [
            classes[winners]
            for classes, winners in zip(
                self._class_lists(), self._votes(queries, False), strict=True
            )
        ]
        return columns[0] if len(columns) == 1 else side_by_side(columns)

    def predict_proba(self, X: ArrayLike | None = None) -> Floats | list[Floats]:
        """Give each class's smoothed share of the weight, in the order of ``classes_``.

        A class that negative weights leave below zero gets zero, and the rest are rescaled.

        Returns
        -------
        ndarray of shape (m, classes), or a list of them for several outputs
        """
        queries = self._rank_queries(X)
        width = sum(map(len, self._class_lists()))
        require_memory(self._index.count(queries), width, 8, "Predict in parts.")
        shares = self._votes(queries, True)
        return shares[0] if len(shares) == 1 else shares

    def predict_proba_interval(self, X: ArrayLike | None = None, confidence: float = 0.95) -> Any:
        """Bound each class's probability, as `KNNRegressor.predict_interval` bounds a mean.

        Returns
        -------
        lower, upper : ndarray of shape (m, classes), or lists of them for several outputs
            They contain `predict_proba`'s value.
        """
        estimates = np.hstack(self._votes(self._rank_queries(X), True))
        lower, upper = self._bounds(X, confidence, "mean")
        ends = np.cumsum([len(classes) for classes in self._class_lists()])[:-1]
        tables = [
            np.hsplit(table, ends)
            for table in (np.minimum(lower, estimates), np.maximum(upper, estimates))
        ]
        return tuple(parts if len(ends) else parts[0] for parts in tables)

    def _left_out_votes(self) -> tuple[list[Floats], Floats | None]:
        index = held_apart(self._index, self._targets(), self._copies, self.window)[0]
        index = index if index.most_k >= self.n_neighbors_ else self._index
        index.check_k(self.n_neighbors_, True, "n_neighbors")
        rows = some_rows(min(SOME_ROWS, _MOST_VOTES // sum(map(len, self._class_lists()))), index.n)
        tables = zip(self._votes(index.own_rows(rows), True), self._codes, strict=True)
        own = [table[np.arange(len(rows)), codes[rows]] for table, codes in tables]
        return own, taken(index.weights, rows)

    def _targets(self) -> NDArray[Any]:
        return np.column_stack(self._codes)

    def _interval_responses(self) -> Floats:
        sizes = list(map(len, self._class_lists()))
        require_memory(
            self._index.n,
            sum(sizes),
            48,
            "Bound a few classes, by KNNRegressor on their indicators.",
        )
        return np.hstack(
            [
                1.0 * (codes[:, None] == np.arange(size))
                for codes, size in zip(self._codes, sizes, strict=True)
            ]
        )
