"""Normal scores, and the moments of weighted rows."""

import numpy as np
from scipy.special import ndtri

from nearstat._types import Floats, Integers


def normal_scores(order: Integers, weights: Floats | None = None) -> Floats:
    """The normal quantile of each row's mid-rank. `order` sorts the rows."""
    masses = np.ones(len(order)) if weights is None else weights[order]
    totals = np.cumsum(masses)
    scores = np.empty(len(order))
    scores[order] = ndtri(
        np.clip((totals - masses / 2) / totals[-1], 0.1 / len(order), 1 - 0.1 / len(order))
    )
    return scores


def score_table(points: Floats, weights: Floats | None = None) -> Floats:
    return np.column_stack([normal_scores(np.argsort(column), weights) for column in points.T])


def effective_size(weights: Floats | None, rows: int) -> float:
    """Kish's: how many equal rows would give a mean the same variance."""
    return rows if weights is None else float(weights.sum() ** 2 / (weights @ weights))


def covariance(points: Floats, weights: Floats | None = None) -> Floats:
    return np.atleast_2d(np.cov(points.T, aweights=weights, ddof=0))


def inverse_root(matrix: Floats) -> tuple[Floats, float]:
    """The symmetric map that whitens this covariance, and half the log of its determinant."""
    values, vectors = np.linalg.eigh(matrix)
    values = np.maximum(values, 1e-15 * values[-1])
    return (vectors / np.sqrt(values)) @ vectors.T, float(np.log(values).sum() / 2)
