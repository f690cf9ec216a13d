"""Local linear regression and classification."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from nearstat import _core
from nearstat._estimators.base import NeighbourEstimator, shaped_like_y
from nearstat._estimators.smoothers import Smoother, SmoothingClassifier, SmoothingRegressor
from nearstat._inputs.arguments import as_choice, is_auto, tail_probability
from nearstat._inputs.memory import require_memory
from nearstat._rows.copies import as_copies
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import fixed_rows, taken
from nearstat._selection.local import choose_local_fit, residual_multiple
from nearstat._selection.rows import held_apart
from nearstat._selection.ties import settled_ties
from nearstat._storage import Fields
from nearstat._types import Floats, Integers, MetricLike, PeriodLike


class _LocalLinear(Smoother, NeighbourEstimator):
    _fields: ClassVar[Fields] = {
        "k": "n_neighbors_",
        "ridge": "ridge_",
        "ties": "ties_",
        "copies": "_copies",
    }
    _adjustable = ("n_neighbors", "ridge", "ties", "copies")

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        ridge: float | str = "auto",
        ties: str = "auto",
        copies: str = "auto",
        window: int | None = None,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.ridge = ridge
        self.ties = ties
        self.copies = copies
        self.window = window
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def _tune(self, index: Index) -> None:
        ridge: Any = None if is_auto(self.ridge) else self.ridge
        if ridge is not None and not (isinstance(ridge, Real) and float(ridge) >= 0):
            raise ValueError(f"ridge must be 'auto' or a number of 0 or more, not {ridge!r}.")
        self.ties_ = settled_ties(self.ties, index, self._y.T)
        self._copies = as_copies(self.copies)
        given = self.n_neighbors
        k = None if is_auto(given) else index.check_k(given, False, "n_neighbors")
        if index.n > 1 and (k is None or ridge is None):
            index.check_k(1, True, "n_neighbors")
        if k is None or ridge is None:
            index, _, self._notes = held_apart(index, self._targets(), self._copies, self.window)
        self.n_neighbors_, self.ridge_ = choose_local_fit(
            index,
            self._judged(),
            k,
            None if ridge is None else float(ridge),
            self.ties_ == "average",
        )

    def _choices(self) -> list[str]:
        return [
            f"A plane is fitted to the {self.n_neighbors_:,} nearest rows (Stone, 1977), with the "
            f"ridge {self.ridge_:g} and ties by {self.ties_}. What was 'auto' has the least "
            "leave-one-out risk (n_neighbors=, ridge= and ties= override this)."
        ]

    def _estimates_at(self, queries: Queries) -> Floats:
        k = self._index.check_k(self.n_neighbors_, queries.points is None, "n_neighbors")
        ridge = self.ridge_
        require_memory(self._index.count(queries), self._y.shape[1], 8, "Predict in parts.")
        average = self.ties_ == "average"
        return self._index.answer(
            queries,
            lambda part: _core.local_estimates(part, self._responses, [k], [ridge], average),
        )[:, 0, 0]

    def _details(self, queries: Queries, k: int, gradients: bool = False) -> tuple[Floats, ...]:
        """Estimates, the noise about each plane, standard errors, and gradients."""
        return _core.local_details(
            queries, self._responses, k, self.ridge_, self.ties_ == "average", gradients
        )


class LocalLinearRegressor(SmoothingRegressor, _LocalLinear):
    """A plane fitted to each query's neighbours, which cancels the bias of their mean.

    The weights are tricubes that reach 1.05 times the k-th distance. The estimate is clipped to the
    range of the neighbours' responses. See Stone (1977), and Biau and Devroye, chapter 14.

    Parameters
    ----------
    n_neighbors : int or "auto"
    ridge : float or "auto"
        The slopes' penalty, in units of the columns' mean local variance. ``inf`` gives the
        weighted mean. What is ``"auto"`` is chosen by leave-one-out, on at most 1,500 rows.
    ties, copies, window, metric, p, period, n_jobs
        As for `KNNRegressor`. Of over max(k, 1024) averaged ties, that many stand for all.

    Attributes
    ----------
    n_neighbors_ : int
    ridge_ : float
    ties_ : str

    See Also
    --------
    KNNRegressor : The neighbours' mean.

    References
    ----------
    Stone (1977). Consistent nonparametric regression. Annals of Statistics 5.

    Examples
    --------
    >>> from nearstat import LocalLinearRegressor
    >>> model = LocalLinearRegressor(3, ridge=0).fit([[0], [1], [4]], [1, 3, 9])
    >>> model.predict([[2]]).round(6), model.predict_gradient([[2]]).round(6)
    (array([5.]), array([[2.]]))
    """

    def predict_gradient(self, X: ArrayLike | None = None) -> Floats:
        """Give the planes' slopes, which the ridge shrinks. They need a norm for the metric.

        Returns
        -------
        ndarray of shape (m, d), or (m, outputs, d)
        """
        queries, space = self._rank_queries(X), self._index.space
        if space.kind != "norm":
            raise ValueError("A gradient needs a norm for the metric, not a distance on a sphere.")
        width = self._y.shape[1] * (self._index.d + 3)
        require_memory(self._index.count(queries), width, 8, "Predict in parts.")
        slopes = self._index.answer(
            queries, lambda part: self._details(part, self.n_neighbors_, True)[3]
        )
        if space.matrix is not None:
            slopes = slopes @ space.matrix
        return shaped_like_y(slopes if space.scales is None else slopes * space.scales, self._flat)

    def predict_interval(
        self, X: ArrayLike | None = None, confidence: float = 0.95, *, target: str = "mean"
    ) -> tuple[Floats, Floats]:
        """Bound the regression function, or with ``target="response"`` a new response.

        Returns
        -------
        lower, upper : ndarray
        """
        tail = tail_probability(confidence)
        as_choice(target, "target", ("mean", "response"))
        queries, index, k = self._rank_queries(X), self._index, self.n_neighbors_
        centres, noises, errors = index.answer(queries, lambda part: self._details(part, k)[:3])
        rows = fixed_rows(3 * FEW_ROWS, index.n)
        fits, own_noises, _ = self._left_out(rows)
        residuals, weights = taken(self._y, rows) - fits, taken(index.weights, rows)
        floor, multiple = residual_multiple(residuals, own_noises, weights, confidence)
        reach = multiple * (noises + floor)
        if target == "mean":
            # The spread about a plane understates the noise, by the share of it that was fitted.
            sizes = np.average(np.abs([residuals / floor, own_noises / floor]) ** 2, 1, weights)
            unfitted = np.sqrt(sizes[0] / np.maximum(sizes[1], sizes[0] / index.n + 1e-300))
            levers = np.divide(errors, noises, out=np.ones_like(errors), where=noises > 0)
            # At the best k, a plane's squared bias is about d/4 times its variance, and a k that
            # was chosen from the data adds about as much as the variance again.
            allowance = math.sqrt(2 + index.dimension / 4)
            spread = np.maximum(errors * unfitted, floor * levers)
            reach = np.minimum(reach, -ndtri(tail) * allowance * spread)
        least = np.where(self._y.min(axis=0) >= 0, 0, -np.inf)
        lower = np.maximum(centres - reach, least)
        return shaped_like_y(lower, self._flat), shaped_like_y(centres + reach, self._flat)

    def _left_out(self, rows: Integers | None) -> tuple[Floats, ...]:
        scored = held_apart(self._index, self._y, self._copies, self.window)[0]
        if scored.most_k < 2:
            raise ValueError("An interval takes at least two neighbours. Fit on more rows.")
        return self._details(scored.own_rows(rows), min(self.n_neighbors_, scored.most_k))[:3]


class LocalLinearClassifier(SmoothingClassifier, _LocalLinear):
    """`LocalLinearRegressor` on the classes' indicators, with the same parameters.

    k and the ridge minimise the leave-one-out squared error of the indicators. The estimates are
    rescaled to sum to one, and half a row's worth of the priors keeps them from zero.

    Attributes
    ----------
    classes_ : ndarray
    n_neighbors_ : int
    ridge_ : float
    ties_ : str

    See Also
    --------
    KNNClassifier : A plain vote.

    References
    ----------
    Stone (1977). Consistent nonparametric regression. Annals of Statistics 5.

    Examples
    --------
    >>> from nearstat import LocalLinearClassifier
    >>> model = LocalLinearClassifier(4).fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> model.predict([[3], [6]]).tolist()
    ['a', 'b']
    """

    def _probabilities(self, estimates: Floats) -> Floats:
        priors = np.average(self._y, 0, self._index.weights)
        shares = estimates + priors / (2 * self.n_neighbors_)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))
