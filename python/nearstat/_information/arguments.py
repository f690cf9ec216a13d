"""The arguments of an information, as columns of numbers or of codes."""

import math
from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import require_finite, require_rows
from nearstat._inputs.columns import read_columns
from nearstat._inputs.frames import column_names
from nearstat._inputs.labels import distinct
from nearstat._inputs.names import in_column_order, named_entries
from nearstat._search.runtime import Host
from nearstat._search.space import as_periods
from nearstat._search.subsets import taken
from nearstat._types import Floats, Integers


class RawColumn(NamedTuple):
    """Numbers or the codes of labels, with NaN for what is missing."""

    values: Floats
    is_label: bool
    period: float = math.inf

    def rows(self, rows: Any) -> "RawColumn":
        return self._replace(values=taken(self.values, rows))


def joint_codes(columns: list[Any], rows: int) -> Integers:
    """A number for each distinct row of these columns, in order of appearance."""
    if not columns:
        return np.zeros(rows, np.int64)
    return _core.equal_rows(np.column_stack(columns).astype(np.float64, copy=False), Host(1))[1]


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
            # Numbered in order of appearance, so that no result depends on the labels' own names.
            codes[present] = joint_codes([distinct(column.values[present])[1]], int(present.sum()))
            read.append(RawColumn(codes, True))
            continue
        numbers = column.offsets()
        require_finite(np.where(present, numbers, 0) if gaps else numbers, name)
        if periods is not None and periods[j] < math.inf:
            read.append(RawColumn(numbers % periods[j] % periods[j], False, periods[j]))
        else:
            read.append(RawColumn(numbers, False))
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
