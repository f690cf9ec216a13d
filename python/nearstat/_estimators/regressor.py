"""Nearest neighbour regression."""

from typing import ClassVar, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._estimators.base import Regressor, shaped_like_y
from nearstat._estimators.weighted import RankEstimator
from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_floats, as_levels
from nearstat._inputs.calls import public_call
from nearstat._inputs.frames import column_names
from nearstat._inputs.memory import require_memory
from nearstat._inputs.names import require_same_columns
from nearstat._inputs.targets import as_responses, is_flat, output_names
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import taken
from nearstat._selection.risk import Regression
from nearstat._storage import Fields
from nearstat._types import Floats


class KNNRegressor(Regressor, RankEstimator):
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
    distance_weights : callable, optional
        Or by a function of the (m, k) distances, as scikit-learn's ``weights`` can be. k and the
        intervals are then those of uniform weights.
    ties : {"auto", "index", "average"}
        ``"index"`` ranks equally distant points by row. ``"average"`` shares the weight of their
        ranks among all of them, so that the order of the rows does not matter (§8.3). ``"auto"`` is
        the first, unless the order of tied rows says more about y than chance would.
    copies : {"auto", "merge", "keep"}
        ``"merge"`` leaves a row's copies out with it when k or an interval is chosen. ``"auto"``
        does so if rows repeat more than chance explains, and raises an error if it cannot tell.
    window : int, optional
        For a time series: the rows within this many positions of a row are left out with it. By
        default one is found for the choice of k and the intervals, if the noise is serial.
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    n_neighbors_ : int
    ties_ : str
    selection_ : KSelection or None
        The risks from which k was chosen, if it was.

    See Also
    --------
    TableRegressor : For columns in different units, labels, text and gaps.
    LocalLinearRegressor : Less bias on a slope or at an edge.

    References
    ----------
    Stone (1977). Consistent nonparametric regression. Annals of Statistics 5.

    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, chapters 8 to 14.

    Examples
    --------
    >>> from nearstat import KNNRegressor
    >>> KNNRegressor(2).fit([[0], [1], [3]], [5, 6, 7]).predict([[0.2], [2.5]])
    array([5.5, 6.5])
    """

    _fields: ClassVar[Fields] = {"responses": "_y", "flat": "_flat"}
    _derived = ("_responses",)
    _y: Floats

    @public_call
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
        responses = as_responses(y, points.shape[0])
        self._flat, self._outputs = is_flat(y), output_names(y)
        index = self._index_of(points, sample_weight, groups, self.window)
        self._y = taken(responses, index.present).copy()
        self._tune(index)
        self._finish_fit(index)
        return self

    @public_call
    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> "KNNRegressor":
        """Add rows, and keep k. The first call is `fit`."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        index = self._grown_index(X)
        require_same_columns(y, self._outputs if column_names(y) else None, "y")
        responses = as_responses(y, index.n - self._index.n)
        if responses.shape[1] != self._y.shape[1]:
            raise ValueError(f"y must have the same {self._y.shape[1]} outputs as in training.")
        self._take_over(index, _y=np.concatenate([self._y, responses]))
        return self

    def _tune(self, index: Index) -> None:
        self._settle_weights(index, self._y.T, lambda: Regression(self._y, tames=True))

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
        not include the bias, for which `predict_interval` allows.
        """
        queries = self._rank_queries(X)
        require_memory(self._index.count(queries), self._y.shape[1], 8, "Predict in parts.")
        if return_std:
            return self._with_error(queries)
        return shaped_like_y(
            self._index.answer(
                queries, lambda part: _core.regress(part, self._responses, self._rule_for(part))
            ),
            self._flat,
        )

    def predict_interval(
        self, X: ArrayLike | None = None, confidence: float = 0.95, *, target: str = "mean"
    ) -> tuple[Floats, Floats]:
        """Bound the regression function, or with ``target="response"`` a new response.

        The interval for the mean allows for the bias, and need not contain `predict`'s value. That
        for a response comes from leave-one-out residuals, scaled to the local noise. The first call
        takes a few searches of the training rows.

        Returns
        -------
        lower, upper : ndarray
        """
        lower, upper = self._bounds(
            X, confidence, as_choice(target, "target", ("mean", "response"))
        )
        return shaped_like_y(lower, self._flat), shaped_like_y(upper, self._flat)

    def predict_quantiles(self, X: ArrayLike | None, q: ArrayLike) -> Floats:
        """Give the least response at which the neighbours' weight reaches each share in q.

        Returns
        -------
        ndarray of shape (m, len(q)), or (m, len(q), outputs)
        """
        levels, queries = as_levels(q), self._rank_queries(X)
        require_memory(
            self._index.count(queries), len(levels) * self._y.shape[1], 8, "Predict in parts."
        )
        found = self._index.answer(
            queries,
            lambda part: _core.quantiles(
                part, self._responses, self._rule_for(part), levels.tolist()
            ),
        )
        return found[:, :, 0] if self._flat else found

    def _choices(self) -> list[str]:
        return [
            *super()._choices(),
            f"Each estimate is a mean of {self._describe_neighbours()} (Biau and Devroye, "
            "Definition 8.1).",
        ]

    def _targets(self) -> Floats:
        return self._y

    def _interval_responses(self) -> Floats:
        return as_floats(self._y, "y")

    def _with_error(self, queries: Queries) -> tuple[Floats, Floats]:
        if self._index.available(queries) < 2:
            raise ValueError("A standard error takes at least two neighbours. Fit on more rows.")
        estimates, errors, _ = self._index.answer(
            queries,
            lambda part: _core.regress_with_error(part, self._responses, self._rule_for(part)),
        )
        return shaped_like_y(estimates, self._flat), shaped_like_y(errors, self._flat)
