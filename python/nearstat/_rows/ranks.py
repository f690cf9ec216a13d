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
    ordered = np.sort(values) if ordered is None else ordered
    below = ordered.searchsorted(values - tolerance)
    return np.asarray((below + ordered.searchsorted(values + tolerance, "right")) / 2)
