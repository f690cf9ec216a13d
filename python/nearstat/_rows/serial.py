"""Dependence between neighbouring rows, as in a time series.

Two questions are asked of a column. `is_serial` is strict: a file that is merely sorted or grouped
does not pass, and its answer changes an estimate. `shows_memory` is liberal, because a test or an
interval that overlooks even weak memory is wrong.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from nearstat._rows.ranks import mid_ranks
from nearstat._rows.simulated import MEDIAN_OF_SIGNS
from nearstat._rows.sizes import MANY_ROWS
from nearstat._types import Floats

# The rows are judged in this many blocks, so that the few jumps of a sorted file cannot decide. A
# block needs about as many rows, so a shorter series than half its square cannot be judged.
_BLOCKS = 10
# A table is judged by its first columns alone.
MOST_SERIAL_COLUMNS = 20
# A memory is at most one part in this many of its series, which leaves enough blocks for an error.
MEMORIES_IN_A_SERIES = 20
# How often independent rows pass each test.
STRICT_LEVEL, LIBERAL_LEVEL = 1e-4, 0.1
# The autocorrelation from which on rows count as independent.
_NEGLIGIBLE = 0.1


def as_serial(serial: Any) -> bool | None:
    """None for "auto"."""
    if isinstance(serial, bool | np.bool_):
        return bool(serial)
    if isinstance(serial, str) and serial == "auto":
        return None
    raise ValueError(f"serial must be 'auto', True or False, not {serial!r}.")


def is_sorted(column: Floats) -> bool:
    steps = np.diff(column[:: len(column) // MANY_ROWS + 1])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _roughness(x: Floats, lag: int, margin: int, labels: bool = False) -> Floats:
    """How far each value is from the mean of those `lag` rows before and after. No trend shows."""
    middle, before, after = (
        x[margin + shift : len(x) - margin + shift] for shift in (0, -lag, lag)
    )
    if labels:
        return np.asarray((middle != before) + 1.0 * (middle != after))
    return np.abs((before - middle) + (after - middle))


def median_of_signs(x: Floats, lag: int, labels: bool = False) -> tuple[float, int]:
    """The surplus of rows that are rougher at this lag than at 1, and how many rows differ."""
    signs = np.sign(_roughness(x, lag, lag, labels) - _roughness(x, 1, lag, labels))
    sums = [block.sum() for block in np.array_split(signs, _BLOCKS)]
    return _BLOCKS * float(np.median(sums)), int(np.count_nonzero(signs))


def is_serial(column: Floats, labels: bool = False) -> bool:
    """Whether neighbouring rows are more alike than rows a little further apart."""
    x = column[:MANY_ROWS]
    for far in {round(len(x) ** (1 / 3)), round(len(x) ** 0.5)} if 2 * len(x) >= _BLOCKS**2 else ():
        excess, count = median_of_signs(x, far, labels)
        if excess > -ndtri(STRICT_LEVEL) * np.sqrt(MEDIAN_OF_SIGNS * count):
            return True
    return False


def autocorrelations(column: Floats) -> Floats:
    """Of the ranks, at the lags 0, 1, 2, ..."""
    from scipy.fft import irfft, next_fast_len, rfft

    ranks = mid_ranks(column[:MANY_ROWS])
    size = next_fast_len(2 * len(ranks), real=True)
    products = irfft(np.abs(rfft(ranks - ranks.mean(), size)) ** 2, size)[: len(ranks)]
    return np.asarray(products / (products[0] or 1))


def shows_memory(column: Floats) -> int:
    """The sign of its autocorrelation, at lag one or over the first lags together; 0 if it has
    none.
    """
    first, *later = autocorrelations(column)[1 : _BLOCKS + 1]
    critical = -ndtri(LIBERAL_LEVEL / 2) / np.sqrt(min(len(column), MANY_ROWS))
    if abs(first) > critical:
        return int(np.sign(first))
    return int(first + sum(later) > critical * np.sqrt(1 + len(later)))


def memory(columns: list[Floats], capped: bool = True) -> int:
    """The lag past which no column is much correlated with itself; at most n / 20 if `capped`."""
    lags = [int(np.argmax(np.abs(autocorrelations(column)) <= _NEGLIGIBLE)) for column in columns]
    return int(max(min(max(lags), len(columns[0]) // (MEMORIES_IN_A_SERIES if capped else 1)), 1))


def theiler_window(lag: int, n: int) -> int:
    """For a memory of this lag.

    Only the closest rows in time crowd a ball, and with a wider window a slow series loses the only
    rows that it has in a whole range of values.
    """
    return min(-(-lag // _BLOCKS), int(n**0.5) // 4)


def noise_memory(residuals: Floats) -> int:
    """The lag past which the noise about a smooth curve is independent; 0 if it is at any lag.

    Serial noise grows rougher with the lag, no faster than a random walk, and then levels off. A
    smooth signal grows rougher much faster, and one that oscillates gets smoother again.
    """
    x = residuals[:MANY_ROWS]
    lags = 2 ** np.arange(max(len(x) // _BLOCKS, 1).bit_length())
    if not is_serial(x):
        return 0
    sizes = np.array([_roughness(x, lag, lag).mean() for lag in lags.tolist()])
    growth = sizes[1:] / sizes[:-1]
    level = np.flatnonzero(growth < 1 + _NEGLIGIBLE)
    if len(level) == 0 or level[0] == 0 or growth[: level[0]].max() > 2 ** (3 / 4):
        return 0
    return int(lags[level[0] + 1]) if growth[level[0] :][:2].min() > 1 - 2 * _NEGLIGIBLE else 0
