"""Mutual information."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import digamma, polygamma

from nearstat import _core
from nearstat._information.entropy import entropy
from nearstat._information.sample import mean_and_error
from nearstat._information.strata import counted_terms, sparsity_correction
from nearstat._information.variables import RawColumn, Variables, read_variables
from nearstat._inputs.arguments import as_k, is_auto
from nearstat._inputs.pairing import pairs_rows
from nearstat._results import Estimate
from nearstat._samples.bases import within_strata
from nearstat._samples.rounding import noise_source
from nearstat._samples.scores import score_table
from nearstat._search.runtime import Host
from nearstat._types import Floats, Seed

# A term is a row's own information plus noise of variance about ψ'(k). Neighbours share that noise,
# so it counts for this much more in the mean (by simulation).
_SHARED_NOISE = 0.6
# The normal reference is averaged over samples that have this many rows in all, or over this many.
_REFERENCE_ROWS = 12_000
_MOST_REFERENCES = 4
# Up to this information, the reference's noise is cancelled by the same draws without dependence.
_WEAK = 0.3
# The bias is judged by the change from k to this many times k.
_COARSER = 4
# The allowance for bias. Each column adds a share of the estimate, up to a limit; and each past the
# second a share of the part that is not normal. A series adds a share of its correction.
_OF_ESTIMATE, _MOST_OF_ESTIMATE = 0.01, 0.1
_OF_NOT_NORMAL = 0.06
_OF_SERIES = 0.15
_SHIFTS = 8
_FACTORED_ROWS = 2**19
# Relative to its spread: a residual that neighbours in the joint space resolve badly, and one that
# is only rounding.
_TIGHT = 0.03
_EXACT = 1e-13


class _Result(NamedTuple):
    terms: Floats
    k: int
    variance: float = 0.0  # Beyond what the terms show.
    bias: float = 0.0


def _terms(variables: Variables, k: int) -> Floats:
    return _core.information_terms(
        *variables.compiled(), variables.weights, k, variables.is_stratified, variables.host
    )[0]


def _canonical(variables: Variables) -> tuple[Variables, Floats, float]:
    """The canonical coordinates, the sines of their angles, and the information due to chance."""
    strata = variables.codes(variables.x, variables.y, variables.z)
    x, y = (within_strata(side.plain, strata) for side in (variables.x, variables.y))
    freedom = variables.n - strata.max() - 1 - variables.z.continuous
    if min(x.shape[1], y.shape[1]) == 0 or freedom < 2 * (x.shape[1] + y.shape[1]):
        return variables, np.empty(0), 0.0
    roots = 1 if variables.weights is None else np.sqrt(variables.weights)[:, None]
    x_basis, y_basis = _orthonormal(x * roots), _orthonormal(y * roots)
    left, cosines, right = np.linalg.svd(x_basis.T @ y_basis)
    paired = len(cosines)
    misses = np.dot(y_basis, right.T[:, :paired])
    misses -= np.dot(x_basis, left[:, :paired] * cosines)
    sines = np.sqrt(np.einsum("ij,ij->j", misses, misses))
    halves = (freedom + 1 - np.arange(1, x.shape[1] + 1)) / 2
    chance = np.sum(digamma(halves) - digamma(halves - y.shape[1] / 2)) / 2
    # The sides are white already, so a rotation is all that it takes.
    x_turn, y_turn = (
        _nearest_rotation(table * roots, basis @ turn)
        for table, basis, turn in ((x, x_basis, left), (y, y_basis, right.T))
    )
    return (
        variables.with_plain(variables.x.plain @ x_turn, variables.y.plain @ y_turn),
        np.minimum(sines, 1),
        float(chance),
    )


def _orthonormal(table: Floats) -> Floats:
    """A basis of its columns. LAPACK cannot be interrupted, so it gets some rows at a time."""
    if len(table) <= _FACTORED_ROWS:
        return np.asarray(np.linalg.qr(table)[0])
    parts = [np.linalg.qr(part) for part in np.array_split(table, len(table) // _FACTORED_ROWS + 1)]
    turns = np.split(np.linalg.qr(np.vstack([part.R for part in parts]))[0], len(parts))
    return np.vstack([part.Q @ turn for part, turn in zip(parts, turns, strict=True)])


def _nearest_rotation(table: Floats, target: Floats) -> Floats:
    left, _, right = np.linalg.svd(table.T @ target)
    rotation: Floats = left @ right
    return rotation


def _normal_errors(
    variables: Variables, sines: Floats, ks: list[int], rng: np.random.Generator
) -> tuple[Floats, float]:
    """Each k's shortfall on normal rows with these angles, and its variance over a term's."""
    n, (dx, dy) = variables.n, (variables.x.plain.shape[1], variables.y.plain.shape[1])
    truth = float(-np.log(sines).sum())
    pairing = max(1 - truth / _WEAK, 0)
    count = int(np.clip(_REFERENCE_ROWS // n, 1, _MOST_REFERENCES))
    errors = np.zeros(len(ks))
    for _ in range(count):
        draws = _orthonormal(rng.standard_normal((n, dx + dy))) * math.sqrt(n)
        x, apart = draws[:, :dx], draws[:, dx:]
        y = apart.copy()
        y[:, : len(sines)] = y[:, : len(sines)] * sines + x[:, : len(sines)] * np.sqrt(1 - sines**2)
        for sign, table in ((-1.0, y), (pairing, apart))[: 1 + (pairing > 0)]:
            reference = variables.of_plain(score_table(x), score_table(table))
            errors += [
                sign * np.average(_terms(reference, k), weights=variables.weights) / count
                for k in ks
            ]
    return truth + errors, (1 - pairing**2) / count


def _corrected(variables: Variables, rng: np.random.Generator) -> _Result:
    """The default estimate, with the bias that it has on normal data taken out."""
    n, d = variables.n, variables.continuous
    k = max(min(int(np.clip(n**0.5 / 4, 4, 8 if d <= 3 else 4)), (n - 1) // _COARSER), 1)
    ks = [k, min(_COARSER * k, n - 1)]
    variables, sines, chance = _canonical(variables)
    if (
        len(sines) and sines.min() < _EXACT**0.5
    ):  # One is a monotone function of the other, as far as the rows show.
        return _Result(np.full(n, np.inf), k, bias=math.inf)
    terms, coarser = (_terms(variables, rank) for rank in ks)
    errors, references = (
        _normal_errors(variables, sines, ks, rng) if len(sines) else (np.zeros(2), 0.0)
    )
    noise = min(terms.var(), float(polygamma(1, k))) / n
    change = float(np.average(terms - coarser, weights=variables.weights) + errors[0] - errors[1])
    change *= max(1 - 2 * noise * (1 + references) / max(change**2, 1e-300), 0)
    # A bias in k^(2/d) is this many times the change. One that saturates changes by up to log 4.
    factor = 1 / (_COARSER ** (2 / max(d, 2)) - 1)
    terms += errors[0] - chance + change * min(factor, 1)
    value = float(np.average(terms, weights=variables.weights))
    not_normal = value + chance + np.log(sines).sum()
    bias = math.hypot(
        abs(change) * factor * (1 + 3 * abs(change)),
        min(_OF_ESTIMATE * d, _MOST_OF_ESTIMATE) * value,
        min(_OF_NOT_NORMAL * max(d - 2, 0), 1) * not_normal,
    )
    return _Result(terms, k, noise * (_SHARED_NOISE + references), bias)


def _through_residuals(variables: Variables, rng: np.random.Generator) -> _Result | None:
    """Where Y is nearly linear in X, I(X; Y) = H(Y) − H(R) + I(X; R) for the residual R."""
    tables = [side.untied for side in (variables.x, variables.y, variables.z)]
    if any(table is None for table in tables) or variables.n < 10 * variables.continuous:
        return None
    x, y, z = (
        (table - np.median(table, axis=0)) / np.ptp(table, axis=0)
        for table in tables
        if table is not None
    )
    if y.shape[1] > x.shape[1]:
        x, y = y, x

    def residuals(values: Floats, others: Floats) -> Floats:
        terms = np.column_stack([np.ones(len(values)), others])
        for _ in range(2):  # The second pass takes out the rounding of the first.
            values = values - terms @ np.linalg.lstsq(terms, values, rcond=None)[0]
        return values

    def spread(values: Floats) -> float:
        return float(np.median(np.abs(values - np.median(values))))

    free = residuals(y, z)
    left = residuals(free, np.hstack([x, z]))
    _, sizes, axes = np.linalg.svd(free, full_matrices=False)
    if sizes[-1] < _EXACT**0.5 * math.sqrt(len(y)) * min(map(spread, y.T)):
        return None
    thinnest = axes.T / sizes @ np.linalg.svd(left @ axes.T / sizes, full_matrices=False)[2][-1]
    ratio = spread(left @ thinnest) / spread(free @ thinnest)
    if ratio > _TIGHT:
        return None
    offsets = np.hstack(
        [
            np.abs(np.median(table, axis=0)) / table.std(axis=0)
            for table in tables
            if table is not None
        ]
    )
    if ratio < _EXACT * (1 + offsets.max() / 100):
        return _Result(np.full(variables.n, np.inf), 1)

    def information(first: Floats, second: Floats) -> Estimate:
        raw = [[RawColumn(column.copy(), False) for column in table.T] for table in (first, second)]
        return _estimate(
            Variables.of([*raw, []], variables.weights, "auto", True, rng, variables.host),
            "auto",
            rng,
            False,
        )

    options: dict[str, Any] = {"sample_weight": variables.weights, "n_jobs": variables.host.n_jobs}
    parts = [
        (1, entropy(free, **options)),
        (-1, entropy(left, **options)),
        (1, information(np.hstack([x, z]), left)),
    ]
    parts += [(-1, information(z, free))] if z.shape[1] else []
    terms = np.sum([sign * part.pointwise for sign, part in parts], axis=0)
    return _Result(
        terms, max(part.k for _, part in parts), bias=math.hypot(*(part.bias for _, part in parts))
    )


def _plain(variables: Variables, k: Any) -> _Result:
    rank = as_k(k, variables.n, True)
    terms = _terms(variables, rank)
    return _Result(
        terms, rank, _SHARED_NOISE * min(terms.var(), float(polygamma(1, rank))) / variables.n
    )


def _estimate(
    variables: Variables, k: Any, rng: np.random.Generator, may_be_tight: bool = True
) -> Estimate:
    n, weights = variables.n, variables.weights
    if variables.x.is_empty or variables.y.is_empty:
        return Estimate(0.0, 0.0, 1, variables.by_row(np.zeros(n)), variables.steps)
    if variables.continuous == 0:
        result = _Result(counted_terms(variables), 1)
    elif not is_auto(k):
        result = _plain(variables, k)
    else:
        result = (_through_residuals(variables, rng) if may_be_tight else None) or _corrected(
            variables, rng
        )
    terms, rank, variance, bias = result
    if np.isinf(terms).any():
        return Estimate(math.inf, 0.0, rank, variables.by_row(terms), variables.steps, bias)
    if variables.is_stratified:
        terms, unseen = sparsity_correction(variables, terms, rng)
        bias = math.hypot(bias, unseen)
    if variables.window:
        # What is left when the two series are out of step is the bias that their memory gives.
        shifts = np.linspace(n // 5, n - n // 5, _SHIFTS).astype(int).tolist()
        searched = rank if variables.continuous else 0
        apart = _core.shifted_information(
            *variables.compiled(),
            weights,
            searched,
            variables.is_stratified,
            shifts,
            variables.host,
        )
        corrects = is_auto(k)
        terms = terms - corrects * apart.mean()
        variance = variance + apart.var(ddof=1)
        bias = math.hypot(bias, (_OF_SERIES if corrects else 1) * apart.mean())
    value, error = mean_and_error(terms, weights, variables.window)
    return Estimate(
        value,
        math.sqrt(error**2 + variance),
        rank,
        variables.by_row(terms),
        variables.steps,
        float(bias),
        variables.window > 0,
    )


def information_of(
    raw: list[list[RawColumn]],
    k: Any,
    sample_weight: Any,
    serial: Any,
    random_state: Seed,
    n_jobs: int | None,
) -> Estimate:
    rng = noise_source(random_state)
    return _estimate(
        Variables.of(raw, sample_weight, serial, is_auto(k), rng, Host(n_jobs)), k, rng
    )


@pairs_rows
def mutual_information(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    serial: bool | str = "auto",
    k: int | str = "auto",
    sample_weight: ArrayLike | None = None,
    period: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate the mutual information of X and Y, or that given a third variable, in nats.

    It builds on the first estimate of Kraskov, Stögbauer and Grassberger (2004), in the max-norm,
    and on Frenzel and Pompe's (2007) with ``given``. It is not clipped at zero. Neither units nor
    the spelling of labels matter.

    Parameters
    ----------
    X, Y, given : array_like of shape (n,) or (n, columns)
        Columns may be continuous, rounded, counts, dates, labels, or a mix such as a quantity that
        is often exactly zero.
    serial : "auto" or bool
        Whether neighbouring rows depend on each other, as in a time series. The error then comes
        from blocks of rows, and by default the estimate with the two out of step is subtracted.
    k : int or "auto"
        A whole number gives the textbook estimate, on columns of unit deviation; or on normal
        scores, for those with repeats or long tails. ``"auto"`` also takes out its bias.
    sample_weight : array_like of shape (n,), optional
    period : tuple, optional
        An entry for each of X, Y and any ``given``, as for `KDTree`, with None for no period.
    random_state : int, Generator or None
        For the order of ties, and the normal reference.
    n_jobs : int, optional
        As for `KDTree`.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import mutual_information
    >>> x = np.random.default_rng(1).normal(size=10_000)
    >>> round(mutual_information(x, np.where(x > 0, "up", "down")), 1)  # log 2
    0.7
    """
    return information_of(
        read_variables(X, Y, given, period), k, sample_weight, serial, random_state, n_jobs
    )
