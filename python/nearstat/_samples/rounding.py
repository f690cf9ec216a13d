"""Rounding and repeats, which make distances zero.

A recorded value stands for a cell of values that round to it. Drawing each uniformly from its cell
restores a density, and changes the entropy only by terms in the square of the step.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from nearstat import _core
from nearstat._inputs.arguments import is_auto
from nearstat._inputs.arrays import as_floats
from nearstat._search.index import Index, fixed_rows, sorting_order
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers, Seed


def noise_source(random_state: Seed) -> np.random.Generator:
    """A stream apart from `default_rng(seed)`'s, which may be what generated the data."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    entropy = np.random.default_rng(random_state).integers(2**63, size=2)
    return np.random.default_rng([0x6E656172, *entropy.tolist()])


def is_float32(values: Floats) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())


@dataclass
class Cells:
    """The distinct values of a column that has repeats, and the cell of each."""

    values: Floats
    counts: Integers
    low: Floats
    high: Floats
    step: float
    even: bool  # Whether the values lie on an evenly spaced grid.

    @classmethod
    def of(cls, ordered: Floats) -> "Cells | None":
        """Of a sorted column; None if it has no repeats, or only one value."""
        if ordered[0] == ordered[-1] or not (ordered[1:] == ordered[:-1]).any():
            return None
        gaps = np.diff(ordered)
        starts = np.append(0, np.flatnonzero(gaps > _arithmetic_noise(ordered, gaps)) + 1)
        values = ordered[starts]
        counts = np.diff(starts, append=len(ordered))
        gaps = np.diff(values)

        step = _even_step(gaps)
        # On an uneven grid, a gap far wider than those around it holds cells that no row fell in.
        widest = step or 2 * median_filter(gaps, size=5, mode="mirror")
        halves = np.minimum(gaps, widest) / 2
        low, high = values - np.append(halves[0], halves), values + np.append(halves, halves[-1])
        typical = step or float(np.median((high - low)[counts > 1]))
        return cls(values, counts, low, high, typical, step > 0)

    def locate(self, column: Floats, host: Host) -> Integers:
        cells = np.empty(len(column), np.int64)
        cells[sorting_order(column, host)] = np.repeat(np.arange(len(self.values)), self.counts)
        return cells

    def spread(self, column: Floats, cells: Integers, rng: np.random.Generator) -> Floats:
        drawn = self.low[cells] + (self.high - self.low)[cells] * rng.random(len(column))
        # Off an even grid a lone value may never have been rounded, and its cell is only a guess.
        return drawn if self.even else np.where(self.counts[cells] > 1, drawn, column)

    def atom(self) -> int | None:
        """A value far more frequent than the cells on either side of it would explain."""
        counts = self.counts
        crowded = np.flatnonzero(counts >= 16)
        beside = np.zeros(len(crowded))
        widths = self.high - self.low
        for side in (-1, 1):
            for reach in (1, 8):
                around = np.clip(crowded + side * np.arange(1, reach + 1)[:, None], -1, len(counts))
                rows = np.append(counts, [0, 0])[around].sum(axis=0)
                length = np.append(widths, [0, 0])[around].sum(axis=0)
                share = np.divide(widths[crowded], length, np.zeros_like(length), where=length > 0)
                beside = np.maximum(beside, rows * share)
        excess = counts[crowded] - 4 * beside
        suspect = (excess > 10 * np.sqrt(beside) + 10) & (excess > 0.002 * counts.sum())
        return int(crowded[np.argmax(excess * suspect)]) if suspect.any() else None


def _arithmetic_noise(ordered: Floats, gaps: Floats) -> float:
    """Gaps up to this are one value computed in two ways, like 0.1 + 0.2 and 0.3."""
    trim = len(ordered) // 20
    core = gaps[trim : len(gaps) - trim]
    size = max(abs(ordered[trim]), abs(ordered[-1 - trim]))
    precision = 2.0**-18 if is_float32(ordered) and (ordered % 1).any() else 2.0**-36
    return float(min(precision * size, 1e-3 * core.max()))


def _even_step(gaps: Floats) -> float:
    """The step of which the gaps are multiples, or 0."""
    least = gaps.min()
    step = gaps[gaps < 1.5 * least].mean()
    multiples = gaps[gaps < 8.5 * step] / step
    fits = 2 * len(multiples) >= len(gaps) and np.abs(multiples - multiples.round()).max() < 0.05
    return float(step) if fits else 0.0


def as_steps(resolution: Any, d: int) -> Floats:
    """One step for each column, with NaN for one that is to be found."""
    if is_auto(resolution):
        return np.full(d, np.nan)
    steps = None if isinstance(resolution, str) else as_floats(resolution, "resolution")
    if (
        steps is None
        or steps.shape not in ((), (d,))
        or not ((steps >= 0) & (steps < np.inf)).all()
    ):
        raise ValueError(
            f"resolution must be 'auto', a step of 0 or more, or one for each of the {d} columns, "
            f"not {resolution!r}."
        )
    return np.broadcast_to(steps, d).copy()


@dataclass
class Spread:
    """A sample with its rounding undone."""

    points: Floats
    steps: Floats
    cells: list[Cells | None]
    # The rows to use, and each row's position among them, if some rows are mere duplicates.
    duplicates: tuple[Integers, Integers] | None = None

    @classmethod
    def of(cls, points: Floats, resolution: Any, rng: np.random.Generator, host: Host) -> "Spread":
        n, d = points.shape
        steps = as_steps(resolution, d)
        found = [
            Cells.of(np.sort(column)) if np.isnan(step) else None
            for column, step in zip(points.T, steps, strict=True)
        ]
        steps = np.nan_to_num(steps)
        if not (steps.any() or any(found)):
            return cls(points, steps, found)

        spread = points.copy()
        positions = []
        for j, (column, cells) in enumerate(zip(points.T, found, strict=True)):
            if cells is not None:
                positions.append(cells.locate(column, host))
                spread[:, j] = cells.spread(column, positions[-1], rng)
                steps[j] = cells.step
            elif steps[j] > 0:
                spread[:, j] += steps[j] * (rng.random(n) - 0.5)
        duplicates = mere_duplicates(positions, host) if len(positions) == d else None
        return cls(spread, steps, found, duplicates)

    def distinct(self) -> Floats:
        return self.points if self.duplicates is None else self.points[self.duplicates[0]]

    def by_row(self, terms: Floats) -> Floats:
        """From a term for each row of `distinct()` to one for each row given."""
        return terms if self.duplicates is None else terms[self.duplicates[1]]


def mere_duplicates(positions: list[Integers], host: Host) -> tuple[Integers, Integers] | None:
    """Find rows that were recorded twice, as by a join or a resample, and not rounded together.

    `positions` has each column's cell numbers. Chance puts 3^d − 1 times as many pairs of rows in
    touching cells as in the same cell. If few cells touch, the repeats are copies, which say
    nothing new and would pass for peaks. Returns the first of each, and where each row went.
    """
    if len(positions) < 2:
        return None
    grid = np.empty((len(positions[0]), len(positions)))
    for j, column in enumerate(positions):
        grid[:, j] = column
    index = Index(grid, Space(np.inf), host)
    queries = index.own_rows(fixed_rows(20_000, len(grid)))
    same, touching = (_core.count_within(queries, np.array([r]), True) for r in (0.0, 1.0))
    repeated, near = np.count_nonzero(same), np.count_nonzero(touching - same)
    if repeated <= 2 * near:
        return None
    first = index.nearest(index.queries(grid), 1, False)[1][:, 0]
    is_first = first == np.arange(len(first))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first]
