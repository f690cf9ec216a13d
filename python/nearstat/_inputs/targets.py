"""Responses and labels."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_floats, require_finite, require_rows
from nearstat._inputs.frames import as_array, column_names, read_columns
from nearstat._inputs.memory import require_memory
from nearstat._types import Floats, Integers


def _require_given(y: Any) -> None:
    if y is None:
        raise ValueError("This estimate requires y to be passed, but the target y is None.")


def as_responses(y: Any, rows: int, name: str = "y") -> Floats:
    """A matrix with a column for each output."""
    _require_given(y)
    array = as_floats(y, name)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise ValueError(f"{name} has shape {array.shape}. Pass shape (n,) or (n, outputs).")
    require_rows(len(array), rows, name)
    return require_finite(array[:, None] if array.ndim == 1 else array, name)


def as_row_weights(sample_weight: Any, rows: int) -> Floats | None:
    """A copy, with the largest between one and two, since only their ratios matter."""
    if sample_weight is None:
        return None
    weights = as_floats(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight has shape {weights.shape}. Pass one weight for each row.")
    require_rows(len(weights), rows, "sample_weight")
    if (negative := require_finite(weights, "sample_weight") < 0).any():
        row = negative.argmax()
        raise ValueError(
            f"sample_weight is {weights[row]:g} in row {row}, but cannot be negative. Use 0 to "
            "leave a row out."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row. Give at least one a positive weight.")
    return weights / unit_of(weights)


def unit_of(responses: Floats) -> float:
    """A power of two near the largest response. In that unit, squared errors stay in range."""
    largest = max(responses.max(), -responses.min())
    return math.ldexp(1, math.frexp(largest)[1] - 1) if largest > 0 else 1.0


def output_names(y: Any) -> list[str] | None:
    """Of a frame or a named series."""
    name = getattr(y, "name", None)
    names = column_names(y) or ([name] if name else None)
    return names and list(map(str, names))


def holds_text(y: Any) -> bool:
    _require_given(y)
    return any(column.kind == "label" for column in read_columns(y, "y"))


def is_flat(y: Any) -> bool:
    return column_names(y) is None and as_array(y, "y").ndim == 1


def as_label_columns(y: Any, rows: int, name: str = "y", first_row: int = 0) -> list[NDArray[Any]]:
    """Each in its own dtype."""
    _require_given(y)
    columns = read_columns(y, name)
    if not columns:
        raise ValueError(f"{name} has no columns. Pass shape (n,) or (n, outputs).")
    for column in columns:
        require_rows(len(column.values), rows, name)
        column.require_complete(name, first_row)
        if column.values.dtype.kind == "f":
            require_finite(column.values, name, first_row)
    return [column.values for column in columns]


def side_by_side(columns: list[NDArray[Any]]) -> NDArray[Any]:
    """A table of labels, as objects if no one dtype holds them all unchanged."""
    codes = {column.dtype.kind for column in columns}
    exact = len(codes) == 1 or (
        codes <= set("iuf")
        and all(np.abs(column, dtype=float).max(initial=0) < 2**53 for column in columns)
    )
    return np.column_stack(columns if exact else [column.astype(object) for column in columns])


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
    encoded = [encode(column) for column in as_label_columns(y, rows, name)]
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


def single_output(y: Any) -> Any:
    """A table of one column is read as that column, with scikit-learn's warning."""
    _require_given(y)
    if is_flat(y):
        return y
    if len(columns := read_columns(y, "y")) != 1:
        raise ValueError(f"y has {len(columns)} columns. Fit one model to each.")
    from sklearn.utils import column_or_1d

    return column_or_1d(columns[0].require_complete("y").values[:, None], warn=True)


def as_indicators(y: Any, rows: int) -> tuple[NDArray[Any], Floats]:
    """The classes of one output, and a column of zeros and ones for each."""
    (classes,), (codes,) = as_classes(single_output(y), rows)
    require_memory(rows, len(classes), 64, "Use KNNClassifier, which holds no such table.")
    return classes, 1.0 * (codes[:, None] == np.arange(len(classes)))


def with_class_weights(
    weights: Floats | None, class_weight: Any, classes: list[NDArray[Any]], codes: list[Integers]
) -> Floats | None:
    """The rows' weights, times those of their classes in each output."""
    if class_weight is None:
        return weights
    product = own = np.ones(len(codes[0])) if weights is None else weights
    by_output = class_weight if isinstance(class_weight, list) else [class_weight] * len(classes)
    if len(by_output) != len(classes):
        raise ValueError(f"class_weight must list a dict for each of the {len(classes)} outputs.")
    for given, labels, column in zip(by_output, classes, codes, strict=True):
        if isinstance(given, Mapping):
            factors = as_floats([given.get(label, 1) for label in labels.tolist()], "class_weight")
            # A class may be missing from a fold of the data, but then every other should be named.
            unknown, unnamed = set(given) - set(labels.tolist()), set(labels.tolist()) - set(given)
            if (unknown and unnamed) or not (np.isfinite(factors).all() and factors.min() >= 0):
                raise ValueError(
                    f"class_weight must map classes of y, such as {labels[:5].tolist()}, to "
                    f"weights that are not negative, but is {given!r}."
                )
        else:
            as_choice(given, "class_weight", ("balanced",))
            masses = np.bincount(column, own, len(labels))
            factors = masses.max() / np.where(masses > 0, masses, np.inf)
        product = product * factors[column]
    return product
