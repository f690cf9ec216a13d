"""Nearest neighbour density estimates."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, factorial, ndtri

from nearstat import _core
from nearstat._estimators.base import IndexedEstimator
from nearstat._inference.extrapolation import COARSER
from nearstat._inference.variance import shared_noise
from nearstat._information.sample import Sample
from nearstat._inputs.arguments import as_choice, as_count, as_k, is_auto, tail_probability
from nearstat._inputs.arrays import as_floats, require_finite
from nearstat._inputs.calls import public_call
from nearstat._rows.rows import Statements, effective_size
from nearstat._search.index import Index, Queries
from nearstat._search.runtime import Host
from nearstat._search.subsets import taken
from nearstat._selection.density_choice import OF_SCORES, Scored, choose_correction
from nearstat._selection.density_k import (
    corrected_densities,
    edges_of,
    least_error_k,
    usual_misfit,
)
from nearstat._storage import Fields
from nearstat._types import Floats, Integers, MetricLike, PeriodLike, Seed, WeightsLike
from nearstat.weights._moments import least_norm_weights
from nearstat.weights._rules import is_vector, rank_weights

# Points in the tails make the k of least error too small for dense regions, so it is raised this
# much.
_FOR_THE_BULK = 1.5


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
        It also allows for the edges of the data or, in many columns, for their overall shape.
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
    copies, window, resolution, random_state
        As for `entropy`. Copies and a window are found only if k is. With ``resolution=0``, the
        density at a repeated row can be infinite.
    metric, p, period, n_jobs
        As for `KDTree`.

    Attributes
    ----------
    n_neighbors_ : int
    resolution_ : ndarray of shape (d,)
        The rounding step of each column, or 0.

    See Also
    --------
    entropy : The mean of minus the log density.
    KNNOutlierDetector : Scores and p-values for rows in sparse places.

    References
    ----------
    Loftsgaarden and Quesenberry (1965). A nonparametric estimate of a multivariate density
    function. Annals of Mathematical Statistics 36.

    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, chapters 3 to 6.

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
        "automatic": "_automatic",
        "allows_for_edges": "_allows_for_edges",
        "curved_edges": "_curved",
        "normal_start": "_start",
        "kinds": "_kinds",
    }
    _derived = ("_volume", "_log_unit", "_edges", "_scored")
    _adjustable = ("n_neighbors", "weights", "power", "bias_order", "bias_method")
    n_neighbors_: int
    _ranks: Integers
    _weights: Floats
    _power: float
    _nonlinear: bool

    _automatic: bool
    _curved: bool
    _start: dict[str, Any] | None
    _allows_for_edges: bool
    _kinds: Integers | None

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        *,
        weights: WeightsLike | None = None,
        power: float = 1,
        bias_order: int = 0,
        bias_method: str = "linear",
        copies: str = "auto",
        window: int | None = None,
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
        self.copies = copies
        self.window = window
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

    @public_call
    def fit(
        self,
        X: ArrayLike,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> "KNNDensity":
        """Index the sample X, of shape (n, d)."""
        points = require_finite(as_floats(self._begin_fit(X), "X"), "X")
        host, keywords = Host(self.n_jobs), (self.metric, self.p, self.period)
        stated = Statements(sample_weight, groups, self.window, self.copies)
        stated = (
            stated
            if is_auto(self.n_neighbors) and not is_vector(self.weights)
            else stated.literally()
        )
        sample = Sample.of(
            points, stated, keywords, self.resolution, self.random_state, host, names=self._columns
        )
        sample.space.ball_volume(points.shape[1])  # It refuses a space without one.
        rows, spread = sample.rows, sample.spread() * sample.units
        self.resolution_, self._kinds, self._notes = sample.steps, rows.places, rows.notes
        weights, left_out = rows.weights, rows.left_out
        if rows.places is not None and (absent := rows.places < 0).any():
            # Rows of no weight follow the others, so that X=None has an estimate for them too.
            self._kinds = np.where(absent, rows.n + np.cumsum(absent) - 1, rows.places)
            spread = np.vstack([spread, points[absent]])
            weights = np.append(
                np.ones(rows.n) if weights is None else weights, np.zeros(absent.sum())
            )
            if left_out.groups is not None:
                left_out = left_out._replace(groups=np.append(left_out.groups, self._kinds[absent]))
        index = Index(spread, sample.space, host, None, weights, left_out)
        self._tune(index)
        self._finish_fit(index)
        return self

    def _tune(self, index: Index) -> None:
        order = as_count(self.bias_order, "bias_order", least=0)
        method = as_choice(self.bias_method, "bias_method", ("linear", "nonlinear"))
        if not isinstance(self.power, Real) or not math.isfinite(self.power):
            raise ValueError(f"power must be a finite number, not {self.power!r}.")
        if order > 0 and self.weights is not None:
            raise ValueError("Pass either weights or bias_order: each sets all the weights.")
        self._automatic = is_auto(self.n_neighbors) and order == 0 and self.weights is None
        self._allows_for_edges, self._curved, self._start = False, False, None
        k = self._settle_k(index, order)
        if self.weights is None:
            multiples = np.arange(1, order + 2)
            ranks = k * multiples
            weights = least_norm_weights(multiples ** (2 * multiples[:-1, None] / index.dimension))
        else:
            weights = rank_weights(self.weights, k, index.dimension)
            if (weights < 0).any():
                raise ValueError("A density's weights cannot be negative. Use bias_order instead.")
            ranks = np.flatnonzero(weights) + 1
            weights = weights[ranks - 1] / weights.sum()
        as_k(
            int(ranks[-1]),
            index.n,
            False,
            "(bias_order + 1) * n_neighbors" if order else "n_neighbors",
        )

        self.n_neighbors_ = k
        self._ranks, self._weights, self._power = ranks, weights, float(self.power)
        self._nonlinear = method == "nonlinear" and self.weights is None

    def _settle_k(self, index: Index, order: int) -> int:
        if self.weights is not None and is_vector(self.weights):
            return len(rank_weights(self.weights, 1, index.dimension))
        if not is_auto(self.n_neighbors):
            return as_count(self.n_neighbors, "n_neighbors")
        if self._automatic:
            least, _, self._allows_for_edges, self._curved, self._start = choose_correction(index)
        k = float(least if self._automatic else least_error_k(index)[0])
        # Weights that fall with rank, or spread over all ranks, halve the effective k.
        k *= _FOR_THE_BULK if self.weights is None else 2
        if order > 0:
            # The best share k/n falls like n^(-d/(d+4)), and like n^(-d/(d+4L+4)) at order L.
            share = (k / index.n) ** ((index.dimension + 4) / (index.dimension + 4 * order + 4))
            k = max(k, share * index.n)
        return max(min(round(k), index.most_k // (order + 1)), 1)

    def _compile(self, index: Index) -> None:
        self._volume, self._log_unit = index.space.ball_volume(index.d)
        self._edges = edges_of(index, self._curved) if self._allows_for_edges else None
        start = self._start or {}
        self._scored = Scored.of(index, start[OF_SCORES]) if OF_SCORES in start else None

    def _choices(self) -> list[str]:
        how = "given"
        if is_auto(self.n_neighbors):
            how = "chosen by the estimated error of its logarithm (n_neighbors= overrides this)"
        lines = [
            "The density is that of Biau and Devroye, Definition 3.1, at k = "
            f"{self.n_neighbors_:,}, which was {how}."
        ]
        lines += [
            "Near the edges of the data it is a local likelihood fit (Loader, 1996)."
        ] * self._allows_for_edges
        lines += [
            "It is estimated on the normal scores of the columns or of their independent "
            "components, and multiplied by the Jacobian."
        ] * bool(self._scored)
        return lines + [
            "Within each ball it varies as a fitted normal law does (Hjort and Glad, 1995)."
        ] * bool(self._start)

    def _at(self, X: ArrayLike | None, search: Callable[[Queries], Any]) -> tuple[Any, Any]:
        """What the search finds, and the log of the total weight times the unit of volume."""
        queries, index = self._queries(X), self._index
        name = (
            "n_neighbors"
            if self._ranks[-1] <= self.n_neighbors_
            else "(bias_order + 1) * n_neighbors"
        )
        index.check_k(int(self._ranks[-1]), X is None, name)
        found = index.answer(queries, search)
        total: Any = index.n if index.weights is None else index.weights.sum()
        if X is None:
            own = np.ones(index.n) if index.weights is None else index.weights
            groups = taken(index.left_out.groups, index.present)
            hidden = (
                own if groups is None else np.bincount(groups, own)[groups]
            ) + 2 * index.left_out.window * own.mean()
            total = np.maximum(total - np.nan_to_num(index.by_row_given(hidden)), total * 2.0**-52)
            total = taken(total, self._kinds)
            found = (
                tuple(taken(part, self._kinds) for part in found)
                if isinstance(found, tuple)
                else taken(found, self._kinds)
            )
        return found, np.log(total) + self._log_unit

    def _near_edges(self, X: ArrayLike | None, k: int) -> tuple[Floats, Floats]:
        """The logarithm of the estimate at this k, and its mean squared error where that shows."""

        def search(part: Queries) -> Floats:
            if self._scored and self._start:
                return self._scored.densities(self._index, part, k, self._start)
            return corrected_densities(self._index, part, k, self._edges, self._start)

        found, scale = self._at(X, search)
        logs, variances, slopes = found.T
        with np.errstate(over="ignore"):  # Far from a normal start, the error has no bound.
            return logs - scale, variances + slopes**2

    def _expansions(self, X: ArrayLike | None) -> tuple[Floats, Floats]:
        (logs, ratios), scale = self._at(
            X,
            lambda part: _core.local_expansions(
                part, self._volume, self._index.row_weights, self._ranks.tolist()
            ),
        )
        return logs - scale, ratios

    def score_samples(self, X: ArrayLike | None = None) -> Floats:
        """The logarithm of the estimate at each row of X. It stays finite in high dimension."""
        self._require_current()
        if self._automatic:
            return self._near_edges(X, self.n_neighbors_)[0]
        if self._nonlinear:
            return self._expansions(X)[0]
        ranks, power = self._ranks.tolist(), self._power if len(self._ranks) > 1 else 0
        logs, scale = self._at(
            X,
            lambda part: _core.log_power_means(
                part, self._volume, self._index.row_weights, ranks, self._weights.tolist(), power
            ),
        )
        return np.asarray(logs - scale)

    def density(self, X: ArrayLike | None = None) -> Floats:
        """The estimate at each row of X."""
        return _exp(self.score_samples(X))

    def density_interval(
        self, X: ArrayLike | None = None, confidence: float = 0.95
    ) -> tuple[Floats, Floats]:
        """Bound the density at each row of X, as (lower, upper).

        For the default estimate, the interval comes from a quarter of the neighbours, which have
        less bias, and allows for the bias that they still have.

        With a given k, the mass of the k-ball is exactly Beta(k, n + 1 − k) (§1.2). So the interval
        is exact for the mean density over that ball, which differs from f(x) by the bias. The
        refined estimates use the k whose plain estimate has their variance.
        """
        tail = tail_probability(confidence)
        logs = self.score_samples(X)
        sharing = shared_noise(self._index, self._ranks[-1] // (COARSER if self._automatic else 1))
        if self._automatic:
            fewer = max(self.n_neighbors_ // COARSER, 1)
            finer, variances = self._near_edges(X, fewer)
            if self._start:
                variances = variances + usual_misfit(
                    self._scored.rows if self._scored else self._index, fewer, self._start
                )
            with np.errstate(invalid="ignore"):
                beyond = np.nan_to_num(finer - logs, posinf=0, neginf=0) / (
                    COARSER ** min(2 / self._index.dimension, 1) - 1
                )
            reach = -ndtri(tail) * np.sqrt(variances * sharing)
            lower = finer + np.minimum(2 * beyond, 0) - reach
            # Outside the data a fitted slope has next to no precision, but can only lower the
            # estimate.
            upper = finer + np.maximum(2 * beyond, 0) + np.minimum(reach, -2 * ndtri(tail))
            return _exp(np.minimum(lower, logs)), _exp(np.maximum(upper, logs))
        n = self._index.n - (X is None)
        # The relative errors of f_i and f_j have covariance 1 / max(i, j).
        earlier = np.cumsum(self._weights) - self._weights
        k = 1 / np.sum(self._weights * (self._weights + 2 * earlier) / self._ranks)
        k *= effective_size(self._index.weights, self._index.n) / self._index.n / sharing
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
        self._require_current()
        if self._index.d != 1 or not self._nonlinear:
            raise ValueError("derivatives takes one column of data and bias_method='nonlinear'.")
        logs, ratios = self._expansions(X)
        # A ball of radius r holds 2 (f r + f'' r³/3! + ...), and has the volume 2 r.
        orders = 2 * np.arange(len(self._ranks))
        stretch = 2 / math.exp(self._log_unit)
        factors = factorial(orders + 1) * stretch**orders
        derivatives: Floats = _exp(logs)[:, None] * ratios * factors
        return derivatives


def _exp(logs: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(logs)
