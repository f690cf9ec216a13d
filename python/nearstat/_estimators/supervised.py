"""Transformers that learn from a response: the columns' scales, and a subset of them."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from nearstat._estimators.base import Estimator
from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import require_finite
from nearstat._inputs.calls import public_call
from nearstat._inputs.frames import as_frame, dense, is_table
from nearstat._inputs.targets import as_indicators, as_responses, as_row_weights, holds_text
from nearstat._maps.standard import centres_and_spreads, standardised, tamed
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._selection.rows import left_out_with
from nearstat._selection.scales import learn_scales, sample_for_scales
from nearstat._selection.select_features import select_features
from nearstat._storage import Fields
from nearstat._types import Floats, MetricLike, WeightsLike

_EXPONENTS = {"euclidean": 2, "manhattan": 1}


class _Supervised(Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class LearnedScaler(OneToOneFeatureMixin, TransformerMixin, _Supervised):  # type: ignore[misc]
    """Multiplies each column by the scale under which neighbours predict y best.

    From standardised columns, it follows the gradient of a soft rule's leave-one-out risk, on at
    most 12,000 rows. The fewer the rows, the more the scales are drawn towards equal.

    Parameters
    ----------
    metric : {"euclidean", "manhattan"}
        That of the estimator that follows.
    loss : {"squared", "brier"}, optional
        By default text is labels, and numbers are responses. For numbered classes, pass
        ``"brier"``.
    copies, window, n_jobs
        As for `KNNRegressor`.

    Attributes
    ----------
    scale_ : ndarray of shape (d,)
        Each column's multiplier. It is zero for a constant column.
    feature_importances_ : ndarray of shape (d,)
        The scaled columns' spreads, as shares of their sum.

    See Also
    --------
    FeatureSelector : Keeps or drops each column.
    TableRegressor : Learns its scales, and reads raw tables.

    References
    ----------
    Goldberger, Roweis, Hinton and Salakhutdinov (2004). Neighbourhood components analysis. Advances
    in Neural Information Processing Systems 17.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import LearnedScaler
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> scales = LearnedScaler().fit(X, X[:, 1] ** 2).scale_
    >>> (scales / scales.max()).round(1)
    array([0.1, 1. , 0.1])
    """

    _fields: ClassVar[Fields] = {"scales": "scale_", "importances": "feature_importances_"}

    def __init__(
        self,
        *,
        metric: str = "euclidean",
        loss: str | None = None,
        copies: str = "auto",
        window: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.metric = metric
        self.loss = loss
        self.copies = copies
        self.window = window
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scale_")

    @public_call
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "LearnedScaler":
        """Learn the scales of X, of shape (n, d), for predicting y."""
        self.__dict__.pop("scale_", None)
        points, host = require_finite(self._read(X, "X", reset=True), "X"), Host(self.n_jobs)
        n, p = len(points), _EXPONENTS[as_choice(self.metric, "metric", _EXPONENTS)]
        loss = self.loss or ("brier" if holds_text(y) else "squared")
        labels = as_choice(loss, "loss", ("squared", "brier")) == "brier"
        targets = as_indicators(y, n)[1] if labels else as_responses(y, n)
        weights = as_row_weights(sample_weight, n)
        present = np.arange(n) if weights is None else np.flatnonzero(weights)
        rows, left_out = sample_for_scales(LeftOut.parse(groups, self.window, n), present)
        centres, spreads = centres_and_spreads(points if weights is None else points[present])
        sample = standardised(points[rows], centres, spreads)
        responses = targets[rows] if labels else standardised(tamed(targets[rows]))
        judged = targets[rows].argmax(axis=1)[:, None] if labels else targets[rows]
        # The sample is in random order unless a window is given, so none can be found.
        masses = None if weights is None else weights[rows]
        left_out, self._notes = left_out_with(
            left_out, points[rows], judged, masses, self.copies, 0, host
        )
        scales = learn_scales(sample, responses, masses, left_out, p, host) * (spreads < np.inf)
        self.feature_importances_ = scales / (scales.sum() or 1)
        self.scale_ = scales / spreads
        return self

    def _choices(self) -> list[str]:
        return [
            "The columns' scales minimise the leave-one-out risk of a soft rule (Biau and "
            "Devroye, Remark 8.2). Their shares are "
            f"{np.array2string(self.feature_importances_, precision=2, threshold=20)}."
        ]

    def transform(self, X: ArrayLike) -> Floats:
        """Scale the columns of X."""
        return np.asarray(require_finite(self._read(X, "X", reset=False), "X") * self.scale_)


class FeatureSelector(SelectorMixin, _Supervised):  # type: ignore[misc]
    """`select_features` as a scikit-learn selector, with its parameters.

    Columns are compared in the units in which they come, so put a scaler first.

    Attributes
    ----------
    selection_ : FeatureSelection

    See Also
    --------
    select_features : The same as a function.
    LearnedScaler : Weighs the columns, and drops none.

    References
    ----------
    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, §16.4.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import FeatureSelector
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> FeatureSelector().fit(X, X[:, 1] ** 2).get_support()
    array([False,  True, False])
    """

    _fields: ClassVar[Fields] = {"selection": "selection_"}

    def __init__(
        self,
        size: int | None = None,
        *,
        search: str = "auto",
        loss: str | None = None,
        weights: WeightsLike = "uniform",
        ties: str = "auto",
        copies: str = "auto",
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.search = search
        self.loss = loss
        self.weights = weights
        self.ties = ties
        self.copies = copies
        self.window = window
        self.metric = metric
        self.p = p
        self.n_jobs = n_jobs

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "selection_")

    @public_call
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "FeatureSelector":
        """Choose the columns of X that predict y best."""
        self.__dict__.pop("selection_", None)
        points = self._read(X, "X", reset=True)
        options = {name: getattr(self, name) for name in self._parameters()}
        self.selection_ = select_features(
            X if self._columns else points, y, sample_weight=sample_weight, groups=groups, **options
        )
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Keep the chosen columns of X."""
        if not is_table(X, as_frame(X)):
            return super().transform(dense(X, "X") if as_frame(X) is not None else X)
        return self._read(X, "X", reset=False)[:, self.get_support()]

    def _choices(self) -> list[str]:
        return [*self.selection_.notes, *self.selection_._summary()]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selection_.features)
