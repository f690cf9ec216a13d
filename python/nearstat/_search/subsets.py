"""Samples of rows that are the same at every call. None stands for all the rows."""

from typing import Any

import numpy as np

from nearstat._types import Integers


def fixed_rows(count: int, total: int) -> Integers | None:
    """The same ascending subset at every call, or None for all the rows."""
    if count >= total:
        return None
    return np.sort(np.random.default_rng(0).choice(total, count, replace=False, shuffle=False))


def some_rows(count: int, total: int) -> Integers:
    """As `fixed_rows`, but always a list."""
    rows = fixed_rows(count, total)
    return np.arange(total) if rows is None else rows


def taken(values: Any, rows: Any) -> Any:
    """These rows, or all. None stays None."""
    if values is None or rows is None:
        return values
    is_table = type(values) is np.ndarray and values.ndim > 1 and values.flags.c_contiguous
    if is_table and type(rows) is np.ndarray and rows.dtype.kind == "i":
        return values.take(rows, axis=0)  # For narrow rows, several times as fast as indexing.
    return values[rows]
