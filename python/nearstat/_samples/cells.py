"""The rounding cells of one column.

A recorded value stands for a cell that reaches halfway to its peers: the nearest values that are
about as frequent. So a few stray rows, or rows of finer precision, do not narrow the cells of the
others. Values that are one grid point, blurred by arithmetic or by small offsets, count as one.
"""

from dataclasses import dataclass

import numpy as np

from nearstat._search.index import sorting_order
from nearstat._search.runtime import Host
from nearstat._types import Floats, Integers

# Gaps below an empty band of sizes this wide are the noise of arithmetic.
_NOISE_BAND = 100
# Relative to the values, noise this small needs no other evidence: 2^16 of their last bits.
_FLOAT_NOISE = 2.0**-36
# Arithmetic gives one value in at most this many ways, on average.
_MOST_MERGED = 64
# A fine grid's step is this quantile of the gaps, which passes over a few stray values.
_STEP_QUANTILE = 0.05
# Most gaps are up to this many steps, and nearly all of those are this close to a whole number.
_FEW_STEPS, _OFF_STEP = 8.5, 0.02
_MOST_GAPS, _NEARLY_ALL = 0.6, 0.9
# So many widths are tried for the teeth of a comb.
_TOLERANCES = 48
# A peer has at least a quarter to a half of a value's rows, and at most 30 times its rows lie
# between the two.
_PEER_RATIO = 2
_MOST_BETWEEN = 30
# On a grid, even a bent one, this share of the rows have peers equally far on both sides.
_REGULAR_SHARE = 0.7
_EQUALLY_FAR = 0.85
# A grid with rows at this share of its points, like that of working days, is real with its gaps.
_FAIRLY_FULL = 0.3
# Fewer teeth than this could be evenly spaced by chance.
_LEAST_TEETH = 6
# A cell may be this much wider on one side than on the other, as on a bent grid.
_LOPSIDED = 1.25
# A value is an atom if it has this many times the rows of any value near it, and this many more
# than chance allows: 10 rows and 10 standard deviations.
_ATOM_RATIO = 4
_ATOM_MARGIN = 10
_NEAR = 8
# A smaller atom moves an entropy by less than its usual error.
_LEAST_ATOM_SHARE = 0.002


@dataclass
class Cells:
    """The distinct values of a column that has repeats, and how far each one's cell reaches."""

    values: Floats
    counts: Integers
    below: Floats
    above: Floats
    # Whether the values look rounded. If not, the repeats are more likely copies.
    on_grid: bool

    @classmethod
    def of(cls, ordered: Floats) -> "Cells | None":
        """Of a sorted column; None if it has no repeats, or only one value."""
        if ordered[0] == ordered[-1] or not (ordered[1:] == ordered[:-1]).any():
            return None
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        values, counts = ordered[starts], np.diff(starts, append=len(ordered))
        values, counts = _merged(values, counts, _arithmetic_noise(values))
        on_grid = _regular_share(values, counts) >= _REGULAR_SHARE
        if not (on_grid or _on_fine_grid(values, _FAIRLY_FULL)) and (comb := _comb(values, counts)):
            (values, counts), on_grid = comb, True
        left, right = _gaps_to_peers(values, counts)
        gaps = np.diff(values)
        nearest = np.minimum(np.append(np.inf, gaps), np.append(gaps, np.inf))
        width = np.where(np.isinf(lesser := np.minimum(left, right)), nearest, lesser)
        below, above = (
            np.where(side <= _LOPSIDED * width, side, width) / 2 for side in (left, right)
        )
        return cls(values, counts, below, above, on_grid or _on_fine_grid(values))

    @property
    def step(self) -> float:
        """The median width of the cells of the repeated values."""
        repeats = self.counts - 1
        return _weighted_quantile(
            self.below + self.above, repeats, 0.5 if self.counts.mean() > 4 else 0.1
        )

    def positions(self) -> Floats:
        """Of the cells, on a scale on which a grid is even."""
        if not self.on_grid:
            return self.values
        steps = np.diff(self.values) / (self.above[:-1] + self.below[1:])
        return np.append(0.0, np.cumsum(np.maximum(steps.round(), 1)))

    def locate(self, column: Floats, host: Host) -> Integers:
        cells = np.empty(len(column), np.int64)
        cells[sorting_order(column, host)] = np.repeat(np.arange(len(self.values)), self.counts)
        return cells

    def spread(self, column: Floats, rng: np.random.Generator, host: Host) -> Floats:
        """Each value drawn afresh from its cell."""
        cells = self.locate(column, host)
        drawn = (self.values - self.below)[cells] + (self.below + self.above)[cells] * rng.random(
            len(column)
        )
        # Among lone values the nearest one tells nothing of the step, and they need no spreading.
        repeated = np.convolve(self.counts > 1, np.ones(_NEAR + 1))[_NEAR // 2 : -_NEAR // 2] > 1
        return np.where((repeated | (self.counts > 1))[cells], drawn, column)

    def atom(self) -> int | None:
        """A value far more frequent than rounding explains."""
        from scipy.ndimage import maximum_filter1d

        counts = self.counts
        padded = maximum_filter1d(np.pad(counts, _NEAR + 1), _NEAR, origin=-(_NEAR // 2))
        beside = np.maximum(padded[1 : len(counts) + 1], padded[_NEAR + 2 :][: len(counts)])
        excess = counts - _ATOM_RATIO * beside
        suspect = (excess > _ATOM_MARGIN * (np.sqrt(beside) + 1)) & (
            excess > _LEAST_ATOM_SHARE * counts.sum()
        )
        for side, gaps in zip((-1, 1), _gaps_to_peers(self.values, counts), strict=True):
            # A tooth of a coarser grid has a peer, and that has the next one as far again.
            peers = np.clip(
                self.values.searchsorted(self.values + side * gaps * (1 - side * 1e-6)),
                0,
                len(counts) - 1,
            )
            suspect &= ~(
                np.isfinite(gaps)
                & (gaps[peers] * _EQUALLY_FAR <= gaps)
                & (gaps * _EQUALLY_FAR <= gaps[peers])
            )
        return int(np.argmax(excess * suspect)) if suspect.any() else None


def _weighted_quantile(values: Floats, weights: Integers, share: float) -> float:
    order = np.argsort(values)
    masses = np.cumsum(weights[order])
    return float(values[order[masses.searchsorted(share * masses[-1])]])


def _merged(values: Floats, counts: Integers, tolerance: float) -> tuple[Floats, Integers]:
    """Each run of values at most `tolerance` apart becomes one, at their mean."""
    starts = np.flatnonzero(np.append(True, np.diff(values) > tolerance))
    if len(starts) == len(values):
        return values, counts
    totals = np.add.reduceat(counts, starts)
    offsets = values - np.repeat(values[starts], np.diff(starts, append=len(values)))
    return values[starts] + np.add.reduceat(offsets * counts, starts) / totals, totals


def _arithmetic_noise(values: Floats) -> float:
    """Gaps up to this are one value computed in several ways, like 0.1 + 0.2 and 0.3.

    Far clusters also leave an empty band among the gaps, but they are few, and hold many values.
    """
    gaps = np.sort(np.diff(values))
    clumps = np.arange(len(gaps), 1, -1)
    size = np.abs(values[[len(values) // 4, 3 * len(values) // 4]]).min()
    tiny = gaps[:-1] <= _FLOAT_NOISE * size
    bands = (gaps[1:] / _NOISE_BAND >= gaps[:-1]) & (tiny | (clumps**2 >= len(values)))
    # A far outlier or two leave a band too, but then nearly all the values would become one.
    bands &= clumps * _MOST_MERGED >= len(values)
    bands[len(bands) - _LEAST_TEETH // 2 :] &= (
        tiny[len(bands) - _LEAST_TEETH // 2 :] if len(bands) > _LEAST_TEETH else True
    )
    return float(gaps[np.flatnonzero(bands)[-1]]) if bands.any() else 0.0


def _gaps_to_peers(values: Floats, counts: Integers) -> tuple[Floats, Floats]:
    """On the left and on the right; infinite where there is none."""
    gaps = np.full((2, len(values)), np.inf)
    rows_before = np.cumsum(counts) - counts
    levels = np.frexp(counts)[1] - 1
    for level in np.flatnonzero(np.bincount(levels)):
        peers = np.flatnonzero(counts >= 2**level / _PEER_RATIO)
        left, right = peers[:-1], peers[1:]
        between = rows_before[right] - rows_before[left] - counts[left]
        for side, own in enumerate((right, left)):
            usable = (levels[own] == level) & (between <= _MOST_BETWEEN * counts[own])
            gaps[side, own[usable]] = (values[right] - values[left])[usable]
    return gaps[0], gaps[1]


def _regular_share(values: Floats, counts: Integers) -> float:
    """Among the rows whose values have a peer on both sides."""
    left, right = _gaps_to_peers(values, counts)
    inner = np.isfinite(left + right)
    regular = inner & (np.minimum(left, right) >= _EQUALLY_FAR * np.maximum(left, right))
    return float(counts[regular].sum() / counts[inner].sum()) if inner.any() else 1.0


def _on_fine_grid(values: Floats, least_full: float = 0) -> bool:
    """Whether the small gaps are multiples of one step, though many grid points have no row."""
    gaps = np.diff(values)
    multiples = gaps / np.quantile(gaps, _STEP_QUANTILE, method="lower")
    if np.mean(np.minimum(multiples, np.quantile(multiples, 1 - _STEP_QUANTILE))) * least_full > 1:
        return False
    small = multiples[multiples < _FEW_STEPS]
    on_steps = np.mean(np.abs(small - small.round()) < _OFF_STEP)
    return bool(on_steps > _NEARLY_ALL) and len(small) > _MOST_GAPS * len(gaps)


def _comb(values: Floats, counts: Integers) -> tuple[Floats, Integers] | None:
    """The values merged into evenly spaced teeth, as when grids with several offsets are mixed."""
    gaps = np.sort(np.diff(values))
    # Just over each gap, so that those equal to it up to rounding go too.
    for tolerance in (
        np.unique(gaps[(len(gaps) - np.geomspace(1, len(gaps), _TOLERANCES)).astype(int)]) * 1.001
    ):
        teeth, rows = _merged(values, counts, tolerance)
        effective = rows.sum() ** 2 / (rows @ rows)
        if effective < _LEAST_TEETH:
            return None
        if len(teeth) < len(values) and _regular_share(teeth, rows) >= (1 + _REGULAR_SHARE) / 2:
            return teeth, rows
    return None
