"""The forms other than dense points in which an index holds its rows, and takes its queries."""

from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arrays import as_points, require_finite
from nearstat._inputs.frames import dense
from nearstat._inputs.sparse import as_sparse_rows, is_sparse
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Integers

# Up to this many columns, a k-d tree is far faster, and a dense copy is about as small.
_TREE_COLUMNS = 16
_WORD_BITS = 64
# Rows are packed this many entries at a time, which bounds what NumPy holds meanwhile.
_ENTRIES_AT_ONCE = 2**22


def as_rows(values: Any, name: str) -> Any:
    """A sparse matrix or a table of booleans as it is, and anything else as points."""
    if is_sparse(values) and values.ndim == 2:
        return values
    if type(values) is np.ndarray and values.dtype == bool and values.ndim == 2:
        return values
    return as_points(values, name, keep_float32=True)


def _arrays_of(matrix: Any) -> tuple[Any, Any, Any, int]:
    types = ((matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float64))
    starts, columns, values = (np.require(part, kind, ["C", "A"]) for part, kind in types)
    return starts, columns, values, matrix.shape[1]


class Form:
    """`held` makes its own copy of the result of `as_rows`, and the other methods take that."""

    def __init__(self, metric: str) -> None:
        self.metric = _core.RowMetric.__members__[metric]

    def held(self, rows: Any, name: str) -> Any:
        raise NotImplementedError

    def given(self, held: Any) -> Any:
        """As `as_rows` would give them."""
        return held

    def compiled(self, held: Any, present: Integers | None, host: Host) -> _core.Rows:
        """`present` are the rows that the index holds, if not all."""
        raise NotImplementedError


class SparseForm(Form):
    def held(self, rows: Any, name: str) -> Any:
        from scipy.sparse import csr_array

        return as_sparse_rows(rows if is_sparse(rows) else csr_array(rows), name)

    def compiled(self, held: Any, present: Integers | None, host: Host) -> _core.Rows:
        return _core.SparseRows(*_arrays_of(held), self.metric, host)


class BitForm(Form):
    def __init__(self, metric: str, columns: int) -> None:
        super().__init__(metric)
        self._columns = columns

    def held(self, rows: Any, name: str) -> Any:
        rows = as_sparse_rows(rows, name) if is_sparse(rows) else rows
        words = np.zeros((rows.shape[0], -(-self._columns // _WORD_BITS)), np.uint64)
        step = _ENTRIES_AT_ONCE // self._columns + 1
        for start in range(0, len(words), step):
            piece = rows[start : start + step]
            piece = require_finite(piece.toarray() if is_sparse(piece) else piece, name, start)
            if self.metric == _core.RowMetric.hamming and not _is_binary(piece):
                raise ValueError(
                    f"{name} has values other than 0 and 1, but the rows were indexed as bits. To "
                    "compare other values, index X as a sparse matrix."
                )
            packed = np.packbits(piece.astype(bool, copy=False), axis=1)
            words[start : start + step].view(np.uint8)[:, : packed.shape[1]] = packed
        return words

    def given(self, held: Any) -> Any:
        return np.unpackbits(held.view(np.uint8), axis=1, count=self._columns).view(bool)

    def compiled(self, held: Any, present: Integers | None, host: Host) -> _core.Rows:
        return _core.BitRows(held, self._columns)


class DistanceForm(Form):
    """A row is its distances to the training rows. In a sparse one, the stored ones alone count."""

    def __init__(self) -> None:
        super().__init__("euclidean")  # Which is never used.

    def held(self, rows: Any, name: str) -> Any:
        if is_sparse(rows):
            held = as_sparse_rows(rows, name, keep_zeros=True)
        else:
            held = require_finite(np.array(rows, np.float64, order="C"), name)
        if ((distances := held.data if is_sparse(held) else held) < 0).any():
            raise ValueError(f"Negative values in data passed as {name}, which holds distances.")
        distances += 0.0  # A negative zero becomes zero.
        return held

    def compiled(self, held: Any, present: Integers | None, host: Host) -> _core.Rows:
        held = held if present is None else held[:, present]
        if is_sparse(held):
            return _core.GivenDistances(*_arrays_of(held.sorted_indices()), host)
        return _core.GivenDistances(np.ascontiguousarray(held))


def _is_binary(values: Any) -> bool:
    return values.dtype == bool or bool(((values == 0) | (values == 1)).all())


def form_for(rows: Any, space: Space) -> Form | None:
    """None for dense points, in a k-d tree."""
    n, d = rows.shape
    if space.kind == "precomputed":
        if n != d:
            raise ValueError(
                f"X has shape {(n, d)}, but metric='precomputed' takes a square matrix."
            )
        return DistanceForm()
    if space.kind in ("hamming", "jaccard"):
        if is_sparse(rows) or not (space.kind == "jaccard" or _is_binary(rows)):
            return SparseForm(space.kind)
        return BitForm(space.kind, d)
    if not (is_sparse(rows) and space.takes_any_rows and d > _TREE_COLUMNS):
        return None
    if space.kind == "cosine" and not space.centres_rows:
        return SparseForm("cosine")
    if space.kind == "norm" and space.maps_nothing and space.p in (1, 2):
        return SparseForm("manhattan" if space.p == 1 else "euclidean")
    return None


def stacked(parts: list[Any]) -> Any:
    """Results of `as_rows`, one below the other. They are sparse if the first is."""
    if not is_sparse(parts[0]):
        return np.concatenate([dense(part, "X") for part in parts])
    from scipy.sparse import csr_array, vstack

    return vstack(
        [as_sparse_rows(csr_array(part) if not is_sparse(part) else part, "X") for part in parts],
        format="csr",
    )
