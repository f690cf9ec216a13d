"""Mutual information by counting neighbours in the max-norm (Kraskov, Stögbauer and Grassberger,
2004).

    I(X; Y | Z) = mean of ψ(k) + ψ(n_z) − ψ(n_xz) − ψ(n_yz)

Each n counts the rows, the row itself among them, that are nearer in those variables than its k-th
neighbour is in all three. With no Z, n_z is n. The conditional form is Frenzel and Pompe's (2007).
A ball never leaves its row's stratum (Ross, 2014), and with only strata the terms count their rows.

In the second estimate, each variable has its own radius: the farthest of the k neighbours in it. A
row is then not counted itself, and 1/k is subtracted.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._rows.rows import Rows
from nearstat._types import Floats, Integers

KRASKOV = "Kraskov, Stögbauer and Grassberger (2004)"


@dataclass
class Side:
    """One of X, Y and Z, ready to be searched. No column but the strata is wider than 2^18."""

    plain: Floats  # Columns that any linear map may mix.
    circles: Floats
    periods: list[float]
    strata: Integers | None
    ordered: bool = False  # Whether the strata's numbers have the order of one column's values.

    @property
    def continuous(self) -> int:
        return int(self.plain.shape[1]) + len(self.periods)

    @property
    def is_empty(self) -> bool:
        return self.continuous == 0 and self.strata is None

    def compiled(self) -> tuple[Floats, list[float]]:
        apart = [] if self.strata is None else [self.strata * _core.STRATUM_GAP]
        table = (
            np.column_stack([self.plain, self.circles, *apart])
            if self.periods or apart
            else self.plain
        )
        periods = [math.inf] * self.plain.shape[1] + self.periods + [math.inf] * len(apart)
        return np.ascontiguousarray(table), periods


class Kraskov(NamedTuple):
    k: int
    # A ball takes at most one part in this many of its stratum. Ross's estimate has one.
    parts_of_stratum: int = 1
    second: bool = False

    def arguments(self, sides: tuple[Side, ...], rows: Rows) -> tuple[Any, Any, _core.Counting]:
        """For the core's functions."""
        stratified = any(side.strata is not None for side in sides)
        k = self.k if any(side.continuous for side in sides) else 0
        return (
            [side.compiled() for side in sides],
            (rows.weights, rows.left_out.groups, rows.left_out.window),
            _core.Counting(k, self.parts_of_stratum * stratified, self.second),
        )

    def terms(self, sides: tuple[Side, ...], rows: Rows) -> Floats:
        return _core.information_terms(*self.arguments(sides, rows), rows.host)
