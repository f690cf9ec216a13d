"""SciPy's sparse matrices, which are checked before anything reads through their indices."""

from typing import Any

import numpy as np


def is_sparse(values: Any) -> bool:
    return hasattr(values, "tocsr")


def _require_valid(matrix: Any) -> None:
    if hasattr(matrix, "indptr"):
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("indptr must not decrease")
        matrix.check_format(full_check=True)


def checked_copy(values: Any, name: str) -> Any:
    """In compressed rows, with each row's indices sorted and repeated ones summed."""
    from scipy.sparse import csr_array

    try:
        # Making a copy checks coordinates, and SciPy's full check would change the caller's matrix.
        _require_valid(matrix := values.copy())
        _require_valid(matrix := csr_array(matrix.tocsr()))
    except (ValueError, IndexError) as error:
        raise ValueError(f"{name} is a sparse matrix with invalid indices: {error}.") from None
    matrix.sum_duplicates()
    return matrix


def as_sparse_rows(values: Any, name: str, keep_zeros: bool = False) -> Any:
    """A `checked_copy` of finite float64 values, as the core takes it."""
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} is sparse, with the shape {values.shape} and the type {values.dtype}. It must "
            "have rows and columns of real numbers."
        )
    if max(values.shape) > (most := np.iinfo(np.int32).max):
        raise ValueError(f"{name} has shape {values.shape}, past the limit of {most:,} each way.")
    matrix = checked_copy(values, name).astype(np.float64, copy=False)
    if not (finite := np.isfinite(matrix.data)).all():
        at = int(finite.argmin())
        raise ValueError(
            f"{name} contains {'NaN' if np.isnan(matrix.data[at]) else 'infinity'} in row "
            f"{matrix.indptr.searchsorted(at, 'right') - 1}, column {matrix.indices[at]}. Drop "
            "that row or fill in the value."
        )
    if not keep_zeros:
        matrix.eliminate_zeros()
    return matrix
