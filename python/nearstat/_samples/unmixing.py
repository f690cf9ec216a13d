"""The linear map that makes the columns most nearly independent.

It descends the sum of the columns' entropies by Newton steps in relative coordinates (Ablin,
Cardoso and Gramfort, 2018). Each column's score function comes from a kernel estimate whose
bandwidth shrinks as it goes, so that in the end a sharp edge pins an axis down as only an edge can.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from nearstat._types import Floats

# In units of a column's spread, each with its number of steps.
_BANDWIDTHS = {0.4: 30, 0.15: 12, 0.06: 8, 0.025: 6}
_BINS_TO_BANDWIDTH = 3
# The score is taken as constant past this many spreads from the middle.
_REACH = 12
# Two normal columns have no preferred axes. This keeps the step between them finite.
_LEAST_CURVATURE = 0.02
_SMALLEST_GAIN = 3e-4


def quick_entropy(column: Floats, weights: Floats | None = None) -> float:
    """By spacings of about √n / 4 rows; good for comparing two maps of the same rows."""
    n = len(column)
    m = max(round(n**0.5 / 4), 2)
    if weights is None:
        ordered = np.sort(column)
        return float(np.mean(np.log(np.maximum(ordered[m:] - ordered[:-m], 1e-300) * (n / m))))
    order = np.argsort(column)
    ordered, masses = column[order], np.cumsum(weights[order])
    shares = np.maximum(masses[m:] - masses[:-m], 1e-300) / masses[-1]
    return float(
        np.average(np.log(np.maximum(ordered[m:] - ordered[:-m], 1e-300) / shares), weights=shares)
    )


def _scores(column: Floats, bandwidth: float, weights: Floats | None) -> Floats:
    """−f'/f at each value."""
    low, middle, high = np.quantile(column[:2000], [0.15, 0.5, 0.85])
    step = bandwidth * (high - low) / 2 / _BINS_TO_BANDWIDTH
    half = round(_REACH / bandwidth * _BINS_TO_BANDWIDTH)
    bins = (np.clip((column - middle) / step, -half, half) + half + 0.5).astype(np.int64)
    counts = np.bincount(bins, weights, 2 * half + 1).astype(float)
    density, slope = (
        gaussian_filter1d(counts, _BINS_TO_BANDWIDTH, order=order, mode="constant")[bins]
        for order in (0, 1)
    )
    scores: Floats = -slope / density / step
    return scores


def _newton_step(sources: Floats, bandwidth: float, weights: Floats | None) -> Floats:
    """`sources` has a row for each centred column of unit variance."""
    shares = (
        np.full(sources.shape[1], 1 / sources.shape[1])
        if weights is None
        else weights / weights.sum()
    )
    scores = np.array([_scores(source, bandwidth, weights) for source in sources])
    scores -= (scores @ shares)[:, None]
    gradient = (scores * shares) @ sources.T
    # A true score has a product of one with its column, which smoothing upsets.
    sizes = np.maximum(gradient.diagonal(), 0.1)
    gradient /= sizes[:, None]
    information = np.maximum(scores**2 @ shares / sizes**2, 1) + _LEAST_CURVATURE
    step: Floats = (gradient.T - information * gradient) / (np.outer(information, information) - 1)
    np.fill_diagonal(step, 0)
    return step / max(np.abs(step).max() / 0.5, 1)


def unmixing_matrix(white: Floats, weights: Floats | None) -> Floats:
    """For rows that are about white. The new columns are `white @ matrix.T`."""
    centred = np.ascontiguousarray((white - np.average(white, 0, weights)).T)

    def tried(matrix: Floats) -> tuple[float, Floats, Floats]:
        sources = matrix @ centred
        sizes = np.sqrt(np.average(sources**2, 1, weights))[:, None]
        sources, matrix = sources / sizes, matrix / sizes
        return (
            sum(quick_entropy(source, weights) for source in sources)
            - np.linalg.slogdet(matrix)[1],
            matrix,
            sources,
        )

    entropy, matrix, sources = tried(np.eye(len(centred)))
    for stage, (bandwidth, steps) in enumerate(_BANDWIDTHS.items()):
        for _ in range(steps):
            step, before = _newton_step(sources, bandwidth, weights), entropy
            trials = [tried(matrix + length * step @ matrix) for length in (1, 0.4)]
            best = min(trials, key=lambda trial: trial[0])
            # At first the entropy can be flat, to within its noise, far from the best axes.
            if stage == 0 or best[0] < entropy:
                entropy, matrix, sources = best
            if stage > 0 and before - entropy < _SMALLEST_GAIN:
                break
    return matrix
