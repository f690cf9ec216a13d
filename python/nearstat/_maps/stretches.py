"""Stretches: dividing a column's residual by its spread, as the columns before it predict that.

They even out a law whose width varies, such as a ball, a simplex or a funnel. The Jacobian is
triangular, as in Rosenblatt's map (1952).
"""

from typing import NamedTuple

import numpy as np

from nearstat._maps.bases import Basis, bases_for, least_squares
from nearstat._maps.bends import spacing_entropies
from nearstat._rows.sizes import ROWS_AT_ONCE
from nearstat._types import Floats

# A fitted spread is at least this share of the mean one, since a fit can pass through zero.
_LEAST_SPREAD = 0.1


class Stretch(NamedTuple):
    column: int
    basis: Basis
    centre: Floats  # The coefficients of the basis's linear terms.
    spread: Floats  # Those of all its terms, which give this power of the spread.
    power: int
    floor: float
    gain: float = 0.0  # In nats.

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        """The column's image, and the log of the spread."""
        terms = self.basis(points[:, : self.column])
        spreads = np.maximum(terms @ self.spread, self.floor) ** (1 / self.power)
        residuals = points[:, self.column] - terms[:, : len(self.centre)] @ self.centre
        return residuals / spreads, np.log(spreads)


def stretched(points: Floats, stretches: list[Stretch]) -> tuple[Floats, Floats]:
    """The images, and what each row's term must gain to undo the map."""
    images, logs = points.copy() if stretches else points, np.zeros(len(points))
    for start in range(0, len(points), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        for stretch in stretches:
            images[part, stretch.column], log_spreads = stretch(points[part])
            logs[part] += log_spreads
    return images, logs


def _fitted(points: Floats, column: int, basis: Basis, power: int, rounds: int) -> Stretch:
    """Each round after the first weighs the rows by the last one's spreads."""
    terms, values = basis(points[:, :column]), points[:, column]
    linear, spreads = terms[:, : column + 1], np.ones(len(points))
    for _ in range(rounds):
        centre = least_squares(linear / spreads[:, None], values / spreads)
        sizes, weights = np.abs(values - linear @ centre) ** power, spreads**-power
        spread = least_squares(terms * weights[:, None], sizes * weights)
        stretch = Stretch(column, basis, centre, spread, power, _LEAST_SPREAD**power * sizes.mean())
        images, logs = stretch(points)
        spreads = np.exp(logs - logs.mean())
    before, after = spacing_entropies(np.array([values - linear @ centre, images]))
    return stretch._replace(gain=float(before - after - logs.mean()))


def fit_stretches(points: Floats, price: float) -> list[Stretch]:
    """Those that gain over `price` for each of their parameters."""
    found = []
    for column in range(1, points.shape[1]):
        for basis in bases_for(points[:, :column], len(points))[1:2]:  # Linear terms and squares.
            if (first := _fitted(points, column, basis, 1, 1)).gain > price * column:
                others = (_fitted(points, column, basis, power, 3) for power in (1, 2))
                found.append(max(first, *others, key=lambda stretch: stretch.gain))
    return [stretch for stretch in found if stretch.gain > price * (len(stretch.spread) - 1)]
