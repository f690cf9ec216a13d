"""From what users hold to what the core takes, or to an error that names the cause."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearstat import _core
from nearstat._memory import require_memory
from nearstat._types import Floats

_FLOAT64 = np.dtype(np.float64)


def refuse_masked(values: Any, name: str) -> None:
    if hasattr(type(values), "recordmask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0, 0]
        raise ValueError(f"{name} is masked in row {row}. Drop that row or fill in the value.")


def as_array(values: Any, name: str) -> NDArray[Any]:
    """A dense array of any dtype."""
    refuse_masked(values, name)
    if hasattr(values, "tocsr"):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas.NA, which refuses to be compared."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _floats_from_objects(array: NDArray[Any], values: Any, name: str) -> Floats:
    kinds = set(map(type, array.flat))
    if all(issubclass(kind, Real) for kind in kinds):
        return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for position, value in np.ndenumerate(array):
        if not is_missing(value) and (isinstance(value, str) or not hasattr(value, "__float__")):
            row, *column = position or (0,)
            where = f", {describe_column(column[0], column_names(values))}" if column else ""
            raise ValueError(
                f"{name} must hold real numbers, but row {row}{where} has {value!r}. "
                "Convert or drop that column."
            )
        numbers[position] = np.nan if is_missing(value) else float(value)
    return numbers


def as_floats(values: Any, name: str) -> Floats:
    """A C-ordered float64 array of the same shape, with NaN for what is missing."""
    if type(values) is np.ndarray and values.dtype is _FLOAT64:
        flags = values.flags
        if flags.c_contiguous and flags.aligned:
            return values
    array = as_array(values, name)
    if array.dtype.kind not in "biufO":
        raise ValueError(
            f"{name} must hold real numbers, not {array.dtype}. Convert or drop such columns."
        )
    if array.ndim > 0:
        _check_size(array.shape, name)
    if array.dtype.kind == "O":
        array = _floats_from_objects(array, values, name)
    with np.errstate(over="ignore"):  # A long double that overflows is refused as infinite.
        return np.require(array, np.float64, ["C", "A", "E"])


def _check_size(shape: tuple[int, ...], name: str) -> None:
    """Before any copy is made, since a view or a mapped file can be far larger than memory."""
    columns = int(np.prod(shape[1:]))
    if shape[0] > _core.MAX_ROWS or columns > _core.MAX_COLUMNS:
        raise ValueError(
            f"{name} has shape {shape}, past the limits of {_core.MAX_ROWS:,} rows and "
            f"{_core.MAX_COLUMNS:,} columns. Pass it in parts, or use nearstat.distributed."
        )
    require_memory(shape[0], columns, 8, f"Pass {name} in parts, or use nearstat.distributed.")


def as_points(values: Any, name: str) -> Floats:
    """A matrix with a row for each point. A 1-D array is points on a line."""
    array = as_floats(values, name)
    if array.ndim == 2:
        return array
    if array.ndim == 1:
        return array[:, None]
    raise ValueError(
        f"{name} has shape {array.shape}. Pass a 2-D array with a row for each point, or a 1-D "
        "array of points on a line."
    )


def require_finite(array: Floats, name: str, first_row: int = 0) -> Floats:
    finite = np.isfinite(array)
    if not finite.all():
        position = tuple(np.argwhere(~finite)[0])
        what = "NaN" if np.isnan(array[position]) else "infinity"
        column = f", column {position[1]}" if array.ndim == 2 and array.shape[1] > 1 else ""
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


def column_names(values: Any) -> list[Any] | None:
    """Of a pandas or polars frame."""
    columns = getattr(values, "columns", None)
    return None if columns is None else list(columns)


def describe_column(column: int, names: list[Any] | None) -> str:
    return f"column {column}" if names is None else f"column {column} ({names[column]!r})"


def require_same_columns(values: Any, expected: list[Any] | None, name: str) -> None:
    names = None if expected is None else column_names(values)
    if names is None or expected is None or names == expected:
        return
    # Column numbers that merely differ, as after slicing a frame, say nothing about the order.
    if all(isinstance(label, Integral) for label in names) and set(names) != set(expected):
        return
    raise ValueError(
        f"{name} has the columns {names}, but the training data had {expected}. "
        "Pass the same columns in the same order."
    )


def as_count(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def as_k(value: Any, rows: int, left_out: bool, name: str = "k") -> int:
    k = as_count(value, name)
    if k > rows - left_out:
        reason = " and each row is left out of its own neighbours" if left_out else ""
        raise ValueError(
            f"{name}={k} is too large: n_samples={rows}{reason}. "
            f"Use {name} <= {rows - left_out}, or more rows."
        )
    return k


def as_positive(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def tail_probability(confidence: float) -> float:
    """What a two-sided interval leaves on each side."""
    if not isinstance(confidence, Real) or not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
    return (1 - float(confidence)) / 2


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
