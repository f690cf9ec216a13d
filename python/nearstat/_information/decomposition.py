"""The default entropy: each column's own, less the dependence among them."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, poch, polygamma

from nearstat._information.sample import Sample, log_masses, mean_and_error
from nearstat._samples.scores import covariance, effective_size, inverse_root, score_table
from nearstat._samples.straightening import straightened
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats
from nearstat.weights._moments import least_norm_weights

MIXED_RANKS = 20
# A coarser scale on a line is given up once a finer one finds this many errors less entropy.
_FINER_STRUCTURE = 4
# n k times the variance that rank k adds to H_k, by simulation.
_LINE_VARIANCE = 2
# Dependence within this many errors of zero is not worth the noise of cancelling its bias.
_CLEAR = 1.5
# Such dependence still leaves an error of this share of that noise.
_WHEN_SHRUNK = 0.75
# The normal reference is averaged over samples that have this many rows in all, or over this many.
_REFERENCE_ROWS = 40_000
_MOST_REFERENCES = 8
# The allowance for bias, as shares of: the dependence that neighbours found, for each column; what
# cancelling the ranks' bias changed, and what bending took out. The accuracy benchmark shows
# what they cover.
_OF_DEPENDENCE = 0.085
_OF_EXTRAPOLATION = 0.3
_OF_BENDING = 0.05


class Terms(NamedTuple):
    """Each row's term, the scale of the bias of their mean, and the largest rank used."""

    values: Floats
    bias: float
    k: int
    extra_error: float = 0.0


def line_terms(index: Index, had_repeats: bool) -> Terms:
    """On a line, edges and tails bias rank k by a multiple of k/n, which 2 H_k − H_2k cancels.

    k is about √n, where rounding and regular spacing no longer show, unless a smaller k sees finer
    structure. That is Lepski's rule, on one side only.
    """
    size = effective_size(index.weights, index.n)
    top = max(min(index.n**0.5, index.most_k / 8, 256), 1)
    ranks = [2**power for power in range(int(np.log2(top) + 0.5) + 2) if 2**power <= index.most_k]
    ranks = (
        ranks[-min(len(ranks), max(len(ranks) - 2, 2)) :] if index.weights is not None else ranks
    )
    terms = log_masses(index, ranks, np.eye(len(ranks))) - digamma(ranks)
    if len(ranks) == 1:
        return Terms(terms[:, 0], 1.0, 1)
    plain = np.average(terms, 0, index.weights)
    limits = plain + _FINER_STRUCTURE * np.sqrt(_LINE_VARIANCE / np.array(ranks) / size)
    limits += had_repeats / np.array(ranks)  # Copies that were spread still lie close together.
    rung = 0
    while rung + 2 < len(ranks) and plain[rung + 2] < limits[: rung + 2].min():
        rung += 1
    rung -= 0 < rung < len(ranks) - 2  # The last rank to pass is the first to be biased.
    change = abs(plain[rung + 1] - plain[rung])
    return Terms(
        2 * terms[:, rung] - terms[:, rung + 1],
        float(np.hypot(change / 2, 1 / size)),
        ranks[rung + 1],
        float(np.sqrt(_LINE_VARIANCE / ranks[rung] / size)),
    )


def mixed_ranks(top: int, exponent: float, least: int = 1) -> tuple[list[int], Floats]:
    """Two mixtures of the ranks: one that cancels a bias in j^exponent, and the plain mean."""
    ranks = np.arange(min(least, max(top - 3, 1)), top + 1)
    plain = np.full(len(ranks), 1 / len(ranks))
    moments: Any = poch(ranks, exponent)[None]
    return ranks.tolist(), np.array(
        [least_norm_weights(moments) if len(ranks) >= 4 else plain, plain]
    )


def _whitened_scores(points: Floats, weights: Floats | None) -> tuple[Floats, Floats, float]:
    """Normal scores, the same decorrelated, and half the log-determinant of their correlation."""
    scores = score_table(points, weights)
    scores /= np.sqrt(np.average(scores**2, 0, weights))
    root, half_log_determinant = inverse_root(covariance(scores, weights))
    return scores, scores @ root, half_log_determinant


def _neighbour_terms(index: Index, top: int, least: int) -> Floats:
    ranks, mixtures = mixed_ranks(top, 1.5 / index.d, least)
    return log_masses(index, ranks, mixtures) - mixtures @ digamma(ranks)


@lru_cache(maxsize=64)
def _normal_reference(
    n: int, d: int, top: int, least: int, n_jobs: int | None
) -> tuple[Floats, int]:
    """What the neighbours give for independent columns, and over how many samples."""
    rng = np.random.default_rng(n * d)
    count = int(np.clip(_REFERENCE_ROWS // n, 1, _MOST_REFERENCES))
    samples = (_whitened_scores(rng.standard_normal((n, d)), None)[1] for _ in range(count))
    means = [
        _neighbour_terms(Index(white, Space(), Host(n_jobs)), top, least).mean(axis=0)
        for white in samples
    ]
    return np.mean(means, axis=0), count


def _chance_correlation(size: float, d: int) -> tuple[float, float]:
    """Half the log-determinant of the correlation of independent columns: its mean and error."""
    freedom = (max(size, d + 1) - np.arange(1, d + 1)) / 2
    mean = np.sum(digamma(freedom) - digamma(freedom[0])) / 2
    return float(mean), float(np.sqrt(np.sum(polygamma(1, freedom) - polygamma(1, freedom[0]))) / 2)


def decomposed_terms(sample: Sample) -> Terms:
    """For several columns in a flat space."""
    weights, (n, d) = sample.spread.weights, sample.spread.points.shape
    points, log_jacobians, bent = straightened(sample.spread.points, weights, sample.host)
    rounded = bool(sample.spread.steps.any())
    marginals = [
        line_terms(sample.index_of(column[:, None].copy(), Space()), rounded) for column in points.T
    ]
    scores, white, half_log_determinant = _whitened_scores(points, weights)
    index = sample.index_of(white, Space())
    # The mean weight of the first few neighbours is too noisy to correct.
    top, least = max(min(MIXED_RANKS, index.most_k // 5), 1), 1 if weights is None else 4
    reference, references = _normal_reference(n, d, top, least, sample.host.n_jobs)
    left = _neighbour_terms(index, top, least) - reference
    left -= (np.sum(white**2, axis=1) - d)[:, None] / 2
    dependence, plain = np.average(left, 0, weights)
    noise = mean_and_error(left[:, 0], weights)[1]
    chance, chance_error = _chance_correlation(effective_size(weights, n), d)

    # Cancelling the bias is noisy, so it counts only as far as there is dependence to be seen.
    share = max(1 - (_CLEAR * noise / dependence) ** 2, 0)
    terms = log_jacobians + left @ [share, 1 - share] + np.sum(white**2 - scores**2, axis=1) / 2
    terms += half_log_determinant - chance + np.log(sample.units).sum()
    for marginal in marginals:
        terms += marginal.values
    bias = (
        _OF_DEPENDENCE * d * abs(dependence) * min(abs(dependence), 1) ** 0.5
        + _OF_EXTRAPOLATION * abs(dependence - plain)
        + _OF_BENDING * bent
    )
    of_marginals = np.linalg.norm([np.hypot(m.bias, m.extra_error) for m in marginals])
    of_reference = noise * np.sqrt(1 - share**2 + 1 / references) * _WHEN_SHRUNK ** (1 - share)
    return Terms(
        terms,
        float(np.hypot(bias, of_marginals)),
        max(top, *(m.k for m in marginals)),
        float(np.hypot(of_reference, chance_error)),
    )
