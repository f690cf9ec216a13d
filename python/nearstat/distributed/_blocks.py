"""From what users hold to Dask arrays whose chunks are whole rows."""

from collections.abc import Callable, Iterator
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import compute, persist
from dask.delayed import delayed
from numpy.typing import NDArray

from nearstat._inputs.arrays import as_floats, require_finite
from nearstat._inputs.frames import is_dask_frame
from nearstat._inputs.targets import as_label_columns
from nearstat._types import Floats

# Takes a block of rows, the argument's name and the number of the block's first row.
Reader = Callable[[Any, str, int], NDArray[Any]]


def read_numbers(block: Any, name: str, first_row: int) -> Floats:
    return require_finite(as_floats(block, name, first_row), name, first_row)


def read_labels(block: Any, name: str, first_row: int) -> NDArray[Any]:
    columns = as_label_columns(block, len(block), name, first_row)
    if len(columns) > 1:
        raise ValueError(f"{name} has {len(columns)} columns. Pass one label for each row.")
    return columns[0]


def in_fixed_order(*arguments: Any) -> list[Any]:
    """The same, with Dask frames computed once and together.

    After a shuffle, each computation of a frame can give its rows in another order.
    """
    fixed = iter(persist(*filter(is_dask_frame, arguments)))
    return [next(fixed) if is_dask_frame(values) else values for values in arguments]


def numbered_partitions(frame: Any) -> list[tuple[Any, int, int]]:
    """Each partition that has rows, with its first row and its size."""
    parts = frame.to_delayed()
    sizes = compute(*map(delayed(len), parts))
    starts = np.cumsum((0, *sizes[:-1])).tolist()
    return [entry for entry in zip(parts, starts, sizes, strict=True) if entry[2] > 0]


def numbered_blocks(array: Any) -> Iterator[tuple[Any, int, int]]:
    """Each block, with its first row and its size."""
    sizes = array.chunks[0]
    starts = np.cumsum((0, *sizes[:-1])).tolist()
    return zip(array.to_delayed().ravel(), starts, sizes, strict=True)


def _as_dask_array(values: Any, name: str, read: Reader) -> Any:
    if isinstance(values, da.Array):
        return values
    if not is_dask_frame(values):
        # An array on disk is read by the tasks, chunk by chunk.
        is_array = isinstance(getattr(values, "dtype", None), np.dtype) and not hasattr(
            values, "iloc"
        )
        if is_array and values.dtype.kind in "biuf" and not np.ma.is_masked(values):
            # Older versions of Dask keep the caller's array, which could then change under us.
            return da.asarray(values.copy() if type(values) is np.ndarray else values)
        return da.from_array(read(values, name, 0), -1, name=False)
    empty = read(values._meta, name, 0)
    blocks = [
        da.from_delayed(delayed(read)(part, name, start), (size, *empty.shape[1:]), empty.dtype)
        for part, start, size in numbered_partitions(values)
    ]
    return da.concatenate(blocks) if blocks else da.from_array(empty, -1)


def as_row_blocks(
    values: Any, name: str, read: Reader = read_numbers, *, keep_flat: bool = False
) -> Any:
    """A Dask array of known shape whose chunks are whole rows, none of them empty."""
    if dask.config.get("array.query-planning", None):
        raise ValueError(
            "nearstat builds task graphs, which Dask's arrays do not take under "
            "array.query-planning. Switch that setting off before importing dask.array."
        )
    array = _as_dask_array(values, name, read)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {array.shape}. Pass a 2-D or a 1-D array.")
    if np.isnan(array.size):
        array = array.copy().compute_chunk_sizes()
    if array.ndim == 1 and not keep_flat:
        array = array[:, None]
    rows = tuple(size for size in array.chunks[0] if size) or (0,)
    return array.rechunk((rows, *array.shape[1:]))
