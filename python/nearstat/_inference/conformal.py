"""Bounds for something new, from the leave-one-out scores of the rows (Lei et al., 2018)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from nearstat._types import Floats


class Scores:
    """Scores that a new row's is exchangeable with, such as errors over their local scale."""

    def __init__(self, scores: Floats, weights: Floats | None = None) -> None:
        order = np.argsort(scores)
        masses = np.ones(len(scores)) if weights is None else weights[order]
        self._ordered = scores[order]
        self.largest = float(self._ordered[-1])
        self.count = float(masses.sum() ** 2 / (masses @ masses))
        self._ranks = np.cumsum(masses) * (self.count / masses.sum())
        self.size = float(np.sqrt(np.average(self._ordered**2, weights=masses)))

    def upper(self, levels: ArrayLike) -> Floats:
        """For each level, the least score that a new one stays at or below with that chance.

        It is infinite where the rows are too few to tell.
        """
        wanted = np.asarray(levels) * (self.count + 1) * (1 - np.finfo(np.float32).eps)
        return np.asarray(np.append(self._ordered, np.inf)[self._ranks.searchsorted(wanted)])

    def chance_of_reaching(self, scores: Floats, is_among: bool = False) -> Floats:
        """The p-value of each new score; or if `is_among`, of each of these same ones."""
        below = np.append(0, self._ranks)[self._ordered.searchsorted(scores)]
        extra = 0 if is_among else 1
        return np.asarray(
            ((self.count - below).clip(1 - extra) + extra) / (self.count + extra)
        ).clip(max=1)

    def upper_error(self, levels: ArrayLike, two_sided: bool = False) -> Floats:
        """For errors, or if `two_sided` their sizes. Past the rows, Student's law stands in."""
        bounds, chances = self.upper(levels), np.asarray(levels)
        if np.isfinite(bounds).all():
            return bounds
        chances = (1 + chances) / 2 if two_sided else chances
        normal = self.student(chances) * (self.size + np.finfo(float).tiny)
        return np.where(np.isfinite(bounds), bounds, np.maximum(normal, self.largest))

    def student(self, levels: ArrayLike) -> Floats:
        """The quantiles of a normal error over a standard deviation estimated from these rows."""
        return np.asarray(stdtrit(max(self.count - 1, 1), np.asarray(levels, float)))


def covering_multiple(ratios: Floats, weights: Floats | None, confidence: float) -> Floats:
    """For each output's column of errors' sizes, what a new one stays within with that chance."""
    return np.array([Scores(column, weights).upper_error(confidence, True) for column in ratios.T])


def least_probability(own: Floats, weights: Floats | None, confidence: float) -> float:
    """What a new row's own class reaches with that chance, judging by these rows' probabilities."""
    # Votes that are equal may have been summed in different orders.
    return float(-Scores(-own, weights).upper(confidence) * (1 - np.finfo(np.float32).eps))
