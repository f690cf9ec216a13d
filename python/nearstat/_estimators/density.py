"""Nearest neighbour density estimates."""

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, digamma, factorial, polygamma

from nearstat import _core
from nearstat._estimators.base import IndexedEstimator
from nearstat._inputs.arguments import as_choice, as_count, as_k, is_auto, tail_probability
from nearstat._inputs.arrays import require_finite
from nearstat._samples.rounding import Spread, noise_source
from nearstat._search.index import Index, Queries, fixed_rows
from nearstat._search.runtime import Host
from nearstat._storage import Fields
from nearstat._types import Floats, Integers, MetricLike, PeriodLike, Seed, WeightsLike
from nearstat.weights._moments import least_norm_weights
from nearstat.weights._rules import is_vector, rank_weights

_LAST_RANK = "(bias_order + 1) * n_neighbors"


class KNNDensity(IndexedEstimator):
    """The density estimate f_k(x) = k / (n V R_k(x)^d), and its refinements.

    R_k(x) is the distance to the k-th nearest row, and V the volume of the metric's unit ball (Biau
    and Devroye, Definition 3.1). In every method, ``X=None`` stands for the training rows, each
    left out, with n − 1 for n.

    The estimate does not integrate to one (Proposition 3.1), so likelihood cannot choose k, and
    there is no ``score`` for a grid search to maximise.

    Parameters
    ----------
    n_neighbors : int or "auto"
        ``"auto"`` minimises an estimate of the mean squared error of log f_k at the sample points.
    weights : str, array_like or callable, optional
        A probability vector v over the ranks, given as for `KNNRegressor`. The estimate is then
        (Σ v_j f_j^power)^(1/power) (§5.1).
    power : float
        0 gives the geometric mean.
    bias_order : int
        L > 0 cancels L terms of the bias, using the ranks k, 2k, ..., (L + 1)k. Where the result is
        not positive, f_k stands (Remark 6.3).
    bias_method : {"linear", "nonlinear"}
        A power mean of those ranks' estimates (§6.3 to 6.5), or the leading term of a series fitted
        to their balls' masses (§6.6).
    resolution, random_state
        As for `entropy`. With ``resolution=0``, the density at a repeated row can be infinite.
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    n_neighbors_ : int
    resolution_ : ndarray of shape (d,)
        The rounding step of each column, or 0.

    Examples
    --------
    >>> from nearstat import KNNDensity
    >>> KNNDensity(2).fit([[0], [1], [3], [7]]).density([[2]])
    array([0.25])
    """

    _fields: ClassVar[Fields] = {
        "k": "n_neighbors_",
        "resolution": "resolution_",
        "ranks": "_ranks",
        "weights": "_weights",
        "power": "_power",
        "nonlinear": "_nonlinear",
    }
    n_neighbors_: int
    _ranks: Integers
    _weights: Floats
    _power: float
    _nonlinear: bool

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: WeightsLike | None = None,
        power: float = 1,
        bias_order: int = 0,
        bias_method: str = "linear",
        resolution: ArrayLike | str = "auto",
        random_state: Seed = 0,
        metric: MetricLike = "minkowski",
        p: float | None = 2,
        period: PeriodLike = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.power = power
        self.bias_order = bias_order
        self.bias_method = bias_method
        self.resolution = resolution
        self.random_state = random_state
        self.metric = metric
        self.p = p
        self.period = period
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "density_estimator"
        return tags

    def fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> "KNNDensity":
        """Index the sample X, of shape (n, d)."""
        points = require_finite(self._begin_fit(X), "X")
        order = as_count(self.bias_order, "bias_order", least=0)
        method = as_choice(self.bias_method, "bias_method", ("linear", "nonlinear"))
        if not isinstance(self.power, Real) or not math.isfinite(self.power):
            raise ValueError(f"power must be a finite number, not {self.power!r}.")
        if order > 0 and self.weights is not None:
            raise ValueError("Pass either weights or bias_order: each sets all the weights.")

        rng = noise_source(self.random_state)
        spread = Spread.of(points, self.resolution, rng, Host(self.n_jobs))
        index = self._index_of(spread.points, sample_weight)
        k = self._settle_k(index, order, spread)
        if self.weights is None:
            multiples = np.arange(1, order + 2)
            ranks = k * multiples
            weights = least_norm_weights(multiples ** (2 * multiples[:-1, None] / index.d))
        else:
            weights = rank_weights(self.weights, k, index.d)
            if (weights < 0).any():
                raise ValueError("A density's weights cannot be negative. Use bias_order instead.")
            ranks = np.flatnonzero(weights) + 1
            weights = weights[ranks - 1] / weights.sum()
        as_k(int(ranks[-1]), index.n, False, _LAST_RANK if order else "n_neighbors")

        self.n_neighbors_, self.resolution_ = k, spread.steps
        self._ranks, self._weights, self._power = ranks, weights, float(self.power)
        self._nonlinear = method == "nonlinear" and self.weights is None
        self._finish_fit(index)
        return self

    def _settle_k(self, index: Index, order: int, spread: Spread) -> int:
        if self.weights is not None and is_vector(self.weights):
            return len(rank_weights(self.weights, 1, index.d))
        if not is_auto(self.n_neighbors):
            return as_count(self.n_neighbors, "n_neighbors")
        if spread.duplicates is None:
            k = float(_least_error_k(index))
        else:
            distinct = self._index_of(spread.distinct())
            k = _least_error_k(distinct) * index.n / distinct.n
        if self.weights is not None:
            k *= 2  # Weights that fall with rank, or spread over all ranks, halve the effective k.
        if order > 0:
            # The best share k/n falls like n^(-d/(d+4)), and like n^(-d/(d+4L+4)) at order L.
            share = (k / index.n) ** ((index.d + 4) / (index.d + 4 * order + 4))
            k = max(k, share * index.n)
        return max(min(round(k), (index.n - 1) // (order + 1)), 1)

    def _sample_queries(self, X: ArrayLike | None) -> tuple[Queries, int]:
        """With the number of rows that each query has as neighbours."""
        queries = self._queries(X)
        name = "n_neighbors" if self._ranks[-1] <= self.n_neighbors_ else _LAST_RANK
        self._index.check_k(int(self._ranks[-1]), X is None, name)
        return queries, self._index.n - (X is None)

    def _log_scale(self, n: int) -> float:
        return math.log(n) + self._index.space.ball_volume(self._index.d)[1]

    def score_samples(self, X: ArrayLike | None = None) -> Floats:
        """The logarithm of the estimate at each row of X. It stays finite in high dimension."""
        queries, n = self._sample_queries(X)
        ranks = self._ranks.tolist()
        if self._nonlinear:
            logs = _core.local_expansions(
                queries,
                self._index.space.ball_volume(self._index.d)[0],
                self._index.row_weights,
                ranks,
            )[0]
        else:
            power = self._power if len(ranks) > 1 else 0
            logs = _core.log_power_means(
                queries,
                self._index.space.ball_volume(self._index.d)[0],
                self._index.row_weights,
                ranks,
                self._weights.tolist(),
                power,
            )
        return logs - self._log_scale(n)

    def density(self, X: ArrayLike | None = None) -> Floats:
        """The estimate at each row of X."""
        return _exp(self.score_samples(X))

    def density_interval(
        self, X: ArrayLike | None = None, confidence: float = 0.95
    ) -> tuple[Floats, Floats]:
        """Bound the density at each row of X, as (lower, upper).

        The mass of the k-ball is exactly Beta(k, n + 1 − k) (§1.2). So the plain estimate's
        interval is exact for the mean density over that ball, which differs from f(x) by the bias.
        The other estimates use the k whose plain estimate has their variance. That is approximate,
        and covers too seldom where the first few ranks have weight.
        """
        tail = tail_probability(confidence)
        logs = self.score_samples(X)
        n = self._index.n - (X is None)
        # The relative errors of f_i and f_j have covariance 1 / max(i, j).
        earlier = np.cumsum(self._weights) - self._weights
        k = 1 / np.sum(self._weights * (self._weights + 2 * earlier) / self._ranks)
        with np.errstate(divide="ignore"):
            lower, upper = np.log(betaincinv(k, n + 1 - k, [tail, 1 - tail]) * n / k)
        return _exp(logs + lower), _exp(logs + upper)

    def derivatives(self, X: ArrayLike | None = None) -> Floats:
        """Estimate f, f'', f'''', ... on a line, with ``bias_method="nonlinear"`` (§6.6).

        Returns
        -------
        ndarray of shape (m, bias_order + 1)
            Where f_k stands in for the estimate, the derivatives are zero.
        """
        queries, n = self._sample_queries(X)
        if self._index.d != 1 or not self._nonlinear:
            raise ValueError("derivatives takes one column of data and bias_method='nonlinear'.")
        logs, ratios = _core.local_expansions(
            queries,
            self._index.space.ball_volume(self._index.d)[0],
            self._index.row_weights,
            self._ranks.tolist(),
        )
        # A ball of radius r holds 2 (f r + f'' r³/3! + ...), and has the volume 2 r.
        orders = 2 * np.arange(len(self._ranks))
        stretch = 2 / math.exp(self._index.space.ball_volume(1)[1])
        factors = factorial(orders + 1) * stretch**orders
        derivatives: Floats = _exp(logs - self._log_scale(n))[:, None] * ratios * factors
        return derivatives


def _exp(logs: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(logs)


def _least_error_k(index: Index) -> int:
    """Balance the known variance of log f_k against its bias, as seen at the sample points.

    log f_k has mean log f + log k − ψ(k) + b_k and variance ψ'(k). Its difference from log f_j, at
    j = k/4, has the known variance ψ'(j) − ψ'(k), and the rest of the mean square is that of
    b_k − b_j. b_k grows like k^(2/d) at first, but in the tails, which dominate, no faster than √k.
    """
    n, d = index.n, index.d
    if n < 8:
        return max(n // 2, 1)
    queries = index.own_rows(fixed_rows(10_000 if d <= 4 else 2000, n))
    top = min(64, n // 2)
    while True:
        ks = np.unique(np.round(2 ** np.arange(1, math.log2(top) + 0.01, 0.5)).astype(int))
        js = np.maximum(ks // 4, 1)
        ladder = np.union1d(ks, js)
        radii = _core.kth_distances(queries, ladder.tolist())
        radii = radii[(radii[:, 0] > 0) & (radii[:, -1] < np.inf)]
        if len(radii) == 0:
            return max(round(math.sqrt(n)), 1)
        logs = digamma(ladder) - d * np.log(radii)
        change = logs[:, np.searchsorted(ladder, ks)] - logs[:, np.searchsorted(ladder, js)]
        excess = np.mean(change**2, axis=0) - (polygamma(1, js) - polygamma(1, ks))
        squared_bias = np.maximum(excess, 0) / (1 - (js / ks) ** min(2 / d, 0.5)) ** 2
        error = polygamma(1, ks) + (np.log(ks) - digamma(ks)) ** 2 + squared_bias
        best = int(ks[error.argmin()])
        if 4 * best <= top or top == n // 2:
            return best
        top = min(4 * top, n // 2)
