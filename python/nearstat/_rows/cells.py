"""The rounding of one column.

A rounded value stands for a cell: the interval of true values that are recorded as it. Drawing each
value afresh from its cell gives the column a density again. A cell reaches halfway to the nearest
values that are about as frequent as its own. So a few stray rows, or rows of finer precision, do
not narrow the cells of the others.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearstat._rows.sizes import FEW_ROWS, ROWS_AT_ONCE
from nearstat._types import Floats, Integers

# Gaps are the noise of arithmetic if the real gaps are this many times as wide.
_NOISE_BAND = 100
# And if they are no more than this share of the values' size: a few last bits of a float32.
_NOISE_SIZE = 2.0**-20
# Two gaps are equal, as on a grid, if they differ by less than this factor. It allows for the slow
# change of step after a logarithm.
SAME_STEP = 1.25
# Numbers that should be equal may differ by this share of a step, after a trip through float32.
TOLERANCE = 1e-3
# A column is on a grid if this share of its rows, or of its gaps, fit one.
_MOST = 0.8
# A cell reaches over at most this many other values, or this many times its own rows.
_REACH = 30


@dataclass
class Cells:
    """The distinct values of a column that has repeats, and how far each one's cell reaches."""

    values: Floats
    counts: Integers
    below: Floats
    above: Floats
    # Whether the values look rounded. If not, the repeats are copies or point masses.
    on_grid: bool
    # Whether they come from several grids with different offsets, so that the cells overlap.
    interleaved: bool = False

    @classmethod
    def of(cls, column: Floats) -> "Cells | None":
        """None if it has no repeats, or only one value."""
        ordered = np.sort(column)
        if (starts := _first_of_each_value(ordered)) is None or len(starts) == 1:
            return None
        values, counts = ordered[starts], np.diff(starts, append=len(ordered))
        left, right = _gaps_to_equally_frequent(values, counts)
        inner, width = np.isfinite(left + right), np.minimum(left, right)
        even = inner & (np.maximum(left, right) <= SAME_STEP * width)
        is_even = bool(counts[even].sum() >= _MOST * counts[inner].sum())
        if not is_even and (step := _common_step(values, counts)):
            halves = np.full(len(values), step / 2)
            return cls(values, counts, halves, halves, True, True)
        # A value with no like, such as a limit of the scale, has the step of the others.
        gaps = np.diff(values)
        nearest = np.minimum(np.append(np.inf, gaps), np.append(gaps, np.inf))
        usual = np.median(width[np.isfinite(width)]) if np.isfinite(width).any() else np.inf
        width = np.where(np.isfinite(width), width, np.minimum(nearest, usual))
        if not is_even:  # A few equal values are a coincidence, and tell nothing of the step.
            width = np.where(counts < 4, gaps.min(), width)
        below, above = (
            np.where(side <= SAME_STEP * width, side, width) / 2 for side in (left, right)
        )
        return cls(values, counts, below, above, is_even or _is_on_fine_grid(gaps))

    @property
    def step(self) -> float:
        """The typical width of a repeated value's cell. Sparse values have wide ones by chance."""
        share = 0.5 if np.median(self.counts) > 1 else 1 - _MOST
        widths = self.below + self.above
        return float(np.quantile(widths, share, method="inverted_cdf", weights=self.counts - 1))

    def locate(self, column: Floats) -> Integers:
        # In parts, between which Ctrl-C is heard.
        parts = np.array_split(column, len(column) // ROWS_AT_ONCE + 1)
        return np.concatenate([self.values.searchsorted(part, "right") - 1 for part in parts])

    def spread(self, column: Floats, rng: np.random.Generator) -> Floats:
        """Each value drawn afresh from its cell. Off a grid, a lone value needs no spreading."""
        cells = self.locate(column)
        widths = (self.below + self.above)[cells]
        drawn = (self.values - self.below)[cells] + widths * rng.random(len(column))
        return np.where(self.on_grid | (self.counts > 1)[cells], drawn, column)

    def point_mass(self) -> int | None:
        """A frequent value in a column that is not rounded, if it would move an entropy."""
        top, n = int(self.counts.argmax()), self.counts.sum()
        others = np.delete(self.counts, top).max()
        excess = self.counts[top] * math.log(self.counts[top] / others)
        return top if not self.on_grid and np.median(self.counts) == 1 and excess > n**0.5 else None


def _first_of_each_value(ordered: Floats) -> Integers | None:
    """Where each starts, if any repeats. 0.1 + 0.2 and 0.3 are one value, computed in two ways."""
    gaps = np.diff(ordered)
    size = np.abs(ordered[[len(ordered) // 4, 3 * len(ordered) // 4]]).max()
    sample = ordered[:: len(ordered) // FEW_ROWS + 1]
    with np.errstate(over="ignore"):
        is_float32 = (sample.astype(np.float32) == sample).all()
    last_bits = 2 * float(np.finfo(np.float32 if is_float32 else np.float64).eps)
    noise: Any = 0.0
    if (gaps == 0).any():  # Then look for an empty band among the sizes of the gaps.
        sizes = np.sort(gaps[gaps > 0])
        kept = np.arange(len(sizes), 1, -1)
        # Far clusters leave such a band too, but they are few, and each holds many values.
        bands = (sizes[1:] / _NOISE_BAND >= sizes[:-1]) & (sizes[:-1] <= _NOISE_SIZE * size)
        bands &= (kept**2 >= len(sizes)) | (sizes[:-1] <= last_bits * size)
        noise = sizes[:-1][bands].max(initial=0)
    elif gaps.min(initial=np.inf) > last_bits * size:
        return None
    real = gaps[gaps > noise][:: len(gaps) // FEW_ROWS + 1]
    # Where values are sparse, those that differ in their last bit alone are one too.
    if len(real) and np.median(real) > _NOISE_BAND * last_bits * size:
        noise = np.maximum(noise, last_bits * np.abs(ordered[1:]))
    starts = np.flatnonzero(np.append(True, gaps > noise))
    return starts if len(starts) < len(ordered) else None


def _gaps_to_equally_frequent(values: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """From each value to the nearest with about half its rows or more, on the left and the right.

    It is infinite if there is none, or if the rows between them far outnumber the value's own.
    """
    gaps = np.full((2, len(values)), np.inf)
    rows_before = np.cumsum(counts) - counts
    levels = np.frexp(counts)[1] - 1
    for level in np.flatnonzero(np.bincount(levels)):
        frequent = np.flatnonzero(2 * counts >= 2**level)
        left, right = frequent[:-1], frequent[1:]
        between = rows_before[right] - rows_before[left] - counts[left]
        for side, own in enumerate((right, left)):
            usable = (levels[own] == level) & (between <= _REACH * counts[own])
            gaps[side, own[usable]] = (values[right] - values[left])[usable]
    return gaps[0], gaps[1]


def _common_step(values: Floats, counts: Integers) -> float | None:
    """The least shift that takes most rows to another value, as when grids have several offsets."""
    top = int(counts.argmax())
    for step in values[top + 1 : top + _REACH] - values[top]:
        found = np.minimum(values.searchsorted(values + step * (1 - TOLERANCE)), len(values) - 1)
        fits = values[found] <= values + step * (1 + TOLERANCE)
        fits &= (values[found] > values) & (4 * counts[found] >= counts)
        if counts[fits].sum() >= _MOST * counts.sum():
            return float(step)
    return None


def _is_on_fine_grid(gaps: Floats) -> bool:
    """Whether the small gaps are multiples of the least, though most grid points have no row."""
    multiples = np.sort(gaps)[: max(len(gaps) // 2, 2)] / gaps.min()
    multiples = np.where(multiples < 2 * _REACH, multiples, 0.5)  # Wider ones fit any step.
    return bool(np.mean(np.abs(multiples - multiples.round()) < TOLERANCE * multiples) > _MOST)
