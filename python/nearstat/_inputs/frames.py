"""Tables, column by column. This is the only module that knows of frames, and it asks narwhals."""

import datetime
import math
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.memory import require_memory
from nearstat._types import Floats

_DATES = (datetime.date, np.datetime64)
_SPANS = (datetime.timedelta, np.timedelta64)
_SECOND = datetime.timedelta(seconds=1)
# From here on float64 cannot tell all whole numbers apart.
_LARGEST_EXACT = 2**53


def is_dask_frame(values: Any) -> bool:
    """Or a series. Their partitions are pandas objects."""
    return hasattr(type(values), "map_partitions")


def as_frame(values: Any, name: str = "X") -> Any:
    """A narwhals frame or series, or None for anything else."""
    if values is None or isinstance(values, np.ndarray | list | tuple | float | int):
        return None
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_pandas_like_dataframe(values) and not values.columns.is_unique:
        values = values.set_axis(range(values.shape[1]), axis=1)
    lazy = is_dask_frame(values)
    frame = None if lazy else nw.from_native(values, pass_through=True, allow_series=True)
    if lazy or isinstance(frame, nw.LazyFrame):
        raise ValueError(
            f"{name} is a lazy frame, whose rows can come in another order each time. Pass "
            f"{name}.collect() or {name}.compute(), or use nearstat.distributed."
        )
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def column_names(values: Any) -> list[Any] | None:
    """Of a frame, lazy or not, or of a structured array."""
    if isinstance(values, np.ndarray):
        return None if values.dtype.names is None else list(values.dtype.names)
    if values is None or isinstance(values, list | tuple):
        return None
    import narwhals.stable.v2 as nw

    if is_dask_frame(values):
        return column_names(values._meta)
    if nw.dependencies.is_pandas_like_dataframe(values):
        return list(values.columns)  # These may repeat, which narwhals refuses.
    frame = nw.from_native(values, pass_through=True)
    return (
        frame.collect_schema().names() if isinstance(frame, nw.DataFrame | nw.LazyFrame) else None
    )


def describe_column(column: int, names: list[Any] | None) -> str:
    return f"column {column}" if names is None else f"column {column} ({names[column]!r})"


def require_same_columns(values: Any, expected: list[Any] | None, name: str) -> None:
    if expected is not None:
        require_same_names(column_names(values), expected, name)


def require_same_names(names: list[Any] | None, expected: list[Any] | None, name: str) -> None:
    if names is None or expected is None or names == expected:
        return
    # Column numbers that merely differ, as after slicing a frame, say nothing about the order.
    if all(isinstance(label, Integral) for label in names) and set(names) != set(expected):
        return
    raise ValueError(
        f"{name} has the columns {names}, but the training data had {expected}. "
        "Pass the same columns in the same order."
    )


def refuse_masked(values: Any, name: str) -> None:
    if hasattr(type(values), "recordmask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0, 0]
        raise ValueError(f"{name} is masked in row {row}. Drop that row or fill in the value.")


def dense(values: Any, name: str) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    if not hasattr(values, "tocsr"):
        return values
    remedy = f"{name} is sparse, and is read as dense. Reduce its columns, as TruncatedSVD does."
    require_memory(values.shape[0], math.prod(values.shape[1:]), 24, remedy)
    return values.toarray()


def as_array(values: Any, name: str) -> NDArray[Any]:
    """A dense array of any dtype, from anything but a frame."""
    refuse_masked(values, name)
    try:
        return np.asarray(dense(values, name))
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None


def _is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas.NA, which refuses to be compared."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


Kind = Literal["number", "time", "label"]


class Column(NamedTuple):
    """One column in its own dtype. Where `missing` is set, `values` holds nothing of use."""

    values: NDArray[Any]
    missing: NDArray[np.bool_]
    kind: Kind
    place: str  # Such as ", column 1 ('age')", to follow a row's number in a message.
    categorical: bool = False  # Declared so by its frame, whatever its values.

    @classmethod
    def of(cls, values: NDArray[Any], name: str, place: str, nulls: Any = None) -> "Column":
        code = values.dtype.kind
        if code != "O":
            missing = np.isnat(values) if code in "mM" else values != values
            kind: Kind = "number" if code in "biuf" else "time" if code in "mM" else "label"
            return cls(values, missing if nulls is None else missing | nulls, kind, place)
        examples = {type(value): value for value in values}
        for value in examples.values():
            if isinstance(value, list | dict | set) or (
                isinstance(value, np.ndarray) and value.ndim
            ):
                raise ValueError(
                    f"{name}{place} holds a {type(value).__name__} in each row. Give each of its "
                    "entries a column of its own."
                )
        missing = (
            np.fromiter(map(_is_missing, values), bool, len(values)) if nulls is None else nulls
        )
        if missing.any():
            examples = {type(value): value for value in values[~missing]}
        kinds = set(map(_kind_of, examples.values())) or {"number"}
        return cls(values, missing, kinds.pop() if len(kinds) == 1 else "label", place)

    def require_complete(self, name: str, first_row: int = 0) -> "Column":
        if self.missing.any():
            where = f"in row {first_row + self.missing.argmax()}{self.place}"
            raise ValueError(
                f"{name} contains NaN {where}. Drop that row or fill in the value."
                if self.kind == "number"
                else f"{name} is missing (NaN or None) {where}. Drop or label that row."
            )
        return self

    def floats(self) -> Floats:
        """Of numbers, with NaN for what is missing."""
        values = np.where(self.missing, np.nan, self.values) if self.missing.any() else self.values
        with np.errstate(over="ignore"):  # A long double that overflows is refused as infinite.
            return values.astype(np.float64, copy=False)

    def offsets(self) -> Floats:
        """Of numbers or times, in some unit and from some origin, so that float64 can hold them."""
        if self.values.dtype.kind == "f":
            return self.floats()
        present = self.values[~self.missing]
        if len(present) == 0:
            return np.full(len(self.values), np.nan)
        if self.kind == "time":
            present = _ticks(present)
        elif present.dtype.kind == "O" and all(isinstance(value, Integral) for value in present):
            present = np.array([int(value) for value in present], object)
        elif present.dtype.kind not in "iu":
            return self.floats()
        if max(-int(present.min()), int(present.max())) >= _LARGEST_EXACT:
            present = present.astype(object) - int(np.sort(present)[len(present) // 2])
        offsets = np.full(len(self.values), np.nan)
        offsets[~self.missing] = present
        return offsets

    def seconds(self) -> Floats:
        """Of times: since 1970 in UTC, or the length of a span, whatever the unit they came in."""
        seconds = np.full(len(self.values), np.nan)
        present = self.values[~self.missing]
        if present.dtype.kind == "O":
            seconds[~self.missing] = list(map(_seconds, present))
        else:
            span = present - np.datetime64(0, "s") if present.dtype.kind == "M" else present
            seconds[~self.missing] = span / np.timedelta64(1, "s")
        return seconds


def _kind_of(value: Any) -> Kind:
    if isinstance(value, (*_DATES, *_SPANS, datetime.time)) or hasattr(value, "to_timestamp"):
        return "time"
    is_number = hasattr(value, "__float__") and not isinstance(value, str | bytes | complex)
    return "number" if is_number else "label"


def _seconds(value: Any) -> float:
    if hasattr(value, "to_timestamp"):  # A pandas period.
        value = value.to_timestamp()
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "s")
    if isinstance(value, _SPANS):
        return float(value / (np.timedelta64(1, "s") if isinstance(value, np.generic) else _SECOND))
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date(1970, 1, 1), value)
    elif not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    return float(
        (value if value.tzinfo else value.replace(tzinfo=datetime.timezone.utc)).timestamp()
    )


def _ticks(times: NDArray[Any]) -> NDArray[Any]:
    if times.dtype.kind != "O":
        return times.astype(np.int64)
    return np.array([round(1e6 * _seconds(value)) for value in times])


def _column_of_series(series: Any, name: str, place: str) -> Column:
    import narwhals.stable.v2 as nw

    dtype = series.dtype
    if dtype.is_nested():
        raise ValueError(
            f"{name}{place} is of the type {dtype}. Give each of its entries a column of its own."
        )
    if dtype in (nw.Int128, nw.UInt128):
        values = np.array(series.to_list(), object)
    elif dtype == nw.Datetime and dtype.time_zone and series.implementation.is_pandas():
        values = np.asarray(series.to_native())  # As labels, they must keep their zone.
    else:
        values = series.to_numpy()
    column = Column.of(values, name, place, series.is_null().to_numpy().astype(bool))
    return column._replace(categorical=dtype in (nw.Categorical, nw.Enum))


def is_table(values: Any, frame: Any) -> bool:
    """Whether its columns have dtypes of their own. `frame` is `as_frame(values)`."""
    if frame is None:
        return isinstance(values, np.ndarray) and values.dtype.names is not None
    return hasattr(frame, "columns") or not frame.dtype.is_nested()


def read_columns(values: Any, name: str) -> list[Column]:
    """Of a frame, a series, a structured array, or anything of shape (n,) or (n, columns)."""
    frame, names = as_frame(values, name), column_names(values)
    if names is not None:
        places = [f", {describe_column(j, names)}" for j in range(len(names))]
        if frame is not None:
            columns = zip(frame.iter_columns(), places, strict=True)
            return [_column_of_series(series, name, place) for series, place in columns]
        refuse_masked(values, name)
        arrays = [np.asarray(values[field]) for field in names]
        if any(array.ndim != 1 for array in arrays):
            raise ValueError(f"{name} is a structured array, and needs one value a field and row.")
    elif is_table(values, frame):
        return [_column_of_series(frame, name, "")]
    else:
        table = as_array(values, name)
        if table.ndim not in (1, 2):
            raise ValueError(f"{name} has shape {table.shape}. Pass shape (n,) or (n, columns).")
        if isinstance(values, list | tuple) and _may_have_lost_values(table):
            arrays = [
                _narrowed(column) for column in np.array(values, object).reshape(len(table), -1).T
            ]
        else:
            arrays = [table] if table.ndim == 1 else list(table.T)
        places = [f", column {j}" if len(arrays) > 1 else "" for j in range(len(arrays))]
    read = [Column.of(array, name, place) for array, place in zip(arrays, places, strict=True)]
    categorical = str(getattr(values, "dtype", "")) == "category"
    return [column._replace(categorical=categorical) for column in read]


def _may_have_lost_values(table: NDArray[Any]) -> bool:
    """NumPy turns numbers beside text into text, and whole numbers beside floats into floats."""
    code = table.dtype.kind
    return code == "U" or (code == "f" and bool((np.abs(table) >= _LARGEST_EXACT).any()))


def _narrowed(objects: NDArray[Any]) -> NDArray[Any]:
    """In NumPy's dtype for them if they are all of one type."""
    kinds = set(map(type, objects))
    if len(kinds) > 1:
        return objects
    narrowed = np.array(objects.tolist())
    return objects if kinds == {int} and narrowed.dtype.kind == "f" else narrowed


def labelled_like(table: Floats, X: Any) -> Any:
    """A table with a row and a column for each column of X, as a frame if X is one."""
    frame, names = as_frame(X), column_names(X)
    if frame is None or names is None:
        return table
    if frame.implementation.is_pandas_like():
        return frame.__native_namespace__().DataFrame(table, names, names)
    import narwhals.stable.v2 as nw

    return nw.from_numpy(table, names, backend=frame.implementation).to_native()
