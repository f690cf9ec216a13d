"""Normal scores: the increasing map that gives a column the standard normal law."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from nearstat import _core
from nearstat._search.runtime import Host
from nearstat._search.sorting import sorting_order
from nearstat._types import Floats

NORMAL_ENTROPY = float(np.log(2 * np.pi * math.e)) / 2


@lru_cache(maxsize=2)
def normal_quantiles(n: int) -> Floats:
    return np.asarray(ndtri((np.arange(n) + 0.5) / n))


def normal_scores(column: Floats, weights: Floats | None, host: Host) -> Floats:
    """The normal quantile of each row's mid-rank. The column has no ties."""
    if weights is None:
        return _core.values_at_ranks(
            np.ascontiguousarray(column, float), normal_quantiles(len(column)), host
        )
    order, scores = sorting_order(column, host), np.empty(len(column))
    # Each tail is summed from its own end, so that tiny weights still give distinct scores.
    masses = weights[order] / weights.sum()
    below, above = np.cumsum(masses) - masses / 2, np.cumsum(masses[::-1])[::-1] - masses / 2
    scores[order] = np.where(below < above, 1, -1) * ndtri(
        np.maximum(np.minimum(below, above), np.finfo(float).tiny)
    )
    return scores


def score_table(points: Floats, weights: Floats | None, host: Host) -> Floats:
    columns = [normal_scores(column, weights, host) for column in points.T]
    return columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)


def log_normal_density(scores: Floats) -> Floats:
    """Of each row, if its columns are independent and standard normal."""
    return np.asarray(
        scores.shape[1] * (0.5 - NORMAL_ENTROPY) - np.einsum("ij,ij->i", scores, scores) / 2
    )
