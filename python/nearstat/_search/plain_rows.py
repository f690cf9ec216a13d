"""Sparse rows and rows of bits as plain arrays, for judging them and for storing them."""

from typing import Any

import numpy as np

from nearstat._inputs.arrays import as_floats
from nearstat._inputs.sparse import is_sparse
from nearstat._inputs.targets import unit_of
from nearstat._types import Floats

# Rows with up to this many entries in all are judged as they are, and others by a few projections.
_SMALL_TABLE, _PROJECTIONS = 2**20, 4


def as_table(rows: Any) -> Floats:
    """Rows as dense numbers. Many sparse rows or bits are projected, and equal ones stay equal."""
    if rows.shape[0] * rows.shape[1] <= _SMALL_TABLE or not (is_sparse(rows) or rows.dtype == bool):
        return as_floats(rows, "X")
    generator = np.random.default_rng(0)
    if not is_sparse(rows):
        rows = np.packbits(rows, axis=1)
        directions = generator.normal(size=(_PROJECTIONS, rows.shape[1]))
        return np.column_stack([(rows * direction).sum(axis=1) for direction in directions])
    columns, places = np.unique(rows.indices, return_inverse=True)
    values = rows.data / unit_of(np.append(rows.data, 0.0))
    compact = type(rows)((values, places, rows.indptr), (rows.shape[0], len(columns)))
    return np.asarray(compact @ generator.normal(size=(len(columns), _PROJECTIONS)))


def as_plain(rows: Any) -> Any:
    """Sparse rows and bits as plain arrays, which a pickle's checksum covers."""
    if is_sparse(rows):
        return {"shape": rows.shape, "parts": (rows.data, rows.indices, rows.indptr)}
    return {"shape": rows.shape, "bits": np.packbits(rows, axis=1)} if rows.dtype == bool else rows


def from_plain(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "bits" in stored:
        return np.unpackbits(np.asarray(stored["bits"]), axis=1, count=stored["shape"][1]).view(
            bool
        )
    from scipy.sparse import csr_array

    return csr_array(stored["parts"], stored["shape"])
