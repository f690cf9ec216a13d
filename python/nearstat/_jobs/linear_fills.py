"""First guesses for the gaps in columns of numbers, by linear regression (Buck, 1960).

A model that predicts one column then finds a likely value in each of the others, and not a gap.
"""

import numpy as np

from nearstat._tables.encoding import Features
from nearstat._types import Floats

# Passes of Gauss and Seidel's iteration. Each solves one more of a chain of gaps in a row.
_SWEEPS = 10
# The time grows as the cube of the columns, so a wider table is taken in groups of this many.
_MOST_COLUMNS = 256


class _Group:
    """Some columns of numbers that are regressed on each other."""

    def __init__(self, table: Features, numbers: list[int]) -> None:
        values = table.values[:, numbers]
        # A guess uses and gives only values in this range, so a wild new one is not passed on.
        ends = np.array([np.nanmin(values, axis=0), np.nanmax(values, axis=0)])
        varies = ends[0] < ends[1]  # All that a constant column tells is where its gaps are.
        self._numbers, self._ends = np.array(numbers, np.int64)[varies], ends[:, varies]
        values = values[:, varies]
        self._centres, self._spreads = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        scores = np.nan_to_num((values - self._centres) / self._spreads)
        seen = np.isfinite(values).astype(float)
        # Each pair is measured on its own rows, so the whole is made positive beyond its noise.
        sizes, axes = np.linalg.eigh(scores.T @ scores / np.maximum(seen.T @ seen, 1))
        self._precisions = axes / np.maximum(sizes, len(values) ** -0.5) @ axes.T

    def fill(self, values: Floats, skipped: int) -> None:
        given, precisions = values[:, self._numbers], self._precisions
        gaps = np.isnan(given) & (self._numbers != skipped)
        for c in np.flatnonzero(self._numbers == skipped):  # Leaves the others' own precisions.
            precisions = precisions - np.outer(precisions[c], precisions[c] / precisions[c, c])
        scores = np.nan_to_num((given.clip(*self._ends) - self._centres) / self._spreads)
        scores[:, self._numbers == skipped] = 0
        open_rows = {c: np.flatnonzero(gaps[:, c]) for c in np.flatnonzero(gaps.any(axis=0))}
        for _ in range(_SWEEPS):
            for c, rows in open_rows.items():
                scores[rows, c] -= scores[rows] @ precisions[c] / precisions[c, c]
        guesses = (self._centres + self._spreads * scores).clip(*self._ends)
        values[:, self._numbers] = np.where(gaps, guesses, given)


class LinearFills:
    """For the features `numbers`, each of which has some value in the table."""

    def __init__(self, table: Features, numbers: list[int]) -> None:
        starts = range(0, len(numbers), _MOST_COLUMNS)
        self._groups = [_Group(table, numbers[at : at + _MOST_COLUMNS]) for at in starts]

    def completed(self, table: Features, skipped: int) -> Features:
        """With each gap at its mean given the row's other numbers. It ignores `skipped`."""
        values = table.values.copy()
        for group in self._groups:
            group.fill(values, skipped)
        return table._replace(values=values)
