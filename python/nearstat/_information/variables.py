"""From the arguments of an information to the columns that the core searches.

Labels, and numbers that repeat often enough, are exact strata. The other columns go through maps
that keep the information and suit the max-norm.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import moderating_units, require_finite, require_rows
from nearstat._inputs.columns import read_columns
from nearstat._inputs.frames import column_names
from nearstat._inputs.labels import encode
from nearstat._inputs.names import in_column_order, named_entries
from nearstat._inputs.targets import as_row_weights
from nearstat._samples.bases import fitted_means, within_strata
from nearstat._samples.cells import Cells
from nearstat._samples.copies import Repeats
from nearstat._samples.scores import normal_scores
from nearstat._samples.serial import as_serial, is_serial, is_sorted, memory
from nearstat._search.index import sorting_order, taken
from nearstat._search.runtime import Host
from nearstat._search.space import Space, as_periods
from nearstat._types import Floats, Integers

# A numeric column is a stratum if, with the strata so far, all but this share of the rows lie in
# cells of enough rows. Conditioning on small cells is unbiased. Measuring within them is not.
_SHARE_IN_SMALL_CELLS = 0.04
_ENOUGH_GIVEN = 5
_ENOUGH_MEASURED = 24
_ENOUGH_COUNTED = 3
# A column whose extremes lie within this many interquartile ranges has a fair deviation.
_LIGHT_TAILS = 6
# Directions this much thinner than the thickest are rounding.
_RANK_TOLERANCE = 1e-9


class RawColumn(NamedTuple):
    """Numbers or the codes of labels, with NaN for what is missing."""

    values: Floats
    is_label: bool
    period: float = math.inf

    def rows(self, rows: Any) -> "RawColumn":
        return self._replace(values=taken(self.values, rows))


def variable_names(values: Any) -> list[Any] | None:
    """Those of a table's columns, or that of a series."""
    name = getattr(values, "name", None)
    return column_names(values) or ([name] if isinstance(name, str) and name else None)


def read_variable(
    values: Any, name: str, period: Any = None, *, gaps: bool = False
) -> list[RawColumn]:
    columns = [column.parsed() for column in read_columns(values, name)]
    if (not columns and name != "given") or (columns and len(columns[0].values) == 0):
        raise ValueError(
            f"{name} is empty. Pass shape (n,) or (n, columns), with at least one row."
        )
    periods = as_periods(period, len(columns), variable_names(values))
    read = []
    for j, column in enumerate(columns):
        present = ~(column if gaps else column.require_complete(name)).missing
        if column.kind == "label" or column.categorical or column.values.dtype == bool:
            codes = np.full(len(present), np.nan)
            codes[present] = encode(column.values[present], name)[1]
            read.append(RawColumn(codes, True))
            continue
        numbers = column.offsets()
        require_finite(np.where(present, numbers, 0) if gaps else numbers, name)
        if periods is not None and periods[j] < math.inf:
            read.append(RawColumn(numbers % periods[j] % periods[j], False, periods[j]))
        else:
            unit = moderating_units((np.nan_to_num(numbers) if gaps else numbers)[:, None])[0]
            read.append(RawColumn(numbers if unit == 1 else numbers / unit, False))
    return read


def read_variables(X: Any, Y: Any, given: Any, period: Any) -> list[list[RawColumn]]:
    if (entries := named_entries(period)) is not None:  # It names columns of any of the three.
        names = [variable_names(values) or [] for values in (X, Y, given)]
        every = [name for own in names for name in own]
        in_column_order(entries, "period", every, len(every), math.inf)
        period = [{name: entries[name] for name in own if name in entries} or None for own in names]
    periods = [None] * 3 if period is None else list(period) if np.iterable(period) else []
    if not 2 + (given is not None) <= len(periods) <= 3:
        raise ValueError(
            "period must have an entry for each of X, Y and any given, with None for no period."
        )
    named = zip(("X", "Y", "given"), (X, Y, given), [*periods, None], strict=False)
    sides = [
        [] if values is None and name == "given" else read_variable(values, name, own)
        for name, values, own in named
    ]
    for name, side in zip(("Y", "given"), sides[1:], strict=True):
        for column in side:
            require_rows(len(column.values), len(sides[0][0].values), name)
    return sides


def joint_codes(columns: list[Any], rows: int, host: Host) -> Integers:
    """Numbered in order of appearance, so that no result depends on the labels' own names."""
    if not columns:
        return np.zeros(rows, np.int64)
    return _core.equal_rows(np.column_stack(columns).astype(np.float64, copy=False), host)[1]


@dataclass
class Side:
    """One of X, Y and the given, ready to be searched."""

    plain: Floats  # Columns that any linear map may mix.
    circles: Floats
    periods: list[float]
    strata: Integers | None
    # The plain columns as they were given, unless some had repeats.
    untied: Floats | None = field(default=None, repr=False)

    @property
    def continuous(self) -> int:
        return int(self.plain.shape[1]) + len(self.periods)

    @property
    def is_empty(self) -> bool:
        return self.continuous == 0 and self.strata is None

    def compiled(self) -> tuple[Floats, list[float]]:
        apart = [] if self.strata is None else [self.strata * _core.STRATUM_GAP]
        table = np.column_stack([self.plain, self.circles, *apart])
        periods = [math.inf] * self.plain.shape[1] + self.periods + [math.inf] * len(apart)
        return np.ascontiguousarray(table), periods


@dataclass
class Variables:
    """They have one row for all the copies of a row, and none for a row of no weight."""

    x: Side
    y: Side
    z: Side
    weights: Floats | None
    # For each row given, its row here or else -1; None if they are the same.
    places: Integers | None
    steps: Floats
    window: int  # The memory of serial rows, or 0.
    host: Host

    @property
    def n(self) -> int:
        return len(self.x.plain)

    @property
    def is_stratified(self) -> bool:
        return any(side.strata is not None for side in (self.x, self.y, self.z))

    @property
    def continuous(self) -> int:
        return self.x.continuous + self.y.continuous + self.z.continuous

    def compiled(self) -> tuple[Any, Any, Any]:
        return self.x.compiled(), self.y.compiled(), self.z.compiled()

    def of_plain(self, x: Floats, y: Floats) -> "Variables":
        """With these in place of X and Y, whose strata join the given."""
        strata = self.codes(self.x, self.y, self.z) if self.is_stratified else None
        return replace(
            self,
            x=replace(self.x, plain=x, strata=None, circles=x[:, :0], periods=[]),
            y=replace(self.y, plain=y, strata=None, circles=y[:, :0], periods=[]),
            z=replace(self.z, strata=strata),
        )

    def with_plain(self, x: Floats, y: Floats) -> "Variables":
        return replace(self, x=replace(self.x, plain=x), y=replace(self.y, plain=y))

    def by_row(self, terms: Floats) -> Floats:
        return terms if self.places is None else np.append(terms, np.nan)[self.places]

    def codes(self, *sides: Side) -> Integers:
        return joint_codes(
            [side.strata for side in sides if side.strata is not None], self.n, self.host
        )

    @classmethod
    def of(
        cls,
        raw: list[list[RawColumn]],
        sample_weight: Any,
        serial: Any,
        adapt: bool,
        rng: np.random.Generator,
        host: Host,
    ) -> "Variables":
        """Without `adapt`, columns are only brought to one scale, as for the textbook estimate."""
        stated = as_serial(serial)
        owners = [i for i, side in enumerate(raw) for _ in side]
        columns = [column for side in raw for column in side]
        weights, places = as_row_weights(sample_weight, len(columns[0].values)), None
        if weights is not None and not weights.all():
            places = np.where(weights > 0, np.cumsum(weights > 0) - 1, -1)
            columns = [column.rows(weights > 0) for column in columns]
            weights = weights[weights > 0]
        profiles = [_Profile.of(column, host) for column in columns]
        if copies := _copies(profiles, host):
            places = copies.kinds if places is None else np.append(copies.kinds, -1)[places]
            profiles = [_Profile.of(column.rows(copies.first), host) for column in columns]
            weights = copies.totals(weights)
        if weights is not None and weights.min() == weights.max():
            weights = None

        n = len(profiles[0].column.values)
        varying = [
            (owner, profile)
            for owner, profile in zip(owners, profiles, strict=True)
            if profile.varies
        ]
        _choose_strata(varying, n, host)
        x, y, z = (
            _side([p for owner, p in varying if owner == i], n, adapt, rng, host) for i in range(3)
        )
        variables = cls(
            x, y, z, weights, places, np.array([profile.step for profile in profiles]), 0, host
        )
        if adapt:
            variables = variables._decorrelated()
        unsorted = not any(
            is_sorted(profile.column.values) for owner, profile in varying if owner < 2
        )
        if stated or (
            stated is None and unsorted and _is_serial(variables.x) and _is_serial(variables.y)
        ):
            variables.window = max(_memory(variables.x), _memory(variables.y))
        return variables

    def _decorrelated(self) -> "Variables":
        """Subtracting any function of the given keeps the information, and this one cuts bias."""
        given = np.column_stack([self.z.plain, *_sines(self.z)])

        def residuals(table: Floats) -> Floats:
            table = within_strata(table, self.z.strata)
            if given.shape[1] == 0 or table.shape[1] == 0:
                return table
            return table - fitted_means(within_strata(given, self.z.strata), table)

        moved = self.with_plain(
            whitened(residuals(self.x.plain)), whitened(residuals(self.y.plain))
        )
        return replace(moved, z=replace(self.z, plain=whitened(self.z.plain)))


def whitened(table: Floats) -> Floats:
    """For columns of about unit size. It turns their axes least, and drops what is redundant."""
    if table.shape[1] == 0:
        return table
    centred = table - table.mean(axis=0)
    _, sizes, axes = np.linalg.svd(
        np.asarray(np.linalg.qr(centred, "r")) / math.sqrt(len(table)), full_matrices=False
    )
    kept = sizes > _RANK_TOLERANCE
    white: Floats = centred @ (axes[kept].T / sizes[kept])
    return white @ axes if kept.sum() == table.shape[1] else white


def _sines(side: Side) -> list[Floats]:
    angles = side.circles * (2 * np.pi / np.array(side.periods))
    return [*np.sin(angles).T, *np.cos(angles).T]


def _is_serial(side: Side) -> bool:
    by_label = side.strata is not None and is_serial(side.strata.astype(float), labels=True)
    return by_label or any(map(is_serial, [*side.plain.T, *_sines(side)]))


def _memory(side: Side) -> int:
    commonest = (
        [] if side.strata is None else [1.0 * (side.strata == np.bincount(side.strata).argmax())]
    )
    return memory([*side.plain.T, *_sines(side), *commonest]) if not side.is_empty else 1


@dataclass
class _Profile:
    """A column, and what sorting it shows."""

    column: RawColumn
    varies: bool
    light_tailed: bool = False
    cells: Cells | None = None
    codes: Integers | None = None  # Of a label, or of a cell.
    is_stratum: bool = False

    @classmethod
    def of(cls, column: RawColumn, host: Host) -> "_Profile":
        if column.is_label:
            codes = joint_codes([column.values], len(column.values), host)
            return cls(column, bool(codes.any()), codes=codes, is_stratum=True)
        ordered = np.sort(column.values)
        if ordered[0] == ordered[-1]:
            return cls(column, False)
        lower, median, upper = ordered[
            [len(ordered) // 4, len(ordered) // 2, 3 * len(ordered) // 4]
        ]
        light = max(ordered[-1] - median, median - ordered[0]) <= _LIGHT_TAILS * (upper - lower)
        cells = Cells.of(ordered)
        return cls(
            column,
            not cells or len(cells.values) > 1,
            bool(light),
            cells,
            cells.locate(column.values, host) if cells else None,
        )

    @property
    def step(self) -> float:
        return self.cells.step if self.cells else 0.0

    @property
    def is_discrete(self) -> bool:
        """Labels, and whole numbers that fill most of their range."""
        if self.cells is None:
            return self.column.is_label
        values = self.cells.values
        return bool((values % 1 == 0).all() and np.ptp(values) < 2 * len(values))


def _copies(profiles: list[_Profile], host: Host) -> Repeats | None:
    varying = [profile for profile in profiles if profile.varies]
    if any(p.codes is None for p in varying) or all(p.is_discrete for p in varying):
        return None
    table = np.column_stack(
        [np.asarray(p.cells.positions()[p.codes] if p.cells else p.codes) for p in varying]
    ).astype(float)
    repeats = Repeats.of(table)
    return repeats and repeats.beyond_chance(table, host)


def _choose_strata(varying: list[tuple[int, _Profile]], n: int, host: Host) -> None:
    def fill(profiles: list[_Profile], enough: int) -> bool:
        sizes = np.bincount(joint_codes([profile.codes for profile in profiles], n, host))
        return bool(sizes[sizes < enough].sum() <= _SHARE_IN_SMALL_CELLS * n)

    everything = [profile for _, profile in varying]
    counted = all(profile.codes is not None for profile in everything) and fill(
        everything, _ENOUGH_COUNTED
    )
    rounded = [(owner, len(p.cells.values), p) for owner, p in varying if p.cells is not None]
    for owner, _, profile in sorted(rounded, key=lambda entry: (entry[0] < 2, entry[1])):
        so_far = [p for i, p in varying if p.is_stratum and (owner < 2 or i == 2)]
        profile.is_stratum = counted or fill(
            [*so_far, profile], _ENOUGH_GIVEN if owner == 2 else _ENOUGH_MEASURED
        )


def _side(
    profiles: list[_Profile], n: int, adapt: bool, rng: np.random.Generator, host: Host
) -> Side:
    strata = [profile.codes for profile in profiles if profile.is_stratum]
    plain = [p for p in profiles if not p.is_stratum and p.column.period == math.inf]
    circles, periods = [], []
    for profile in profiles:
        if not profile.is_stratum and (period := profile.column.period) < math.inf:
            values = (
                profile.cells.spread(profile.column.values, rng, host)
                if profile.cells
                else profile.column.values
            )
            space = Space(periods=np.array([period])).evenly_scaled(values[:, None])
            circles.append(space.map(values[:, None], "X", host))
            periods.append(float(period * space.scales[0]))  # type: ignore[index]
    none = np.empty((n, 0))
    untied = (
        adapt
        and not strata
        and not circles
        and not any(p.cells and len(p.cells.values) < 0.9 * n for p in plain)
    )
    return Side(
        np.column_stack(
            [none, *(_on_standard_scale(profile, adapt, rng, host) for profile in plain)]
        ),
        np.column_stack([none, *circles]),
        periods,
        joint_codes(strata, n, host) if strata else None,
        np.column_stack([none, *(profile.column.values for profile in plain)]) if untied else None,
    )


def _on_standard_scale(
    profile: _Profile, adapt: bool, rng: np.random.Generator, host: Host
) -> Floats:
    values, n = profile.column.values, len(profile.column.values)
    if not adapt and profile.cells is None and profile.light_tailed:
        scaled = values - values[0]
        scaled /= math.sqrt(np.einsum("i,i", scaled, scaled) / n - scaled.mean() ** 2)
        return np.asarray(scaled)
    # Spreading each value over its cell and then ranking comes to putting ties in random order.
    order = sorting_order(
        values if profile.codes is None else profile.codes + rng.random(n) / 2, host
    )
    return normal_scores(order)
