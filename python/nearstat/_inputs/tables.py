"""A raw table in any form, and its columns by name."""

import reprlib
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from nearstat._inputs.columns import Column, narrowed, read_columns
from nearstat._inputs.frames import as_array, as_frame, column_names, dense
from nearstat._inputs.names import describe_column, require_same_columns
from nearstat._inputs.sparse import is_sparse


def is_listed_table(X: Any) -> bool:
    """Whether it is a dict, or a list of dicts."""
    if isinstance(X, list | tuple):
        return bool(X) and all(isinstance(row, Mapping) for row in X)
    return isinstance(X, Mapping) and not is_sparse(X)  # One kind of sparse matrix is a dict too.


def _entries(X: Any) -> Mapping[Any, Any] | None:
    """The columns of a dict, or of a list of dicts. None for any other table."""
    if not is_listed_table(X):
        return None
    if isinstance(X, Mapping):
        return X
    names = dict.fromkeys(name for row in X for name in row)
    return {name: [row.get(name) for row in X] for name in names}


def _column_of(values: Any, name: str, place: str) -> Column:
    if isinstance(values, str | bytes) or not np.iterable(values):
        values = [values]
    if isinstance(values, list | tuple | range):
        return Column.of(narrowed(np.fromiter(values, object, len(values))), name, place)
    first, *others = read_columns(values, f"{name}{place}")
    if others:
        raise ValueError(f"{name}{place} has {len(others) + 1} columns. Give each its own name.")
    return first._replace(place=place)


def _positions(names: list[Any], wanted: list[Any] | None, X: Any, name: str) -> list[int]:
    """Of the wanted names. Names that repeat, and numbers that merely differ, go by position."""
    everything = list(range(len(names)))
    if wanted is None or names == wanted:
        return everything
    places = {label: j for j, label in enumerate(names)}
    missing = [label for label in wanted if label not in places]
    if len(places) < len(names) or len(set(wanted)) < len(wanted):
        require_same_columns(X, wanted, name)
    elif missing and not all(isinstance(label, Integral) for label in names):
        raise ValueError(
            f"{name} lacks the column(s) {reprlib.repr(missing)}, which the training data had. It "
            f"has {reprlib.repr(names)}."
        )
    return everything if missing else [places[label] for label in wanted]


def read_table(
    X: Any, wanted: list[Any] | None = None, name: str = "X", allow_line: bool = False
) -> tuple[list[Column], list[Any] | None]:
    """Its columns and their names. If it has names, only the `wanted` ones, in that order.

    With `allow_line`, a series or a 1-D array is one column.
    """
    names: list[Any] | None
    if (entries := _entries(X)) is not None:
        names = list(entries)
        positions = _positions(names, wanted, X, name)
        columns = [
            _column_of(entries[names[j]], name, f", {describe_column(j, names)}") for j in positions
        ]
        if len(lengths := {len(column.values) for column in columns}) > 1:
            raise ValueError(f"The columns of {name} have different lengths: {sorted(lengths)}.")
    elif (names := column_names(X)) is not None:
        positions = _positions(names, wanted, X, name)
        columns = read_columns(X, name, positions)
    elif allow_line and np.ndim(X := dense(X, name)) == 1:
        columns = read_columns(X, name)
    else:
        if as_frame(X := dense(X, name), name) is not None:
            raise ValueError(
                f"{name} is a {type(X).__name__}, but must be a table. For one row pass a dict or "
                "a frame of one row, such as frame.iloc[[0]], and for one column series.to_frame()."
            )
        check_array(as_array(X, name), dtype=None, ensure_all_finite=False)
        columns = read_columns(X, name)
    if not columns or len(columns[0].values) == 0:
        raise ValueError(f"{name} is empty, but needs at least one row and column.")
    return columns, None if names is None else [names[j] for j in positions]
