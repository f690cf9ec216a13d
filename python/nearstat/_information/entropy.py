"""Shannon's and Rényi's entropies, in nats."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, gammaln, poch, polygamma

from nearstat._information.decomposition import MIXED_RANKS, Terms, decomposed_terms, line_terms
from nearstat._information.sample import Sample, log_masses, mean_and_error
from nearstat._inputs.arguments import as_count, is_auto
from nearstat._inputs.pairing import pairs_rows
from nearstat._results import Estimate
from nearstat._samples.rounding import noise_source
from nearstat._samples.surface import require_no_surface
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._search.runtime import Host
from nearstat._types import Floats, MetricLike, PeriodLike, Seed, WeightsLike
from nearstat.weights._moments import least_norm_weights
from nearstat.weights._rules import is_vector, rank_weights

_RENYI_RANK = 4
# Of a mixture of ranks. With more, cancelling a further term of the bias loses more than it gains.
_MOST_VARIANCE = 0.1
# Bias is judged by how an estimate on this many rows differs from one on a quarter as many.
_DRIFT_ROWS = 8000
_DRIFT_PARTS = 4


def _bias_cancelling_weights(k: int, n: int, d: int) -> Floats:
    """Berrett, Samworth and Yuan's, to the highest order whose noise is under 0.3 nats."""
    j = np.arange(1, k + 1)
    covariance = polygamma(1, np.maximum.outer(j, j))
    moments: Any = poch(j, 2 * np.arange(1, min(max(d // 4, 1), k - 1, 4) + 1)[:, None] / d)
    weights = least_norm_weights(moments[:1])
    for order in range(2, len(moments) + 1):
        finer = least_norm_weights(moments[:order])
        if finer @ covariance @ finer > _MOST_VARIANCE * n:
            break
        weights = finer
    return weights


def _rank_mixture(k: Any, weights: WeightsLike, index: Index) -> tuple[list[int], Floats]:
    top = (
        max(min(MIXED_RANKS, (index.most_k + 1) // 5), 1) if is_auto(k) else index.check_k(k, True)
    )
    if not is_auto(weights):
        vector = rank_weights(weights, top, index.dimension)
        if is_vector(weights):
            index.check_k(len(vector), True, "len(weights)")
    elif is_auto(k) and top >= 4:
        vector = _bias_cancelling_weights(top, index.n, index.dimension)
    else:
        return [top], np.ones((1, 1))
    return (np.flatnonzero(vector) + 1).tolist(), vector[None, vector != 0] / vector.sum()


def _bias_by_drift(points: Floats, index: Index, estimate_on: Any, k: int) -> float:
    """The scale of the bias of `estimate_on(index)`, which falls no slower than n^(−1/d).

    A sample is split into parts, whose estimates have a larger bias by a known factor.
    """
    rows = fixed_rows(_DRIFT_ROWS, index.n)
    n = index.n if rows is None else len(rows)
    if n < 2 * _DRIFT_PARTS * (k + 1):
        return math.sqrt(index.dimension * k / n) * index.dimension
    sample, weights = taken(points, rows), taken(index.weights, rows)
    parts = np.array_split(np.random.default_rng(0).permutation(n), _DRIFT_PARTS)
    whole, *each = (
        estimate_on(Index(taken(sample, part), index.space, index.host, None, taken(weights, part)))
        for part in (None, *parts)
    )
    rate = 1 / index.dimension
    return float(abs(np.mean(each) - whole) / (_DRIFT_PARTS**rate - 1) * (n / index.n) ** rate / 2)


def _terms_of_ranks(sample: Sample, k: Any, weights: WeightsLike, whiten: bool) -> Terms:
    standardise, space, log_stretch = sample.standardising(whiten)
    points = standardise(sample.spread.points)
    index = sample.index_of(points, space, not (is_auto(k) and is_auto(weights)))
    if index.dimension == 1 and is_auto(k) and is_auto(weights):
        terms = line_terms(index, bool(sample.spread.steps.any()))
        return terms._replace(values=terms.values + log_stretch)
    ranks, mixture = _rank_mixture(k, weights, index)

    def terms_on(part: Index) -> Floats:
        values: Floats = log_masses(part, ranks, mixture)[:, 0] - (
            mixture[0] @ digamma(ranks) - log_stretch
        )
        return values

    values = terms_on(index)
    bias = _bias_by_drift(
        points, index, lambda part: np.average(terms_on(part), weights=part.weights), ranks[-1]
    )
    return Terms(values, bias, ranks[-1])


@pairs_rows
def entropy(
    X: ArrayLike,
    k: int | str = "auto",
    *,
    weights: WeightsLike = "auto",
    sample_weight: ArrayLike | None = None,
    serial: bool | str = "auto",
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
        A whole number k alone uses that one rank, and weights mix the ranks. With both on
        ``"auto"``, the columns are made nearly independent, their entropies are added up, and
        neighbours measure only the dependence that is left.
    sample_weight : array_like of shape (n,), optional
        Copies of a row count as its weight in any case.
    serial : "auto" or bool
        Whether neighbouring rows depend on each other, as in a time series. The error then comes
        from blocks of rows, and by default they are left out of each other's neighbours.
    whiten : bool
        Estimate on decorrelated data and add the log-determinant, so that units do not matter.
        Without it, and in a periodic space or on a sphere, ``"auto"`` mixes the ranks up to 20 so
        as to cancel the leading bias (Berrett, Samworth and Yuan, 2019).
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
        If the data have no density: a column is constant, the rows lie on a surface,
        or one value is far more frequent than rounding explains.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import entropy
    >>> rounded = np.random.default_rng(1).normal(size=20_000).round(1)
    >>> round(entropy(rounded).value, 1)
    1.4
    """
    host = Host(n_jobs)
    sample = Sample.of(
        X,
        "X",
        (metric, p, period),
        sample_weight,
        resolution,
        serial,
        noise_source(random_state),
        host,
    )
    default = is_auto(k) and is_auto(weights)
    if default and sample.space.kind == "norm":
        require_no_surface(sample.spread.points, "X", host)
    if default and whiten and sample.space.is_flat and len(sample.units) > 1:
        terms = decomposed_terms(sample)
    else:
        terms = _terms_of_ranks(sample, k, weights, whiten)
    value, error = mean_and_error(terms.values, sample.spread.weights, sample.window)
    return sample.estimate(
        value, math.hypot(error, terms.extra_error), terms.k, terms.values, terms.bias
    )


@pairs_rows
def renyi_entropy(
    X: ArrayLike,
    q: float,
    k: int | str = "auto",
    *,
    sample_weight: ArrayLike | None = None,
    serial: bool | str = "auto",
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
    X, sample_weight, serial, whiten, resolution, random_state, metric, p, period, n_jobs
        As for `entropy`.
    """
    if isinstance(q, bool) or not isinstance(q, Real) or not 0 <= q < math.inf:
        raise ValueError(f"q must be a finite number of 0 or more, not {q!r}.")
    if q == 1:
        return entropy(
            X,
            k,
            sample_weight=sample_weight,
            serial=serial,
            whiten=whiten,
            resolution=resolution,
            random_state=random_state,
            metric=metric,
            p=p,
            period=period,
            n_jobs=n_jobs,
        )
    if not is_auto(k) and q >= as_count(k, "k") + 1:
        raise ValueError(
            f"q={q} needs k >= {math.floor(q)}, not k={k}; for a finite variance, "
            f"k >= {math.floor(2 * q - 1)}."
        )
    host = Host(n_jobs)
    sample = Sample.of(
        X,
        "X",
        (metric, p, period),
        sample_weight,
        resolution,
        serial,
        noise_source(random_state),
        host,
    )
    if is_auto(k) and sample.space.kind == "norm":
        require_no_surface(sample.spread.points, "X", host)
    standardise, space, log_stretch = sample.standardising(whiten)
    points = standardise(sample.spread.points)
    index = sample.index_of(points, space, not is_auto(k))
    if is_auto(k):
        least = _RENYI_RANK if index.weights is None else MIXED_RANKS // 2
        k = max(min(max(least, math.ceil(5 * (q - 1))), index.most_k), math.floor(2 * q - 1))
    rank = index.check_k(k, True)

    def terms_on(part: Index) -> tuple[float, Floats, Floats]:
        """The estimate, and each row's term in ∫ f^q, as a logarithm and over the mean."""
        masses = log_masses(part, [rank], np.ones((1, 1)))[:, 0] + log_stretch
        logs = (1 - q) * masses + gammaln(rank) - gammaln(rank + 1 - q)
        ratios = np.exp(logs - logs.max())
        mean = np.average(ratios, weights=part.weights)
        return (logs.max() + math.log(mean)) / (1 - q), logs, ratios / mean

    value, logs, ratios = terms_on(index)
    # A row moves the estimate through its neighbours' terms too, which makes its influence q times
    # its own term's. The noise of a term given the density is known, and does not scale so.
    relative = float(np.average((ratios - 1) ** 2, weights=index.weights))
    noise = poch(rank, 2 - 2 * q) / poch(rank, 1 - q) ** 2 - 1 if rank > 2 * q - 2 else 0.0
    signal = max((1 + relative) / (1 + noise) - 1, 0)
    error = mean_and_error(ratios, index.weights, sample.window)[1] / abs(1 - q)
    error *= math.sqrt(1 + (q * q - 1) * signal / (relative or 1))
    bias = _bias_by_drift(points, index, lambda part: terms_on(part)[0], rank)
    return sample.estimate(value, error, rank, logs / (1 - q), bias)
