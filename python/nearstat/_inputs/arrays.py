"""Numbers, as the float64 arrays that the core takes."""

from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.columns import Column, read_columns
from nearstat._inputs.frames import as_array, as_frame, column_names, is_table
from nearstat._inputs.memory import require_memory
from nearstat._inputs.names import describe_column
from nearstat._types import Floats

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# Leaves room for fourth powers of the values, and of gaps 2^-52 of their size.
_MODERATE_EXPONENT = 190
_SIDE_BY_SIDE = 64


def _floats_of(column: Column, name: str, first_row: int) -> Floats:
    if column.kind == "number":
        return column.floats()
    present = np.flatnonzero(~column.missing)
    row = next(
        (i for i in present if Column.of(column.values[i : i + 1], name, "").kind != "number"), None
    )
    if row is None:
        return np.full(len(column.values), np.nan)
    raise ValueError(
        f"{name} must hold real numbers, but row {first_row + row}{column.place} has "
        f"{str(column.values[row])!r}. Convert or drop that column."
    )


def numbers_in(columns: list[Column], name: str, allow_gaps: bool = False) -> Floats:
    """A new table. A gap is NaN."""
    table = np.column_stack([_floats_of(column, name, 0) for column in columns])
    require_finite(np.where(np.isnan(table), 0, table) if allow_gaps else table, name)
    return table


def _whole(frame: Any) -> Any:
    """A frame of numbers, converted at once. That is much faster than column by column."""
    if frame.implementation.is_pandas():
        native = frame.to_native()
        plain = all(isinstance(d, np.dtype) and d.kind in "biuf" for d in set(native.dtypes))
        return native.to_numpy(np.float64) if plain else None
    if not all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.schema.dtypes())):
        return None
    table = frame.to_numpy()
    return table if table.dtype.kind in "iuf" else None


def _floats_of_table(values: Any, frame: Any, name: str, first_row: int) -> Floats:
    names = column_names(values)
    rows = len(values if frame is None else frame)
    _check_size((rows, len(names or [])), name)
    if names is None:
        return _floats_of(read_columns(values, name)[0], name, first_row)
    if not names:
        return np.empty((rows, 0))
    if frame is not None and (table := _whole(frame)) is not None:
        table = np.require(table, np.float64, "C")
    else:
        table = np.array(
            [_floats_of(column, name, first_row) for column in read_columns(values, name)]
        ).T
    return require_finite(table, name, first_row, names)


def as_floats(values: Any, name: str, first_row: int = 0, keep_float32: bool = False) -> Floats:
    """A C-ordered float64 array of the same shape, with NaN for what is missing.

    A table must be finite, which is checked here because later steps do not know its names.
    `keep_float32` is for points that go straight to a tree or a search, which read them as they
    are.
    """
    if type(values) is np.ndarray and (
        values.dtype is _FLOAT64 or (keep_float32 and values.dtype is _FLOAT32)
    ):
        flags = values.flags
        if flags.c_contiguous and flags.aligned:
            return values
    frame = as_frame(values, name)
    if is_table(values, frame):
        array = _floats_of_table(values, frame, name, first_row)
    else:
        array = as_array(values, name)
    if array.dtype.kind not in "biufO":
        raise ValueError(
            f"{name} must hold real numbers, not {array.dtype}. Convert or drop such columns."
        )
    if array.ndim > 0:
        _check_size(array.shape, name)
    if array.dtype.kind == "O" and array.size > 0:
        columns = read_columns(array if array.ndim == 2 else array.reshape(-1), name)
        array = np.array([_floats_of(column, name, first_row) for column in columns]).T.reshape(
            array.shape
        )
    with np.errstate(over="ignore"):  # A long double that overflows is refused as infinite.
        narrow = keep_float32 and array.dtype == np.float32
        return np.require(array, np.float32 if narrow else np.float64, ["C", "A", "E"])


def _check_size(shape: tuple[int, ...], name: str) -> None:
    """Before any copy is made, since a view or a mapped file can be far larger than memory."""
    columns = int(np.prod(shape[1:]))
    if shape[0] > _core.MAX_ROWS or columns > _core.MAX_COLUMNS:
        raise ValueError(
            f"{name} has shape {shape}, past the limits of {_core.MAX_ROWS:,} rows and "
            f"{_core.MAX_COLUMNS:,} columns. Pass it in parts, or use nearstat.distributed."
        )
    require_memory(shape[0], columns, 8, f"Pass {name} in parts, or use nearstat.distributed.")


def as_points(values: Any, name: str, keep_float32: bool = False) -> Floats:
    """A matrix with a row for each point. A 1-D array is points on a line."""
    array = as_floats(values, name, 0, keep_float32)
    if array.ndim == 2:
        return array
    if array.ndim == 1:
        return array[:, None]
    raise ValueError(
        f"{name} has shape {array.shape}. Pass a 2-D array with a row for each point, or a 1-D "
        "array of points on a line."
    )


def require_finite(
    array: Floats, name: str, first_row: int = 0, names: list[Any] | None = None
) -> Floats:
    finite = np.isfinite(array)
    if not finite.all():
        position = tuple(np.argwhere(~finite)[0])
        what = "NaN" if np.isnan(array[position]) else "infinity"
        several = array.ndim == 2 and (array.shape[1] > 1 or names is not None)
        column = f", {describe_column(int(position[1]), names)}" if several else ""
        raise ValueError(
            f"{name} contains {what} in row {first_row + position[0]}{column}. "
            "Drop that row or fill in the value."
        )
    return array


def require_rows(count: int, expected: int, name: str, other: str = "X") -> None:
    if count != expected:
        raise ValueError(
            f"{name} has {count} rows, but {other} has {expected}. Pass one for each row."
        )


def as_radii(r: Any, name: str = "r") -> Floats:
    radii = as_floats(r, name).reshape(-1)
    if not (valid := radii >= 0).all():
        row = valid.argmin()
        raise ValueError(f"{name} is {radii[row]} in row {row}. A radius must be 0 or more.")
    return radii


def moderating_units(points: Floats) -> Floats:
    """For each column a power of two, in which unit its sums and squares stay in range.

    It is one unless the column's values are extremely large or small.
    """
    if points.size == 0:
        return np.ones(points.shape[1])
    bound = 2.0**_MODERATE_EXPONENT
    least = np.abs(points[:_SIDE_BY_SIDE]).max(axis=0).min()
    if least > 1 / bound and -bound < points.min() and points.max() < bound:
        return np.ones(points.shape[1])
    # NumPy reduces a narrow table slowly, so its rows are laid side by side first.
    d, whole = points.shape[1], len(points) // _SIDE_BY_SIDE * _SIDE_BY_SIDE
    wide = points[:whole].reshape(whole // _SIDE_BY_SIDE, _SIDE_BY_SIDE * d)
    ends = [wide.max(axis=0, initial=0), wide.min(axis=0, initial=0), points[whole:]]
    exponents = np.frexp(np.abs(np.vstack([e.reshape(-1, d) for e in ends])).max(axis=0))[1] - 1
    return np.ldexp(1.0, np.where(np.abs(exponents) > _MODERATE_EXPONENT, exponents, 0))


def as_weight_vector(values: Any, name: str) -> Floats:
    """A copy, checked to sum to one."""
    weights = as_floats(values, name).copy()
    if weights.ndim != 1 or len(weights) == 0:
        raise ValueError(f"{name} has shape {weights.shape}. Pass a vector, nearest rank first.")
    total = require_finite(weights, name).sum()
    # Loose enough for weights that were stored as float32.
    if abs(total - 1) > min(1e-6 * np.abs(weights).sum(), 1e-3):
        raise ValueError(f"{name} must sum to one, not to {total:.9g}. Divide them by their sum.")
    return weights


def origin_sample(points: Any) -> Any:
    """Taking it twice changes nothing."""
    return points[:: (len(points) + 99) // 100]


def central_values(points: Floats) -> Floats:
    """Data values near the middle. Subtracting them before a matrix is applied keeps precision."""
    sample = np.sort(origin_sample(points), axis=0)
    origin: Floats = sample[len(sample) // 2].copy()
    return origin


def as_levels(q: Any) -> Floats:
    """Of quantiles."""
    levels = np.atleast_1d(as_floats(q, "q"))
    if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"q must list shares from 0 to 1, such as [0.1, 0.5, 0.9], not {q!r}.")
    return levels
