"""The weights of Berrett, Samworth and Yuan (2019), which mix the entropy's ranks to cancel its
bias.

The bias of rank j is a sum of multiples of Γ(j + 2l/d) / Γ(j), for l = 1, 2, ... The weights sum to
one, are orthogonal to the first of those, and have the least norm.
"""

from typing import Any

import numpy as np
from scipy.special import poch

from nearstat._types import Floats
from nearstat.weights._moments import least_norm_weights


def cancelling_weights(k: int, d: int, order: int) -> Floats:
    """For the ranks 1, ..., k in dimension d."""
    moments: Any = poch(np.arange(1, k + 1), 2 * np.arange(1, order + 1)[:, None] / d)
    return least_norm_weights(moments)
