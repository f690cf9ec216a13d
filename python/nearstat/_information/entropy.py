"""Entropy and divergence, in nats."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, poch, polygamma

from nearstat import _core
from nearstat._inputs.arguments import as_count, as_k, is_auto
from nearstat._inputs.arrays import as_points, require_finite
from nearstat._inputs.frames import column_names, describe_column, require_same_columns
from nearstat._results import Estimate
from nearstat._samples.rounding import Spread, noise_source
from nearstat._samples.whitening import Whitening, require_full_rank
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, MetricLike, PeriodLike, Seed, WeightsLike
from nearstat.weights._moments import least_norm_weights
from nearstat.weights._rules import is_vector, rank_weights

_MIXED_RANKS = 20
_SINGLE_RANK = 4


def _read_sample(
    X: Any, name: str, resolution: Any, rng: np.random.Generator, host: Host
) -> Spread:
    """A sample that has a density, with its rounding undone."""
    points, names = require_finite(as_points(X, name), name), column_names(X)
    if len(points) < 2 or points.shape[1] == 0:
        raise ValueError(f"{name} has shape {points.shape}, but needs two rows and one column.")
    require_full_rank(points, name, names)
    spread = Spread.of(points, resolution, rng, host)
    for j, cells in enumerate(spread.cells):
        if cells is not None and (atom := cells.atom()) is not None:
            raise ValueError(
                f"{name} has no density: in {describe_column(j, names)}, the value "
                f"{cells.values[atom] + 0:g} occurs {cells.counts[atom]} times in {len(points)} "
                "rows, far more than rounding explains. Treat those rows apart, or state the "
                "step with resolution=."
            )
    return spread


def _require_distinct(log_terms: Floats, name: str = "X") -> Floats:
    if not (finite := np.isfinite(log_terms)).all():
        raise ValueError(
            f"Row {finite.argmin()} of {name} is at distance zero from its neighbour, so the "
            "estimate is infinite. Use resolution='auto', or state the rounding step."
        )
    return log_terms


@dataclass
class _Sample:
    spread: Spread
    index: Index
    log_scale: float  # Of n V, in the data's own units.

    @classmethod
    def of(
        cls,
        X: Any,
        whiten: bool,
        resolution: Any,
        random_state: Seed,
        metric: MetricLike,
        p: float | None,
        period: PeriodLike,
        n_jobs: int | None,
    ) -> "_Sample":
        host = Host(n_jobs)
        spread = _read_sample(X, "X", resolution, noise_source(random_state), host)
        points = spread.distinct()
        n, d = points.shape
        norm = Space.parse(metric, p, period, d)
        log_scale = math.log(n) + norm.ball_volume(d)[1]
        if whiten and d > 1:
            whitening = Whitening.of(points)
            points = whitening(points, host)
            log_scale -= whitening.log_determinant
        return cls(spread, Index(points, norm, host), log_scale)

    def log_masses(self, weights: dict[int, float]) -> Floats:
        """For each row, the sum over ranks j of w_j log(n V R_j^d)."""
        ranks, w = list(weights), list(weights.values())
        log_estimates = _core.log_power_means(
            self.index.own_rows(None),
            self.index.space.ball_volume(self.index.d)[0],
            None,
            ranks,
            w,
            0,
        )
        masses: Floats = self.log_scale + np.log(ranks) @ w - _require_distinct(log_estimates)
        return masses

    def estimate(self, value: float, variance: float, k: int, terms: Floats) -> Estimate:
        stderr = math.sqrt(variance / len(terms))
        return Estimate(float(value), stderr, k, self.spread.by_row(terms), self.spread.steps)


def _bias_cancelling_weights(k: int, n: int, d: int) -> Floats:
    """Berrett, Samworth and Yuan's, to the highest order whose noise is under 0.3 nats."""
    j = np.arange(1, k + 1)
    covariance = polygamma(1, np.maximum.outer(j, j))
    moments: Any = poch(j, 2 * np.arange(1, min(max(d // 4, 1), k - 1, 4) + 1)[:, None] / d)
    weights = least_norm_weights(moments[:1])
    for order in range(2, len(moments) + 1):
        finer = least_norm_weights(moments[:order])
        if finer @ covariance @ finer > 0.1 * n:
            break
        weights = finer
    return weights


def _rank_mixture(k: Any, weights: WeightsLike, n: int, spread: Spread) -> dict[int, float]:
    d = len(spread.cells)
    # On a line the nearest ranks see inside the cells, which on an uneven grid are only guessed.
    mixable = d > 1 or spread.cells[0] is None or spread.cells[0].even
    top = max(min(_MIXED_RANKS, n // 5), 1) if is_auto(k) else as_k(k, n, True)
    if not is_auto(weights):
        vector = rank_weights(weights, top, d)
        if is_vector(weights):
            as_k(len(vector), n, True, "len(weights)")
    elif is_auto(k) and top >= 4 and mixable:
        vector = _bias_cancelling_weights(top, n, d)
    else:
        return {top: 1.0}
    return {rank: float(w) for rank, w in enumerate(vector / vector.sum(), 1) if w != 0}


def entropy(
    X: ArrayLike,
    k: int | str = "auto",
    *,
    weights: WeightsLike = "auto",
    whiten: bool = True,
    resolution: ArrayLike | str = "auto",
    random_state: Seed = 0,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate the differential entropy, in nats.

    The term of rank j is the mean over the rows of log(n V R_j^d) − ψ(j), with R_j the distance to
    the j-th nearest other row and V the volume of the unit ball. At j = 1 it is the
    Kozachenko–Leonenko estimate (Biau and Devroye, §7.2).

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,)
    k : int or "auto"
    weights : "auto", or as for `KNNRegressor`
        With both on ``"auto"``, the ranks up to 20 are mixed so as to cancel the leading bias
        (Berrett, Samworth and Yuan, 2019). A whole number k alone uses that one rank.
    whiten : bool
        Estimate on decorrelated data and add the log-determinant, so that units do not matter.
    resolution : "auto", float or array_like of shape (d,)
        The step to which each column was rounded. Values are spread uniformly over their cells.
        ``"auto"`` finds the cells of each column that has repeats, and 0 leaves a column as it is.
    random_state : int, Generator or None
        For that spreading.
    metric, p, period, n_jobs
        As for `KDTree`.

    Raises
    ------
    ValueError
        If the data have no density: a column is constant, columns determine each other linearly,
        or one value is far more frequent than rounding explains.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import entropy
    >>> rounded = np.random.default_rng(1).normal(size=20_000).round(1)
    >>> round(entropy(rounded).value, 1)
    1.4
    """
    sample = _Sample.of(X, whiten, resolution, random_state, metric, p, period, n_jobs)
    mixture = _rank_mixture(k, weights, sample.index.n, sample.spread)
    terms = sample.log_masses(mixture) - digamma(list(mixture)) @ list(mixture.values())
    return sample.estimate(terms.mean(), terms.var(ddof=1), max(mixture), terms)


def renyi_entropy(
    X: ArrayLike,
    q: float,
    k: int | str = "auto",
    *,
    whiten: bool = True,
    resolution: ArrayLike | str = "auto",
    random_state: Seed = 0,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate Rényi's entropy of order q, log(∫ f^q) / (1 − q), in nats.

    ∫ f^q is estimated by the mean of (n V R_k^d)^(1−q) Γ(k) / Γ(k + 1 − q) (Biau and Devroye, §7.5,
    at k = 1). Each ``pointwise`` term is the logarithm of a row's, over 1 − q.

    Parameters
    ----------
    q : float
        At least 0. At 1 this is `entropy`.
    k : int or "auto"
        It must exceed q − 1, and 2(q − 1) for a finite variance. ``"auto"`` sees to both.
    X, whiten, resolution, random_state, metric, p, period, n_jobs
        As for `entropy`.
    """
    if isinstance(q, bool) or not isinstance(q, Real) or not 0 <= q < math.inf:
        raise ValueError(f"q must be a finite number of 0 or more, not {q!r}.")
    if q == 1:
        shared: dict[str, Any] = {"metric": metric, "p": p, "period": period, "n_jobs": n_jobs}
        return entropy(
            X, k, whiten=whiten, resolution=resolution, random_state=random_state, **shared
        )
    if not is_auto(k) and q >= as_count(k, "k") + 1:
        raise ValueError(
            f"q={q} needs k >= {math.floor(q)}, not k={k}; for a finite variance, "
            f"k >= {math.floor(2 * q - 1)}."
        )
    sample = _Sample.of(X, whiten, resolution, random_state, metric, p, period, n_jobs)
    n = sample.index.n
    if is_auto(k):
        k = max(min(max(_SINGLE_RANK, math.ceil(5 * (q - 1))), n - 1), math.floor(2 * q - 1))
    k = as_k(k, n, True)

    logs = (1 - q) * sample.log_masses({k: 1.0}) + gammaln(k) - gammaln(k + 1 - q)
    ratios = np.exp(logs - logs.max())
    value = (logs.max() + math.log(ratios.mean())) / (1 - q)
    # A row moves the estimate through its neighbours' terms too, which makes its influence q times
    # its own term's. The noise of a term given the density is known, and does not scale so.
    relative = ratios.var(ddof=1) / ratios.mean() ** 2
    noise = poch(k, 2 - 2 * q) / poch(k, 1 - q) ** 2 - 1 if k > 2 * q - 2 else 0.0
    signal = max((1 + relative) / (1 + noise) - 1, 0)
    variance = (relative + (q * q - 1) * signal) / (1 - q) ** 2
    return sample.estimate(value, variance, k, logs / (1 - q))


def kl_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    k: int | str = "auto",
    *,
    whiten: bool = True,
    resolution: ArrayLike | str = "auto",
    random_state: Seed = 0,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate the Kullback–Leibler divergence D(law of X ‖ law of Y), in nats.

    It is the mean over the n rows of X of d log(S_k / R_k) + log(m / (n − 1)), with R_k the
    distance to the k-th nearest other row of X, and S_k that to the k-th nearest of the m rows of Y
    (Wang, Kulkarni and Verdú, 2009). It is not clipped at zero, and it is too low where X reaches
    far beyond Y.

    Parameters
    ----------
    X, Y : array_like of shape (n, d) and (m, d)
        Independent samples.
    k : int or "auto"
        ``"auto"`` mixes ranks as `entropy` does.
    whiten, resolution, random_state, metric, p, period, n_jobs
        As for `entropy`. Both samples go through the map that whitens X.
    """
    require_same_columns(Y, column_names(X), "Y")
    host, rng = Host(n_jobs), noise_source(random_state)
    spread = _read_sample(X, "X", resolution, rng, host)
    first, second = spread.distinct(), _read_sample(Y, "Y", resolution, rng, host).distinct()
    (n, d), m = first.shape, len(second)
    if second.shape[1] != d:
        raise ValueError(f"Y has {second.shape[1]} columns, but X has {d}. Pass the same columns.")
    if whiten and d > 1:
        whitening = Whitening.of(first)
        first, second = whitening(first, host), whitening(second, host)
    norm = Space.parse(metric, p, period, d)
    mixture = _rank_mixture(k, "auto", min(n, m + 1), spread)
    ranks, w = list(mixture), list(mixture.values())

    own, other = Index(first, norm, host), Index(second, norm, host)
    across = other.queries(first)
    log_first = _require_distinct(
        _core.log_power_means(own.own_rows(None), norm.ball_volume(d)[0], None, ranks, w, 0)
    )
    log_second = _core.log_power_means(across, norm.ball_volume(d)[0], None, ranks, w, 0)
    # A row of X that is also in Y is at distance zero from it at rank one, whatever the mixture.
    if not (apart := _core.kth_distances(across, ranks[:1])[:, 0] > 0).all():
        raise ValueError(
            f"Row {apart.argmin()} of X is also in Y, so the estimate is infinite. Pass "
            "independent samples, or state the rounding step with resolution=."
        )
    terms = log_first - log_second + math.log(m / (n - 1))

    # Y's sampling error is that of the mean density ratio at its rows, which shows in how often
    # each of them is a neighbour of X's. Counting adds Poisson noise, which is taken out.
    reach = min(_MIXED_RANKS, m)
    rows = other.nearest(across, reach, False)[1]
    unit = m / (n * reach)
    ratio_variance = max((np.bincount(rows.ravel(), minlength=m) * unit).var() - unit, 0)
    stderr = math.sqrt(terms.var(ddof=1) / n + ratio_variance / m)
    return Estimate(float(terms.mean()), stderr, max(ranks), spread.by_row(terms), spread.steps)
