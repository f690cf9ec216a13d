"""The Kullback–Leibler divergence, in nats."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import digamma

from nearstat import _core
from nearstat._inference.extrapolation import COARSER, beyond_noise, extrapolated
from nearstat._inference.reference import Mixture, draws_for
from nearstat._inference.terms import Terms
from nearstat._inference.variance import error_of_mean, mean_of
from nearstat._information.sample import PLAIN_K, Sample, is_plain
from nearstat._inputs.arguments import is_auto
from nearstat._inputs.calls import keeps_threads
from nearstat._inputs.frames import column_names, row_labels
from nearstat._inputs.names import require_same_columns
from nearstat._inputs.pairing import require_same_order
from nearstat._maps.scores import normal_scores
from nearstat._maps.whitening import Whitening, decorrelated
from nearstat._methods.wang_kulkarni_verdu import divergence_terms
from nearstat._results import Estimate
from nearstat._rows.cells import SAME_STEP, Cells
from nearstat._rows.copies import Repeats, find_copies
from nearstat._rows.rows import Rows, effective_size, is_constant, statements_for
from nearstat._rows.simulated import SHARED_IN_DIVERGENCE
from nearstat._rows.sizes import ROWS_AT_ONCE, SOME_ROWS
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats, MetricLike, PeriodLike, Seed

Ranks = tuple[list[int], list[int]]


def _shared_rows(first: Rows, second: Rows, copies: Any) -> NDArray[np.bool_] | None:
    """Which rows of X are in Y as well, and not by the chance of rounding."""
    table = np.vstack([first.table, second.table])
    try:
        found = find_copies(table, "keep" if copies == "keep" else "auto", first.host)[0]
    except ValueError:  # A few values that both samples keep taking are point masses.
        return None
    if (
        found is None
        or not (shared := np.isin(found.kinds[: first.n], found.kinds[first.n :])).any()
    ):
        return None
    return shared


def _rounded_apart(first: Sample, second: Sample) -> NDArray[np.bool_]:
    """Which columns have a stated step, or were rounded differently in the two samples."""
    pairs = zip(first.rows.cells, second.rows.cells, strict=True)
    on_grid = [any(cells and cells.on_grid for cells in pair) for pair in pairs]
    varies = (np.ptp(first.rows.table, axis=0) > 0) & (np.ptp(second.rows.table, axis=0) > 0)
    finer, coarser = np.sort([first.steps, second.steps], axis=0)
    return np.asarray(
        (coarser > SAME_STEP * finer) & on_grid & varies | ~np.isnan(first.stated_steps)
    )


def _pooled_scores(first: Sample, second: Sample) -> Floats:
    """Both samples' rows, through one increasing map of each column. That keeps the divergence.

    So does putting ties in random order, which makes each point mass a stratum with an even
    density. Only samples that were rounded differently are first spread over their own cells.
    """
    apart = _rounded_apart(first, second)
    pooled, rows = np.vstack([first.spread(apart), second.spread(apart)]), first.rows
    columns, rounding = [], list(map(Cells.of, pooled.T))
    if (
        len(
            exact := np.flatnonzero(
                [cells is None for cells in rounding] & (np.ptp(pooled, axis=0) > 0)
            )
        )
        > 1
    ):
        Whitening.of(
            pooled[:, exact], "X", first.names, exact
        )  # It refuses columns that lie in a flat.
    for column, cells in zip(pooled.T, rounding, strict=True):
        untied = (
            column if cells is None else cells.locate(column) + rows.rng.random(len(column)) / 2
        )
        columns += [normal_scores(untied, None, rows.host)] * (not is_constant(column))
    return np.column_stack(columns or [rows.rng.standard_normal(len(pooled))])


def _count_point_masses(first: Sample, second: Sample, found: Floats) -> float:
    """Replaces the terms of rows that both samples repeat often with the ratio of their counts.

    That is less noisy than a few of them in random order. Returns the share of such rows.
    """
    p, q = first.rows, second.rows
    if (
        _rounded_apart(first, second).any()
        or (repeats := Repeats.of(np.vstack([p.table, q.table]))) is None
    ):
        return 0
    kinds, logs, sizes = np.split(repeats.kinds, [p.n]), [], []
    for rows, own, extra in zip((p, q), kinds, (0, 1), strict=True):
        counts, masses = (
            np.bincount(own, weights, len(repeats.first))[kinds[0]]
            for weights in (None, rows.weights)
        )
        mean_weight = (
            1
            if rows.weights is None
            else np.where(counts, masses / np.maximum(counts, 1) / rows.weights.mean(), 1)
        )
        logs.append(digamma(counts + extra) + np.log(mean_weight) - digamma(rows.n + extra))
        sizes.append(counts)
    often = (sizes[0] + sizes[1] > 2 * COARSER * PLAIN_K) & (sizes[1] > 0)
    found[often] = (logs[0] - logs[1])[often, None]
    return float(mean_of(often, p))


def _ranks_in_proportion(own: Index, other: Index) -> Ranks:
    """Then the two balls are about as wide, and their biases cancel where the laws agree."""
    sizes = (own.most_k + 1, other.n)
    smaller = [max(min(k, min(sizes) // 3), 1) for k in (PLAIN_K, COARSER * PLAIN_K)]
    first, second = (
        [min(round(k * size / min(sizes)), max(size - 1, 1)) for k in smaller] for size in sizes
    )
    return first, second


def _shortfall(x: Floats, y: Floats, first: Rows, second: Rows, ranks: Ranks) -> float:
    """By what share of itself the estimate falls short, on mixtures that are fitted to the two
    samples.

    It is at most one. A fitted law's tails are a guess, on which its divergence depends without
    bound.
    """
    host = first.host
    p, q = (
        Mixture.fit(points[rows.thinned(SOME_ROWS // 2)], rows.size, host)
        for points, rows in ((x, first), (y, second))
    )
    found, truth = np.zeros(2)
    for _ in range(draws := draws_for(first.n)):
        own, other = p.draw(first.n, first.rng), q.draw(second.n, first.rng)
        indexes = Index(own, Space(), host), Index(other, Space(), host)
        terms = divergence_terms(*indexes, own, ranks[0][:1], ranks[1][:1], ranked=True)
        found += terms.mean() / draws
        truth += np.mean(p.log_density(own) - q.log_density(own)) / draws
    # Fits to two samples of one law differ too, by about this much.
    truth -= p.parameters / p.sizes.sum() + q.parameters / q.sizes.sum()
    return float(np.clip(truth / found - 1, 0, 1)) if found > 0 else 0.0


def _variance_from_second(second: Rows, other: Index, points: Floats) -> float:
    """That of the mean density ratio at the rows of Y, from how often each is a neighbour."""
    reach = min(COARSER * PLAIN_K, other.n)
    points = taken(points, fixed_rows(max(ROWS_AT_ONCE, other.n), len(points)))
    unit = other.n / (len(points) * reach)
    ratios = _core.neighbour_counts(other.queries(points), reach).astype(np.float64) * unit
    # Counting adds Poisson noise, which is taken out.
    return max(
        error_of_mean(ratios, second) ** 2 - unit / effective_size(second.weights, second.n), 0
    )


def _for_each_sample(value: Any) -> tuple[Any, Any]:
    if value is None or not (
        isinstance(value, tuple)
        and len(value) == 2
        and all(part is None or np.ndim(part) for part in value)
    ):
        return value, None
    return value


@keeps_threads
def kl_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    k: int | str = "auto",
    *,
    method: str = "auto",
    sample_weight: Any = None,
    groups: Any = None,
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
    """Estimate the Kullback–Leibler divergence D(law of X ‖ law of Y), in nats.

    It is the mean over the n rows of X of d log(S_k / R_k) + log(m / (n − 1)), with R_k the
    distance to the k-th nearest other row of X, and S_k that to the k-th nearest of the m rows of Y
    (Wang, Kulkarni and Verdú, 2009). It is not clipped at zero.

    Parameters
    ----------
    X, Y : array_like of shape (n, d) and (m, d)
        A row of X that is also in Y is left out of both.
    k : int or "auto"
        ``"auto"`` works on the pooled samples' normal scores, with ranks in proportion to their
        sizes. It takes rounded columns and point masses too.
    sample_weight, groups : array_like, or a tuple of two
        Those of X's rows; or a tuple with those of X and those of Y, either of which may be None.
    method, window, copies, serial, whiten, resolution, random_state, metric, p, period, n_jobs
        As for `entropy`. With a given k, both samples go through the map that whitens X.

    See Also
    --------
    two_sample_test : Whether the laws differ at all, and where.

    References
    ----------
    Wang, Kulkarni and Verdú (2009). Divergence estimation for multidimensional densities via
    k-nearest-neighbor distances. IEEE Transactions on Information Theory 55.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import kl_divergence
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000))
    >>> round(kl_divergence(x, y + 1), 1)  # truly 0.5
    0.5
    """
    require_same_columns(Y, column_names(X), "Y")
    plain, host = is_plain(method), Host(n_jobs)
    samples: list[Sample] = []
    k = PLAIN_K if plain and is_auto(k) else k
    for name, values, weights, labels in zip(
        "XY", (X, Y), _for_each_sample(sample_weight), _for_each_sample(groups), strict=True
    ):
        require_same_order(
            **{name: row_labels(values)},
            sample_weight=row_labels(weights),
            groups=row_labels(labels),
        )
        stated, units = (
            statements_for(k, weights, labels, window, copies, serial),
            samples[0].units if samples else None,
        )
        sample = Sample.of(
            values,
            stated,
            (metric, p, period),
            resolution,
            random_state,
            host,
            plain=plain,
            name=name,
            units=units,
        )
        sample.rows.notes = [f"{name}: {note}" for note in sample.rows.notes]
        samples.append(sample)
    first, second = samples
    second.rows.rng = first.rows.rng  # Equal tables would otherwise get equal noise.
    return _divergence(first, second, k, whiten, plain, copies)


def _divergence(
    first: Sample, second: Sample, k: Any, whiten: bool, plain: bool, copies: Any
) -> Estimate:
    rows = first.rows
    default = is_auto(k) and whiten and first.space.is_flat
    if default:
        pooled, space = _pooled_scores(first, second), Space()
        x, y = np.vsplit(decorrelated(pooled), [rows.n])
    else:
        standardise, space, _ = first.standardising(whiten and not plain)
        x, y = (
            standardise(sample.spread() if plain else sample.with_density())
            for sample in (first, second)
        )
    own, other = rows.index_of(x, space), second.rows.index_of(y, space)
    shared = None if plain else _shared_rows(rows, second.rows, copies)
    if is_auto(k):
        own.check_k(1, True)
        ranks = _ranks_in_proportion(own, other)
    else:
        other.check_k(own.check_k(k, True) + (shared is not None), False)
        ranks = ([int(k), max(min(COARSER * int(k), own.most_k, other.n - 1), int(k))],) * 2
    found = divergence_terms(own, other, x, *ranks, shared, ranked=default)
    counted = _count_point_masses(first, second, found) if default and shared is None else 0
    terms = Terms(
        {"neighbours": found[:, 0]}, max(ranks[0][0], ranks[1][0]), list(second.rows.notes)
    )
    terms.variance = _variance_from_second(second.rows, other, x)
    change = found @ [1, -1]
    terms.allow(
        extrapolated(
            float(mean_of(change, rows)),
            2 / max(own.dimension, 2),
            2 * error_of_mean(change, rows) ** 2,
        ).bias
    )
    # Neighbours share their noise, in each of the two samples.
    terms.variance += (SHARED_IN_DIVERGENCE - 1) * terms.stderr(rows) ** 2
    clear = max(beyond_noise(terms.value(rows), terms.stderr(rows) ** 2 / SHARED_IN_DIVERGENCE), 0)
    if default and clear and min(rows.size, second.rows.size) > 2 * own.d:
        terms.steps["their error on the reference"] = (
            (1 - counted) * clear * _shortfall(x, y, rows, second.rows, ranks)
        )
        terms.allow(terms.steps["their error on the reference"])
    # A term says little once the density ratio nears what the rows of Y can resolve.
    logs = np.maximum(found[:, 0], 0)
    doubts = np.exp(np.minimum(logs - math.log(other.n / ranks[1][0]), 0))
    terms.allow(float(mean_of(logs * doubts, rows)), own.d / min(rows.n, second.rows.n))
    terms.notes.append(
        f"The estimate is that of Wang, Kulkarni and Verdú (2009), at rank {ranks[0][0]} in X and "
        f"{ranks[1][0]} in Y."
    )
    return terms.estimate(rows, first.steps, (0.0, math.inf))
