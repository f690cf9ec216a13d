"""From the arguments of an information to the columns that the core searches.

Labels, and numbers that repeat often enough, are exact strata. The other columns go through maps
that keep the information and suit the max-norm.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.special import fdtrc

from nearstat._information.arguments import RawColumn, joint_codes
from nearstat._inputs.arguments import as_choice, is_auto
from nearstat._inputs.arrays import moderating_units
from nearstat._inputs.targets import unit_of
from nearstat._maps.bases import fitted_means, within_strata
from nearstat._maps.scores import normal_scores
from nearstat._maps.standard import standardised
from nearstat._maps.whitening import OUTLYING, decorrelated
from nearstat._methods.kraskov import Side
from nearstat._rows.ranks import mid_ranks
from nearstat._rows.rows import Rows, Statements, is_constant
from nearstat._rows.serial import STRICT_LEVEL, as_serial, is_sorted
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Integers, Seed

# A numeric column is a stratum if, with the strata so far, all but this share of the rows lie in
# strata of enough rows. Conditioning on small strata is unbiased, and so is counting. Measuring
# distances within them is not.
_SHARE_IN_SMALL_STRATA = 0.04
_ENOUGH_TO_COUNT, _ENOUGH_TO_MEASURE = 4, 24

# As given; on one scale, for a given k; or also decorrelated, for the default, whose
# third variable has a scale of its own.
Treatment = Literal["plain", "scaled", "adapted", "given"]


def treatment_for(
    method: Any, k: Any, methods: tuple[str, ...] = ("auto", "plain", "ksg2")
) -> Treatment:
    if as_choice(method, "method", methods) != "auto":
        return "plain"
    return "adapted" if is_auto(k) else "scaled"


@dataclass
class Variables:
    x: Side
    y: Side
    z: Side
    rows: Rows
    # For X, Y and Z: which columns of the rows' table are its plain ones.
    numbers: list[list[int]]
    steps: Floats
    treated: Callable[[Treatment], tuple[Side, Side, Side]]

    @property
    def sides(self) -> tuple[Side, Side, Side]:
        return self.x, self.y, self.z

    @property
    def is_stratified(self) -> bool:
        return any(side.strata is not None for side in self.sides)

    @property
    def continuous(self) -> int:
        return sum(side.continuous for side in self.sides)

    def with_plain(self, x: Floats, y: Floats) -> "Variables":
        return replace(self, x=replace(self.x, plain=x), y=replace(self.y, plain=y))

    def codes(self, *sides: Side) -> Integers:
        return joint_codes([side.strata for side in sides if side.strata is not None], self.rows.n)

    def strata(self) -> Integers | None:
        """Those of all three sides together, if there are any."""
        return self.codes(*self.sides) if self.is_stratified else None

    @classmethod
    def of(
        cls,
        raw: list[list[RawColumn]],
        stated: Statements,
        treatment: Treatment,
        random_state: Seed,
        host: Host,
    ) -> "Variables":
        columns = [column for side in raw for column in side]
        owners = [i for i, side in enumerate(raw) for _ in side]
        table, plain = np.array([column.values for column in columns]).T, treatment == "plain"
        units = np.ones(len(columns))
        if not plain:
            units = np.where(
                [column.period == math.inf for column in columns], moderating_units(table), 1
            )
        elif any(column.is_label for column in columns):
            # One exact factor makes all the numbers small beside the gap between strata.
            units = np.where([column.is_label for column in columns], 1, unit_of(table))
        stated = stated.literally() if plain else stated
        rows = Rows.of(
            table if (units == 1).all() else table / units,
            stated,
            random_state,
            host,
            as_given=plain,
        )
        varying = [
            j
            for j, column in enumerate(rows.table.T)
            if (plain or rows.cells[j] or not is_constant(column))
        ]
        strata = labels = [j for j in varying if columns[j].is_label]
        if not plain:
            strata = _with_numeric_strata(strata, varying, owners, rows)
        own = [[j for j in varying if owners[j] == owner] for owner in range(3)]
        periods = [
            {j: columns[j].period / units[j] for j in side if j not in strata} for side in own
        ]

        def sides(treatment: Treatment) -> tuple[Side, Side, Side]:
            each = (treatment, treatment, "given" if treatment == "adapted" else treatment)
            x, y, z = (
                _side(rows, periods[i], [j for j in own[i] if j in strata], labels, each[i])
                for i in range(3)
            )
            return x, y, z

        numbers = [[j for j in side if side[j] == math.inf] for side in periods]
        steps = np.where([column.is_label for column in columns], 0, rows.steps * units)
        variables = cls(*sides(treatment), rows, numbers, steps, sides)
        rows.notes += [_describe(len(strata), len(varying), treatment)]
        if treatment == "adapted":
            variables = variables._decorrelated()
        # A sorted column makes the other variable drift, which is no memory.
        if not any(is_sorted(rows.table[:, j]) for j in varying if owners[j] < 2) or as_serial(
            stated.serial
        ):
            variables.rows = rows.as_series(
                stated, *(series_of(side) for side in variables.sides[:2])
            )
        else:
            variables.rows.is_sorted = True
        return variables

    def _decorrelated(self) -> "Variables":
        """Subtracting any function of the given keeps the information, and this one cuts bias."""
        given = within_strata(np.column_stack([self.z.plain, *_sines(self.z)]), self.z.strata)

        def residuals(table: Floats) -> Floats:
            table = within_strata(table, self.z.strata)
            return table - fitted_means(given, table) if given.size and table.size else table

        moved = self.with_plain(*(decorrelated(residuals(side.plain)) for side in self.sides[:2]))
        return replace(moved, z=replace(self.z, plain=decorrelated(self.z.plain)))


def _describe(strata: int, columns: int, treatment: Treatment) -> str:
    how = {
        "plain": "used as they are",
        "scaled": "brought to one scale, as normal scores if they have repeats or long tails",
        "adapted": "replaced with normal scores, with ties in random order, and decorrelated",
    }[treatment]
    parts = [f"{strata} column(s) of labels or frequent values form strata"] * (strata > 0)
    parts += [f"{columns - strata} column(s) of numbers were {how}"] * (columns > strata)
    return ", and ".join(parts or ["No column varies"]) + "."


def _sines(side: Side) -> list[Floats]:
    angles = side.circles * (2 * np.pi / np.array(side.periods))
    return [*np.sin(angles).T, *np.cos(angles).T]


def series_of(side: Side) -> list[Floats]:
    """Columns in which the side's memory would show."""
    return [
        *side.plain.T,
        *_sines(side),
        *([] if side.strata is None else [side.strata.astype(np.float64)]),
    ]


def _with_numeric_strata(
    labels: list[int], varying: list[int], owners: list[int], rows: Rows
) -> list[int]:
    codes = {
        j: cells.locate(rows.table[:, j])
        for j in varying
        if (cells := rows.cells[j]) and not cells.interleaved
    }
    codes |= {j: rows.table[:, j].astype(np.int64) for j in labels}

    def fill(chosen: list[int], enough: int) -> bool:
        sizes = np.bincount(joint_codes([codes[j] for j in chosen], rows.n))
        return bool(sizes[sizes < enough].sum() <= _SHARE_IN_SMALL_STRATA * rows.n)

    if len(codes) == len(varying) and fill(varying, _ENOUGH_TO_COUNT):
        return varying
    measured = [j for j in varying if owners[j] < 2]
    strata = (
        sorted({*labels, *measured})
        if set(measured) <= set(codes) and fill(measured, _ENOUGH_TO_MEASURE)
        else list(labels)
    )
    for j in sorted(set(codes) - set(strata), key=lambda j: (owners[j] < 2, codes[j].max(), j)):
        others = (rows.table[:, i] for i in varying if owners[i] not in (2, owners[j]))
        if owners[j] < 2:
            is_stratum = fill([*strata, j], _ENOUGH_TO_MEASURE)
        else:
            is_stratum = fill([*(i for i in strata if owners[i] == 2), j], _ENOUGH_TO_COUNT)
        # Not on top of other strata, which together would leave most rows alone.
        if not is_stratum and all(owners[i] != owners[j] for i in strata):
            is_stratum = any(_acts_as_label(codes[j], column) for column in others)
        strata += [j] * is_stratum
    return strata


def _acts_as_label(codes: Integers, column: Floats) -> bool:
    """Whether rows with the next code differ far more than rows with the same, as at numbered
    sites.
    """
    order = np.argsort(codes, kind="stable")
    same, squares = np.diff(codes[order]) == 0, np.diff(mid_ranks(column)[order]) ** 2
    if 3 * same.sum() < len(same) or (~same).sum() < _ENOUGH_TO_MEASURE:
        return False
    within, between = squares[same].mean(), squares[~same].mean()
    # Successive differences overlap, which halves their degrees of freedom.
    return bool(fdtrc((~same).sum() / 2, same.sum() / 2, between / max(within, 1)) < STRICT_LEVEL)


def _side(
    rows: Rows,
    periods: dict[int, float],
    strata: list[int],
    labels: list[int],
    treatment: Treatment,
) -> Side:
    plain, circles, scaled_periods = [], [], []
    for j, period in periods.items():
        if period == math.inf:
            plain.append(
                rows.table[:, j] if treatment == "plain" else _on_standard_scale(rows, j, treatment)
            )
            continue
        space, values = Space(periods=np.array([period])), rows.spread(j)[:, None]
        space = space if treatment == "plain" else space.evenly_scaled(values)
        circles.append(space.map(values, "X", rows.host))
        scaled_periods.append(float(period * (1 if space.scales is None else space.scales[0])))
    recorded = [
        cells.locate(rows.table[:, j]) if (cells := rows.cells[j]) else rows.table[:, j]
        for j in strata
    ]
    # One numeric column keeps its order, by which a series of counts can be simulated.
    codes = recorded[0].astype(np.int64) if len(strata) == 1 else joint_codes(recorded, rows.n)
    none = np.empty((rows.n, 0))
    return Side(
        np.column_stack([none, *plain]),
        np.column_stack([none, *circles]),
        scaled_periods,
        codes if strata else None,
        len(strata) == 1 and strata[0] not in labels,
    )


def _on_standard_scale(rows: Rows, j: int, treatment: Treatment) -> Floats:
    values, cells = rows.table[:, j], rows.cells[j]
    if treatment == "scaled" and cells is None:
        low, lower, median, upper, high = np.quantile(
            values, [0, 0.25, 0.5, 0.75, 1], method="nearest"
        )
        if max(high - median, median - low) <= OUTLYING * (upper - lower):
            return np.asarray((values - median) / values.std())
    if cells is not None:  # Putting ties in random order keeps the information exactly.
        values = (
            rows.spread(j)
            if cells.interleaved
            else cells.locate(values) + rows.rng.random(rows.n) / 2
        )
    scores = normal_scores(values, None, rows.host)
    if treatment != "given":
        return scores
    # Scores alone close the gaps between clusters, and a ball that spans two of them sees a
    # common cause. So the values lead, and a share of the scores opens up what is crowded.
    return np.asarray(scores / 4 + np.arcsinh(standardised(rows.table[:, [j]])[:, 0]))
