"""Weights that cancel the terms of a bias."""

import numpy as np

from nearstat._types import Floats


def least_norm_weights(moments: Floats) -> Floats:
    """The v of least Σv² that sums to one and is orthogonal to each row of `moments`."""
    system = np.vstack([np.ones(moments.shape[1]), moments / np.abs(moments).max(1, keepdims=True)])
    weights = np.linalg.lstsq(system, np.eye(len(system))[0], rcond=1e-15)[0]
    if np.abs(weights).sum() > 1e10 or np.abs(system[1:] @ weights).max(initial=0) > 1e-6:
        raise ValueError(
            f"Cancelling {len(moments)} bias terms takes weights too large for float64 in this "
            "dimension. Use a lower order."
        )
    normalised: Floats = weights / weights.sum()
    return normalised
