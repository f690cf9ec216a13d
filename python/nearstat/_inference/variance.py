"""The standard error of a mean, for rows that may be weighted, grouped or serial."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

from nearstat import _core
from nearstat._rows.rows import Rows
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import Index
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats, Integers

# The sums of blocks this many memories long are nearly independent.
_MEMORIES_TO_A_BLOCK = 5
# NumPy sums so few columns sooner one by one than together.
_NARROW = 4


def error_of_sum(influences: Floats, groups: Integers | None = None, memory: int = 0) -> float:
    """The standard deviation of a sum of terms whose mean is zero.

    It comes from the sums of whole groups, or of long blocks of a series, if that is the larger.
    With few of those it is raised, as Student's quantile is over the normal's.
    """
    n = len(influences)
    errors = [np.sqrt(np.einsum("i,i", influences, influences) * n / max(n - 1, 1))]
    units = [] if groups is None else [groups]
    if memory:
        blocks = max(n // (_MEMORIES_TO_A_BLOCK * memory), _MEMORIES_TO_A_BLOCK + 1)
        units.append(np.arange(n) * blocks // n)
    for unit in units:
        sums = np.bincount(unit, influences)[np.bincount(unit) > 0]
        freedom = max(len(sums) - 1, 1)
        errors.append(
            np.sqrt(sums @ sums * (1 + 1 / freedom)) * stdtrit(freedom, 0.975) / ndtri(0.975)
        )
    return float(max(errors))


def column_means(terms: NDArray[Any], weights: Floats | None) -> Any:
    if terms.ndim == 2 and terms.shape[1] <= _NARROW:
        return np.array([np.average(column, weights=weights) for column in terms.T])
    return np.average(terms, 0, weights)


def mean_of(terms: NDArray[Any], rows: Rows) -> Any:
    return column_means(terms, rows.weights)


def error_of_mean(terms: Floats, rows: Rows) -> float:
    shares = 1 / rows.n if rows.weights is None else rows.weights / rows.weights.sum()
    return error_of_sum((terms - mean_of(terms, rows)) * shares, rows.left_out.groups, rows.memory)


def shared_noise(index: Index, k: int, y: Floats | None = None) -> Any:
    """How many times the variance of a mean over k neighbours is that over as many unrelated rows.

    Rows are related if `index` leaves them out together. There is a factor for each column of y; or
    without y one, for their count.
    """
    left_out, k = index.left_out, max(min(k, FEW_ROWS, index.n), 1)
    factors: list[Any] = [1.0 if y is None else np.ones(y.shape[1])]
    if left_out.is_self:
        return factors[0]
    rows = _core.k_nearest(
        index.queries(taken(index.points(), fixed_rows(FEW_ROWS // 4, index.n))), k, False
    )[1]
    given = taken(np.arange(index.rows_given), index.present)[rows]
    relations = [] if left_out.groups is None else [left_out.groups[given]]
    for related in relations + [given // (2 * left_out.window + 1)] * (left_out.window > 0):
        kinds = np.unique(
            related + index.rows_given * np.arange(len(rows))[:, None], return_inverse=True
        )[1].ravel()
        crowding = np.sum(np.bincount(kinds) ** 2) / rows.size
        if y is None:
            factors.append(crowding)
            continue
        deviations = (y[rows] - y[rows].mean(axis=1, keepdims=True)).reshape(rows.size, -1)
        sums = np.array([np.bincount(kinds, column) for column in deviations.T])
        # Deviations from the neighbours' own mean have lost part of what a large kind shares.
        kept = max(1 - crowding / k, 1 / k)
        factors.append(np.sum(sums**2, axis=1) / (np.sum(deviations**2, axis=0) + 1e-300) / kept)
    return np.max(factors, axis=0)
