"""A copy of a table with some entries replaced, in the table's own form and dtypes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearstat._inputs.frames import as_array, as_frame, column_names
from nearstat._inputs.tables import is_listed_table
from nearstat._types import Integers

# For some columns, by their position in training: rows, and the values that go there.
Fills = dict[int, tuple[Integers, Any]]


def _plain(values: Any) -> list[Any]:
    """Python's own objects. It has none for nanoseconds."""
    if values.dtype.kind in "mM":
        values = values.astype(f"{values.dtype.kind}8[{'D' if values.dtype == 'M8[D]' else 'us'}]")
    return list(values.tolist())


def _in_pandas(series: Any, rows: Integers, values: Any) -> Any:
    series = series.copy()
    if series.dtype == "category":
        new = [value for value in dict.fromkeys(values) if value not in series.cat.categories]
        series = series.cat.add_categories(new)
    elif series.dtype.kind == "f" and values.dtype.kind != "f" and series.isna().all():
        series = series.astype(object)  # pandas reads a column of gaps alone as floats.
    elif series.dtype.kind == "f":
        values = values.astype(getattr(series.dtype, "numpy_dtype", series.dtype))
    series.iloc[rows] = values
    return series


def _in_series(series: Any, rows: Integers, values: Any) -> Any:
    import narwhals.stable.v2 as nw

    if series.implementation.is_pandas():
        return _in_pandas(series.to_native(), rows, values)
    dtype, backend = series.dtype, series.implementation
    new = nw.new_series(series.name, _plain(values), backend=backend)
    if dtype == nw.Unknown or (
        series.is_null().all() and dtype.is_numeric() != new.dtype.is_numeric()
    ):
        dtype = new.dtype
    if (
        isinstance(dtype, nw.Datetime)
        and dtype.time_zone
        and not getattr(new.dtype, "time_zone", None)
    ):
        new = new.dt.replace_time_zone("UTC")
    held = nw.String if dtype in (nw.Categorical, nw.Enum) else dtype
    return series.cast(held).scatter(rows.tolist(), new.cast(held)).cast(dtype).to_native()


def _in_column(column: Any, rows: Integers, values: Any) -> Any:
    if (series := as_frame(column)) is not None:
        return _in_series(series, rows, values)
    if isinstance(column, str) or not np.iterable(column):
        return _plain(values)[0]
    if isinstance(column, np.ndarray):
        filled = column.astype(
            np.result_type(column, values.astype(str)) if column.dtype.kind == "U" else column.dtype
        )
        filled[rows] = values
        return filled
    entries = list(column)
    for row, value in zip(rows.tolist(), _plain(values), strict=True):
        entries[row] = value
    return entries


def with_values(X: Any, trained_names: list[Any] | None, fills: Fills) -> Any:
    """Columns are found by the names that they had in training, as `read_table` finds them."""
    if is_listed_table(X) and not isinstance(X, Mapping):
        records, keys = [dict(row) for row in X], trained_names or list(X[0])
        for j, (rows, values) in fills.items():
            for row, value in zip(rows.tolist(), _plain(values), strict=True):
                records[row][keys[j]] = value
        return records
    names = list(X) if is_listed_table(X) else column_names(X)
    if names is None:
        table = np.array(X, object) if isinstance(X, list | tuple) else as_array(X, "X")
        filled = [
            _in_column(table[:, j], *fills[j]) if j in fills else table[:, j]
            for j in range(table.shape[1])
        ]
        table = np.column_stack(filled)
        is_numeric = isinstance(X, list | tuple) and all(
            isinstance(value, int | float) for value in table.flat
        )
        return table.astype(float) if is_numeric else table
    if trained_names not in (None, names) and set(trained_names or ()) <= set(names):
        fills = {names.index((trained_names or [])[j]): fill for j, fill in fills.items()}
    if (frame := as_frame(X)) is None:  # A dict, or a structured array.
        result = dict(X) if isinstance(X, Mapping) else X.copy()
        for j, fill in fills.items():
            result[names[j]] = _in_column(X[names[j]], *fill)
        return result
    series = list(frame.iter_columns())
    columns = {j: _in_series(series[j], *fill) for j, fill in fills.items()}
    if frame.implementation.is_pandas():
        result = X.copy()
        for j, column in columns.items():
            result.isetitem(j, column)
        return result
    if frame.implementation.is_polars():
        return X.with_columns(*columns.values())
    for j, column in columns.items():
        if as_frame(column).dtype == series[j].dtype:  # Arrow has several layouts for one type.
            column = column.cast(X.schema.types[j])
        X = X.set_column(
            j, names[j], column if hasattr(X, "to_batches") else column.combine_chunks()
        )
    return X
