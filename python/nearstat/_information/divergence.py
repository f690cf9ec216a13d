"""The Kullback–Leibler divergence, in nats."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma

from nearstat import _core
from nearstat._information.sample import Sample, log_masses, mean_and_error
from nearstat._inputs.arguments import is_auto
from nearstat._inputs.frames import column_names
from nearstat._inputs.names import require_same_columns
from nearstat._results import Estimate
from nearstat._samples.copies import Repeats
from nearstat._samples.rounding import noise_source
from nearstat._samples.scores import effective_size
from nearstat._samples.whitening import Whitening
from nearstat._search.index import Index, fixed_rows, taken
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, MetricLike, PeriodLike, Seed

# In the smaller sample: the rank of the estimate, and the one by whose change its bias is judged.
_RANKS = (4, 16)
# The normal reference is averaged over samples that have this many rows in all, or over this many.
_REFERENCE_ROWS = 10_000
_MOST_REFERENCES = 4
# The allowance for bias, as a share of the reference's correction.
_OF_REFERENCE = 0.25
# How often each row of Y is a neighbour is counted out to this rank.
_COUNTED_RANK = 20
_COUNTING_ROWS = 100_000
# Of the reference's mean, in units of the spread: further rows count as this far.
_FARTHEST = 4


def _shared_rows(first: Sample, second: Sample) -> NDArray[np.bool_]:
    """Which rows of X are in Y as well, and not by the chance of rounding."""
    table = np.vstack([first.spread.recorded, second.spread.recorded])
    n, repeats = len(first.spread.recorded), Repeats.of(table)
    if repeats is None or repeats.are_real(table, first.host):
        return np.zeros(n, bool)
    return np.isin(repeats.kinds[:n], repeats.kinds[n:])


def _terms(
    own: Index,
    other: Index,
    points: Floats,
    shared: NDArray[np.bool_],
    ranks: tuple[list[int], list[int]],
) -> Floats:
    """log f − log g at each row of X, for each pair of ranks. A shared row is left out of Y too."""
    each = np.eye(len(ranks[0]))
    terms: Floats = (
        digamma(ranks[0])
        - digamma(ranks[1])
        - log_masses(own, ranks[0], each)
        + math.log(own.n / (own.n - 1))
    )
    volume, log_unit = other.space.ball_volume(other.d)
    total = other.n if other.weights is None else other.weights.sum()
    for twin in (0, 1):
        if (rows := shared == twin).any():
            logs = _core.log_volumes(
                other.queries(points[rows]),
                volume,
                other.row_weights,
                [k + twin for k in ranks[1]],
                each,
            )
            terms[rows] += logs + log_unit + math.log(total * (1 - twin / other.n))
    if not np.isfinite(terms).all():
        raise ValueError(
            "A row of X is at distance zero from its neighbour in Y. Use resolution='auto', or "
            "state the rounding step."
        )
    return terms


def _ranks_in_proportion(own: Index, other: Index) -> tuple[list[int], list[int]]:
    """Then the two balls are about as wide, and their biases cancel where the laws agree."""
    sizes = (own.most_k + 1, other.n)
    smaller = [max(min(k, min(sizes) // 4), 1) for k in _RANKS]
    first, second = (
        [min(round(k * size / min(sizes)), max(size - 1, 1)) for k in smaller] for size in sizes
    )
    return first, second


def _normal_errors(
    x: Floats, y: Floats, ranks: tuple[list[int], list[int]], rng: np.random.Generator, host: Host
) -> Floats:
    """By how much each pair of ranks falls short on normal laws with the samples' moments."""
    (n, d), m = x.shape, len(y)
    shapes = [Whitening.of(points) for points in (x, y)]
    inverses = [np.linalg.inv(shape.matrix) for shape in shapes]
    means = []
    for points, shape, inverse in zip((x, y), shapes, inverses, strict=True):
        white = shape(points, host)
        middle = np.median(white, axis=0)
        means.append(
            shape.origin
            + inverse @ np.clip(white, middle - _FARTHEST, middle + _FARTHEST).mean(axis=0)
        )
    # In the frame where X is standard.
    shift, root = shapes[0].matrix @ (means[1] - means[0]), shapes[0].matrix @ inverses[1]
    back = np.linalg.inv(root)
    truth = (np.sum(back**2) + np.sum((back @ shift) ** 2) - d) / 2 + np.linalg.slogdet(root)[1]
    chance = d * (d + 3) / 4 * (1 / max(n - d, 1) + 1 / max(m - d, 1))
    if truth <= chance:
        return np.zeros(len(_RANKS))
    count = int(np.clip(_REFERENCE_ROWS // n, 1, _MOST_REFERENCES))
    errors = np.full(len(_RANKS), truth)
    for _ in range(count):
        first, second = rng.standard_normal((n, d)), rng.standard_normal((m, d))
        own = Index(first, Space(), host)
        # The same draws from one law have the same noise, and no bias.
        for sign, points in ((-1, second @ root.T + shift), (1, second)):
            terms = _terms(own, Index(points, Space(), host), first, np.zeros(n, bool), ranks)
            errors += sign * terms.mean(axis=0) / count
    scaled: Floats = errors * (1 - chance / truth)
    return scaled


def _variance_from_second(second: Sample, other: Index, points: Floats) -> float:
    """That of the mean density ratio at the rows of Y, from how often each is a neighbour."""
    reach = min(_COUNTED_RANK, other.n)
    points = taken(points, fixed_rows(max(_COUNTING_ROWS, other.n), len(points)))
    unit = other.n / (len(points) * reach)
    ratios = _core.neighbour_counts(other.queries(points), reach).astype(np.float64) * unit
    # Counting adds Poisson noise, which is taken out.
    independent = max(ratios.var() - unit, 0) / effective_size(other.weights, other.n)
    return max(
        independent,
        mean_and_error(ratios, other.weights, second.window)[1] ** 2 if second.window else 0,
    )


def kl_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    k: int | str = "auto",
    *,
    serial: bool | str = "auto",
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
    (Wang, Kulkarni and Verdú, 2009). It is not clipped at zero.

    Parameters
    ----------
    X, Y : array_like of shape (n, d) and (m, d)
        A row of X that is also in Y is left out of both.
    k : int or "auto"
        ``"auto"`` takes ranks in proportion to the samples' sizes, and takes out the bias that they
        have on normal laws.
    serial, whiten, resolution, random_state, metric, p, period, n_jobs
        As for `entropy`. Both samples go through the map that whitens X.
    """
    require_same_columns(Y, column_names(X), "Y")
    rng = noise_source(random_state)
    options = ((metric, p, period), None, resolution, serial, rng, Host(n_jobs))
    first = Sample.of(X, "X", *options)
    second = Sample.of(Y, "Y", *options, first.units)
    standardise, space, _ = first.standardising(whiten)
    x, y = standardise(first.spread.points), standardise(second.spread.points)
    own = first.index_of(x, space, not is_auto(k))
    other, shared = second.index_of(y, own.space), _shared_rows(first, second)
    if not is_auto(k):
        other.check_k(own.check_k(k, True) + int(shared.any()), False)
        coarser = min(_RANKS[1] // _RANKS[0] * int(k), own.most_k, other.n - 1)
        ranks = ([int(k), max(coarser, int(k))],) * 2
    else:
        ranks = _ranks_in_proportion(own, other)
    terms = _terms(own, other, x, shared, ranks)
    errors = np.zeros(2)
    if is_auto(k) and whiten and space.is_flat:
        errors = _normal_errors(x, y, ranks, rng, first.host)
    change = np.average(terms @ [1, -1], weights=own.weights) + errors[0] - errors[1]
    beyond = (
        abs(change)
        * (1 + 3 * abs(change))
        / ((_RANKS[1] / _RANKS[0]) ** min(1 / own.dimension, 0.5) - 1)
        / 2
    )
    value, error = mean_and_error(terms[:, 0] + errors[0], own.weights, first.window)
    stderr = math.sqrt(error**2 + _variance_from_second(second, other, x))
    return first.estimate(
        value,
        stderr,
        max(ranks[0][0], ranks[1][0]),
        terms[:, 0] + errors[0],
        math.hypot(beyond, _OF_REFERENCE * errors[0]),
    )
