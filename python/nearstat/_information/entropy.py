"""Shannon's and Rényi's entropies, in nats."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, logsumexp, poch, polygamma

from nearstat._inference.extrapolation import COARSER, extrapolated
from nearstat._inference.terms import Terms
from nearstat._inference.variance import error_of_mean, mean_of
from nearstat._information.joint import joint_terms
from nearstat._information.marginal import line_terms
from nearstat._information.sample import PLAIN_K, Sample, is_plain
from nearstat._inputs.arguments import as_count, is_auto
from nearstat._inputs.calls import public_call
from nearstat._methods.berrett_samworth_yuan import cancelling_weights
from nearstat._methods.kozachenko_leonenko import KOZACHENKO, entropy_terms
from nearstat._methods.leonenko_pronzato_savani import renyi_terms
from nearstat._results import Estimate
from nearstat._rows.rows import statements_for
from nearstat._rows.sizes import SOME_ROWS
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats, MetricLike, PeriodLike, Seed, WeightsLike
from nearstat.weights._rules import is_vector, rank_weights

# How many ranks are mixed where no k is given, and no reference can be fitted.
_MIXED_RANKS = 20
# Of a mixture of ranks. With more, cancelling a further term of the bias loses more than it gains.
_MOST_VARIANCE = 0.1


def _bias_cancelling_weights(k: int, n: int, d: int) -> Floats:
    """To the highest order that the theory asks for and whose noise is bearable."""
    covariance = polygamma(1, np.maximum.outer(*[np.arange(1, k + 1)] * 2))
    weights = cancelling_weights(k, d, 1)
    for order in range(2, min(d // 4, k - 1, COARSER) + 1):
        finer = cancelling_weights(k, d, order)
        if finer @ covariance @ finer > _MOST_VARIANCE * n:
            break
        weights = finer
    return weights


def _rank_mixture(k: Any, weights: WeightsLike, index: Index) -> tuple[list[int], Floats]:
    top = (
        max(min(_MIXED_RANKS, (index.most_k + 1) // 5), 1) if is_auto(k) else index.check_k(k, True)
    )
    if not is_auto(weights):
        vector = rank_weights(weights, top, index.dimension)
        if is_vector(weights):
            index.check_k(len(vector), True, "len(weights)")
    elif is_auto(k) and top >= PLAIN_K:
        vector = _bias_cancelling_weights(top, index.n, index.dimension)
    else:
        return [top], np.ones((1, 1))
    return (np.flatnonzero(vector) + 1).tolist(), vector[None, vector != 0] / vector.sum()


def _bias_of(value_at: Any, k: int, index: Index, scored: int = SOME_ROWS) -> float:
    """The allowance for value_at(rank, rows) at rank k. At an edge, the bias grows like k^(1/d)."""
    coarser, rows = min(COARSER * k, index.most_k), fixed_rows(scored, index.n)
    if coarser < 2 * k:  # The balls already hold most of the rows.
        return float(index.dimension)
    rate = math.log(coarser / k, COARSER) / index.dimension
    return extrapolated(value_at(k, rows) - value_at(coarser, rows), rate).bias


def _index_of(sample: Sample, whiten: bool, plain: bool) -> tuple[Index, float]:
    """With the log-Jacobian of its map."""
    standardise, space, log_stretch = sample.standardising(whiten and not plain)
    return sample.rows.index_of(
        standardise(sample.spread() if plain else sample.with_density()), space
    ), log_stretch


def _shannon(sample: Sample, k: Any, weights: WeightsLike, whiten: bool, plain: bool) -> Terms:
    rows, default = sample.rows, is_auto(k) and is_auto(weights)
    if default and whiten and sample.space.is_flat and len(sample.units) > 1:
        whitening = sample.whitening()
        terms = joint_terms(sample.with_density(), rows, whitening)
        terms.steps["units"] = np.log(sample.units).sum()
        return terms
    index, log_stretch = _index_of(sample, whiten, plain)
    if default and index.dimension == 1:
        terms = line_terms(index)
        terms.notes.append(
            f"The estimate of {KOZACHENKO} at the ranks {terms.k // 2 or 1} and {terms.k} was "
            "extrapolated to rank zero (k= or method='plain' overrides this)."
        )
    else:
        ranks, mixture = _rank_mixture(k, weights, index)

        def value_at(rank: int, scored: Any) -> Any:
            found = entropy_terms(index, [rank], np.ones((1, 1)), scored)[:, 0]
            return np.average(found, weights=taken(index.weights, scored))

        how = f"at k = {ranks[-1]}" if len(ranks) == 1 else f"over the ranks up to {ranks[-1]}"
        cancelled = ", with the weights of Berrett, Samworth and Yuan (2019)" * (
            default and len(ranks) > 1
        )
        terms = Terms({"neighbours": entropy_terms(index, ranks, mixture)[:, 0]}, ranks[-1])
        terms.steps["neighbours"] += (
            0 if plain else math.log(index.n) - digamma(index.n)
        )  # As the book has it.
        terms.notes.append(f"The estimate is that of {KOZACHENKO} {how}{cancelled}.")
        terms.allow(
            _bias_of(value_at, ranks[0] if len(ranks) == 1 else min(PLAIN_K, ranks[-1]), index)
        )
    terms.steps["linear map"] = log_stretch
    return terms


def _renyi(sample: Sample, q: float, k: Any, whiten: bool, plain: bool) -> Estimate:
    rows, (index, log_stretch) = sample.rows, _index_of(sample, whiten, plain)
    if is_auto(k):
        least = PLAIN_K if index.weights is None else _MIXED_RANKS // 2
        k = max(min(max(least, math.ceil(5 * (q - 1))), index.most_k), math.floor(2 * q - 1))
    rank = index.check_k(k, True)

    def value_at(j: int, scored: Any, logs: Any = None) -> Any:
        logs, weights = (
            renyi_terms(index, q, j, plain, scored) if logs is None else logs,
            taken(index.weights, scored),
        )
        shares = 1 / len(logs) if weights is None else weights / weights.sum()
        return logsumexp(logs, b=shares) / (1 - q)

    logs = renyi_terms(index, q, rank, plain)
    value = value_at(rank, None, logs)
    ratios = np.exp(logs - value * (1 - q))
    # A row moves the estimate through its neighbours' terms too, which makes its influence q times
    # its own term's. The noise of a term given the density is known, and does not scale so.
    relative = float(mean_of((ratios - 1) ** 2, rows))
    noise = poch(rank, 2 - 2 * q) / poch(rank, 1 - q) ** 2 - 1 if rank > 2 * q - 2 else 0.0
    signal = max((1 + relative) / (1 + noise) - 1, 0)
    error = (
        error_of_mean(ratios, rows)
        / abs(1 - q)
        * math.sqrt(1 + (q * q - 1) * signal / (relative or 1))
    )
    note = f"The estimate is that of Leonenko, Pronzato and Savani (2008) at k = {rank}."
    terms = Terms(
        {"neighbours": value, "linear map": log_stretch},
        rank,
        [note],
        error**2,
        # Below order one the bias lies in a few far rows, which a part of them would miss.
        _bias_of(value_at, rank, index, index.n if q < 1 else SOME_ROWS),
    )
    return replace(
        terms.estimate(rows, sample.steps),
        pointwise=rows.by_row_given(logs / (1 - q) + log_stretch),
    )


@public_call
def entropy(
    X: ArrayLike,
    k: int | str = "auto",
    *,
    method: str = "auto",
    weights: WeightsLike = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    whiten: bool = True,
    resolution: ArrayLike | Mapping[Any, float] | str = "auto",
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
    method : {"auto", "plain"}
        ``"auto"`` corrects for what it finds in the data, as the result's `report` tells.
        ``"plain"`` is the published formula on the columns as they are, with ψ(n) for log n, and k
        = 4 unless it is given.
    weights : "auto", or as for `KNNRegressor`
        A whole number k alone uses that one rank, and weights mix the ranks. With both on
        ``"auto"``, the neighbours measure only what a fitted mixture of normal laws misses.
    sample_weight : array_like of shape (n,), optional
        Only their ratios matter. A row of weight zero is absent.
    groups : array_like of shape (n,), optional
        Labels of rows that depend on each other. Those are never each other's neighbours, and the
        standard error comes from whole groups.
    window : int, optional
        The same, for rows within this many positions of each other.
    copies : {"auto", "merge", "keep"}
        Whether rows that repeat are one observation, or separate ones that agree. ``"auto"`` merges
        them if chance does not explain them, and raises an error if it cannot tell.
    serial : "auto" or bool
        Whether the rows are a time series. If so a window is found, unless one is given, and the
        standard error comes from long blocks of rows.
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
        If the data have no density: a column is constant or follows linearly from the others, or
        one value is frequent in a column that is not rounded.

    See Also
    --------
    renyi_entropy : Other orders.
    intrinsic_dimension : Shows whether the rows have a density.

    References
    ----------
    Kozachenko and Leonenko (1987). Sample estimate of the entropy of a random vector. Problems of
    Information Transmission 23.

    Biau and Devroye (2015). Lectures on the Nearest Neighbor Method. Springer, chapter 7.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import entropy
    >>> rounded = np.random.default_rng(1).normal(size=20_000).round(1)
    >>> round(entropy(rounded).value, 1)
    1.4
    """
    plain = is_plain(method)
    k = PLAIN_K if plain and is_auto(k) else k
    stated = statements_for(k, sample_weight, groups, window, copies, serial)
    sample = Sample.of(
        X, stated, (metric, p, period), resolution, random_state, Host(n_jobs), plain=plain
    )
    return _shannon(sample, k, weights, whiten, plain).estimate(sample.rows, sample.steps)


@public_call
def renyi_entropy(
    X: ArrayLike,
    q: float,
    k: int | str = "auto",
    *,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    whiten: bool = True,
    resolution: ArrayLike | Mapping[Any, float] | str = "auto",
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
    X, method, sample_weight, groups, window, copies, serial, whiten, resolution, random_state
        As for `entropy`. ``method="plain"`` has n − 1 for n, as Leonenko et al. (2008) do.
    metric, p, period, n_jobs
        As for `KDTree`.

    See Also
    --------
    entropy : Shannon's, of order one.

    References
    ----------
    Leonenko, Pronzato and Savani (2008). A class of Rényi information estimators for
    multidimensional densities. Annals of Statistics 36.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import renyi_entropy
    >>> x = np.random.default_rng(0).normal(size=5000)
    >>> round(renyi_entropy(x, 2), 1)  # log(4 π) / 2 is 1.27
    1.3
    """
    if isinstance(q, bool) or not isinstance(q, Real) or not 0 <= q < math.inf:
        raise ValueError(f"q must be a finite number of 0 or more, not {q!r}.")
    plain = is_plain(method)
    k = PLAIN_K if plain and is_auto(k) else k
    if not is_auto(k) and q >= as_count(k, "k") + 1:
        raise ValueError(
            f"q={q} needs k >= {math.floor(q)}, not k={k}; for a finite variance, "
            f"k >= {math.floor(2 * q - 1)}."
        )
    stated = statements_for(k, sample_weight, groups, window, copies, serial)
    sample = Sample.of(
        X, stated, (metric, p, period), resolution, random_state, Host(n_jobs), plain=plain
    )
    if q == 1:
        return _shannon(sample, k, "auto", whiten, plain).estimate(sample.rows, sample.steps)
    return _renyi(sample, q, k, whiten, plain)
