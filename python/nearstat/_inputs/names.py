"""Columns by name: in messages, between two tables, and in a setting that has a value for each."""

import reprlib
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np

from nearstat._inputs.frames import as_frame, column_names, row_labels

# A message names this many columns, and counts the rest.
_MOST_NAMED = 3


def describe_column(column: int, names: list[Any] | None, word: str = "column") -> str:
    return f"{word} {column}" if names is None else f"{word} {column} ({names[column]!r})"


def describe_columns(columns: Sequence[int], names: list[Any] | None) -> str:
    named = [describe_column(int(column), names) for column in columns[:_MOST_NAMED]]
    others = len(columns) - len(named)
    return " and ".join(named + [f"{others:,} more"] * (others > 0))


def require_same_columns(values: Any, expected: list[Any] | None, name: str) -> None:
    names = None if expected is None else column_names(values)
    if names is None or expected is None or names == expected:
        return
    # Column numbers that merely differ, as after slicing a frame, say nothing about the order.
    if all(isinstance(label, Integral) for label in names) and set(names) != set(expected):
        return
    first = next(j for j, (a, b) in enumerate(zip_longest(names, expected)) if a != b)
    raise ValueError(
        f"{name} has the columns {reprlib.repr(names)}, but the training data had "
        f"{reprlib.repr(expected)}. They first differ in column {first}. Pass the same columns in "
        "the same order."
    )


def named_entries(setting: Any) -> dict[Any, Any] | None:
    """Those of a dict, of a pandas series, or of a frame of one row; None for anything else."""
    if isinstance(setting, Mapping):
        return dict(setting)
    if (names := column_names(setting)) is None:
        labels = row_labels(setting)
        return None if labels is None else dict(zip(labels, setting.tolist(), strict=True))
    frame = as_frame(setting)
    rows = setting.tolist() if frame is None else frame.rows()
    return dict(zip(names, rows[0], strict=True)) if len(rows) == 1 else None


def in_column_order(
    setting: Any, keyword: str, names: list[Any] | None, count: int, unnamed: float | None = None
) -> Any:
    """A setting that names X's columns, such as ``{"hour": 24}``, as one that lists them in order.

    `unnamed` is the value of a column that it does not name, if it may leave any out. A matrix
    whose columns have names is put in order too. Any other setting is returned as it is.
    """
    entries = named_entries(setting)
    if entries is None:
        own = column_names(setting)
        if own is None or names is None or own == names or _are_positions(own):
            return setting
        entries = dict(zip(own, np.transpose(as_frame(setting).to_numpy()), strict=True))
        return np.transpose(in_column_order(entries, keyword, names, count))
    columns = names if names is not None else list(range(count))
    if not (known := set(columns)).issuperset(entries):
        if not isinstance(setting, Mapping) and (names is None or _are_positions(entries)):
            return list(entries.values())  # One of the two has no names to go by.
        stranger = next(key for key in entries if key not in known)
        raise ValueError(
            f"{keyword} names the column {stranger!r}, but the columns are "
            f"{reprlib.repr(columns)}. Use those names, or pass a list in their order."
        )
    if row_labels(setting) is not None and setting.ndim == 1 and len(entries) < len(setting):
        if list(setting.index) == columns:
            return setting.tolist()
        raise ValueError(f"{keyword} names a column twice. Pass a list in the columns' order.")
    absent = [j for j, column in enumerate(columns) if column not in entries]
    if absent and unnamed is None:
        raise ValueError(
            f"{keyword} has no entry for {describe_columns(absent, names)}. Name every column."
        )
    return [entries.get(column, unnamed) for column in columns]


def _are_positions(labels: Any) -> bool:
    return list(labels) == list(range(len(labels)))
