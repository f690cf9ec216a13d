"""A sample with its rounding and its copies undone, both of which make distances zero.

Drawing each rounded value uniformly from its cell restores a density, and changes the entropy only
by terms in the square of the step. Copies of a row become its weight.
"""

import reprlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearstat._inputs.arguments import is_auto
from nearstat._inputs.arrays import as_floats
from nearstat._inputs.names import in_column_order, named_entries
from nearstat._samples.cells import Cells
from nearstat._samples.copies import Repeats
from nearstat._search.index import taken
from nearstat._search.runtime import Host
from nearstat._types import Floats, Seed

# From this many rows on, a column takes longer to sort than a thread to start.
_SORTED_BY_THREADS = 100_000


def noise_source(random_state: Seed) -> np.random.Generator:
    """A stream apart from `default_rng(seed)`'s, which may be what generated the data."""
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    entropy = np.random.default_rng(random_state).integers(2**63, size=2)
    return np.random.default_rng([0x6E656172, *entropy.tolist()])


def as_steps(resolution: Any, d: int, names: list[Any] | None) -> Floats:
    """One step for each column, with NaN for one that is to be found."""
    if is_auto(resolution):
        return np.full(d, np.nan)
    listed = in_column_order(resolution, "resolution", names, d, np.nan)
    steps = None if isinstance(resolution, str) else as_floats(listed, "resolution")
    named = named_entries(resolution) is not None
    if (
        steps is None
        or steps.shape not in ((), (d,))
        or not ((steps >= 0) & (steps < np.inf) | np.isnan(steps) & named).all()
    ):
        raise ValueError(
            f"resolution must be 'auto', a step of 0 or more, or one for each of the {d} columns, "
            f"not {reprlib.repr(resolution)}."
        )
    return np.broadcast_to(steps, d).copy()


@dataclass
class Spread:
    """`points` and `weights` have one entry for all the copies of a row."""

    recorded: Floats  # Before they were spread.
    points: Floats
    weights: Floats | None
    steps: Floats
    cells: list[Cells | None]  # Of the columns as they were given.
    copies: Repeats | None = None

    @classmethod
    def of(
        cls,
        points: Floats,
        weights: Floats | None,
        steps: Floats,
        rng: np.random.Generator,
        host: Host,
        join_copies: bool = True,
    ) -> "Spread":
        """`steps` is from `as_steps`. The weights are positive."""

        def cells_of(table: Floats) -> list[Cells | None]:
            def of_column(j: int) -> Cells | None:
                return Cells.of(np.sort(table[:, j])) if np.isnan(steps[j]) else None

            if len(table) < _SORTED_BY_THREADS:
                return list(map(of_column, range(len(steps))))
            with ThreadPoolExecutor(host.thread_count()) as pool:
                return list(pool.map(of_column, range(len(steps))))

        found = given = cells_of(points)
        copies = None
        if join_copies and all(found) and (len(found) > 1 or not (found[0] and found[0].on_grid)):
            table = np.column_stack(
                [
                    cells.positions()[cells.locate(column, host)]
                    for cells, column in zip(found, points.T, strict=True)
                    if cells
                ]
            )
            copies = Repeats.of(table)
            if copies and len(found) > 1:
                copies = copies.beyond_chance(table, host)
        if copies:
            points, weights = points[copies.first], copies.totals(weights)
            found = cells_of(points)
        recorded, stated = points, np.nan_to_num(steps)
        if stated.any() or any(found):
            points = points.copy()
        for j, cells in enumerate(found):
            if cells is not None:
                points[:, j], stated[j] = cells.spread(points[:, j], rng, host), cells.step
            elif stated[j] > 0:
                points[:, j] += stated[j] * (rng.random(len(points)) - 0.5)
        equal = weights is None or weights.min() == weights.max()
        return cls(
            recorded,
            points,
            None if equal else weights,
            stated,
            given if len(found) == 1 else found,
            copies,
        )

    def by_row(self, terms: Floats) -> Floats:
        """From a term for each of `points` to one for each row given."""
        spread: Floats = taken(terms, self.copies and self.copies.kinds)
        return spread
