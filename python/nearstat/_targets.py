"""Responses and labels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearstat._types import Floats, Integers
from nearstat._validation import as_array, as_floats, is_missing, require_finite, require_rows


def _as_columns(array: NDArray[Any], rows: int, name: str) -> NDArray[Any]:
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"{name} has shape {array.shape}. Pass shape (n,) or (n, outputs).")
    require_rows(len(array), rows, name)
    return array.reshape(rows, -1) if array.ndim == 1 else array


def _require_given(y: Any) -> None:
    if y is None:
        raise ValueError("This estimate requires y to be passed, but the target y is None.")


def as_responses(y: Any, rows: int, name: str = "y") -> Floats:
    """A matrix with a column for each output."""
    _require_given(y)
    return require_finite(_as_columns(as_floats(y, name), rows, name), name)


def unit_of(responses: Floats) -> float:
    """A power of two near the largest response. In that unit, squared errors stay in range."""
    largest = max(responses.max(), -responses.min())
    return math.ldexp(1, math.frexp(largest)[1] - 1) if largest > 0 else 1.0


def as_label_columns(y: Any, rows: int, name: str = "y") -> NDArray[Any]:
    _require_given(y)
    array = as_array(y, name)
    if array.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy has turned any NaN among the strings into the label "nan".
        _refuse_missing(np.array(y, dtype=object).reshape(len(array), -1), name)
    labels = _as_columns(array, rows, name)
    if labels.dtype.kind == "O":
        _refuse_missing(labels, name)
    elif labels.dtype.kind in "mM" and np.isnat(labels).any():
        _refuse_missing(labels.astype(object), name)
    elif labels.dtype.kind == "f":
        require_finite(labels, name)
    return labels


def _refuse_missing(labels: NDArray[Any], name: str) -> None:
    if any(map(is_missing, set(labels.flat))):
        row = next(i for i, values in enumerate(labels) if any(map(is_missing, values)))
        raise ValueError(f"{name} is missing (NaN or None) in row {row}. Drop or label that row.")


def encode(column: NDArray[Any], name: str = "y") -> tuple[NDArray[Any], Integers]:
    """The sorted distinct labels, and each row's position among them."""
    if column.dtype.kind in "biu" and len(column) and 0 <= column.min() <= column.max() < 2**16:
        numbers = column.astype(np.intp, copy=False)
        present = np.bincount(numbers) > 0  # Several times faster than np.unique.
        return np.flatnonzero(present).astype(column.dtype), (np.cumsum(present) - 1)[numbers]
    if column.dtype.kind != "O":
        classes = np.unique(column)
        return classes, np.searchsorted(classes, column).astype(np.int64, copy=False)
    try:
        ordered = sorted(set(column))
    except TypeError:
        kinds = sorted({type(label).__name__ for label in column})
        raise ValueError(
            f"{name} mixes labels of the types {kinds}, which have no order. Convert them to one."
        ) from None
    classes = np.fromiter(ordered, object, len(ordered))
    return classes, positions_in(classes, column)


def positions_in(classes: NDArray[Any], column: NDArray[Any]) -> Integers:
    """With -1 for a label that is not among the classes."""
    position = {label: i for i, label in enumerate(classes.tolist())}
    return np.fromiter((position.get(label, -1) for label in column.tolist()), np.int64)


def as_classes(y: Any, rows: int, name: str = "y") -> tuple[list[NDArray[Any]], list[Integers]]:
    """For each output, its classes and each row's class number."""
    encoded = [encode(column) for column in as_label_columns(y, rows, name).T]
    for classes, _ in encoded:
        fractions = [
            label
            for label in classes.tolist()
            if isinstance(label, complex) or (isinstance(label, float) and label % 1)
        ]
        if fractions:
            raise ValueError(
                f"Unknown label type: continuous. y has values such as {fractions[0]}. Use "
                "regression, or pass the labels as strings or whole numbers."
            )
    return [classes for classes, _ in encoded], [codes for _, codes in encoded]
