"""What counts as a table, and what its columns are called. narwhals answers for every library."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.memory import require_memory
from nearstat._inputs.sparse import checked_copy, is_sparse
from nearstat._types import Floats


def is_dask_frame(values: Any) -> bool:
    """Or a series. Their partitions are pandas objects."""
    return hasattr(type(values), "map_partitions")


def _wrapped(values: Any) -> Any:
    """The narwhals form of a frame or a series, lazy or not; None for anything else."""
    if values is None or isinstance(values, np.ndarray | list | tuple | float | int):
        return None
    import narwhals.stable.v2 as nw

    arrow = nw.dependencies.get_pyarrow()
    if arrow and isinstance(values, arrow.RecordBatch):
        values = arrow.Table.from_batches([values])
    elif arrow and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    elif arrow and isinstance(values, arrow.RecordBatchReader):
        raise ValueError("A stream of batches can be read only once. Pass its read_all().")
    # narwhals refuses names that repeat, so it sees numbers in their place.
    if arrow and isinstance(values, arrow.Table):
        values = values.rename_columns(list(map(str, range(values.num_columns))))
    elif nw.dependencies.is_pandas_like_dataframe(values) and not values.columns.is_unique:
        values = values.set_axis(range(values.shape[1]), axis=1)
    frame = nw.from_native(values, pass_through=True, allow_series=True)
    return frame if isinstance(frame, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def as_frame(values: Any, name: str = "X") -> Any:
    """A narwhals frame or series, or None for anything else. Its names are `column_names`."""
    if is_dask_frame(values) or hasattr(frame := _wrapped(values), "collect"):
        raise ValueError(
            f"{name} is a lazy frame, whose rows can come in another order each time. Pass "
            f"{name}.collect() or {name}.compute(), or use nearstat.distributed."
        )
    return frame


def column_names(values: Any) -> list[Any] | None:
    """Of a frame, lazy or not, or of a structured array. They may repeat."""
    if isinstance(values, np.ndarray):
        return None if values.dtype.names is None else list(values.dtype.names)
    if is_dask_frame(values):
        return column_names(values._meta)
    frame = _wrapped(values)
    if not hasattr(type(frame), "columns"):
        return None
    if frame.implementation.is_pyarrow():
        return list(values.schema.names)
    if frame.implementation.is_pandas_like():
        return list(values.columns)
    return list(frame.collect_schema().names())


def is_table(values: Any, frame: Any) -> bool:
    """Whether its columns have dtypes of their own. `frame` is `as_frame(values)`."""
    if frame is None:
        return isinstance(values, np.ndarray) and values.dtype.names is not None
    return hasattr(type(frame), "columns") or not frame.dtype.is_nested()


def row_labels(values: Any) -> Any:
    """The index of a pandas frame or series; None for anything else."""
    return values.index if hasattr(type(values), "iloc") and not is_dask_frame(values) else None


def refuse_masked(values: Any, name: str) -> None:
    if hasattr(type(values), "recordmask") and np.ma.is_masked(values):
        row = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0, 0]
        raise ValueError(f"{name} is masked in row {row}. Drop that row or fill in the value.")


def dense(values: Any, name: str) -> Any:
    """A sparse matrix, or a series with a list in each row, as an array. All else is unchanged."""
    if is_sparse(values):
        remedy = (
            f"{name} is sparse, and is read as dense. Reduce its columns, as TruncatedSVD does."
        )
        require_memory(values.shape[0], math.prod(values.shape[1:]), 24, remedy)
        return checked_copy(values, name).toarray()
    frame = as_frame(values, name)
    if frame is None or is_table(values, frame):
        return values
    table = frame.to_numpy()
    return table if table.dtype.kind != "O" else _rectangular(frame.to_list(), name)


def _rectangular(values: Any, name: str) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have rows of equal length: {error}") from None


def as_array(values: Any, name: str) -> NDArray[Any]:
    """A dense array of any dtype, from anything but a frame."""
    refuse_masked(values, name)
    return _rectangular(dense(values, name), name)


def labelled_like(table: Floats, X: Any) -> Any:
    """A table with a row and a column for each column of X, as a frame if X is one."""
    frame, names = as_frame(X), column_names(X)
    if frame is None or names is None:
        return table
    if frame.implementation.is_pandas_like():
        return frame.__native_namespace__().DataFrame(table, names, names)
    if frame.implementation.is_pyarrow():
        return frame.__native_namespace__().table(list(table.T), names=names)
    import narwhals.stable.v2 as nw

    return nw.from_numpy(table, names, backend=frame.implementation).to_native()
