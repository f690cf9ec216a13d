"""Nearest neighbour regression."""

from typing import ClassVar, Literal, overload

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit
from sklearn.base import RegressorMixin

from nearstat import _core
from nearstat._estimators.base import RankEstimator, shaped_like_y
from nearstat._inputs.arguments import tail_probability
from nearstat._inputs.arrays import as_floats
from nearstat._inputs.memory import require_memory
from nearstat._inputs.targets import as_responses, is_flat, output_names
from nearstat._search.index import Index, Queries, taken
from nearstat._selection.risk import Regression
from nearstat._storage import Fields
from nearstat._types import Floats
from nearstat.weights._rules import Weighting

# Debiasing fewer neighbours than this gives an interval too wide to be of use.
_LEAST_INTERVAL_K = 8


class KNNRegressor(RegressorMixin, RankEstimator):  # type: ignore[misc]
    """The estimate Σ v_i Y_(i)(x), over the responses of x's neighbours in rank order.

    See Biau and Devroye, Definition 8.1, and Wei and Su. In every method, ``X=None`` stands for the
    training rows, each left out of its own neighbours.

    Parameters
    ----------
    n_neighbors : int or "auto"
        ``"auto"`` chooses k by `select_k`.
    weights : str, array_like or callable
        ``"uniform"``, ``"triangular"``, ``"quadratic"``, ``"optimal"`` or ``"debiased"``, from
        `nearstat.weights`; a function ``(k, d) -> vector``; a vector that sums to one, whose length
        then overrides ``n_neighbors``; or ``"distance"``, for inverse distances, where points at
        distance zero take all the weight.
    kernel : {"epanechnikov", "tricube"} or callable, optional
        Weights by K(distance / k-th distance) instead (§14.4). Where all of these are zero, the k
        nearest count equally.
    ties : {"index", "average"}
        ``"index"`` ranks equally distant points by row. ``"average"`` shares the weight of their
        ranks among all of them, so that the order of the rows does not matter (§8.3).
    window : int
        For a time series: the rows within this many positions of a row are left out with it.
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    n_neighbors_ : int
    selection_ : KSelection or None
        The risks from which k was chosen, if it was.

    Examples
    --------
    >>> from nearstat import KNNRegressor
    >>> KNNRegressor(2).fit([[0], [1], [3]], [5, 6, 7]).predict([[0.2], [2.5]])
    array([5.5, 6.5])
    """

    _fields: ClassVar[Fields] = {"responses": "_y", "flat": "_flat"}
    _derived = ("_responses",)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "KNNRegressor":
        """Index X, of shape (n, d), with y, of shape (n,) or (n, outputs).

        ``sample_weight`` and ``groups`` are as for `select_k`.
        """
        points = self._begin_fit(X)
        responses = as_responses(y, len(points))
        self._flat, self._outputs = is_flat(y), output_names(y)
        index = self._index_of(points, sample_weight, groups, self.window)
        self._y = taken(responses, index.present).copy()
        self._settle_weights(index, lambda: Regression(self._y))
        self._finish_fit(index)
        return self

    def _compile(self, index: Index) -> None:
        super()._compile(index)
        self._responses = _core.Responses(
            index.tree, as_floats(self._y, "y"), index.row_weights, index.host
        )

    @overload
    def predict(self, X: ArrayLike | None = None, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: ArrayLike | None, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: ArrayLike | None = None, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """Estimate the regression function at each row of X.

        With ``return_std``, also return the standard error s(x) √Σv² (Theorem 14.2), where s(x) is
        the standard deviation of the k nearest responses, or of the two nearest if k is 1. It does
        not include the bias, which `predict_interval` removes.
        """
        queries = self._rank_queries(X)
        require_memory(self._index.count(queries), self._y.shape[1], 8, "Predict in parts.")
        if return_std:
            return self._with_error(queries, self._rule)
        return shaped_like_y(
            self._index.answer(
                queries, lambda part: _core.regress(part, self._responses, self._rule)
            ),
            self._flat,
        )

    def predict_interval(
        self, X: ArrayLike | None = None, confidence: float = 0.95
    ) -> tuple[Floats, Floats]:
        """Bound the regression function, not a new response, at each row of X.

        At a well-chosen k the bias is as large as the standard error. So the interval is centred on
        the estimate with `debiased` weights over the same k neighbours, or at least 8, and need
        not contain `predict`'s value.

        Returns
        -------
        lower, upper : ndarray
        """
        tail = tail_probability(confidence)
        queries = self._rank_queries(X)
        available = self._index.available(queries)
        k = max(self.n_neighbors_, min(_LEAST_INTERVAL_K, available), 2)
        rule = Weighting("debiased", None, self._weighting[2], self._index.dimension).rule(k)
        centre, error = self._with_error(queries, rule)
        reach = -np.float64(stdtrit(k - 1, tail)) * error
        return centre - reach, centre + reach

    def _with_error(self, queries: Queries, rule: _core.WeightRule) -> tuple[Floats, Floats]:
        if self._index.available(queries) < 2:
            raise ValueError("A standard error takes at least two neighbours. Fit on more rows.")
        estimates, errors = self._index.answer(
            queries, lambda part: _core.regress_with_error(part, self._responses, rule)
        )
        return shaped_like_y(estimates, self._flat), shaped_like_y(errors, self._flat)
