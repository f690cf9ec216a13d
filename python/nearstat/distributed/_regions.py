"""The regions of space that the shards hold."""

from typing import NamedTuple

import numpy as np

from nearstat._types import Floats, Integers


class Regions(NamedTuple):
    """A k-d tree whose leaves are numbered in order. Entry i has the cut between i − 1 and i.

    A cut compares (coordinate, row), so that even copies of a point are shared out evenly.
    """

    axes: Integers
    values: Floats
    rows: Integers

    @classmethod
    def of(cls, points: Floats, rows: Integers, count: int) -> "Regions":
        """From a sample of at least `count` rows. Each region gets one of them or more."""
        regions = cls(np.zeros(count, np.int64), np.zeros(count), np.zeros(count, np.int64))
        pending = [(0, count, np.arange(len(rows)))]
        while pending:
            first, stop, members = pending.pop()
            if stop - first < 2:
                continue
            middle = (first + stop) // 2
            low, high = np.quantile(points[members] / 2, [0.1, 0.9], axis=0, method="nearest")
            axis = regions.axes[middle] = np.argmax(high - low)
            members = members[np.lexsort((rows[members], points[members, axis]))]
            split = len(members) * (middle - first) // (stop - first)
            regions.values[middle] = points[members[split], axis]
            regions.rows[middle] = rows[members[split]]
            pending += [(first, middle, members[:split]), (middle, stop, members[split:])]
        return regions

    def locate(self, points: Floats, rows: Integers | int = -1) -> Integers:
        """Without a row, a point on a cut goes to the side of the earliest rows."""
        first, stop = np.zeros(len(points), np.int64), np.full(len(points), len(self.axes))
        while (stop - first > 1).any():
            middle = (first + stop) // 2
            values, cuts = points[np.arange(len(points)), self.axes[middle]], self.values[middle]
            above = (values > cuts) | ((values == cuts) & (rows >= self.rows[middle]))
            above |= stop - first == 1
            first, stop = np.where(above, middle, first), np.where(above, stop, middle)
        return first
