"""Ranks within one column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearstat._types import Floats


def mid_ranks(
    values: NDArray[Any], ordered: Floats | None = None, tolerance: float = 0.0
) -> Floats:
    """The mean of how many of `ordered` lie below each value, and how many at or below it.

    `ordered` is sorted, and is by default the values themselves.
    """
    if ordered is None:  # Sorted keys are found several times as fast.
        order, ranks = np.argsort(values), np.empty(len(values))
        ordered = values[order]
        ranks[order] = mid_ranks(ordered, ordered, tolerance)
        return ranks
    below = ordered.searchsorted(values - tolerance)
    return np.asarray((below + ordered.searchsorted(values + tolerance, "right")) / 2)
