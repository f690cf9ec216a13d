"""Columns on one scale, whatever a few wild values do."""

import numpy as np

from nearstat._inputs.arrays import moderating_units
from nearstat._rows.sizes import ROWS_PER_PARAMETER
from nearstat._types import Floats

# A spread ignores how far beyond these quantiles a value lies.
_TAIL = 0.005
# A standardised value is cut off here, so that sums of its square stay in range.
_FARTHEST = 1e6
# In widths of the middle 98% of the values. For a normal law it is 12 standard deviations out.
_WILD = 2


def centres_and_spreads(points: Floats) -> tuple[Floats, Floats]:
    """The spread of a constant column is infinite."""
    centres, spreads = np.zeros((2, points.shape[1]))
    for j, unit in enumerate(moderating_units(points)):
        column = points[:, j] / unit
        low, centre, high = np.quantile(column, [_TAIL, 0.5, 1 - _TAIL], method="nearest")
        spread = np.std((np.clip(column, low, high) if low < high else column) - centre)
        centres[j], spreads[j] = centre * unit, spread * unit or np.inf
    return centres, spreads


def standardised(
    points: Floats, centres: Floats | None = None, spreads: Floats | None = None
) -> Floats:
    if centres is None or spreads is None:
        centres, spreads = centres_and_spreads(points)
    with np.errstate(over="ignore"):
        return np.asarray(np.clip((points / 2 - centres / 2) / spreads * 2, -_FARTHEST, _FARTHEST))


def tamed(responses: Floats) -> Floats:
    """With each wild value replaced by the nearest ordinary one, so that it decides no choice.

    A value is wild if it lies far outside the bulk of its column.
    """
    n = len(responses)
    outer = max(int(n * 2 * _TAIL), 1)
    if n < ROWS_PER_PARAMETER:
        return responses
    ends = np.partition(responses, [outer, n - 1 - outer], axis=0)
    low, high = ends[outer], ends[n - 1 - outer]
    with np.errstate(over="ignore"):
        reach = np.where(low < high, _WILD * (high - low), np.inf)
        wild = (responses < low - reach) | (responses > high + reach)
    if not wild.any():
        return responses
    ordinary = np.where(wild, low, responses)
    return np.asarray(responses.clip(ordinary.min(axis=0), ordinary.max(axis=0)))
