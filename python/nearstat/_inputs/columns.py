"""A table, column by column, with every value as exact as it came."""

from contextlib import suppress
from datetime import datetime
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.frames import as_array, as_frame, column_names, is_table, refuse_masked
from nearstat._inputs.names import describe_column
from nearstat._inputs.times import TimeKind, nanoseconds, seconds, time_kind
from nearstat._types import Floats

# From here on float64 cannot tell all whole numbers apart.
LARGEST_EXACT = 2**53

Kind = Literal["number", "time", "label"]


class NestedValueError(ValueError, TypeError):
    """An entry that has entries of its own. scikit-learn's tools expect a TypeError of it."""


def _is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NaT or pandas.NA, which refuses to be compared."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _kind_of(value: Any) -> Kind:
    if time_kind(value):
        return "time"
    is_number = hasattr(value, "__float__") and not isinstance(value, str | bytes | complex)
    return "number" if is_number else "label"


def _whole_numbers(text: NDArray[np.str_]) -> NDArray[Any]:
    return text.astype(np.int64)


def _real_numbers(text: NDArray[np.str_]) -> NDArray[Any]:
    return text.astype(np.float64)


def _iso_times(text: NDArray[np.str_]) -> NDArray[Any]:
    return np.array([datetime.fromisoformat(entry.strip()) for entry in text.tolist()], object)


class Column(NamedTuple):
    """One column in its own dtype. Where `missing` is set, `values` holds nothing of use."""

    values: NDArray[Any]
    missing: NDArray[np.bool_]
    kind: Kind
    place: str  # Such as ", column 1 ('age')", to follow a row's number in a message.
    categorical: bool = False  # Declared so by its frame, whatever its values.
    times: TimeKind | None = None

    @classmethod
    def of(cls, values: NDArray[Any], name: str, place: str, nulls: Any = None) -> "Column":
        code = values.dtype.kind
        if code != "O":
            missing = np.isnat(values) if code in "mM" else values != values
            kind: Kind = "number" if code in "biuf" else "time" if code in "mM" else "label"
            times = time_kind(np.zeros((), values.dtype)[()]) if kind == "time" else None
            return cls(
                values, missing if nulls is None else missing | nulls, kind, place, False, times
            )
        examples = {type(value): value for value in values}
        for value in examples.values():
            if isinstance(value, list | dict | set) or (
                isinstance(value, np.ndarray) and value.ndim
            ):
                raise NestedValueError(
                    f"{name}{place} holds a {type(value).__name__} in each row. Give each of its "
                    "entries a column of its own: an argument must be a string or a number."
                )
        missing = (
            np.fromiter(map(_is_missing, values), bool, len(values)) if nulls is None else nulls
        )
        if missing.any():
            examples = {type(value): value for value in values[~missing]}
        kinds = set(map(_kind_of, examples.values())) or {"number"}
        if kinds != {"time"}:
            return cls(values, missing, kinds.pop() if len(kinds) == 1 else "label", place)
        times, *others = dict.fromkeys(map(time_kind, values[~missing]))
        if others:
            raise ValueError(f"{name}{place} mixes {times} and {others[0]}. Convert them to one.")
        return cls(values, missing, "time", place, False, times)

    @property
    def contents(self) -> str:
        """What it holds, in words. Two columns can be compared if these are equal."""
        return self.times or f"{self.kind}s"

    def take(self, rows: Any) -> "Column":
        """These rows, or all for None."""
        if rows is None:
            return self
        return self._replace(values=self.values[rows], missing=self.missing[rows])

    def require_complete(self, name: str, first_row: int = 0) -> "Column":
        if self.missing.any():
            where = f"in row {first_row + self.missing.argmax()}{self.place}"
            raise ValueError(
                f"{name} contains NaN {where}. Drop that row or fill in the value."
                if self.kind == "number"
                else f"{name} is missing (NaN or None) {where}. Drop or label that row."
            )
        return self

    def parsed(self) -> "Column":
        """As numbers or times, if it is text of which every entry spells one. Else as it is."""
        if self.kind != "label" or self.categorical or self.missing.all():
            return self
        present = self.values[~self.missing]
        for parse in (_whole_numbers, _real_numbers, _iso_times):
            with suppress(ValueError, OverflowError):
                parse(present[:1].astype(str))  # Most text fails here, at no cost.
                read = parse(np.strings.strip(present.astype(str)))
                # Codes such as "007" and "7" are different labels, though they spell one number.
                if parse is _whole_numbers and len(np.unique(read)) < len(set(present.tolist())):
                    return self
                values = np.zeros(len(self.values), read.dtype)
                values[~self.missing] = read
                return Column.of(values, "", self.place, self.missing)
        return self

    def floats(self) -> Floats:
        """Of numbers, or of times as `seconds`, with NaN for what is missing."""
        if self.kind == "time":
            return self._with_gaps(seconds(self.values[~self.missing]))
        values = np.where(self.missing, np.nan, self.values) if self.missing.any() else self.values
        with np.errstate(over="ignore"):  # A long double that overflows is refused as infinite.
            return values.astype(np.float64, copy=False)

    def offsets(self) -> Floats:
        """As `floats`, but from an origin near the values if float64 would otherwise merge some."""
        if self.values.dtype.kind == "f" or self.missing.all():
            return self.floats()
        present = self.values[~self.missing]
        if self.kind == "time":
            if present.dtype.kind == "O":
                ticks = np.array(list(map(nanoseconds, present)), object)
                return self._with_gaps((ticks - ticks[len(ticks) // 2]) / 10**9)
            return self._with_gaps(seconds(present - present[len(present) // 2]))
        if present.dtype.kind == "O" and all(isinstance(value, Integral) for value in present):
            present = np.array([int(value) for value in present], object)
        elif present.dtype.kind not in "iu":
            return self.floats()
        if max(-int(present.min()), int(present.max())) >= LARGEST_EXACT:
            present = present.astype(object) - int(np.sort(present)[len(present) // 2])
        return self._with_gaps(present)

    def _with_gaps(self, present: NDArray[Any]) -> Floats:
        values = np.full(len(self.values), np.nan)
        values[~self.missing] = present
        return values


def _column_of_series(series: Any, name: str, place: str) -> Column:
    import narwhals.stable.v2 as nw

    native = series.to_native()
    if series.implementation.is_pandas() and hasattr(native.dtype, "pyarrow_dtype"):
        # pandas can hold Arrow types that it cannot convert, such as string_view.
        series = as_frame(native.array.__arrow_array__())
    dtype = series.dtype
    if dtype.is_nested():
        raise ValueError(
            f"{name}{place} is of the type {dtype}. Give each of its entries a column of its own."
        )
    categorical = dtype in (nw.Categorical, nw.Enum)
    nulls = series.is_null().to_numpy().astype(bool)
    is_zoned = dtype == nw.Datetime and dtype.time_zone is not None
    if dtype in (nw.Int128, nw.UInt128):
        values = np.array(series.to_list(), object)
    elif is_zoned and series.implementation.is_pandas():
        values = np.asarray(native)  # As labels, they must keep their zone.
    elif nulls.any() and (dtype.is_integer() or categorical):
        # NumPy would hold the gaps as NaN, and large whole numbers would then lose digits.
        present = series.drop_nulls().to_numpy()
        values = np.zeros(len(nulls), present.dtype)
        values[~nulls] = present
    else:
        values = series.to_numpy()
    column = Column.of(values, name, place, nulls)._replace(categorical=categorical)
    return column._replace(times="times with a zone") if is_zoned else column


def _column_of_pandas(series: Any, name: str, place: str) -> Column:
    """The common dtypes need no narwhals, which takes most of the time of predicting one row."""
    dtype, array = series.dtype, series.array
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return Column.of(series.to_numpy(), name, place)
    if dtype.name in ("object", "str", "string"):
        return Column.of(np.asarray(array, object), name, place, np.asarray(array.isna()))
    return _column_of_series(as_frame(series), name, place)


def read_columns(values: Any, name: str, positions: list[int] | None = None) -> list[Column]:
    """Of a frame, a series, a structured array, or anything of shape (n,) or (n, columns).

    Of a table with names, it can read only the columns at `positions`.
    """
    frame, names = as_frame(values, name), column_names(values)
    if names is not None:
        chosen = range(len(names)) if positions is None else positions
        places = [f", {describe_column(j, names)}" for j in chosen]
        if frame is not None and frame.implementation.is_pandas():
            held = [series for _, series in values.items()]
            return [
                _column_of_pandas(held[j], name, p) for j, p in zip(chosen, places, strict=True)
            ]
        if frame is not None:
            columns = zip(map(list(frame.iter_columns()).__getitem__, chosen), places, strict=True)
            return [_column_of_series(series, name, place) for series, place in columns]
        refuse_masked(values, name)
        arrays = [np.asarray(values[names[j]]) for j in chosen]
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
                narrowed(column) for column in np.array(values, object).reshape(len(table), -1).T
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
    return code == "U" or (code == "f" and bool((np.abs(table) >= LARGEST_EXACT).any()))


def narrowed(objects: NDArray[Any]) -> NDArray[Any]:
    """In NumPy's dtype for them if they are all of one type."""
    kinds = set(map(type, objects))
    if len(kinds) > 1 or (kinds != {str} and any(map(np.iterable, objects[:1]))):
        return objects
    held = np.array(objects.tolist())
    return objects if kinds == {int} and held.dtype.kind == "f" else held
