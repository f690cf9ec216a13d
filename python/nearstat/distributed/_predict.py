"""A fitted estimator, mapped over queries that do not fit in memory."""

import pickle
from typing import Any

import cloudpickle
import dask.array as da
import numpy as np
from dask.delayed import delayed

from nearstat._estimators.base import IndexedEstimator, call_without_names
from nearstat._inputs.frames import as_frame, column_names, is_dask_frame
from nearstat._inputs.names import require_same_columns
from nearstat.distributed._blocks import (
    as_row_blocks,
    numbered_blocks,
    numbered_partitions,
    read_numbers,
)


def _apply(estimator: Any, method: str, block: Any, first_row: int) -> Any:
    # Any other estimator, such as a pipeline, may want text or missing values as they come.
    if isinstance(estimator, IndexedEstimator):
        block = read_numbers(block, "Q", first_row)
    if column_names(block) is None:
        return call_without_names(estimator, method, block)
    return getattr(estimator, method)(block)


def _first_row(block: Any) -> Any:
    frame = as_frame(block)
    return block[:1] if frame is None else frame.head(1).to_native()


def _blocks_of(Q: Any) -> list[tuple[Any, int, int]]:
    if column_names(Q) is None:
        return [block for block in numbered_blocks(as_row_blocks(Q, "Q")) if block[2] > 0]
    if is_dask_frame(Q):
        return numbered_partitions(Q)
    size = len(Q if (frame := as_frame(Q, "Q")) is None else frame)
    return [(delayed(Q, traverse=False), 0, size)] if size > 0 else []


def predict(estimator: Any, Q: Any, *, method: str = "predict") -> Any:
    """Map a fitted estimator lazily over the chunks of a Dask array or frame.

    Parameters
    ----------
    estimator
        It is copied now, and each worker gets the copy once. One that is not nearstat's own, such
        as a pipeline, is tried now on the first row of Q, which tells the shape of its result.
    Q : dask array of shape (m, d), or a frame
    method : str
        Any method that gives one array with a row for each query, such as ``"predict_proba"`` or
        ``"score_samples"``.
    """
    require_same_columns(Q, getattr(estimator, "_columns", None), "Q")
    blocks = _blocks_of(Q)
    if blocks and not isinstance(estimator, IndexedEstimator):
        row = delayed(_first_row)(blocks[0][0]).compute()
    else:
        row = np.ones((1, len(column_names(Q) or ()) or as_row_blocks(Q, "Q").shape[1]))
    sample = _apply(estimator, method, row, 0)
    if not isinstance(sample, np.ndarray):
        raise ValueError(f"{method} must return one array, not {type(sample).__name__}.")
    model = delayed(pickle.loads)(cloudpickle.dumps(estimator))
    results = [
        da.from_delayed(
            delayed(_apply)(model, method, block, start), (size, *sample.shape[1:]), sample.dtype
        )
        for block, start, size in blocks
    ]
    return da.concatenate(results) if results else da.from_array(sample[:0], -1)
