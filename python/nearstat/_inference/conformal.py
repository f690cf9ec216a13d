"""Intervals for a new response, from leave-one-out residuals (Lei et al., 2018)."""

import numpy as np

from nearstat._types import Floats


def covering_multiple(ratios: Floats, weights: Floats | None, confidence: float) -> Floats:
    """For each output, the least value that this share of the ratios, and of one more, do not
    exceed.
    """
    level = min(confidence * (1 + 1 / len(ratios)), 1)
    return np.asarray(np.quantile(ratios, level, axis=0, method="inverted_cdf", weights=weights))
