"""Dependence between neighbouring rows, as in a time series."""

from typing import Any

import numpy as np

from nearstat._types import Floats

# Shorter series cannot be told from independent rows.
_LEAST_ROWS = 40
_MOST_ROWS = 50_000
_MOST_COLUMNS = 20
_BLOCKS, _KEPT_BLOCKS = 10, 7
# The mean of the least seven of ten standard normal values, and its standard deviation.
_KEPT_MEAN, _KEPT_ERROR = -0.5, 0.35
# Overlapping differences make a sum vary this many times as much as independent signs.
_OVERLAP = 1.2
# Of the statistic below. Independent rows pass it in about one column in 5,000.
_CRITICAL = 3.7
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
    steps = np.diff(column[:: len(column) // _MOST_ROWS + 1])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def is_serial(column: Floats, labels: bool = False) -> bool:
    """Whether neighbouring rows are more alike than rows a little further apart.

    Sorting gives a trend, and perhaps a few jumps. Second differences do not see the trend, and the
    blocks with the strongest evidence, where the jumps would be, are set aside.
    """
    x = column[:_MOST_ROWS]
    n = len(x)
    if n < _LEAST_ROWS:
        return False

    def roughness(lag: int, margin: int) -> Floats:
        middle, before, after = (x[margin + shift : n - margin + shift] for shift in (0, -lag, lag))
        if labels:
            changes: Floats = (middle != before) + 1.0 * (middle != after)
            return changes
        return np.abs((before - middle) + (after - middle))

    for far in {round(n ** (1 / 3)), round(n**0.5)}:
        signs = np.sign(roughness(far, far) - roughness(1, far))
        sums = np.array([block.sum() for block in np.array_split(signs, _BLOCKS)])
        error = _OVERLAP * np.sqrt(np.count_nonzero(signs) / _BLOCKS)
        lower = np.sort(sums)[:_KEPT_BLOCKS]
        if (
            error > 0
            and lower[-1] > 0
            and lower.mean() / error > _KEPT_MEAN + _CRITICAL * _KEPT_ERROR
        ):
            return True
    return False


def series_window(points: Floats, serial: Any) -> int:
    """The memory of serial rows, or 0. A table sorted by one of its columns is not serial."""
    columns, stated = list(points.T[:_MOST_COLUMNS]), as_serial(serial)
    if stated is None:
        stated = any(map(is_serial, columns)) and not any(map(is_sorted, points.T))
    return memory(columns) if stated else 0


def memory(columns: list[Floats]) -> int:
    """The lag past which no column is much correlated with itself; at most n / 20."""
    from scipy.signal import fftconvolve

    lags = [1]
    for column in columns:
        ordered = np.sort(column[:_MOST_ROWS])
        ranks = ordered.searchsorted(column[:_MOST_ROWS]) / 2
        ranks += ordered.searchsorted(column[:_MOST_ROWS], "right") / 2
        ranks -= ranks.mean()
        products = fftconvolve(ranks, ranks[::-1])[len(ranks) - 1 :]
        lags.append(int(np.argmax(products <= _NEGLIGIBLE * products[0])))
    return max(min(max(lags), len(columns[0]) // 20), 1)


def error_by_blocks(deviations: Floats, lag: int) -> float:
    """The standard deviation of the sum of a series about its mean, from the sums of long blocks.

    With few blocks it is raised as Student's quantile is over the normal's.
    """
    from scipy.special import ndtri, stdtrit

    blocks = int(np.clip(len(deviations) // (5 * lag), min(6, len(deviations)), 100))
    sums = np.array([block.sum() for block in np.array_split(deviations, blocks)])
    return float(np.sqrt(blocks) * sums.std(ddof=1) * stdtrit(blocks - 1, 0.975) / ndtri(0.975))
