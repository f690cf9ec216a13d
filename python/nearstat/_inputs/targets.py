"""Responses and labels."""

import math
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_floats, require_finite, require_rows
from nearstat._inputs.columns import Column, read_columns
from nearstat._inputs.frames import as_array, column_names
from nearstat._inputs.labels import encode, positions_in, require_comparable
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
    """Whether y is classes by default."""
    _require_given(y)
    text = [column for column in read_columns(y, "y") if column.kind == "label"]
    for column in text:
        if (numbers := column.parsed()).kind == "number" and np.any(numbers.floats() % 1 > 0):
            raise ValueError(
                f"y{column.place} holds fractions written as text. Convert them to numbers, or if "
                "they name classes pass loss='brier'."
            )
    return bool(text)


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


def as_classes(y: Any, rows: int, name: str = "y") -> tuple[list[NDArray[Any]], list[Integers]]:
    """For each output, its classes and each row's class number."""
    encoded = [encode(column) for column in as_label_columns(y, rows, name)]
    for classes, _ in encoded:
        fractions = [
            label
            for label in classes.tolist()
            if isinstance(label, complex) or (isinstance(label, Number) and label % 1)  # type: ignore[operator]
        ]
        if fractions:
            raise ValueError(
                f"Unknown label type: continuous. y has values such as {fractions[0]}. Use "
                "regression, or pass the labels as strings or whole numbers."
            )
    return [classes for classes, _ in encoded], [codes for _, codes in encoded]


def known_codes(classes: list[NDArray[Any]], y: Any, rows: int, name: str) -> Integers:
    """For each row and output, the label's position among that output's classes, or -1."""
    labels = as_label_columns(y, rows, name)
    if len(labels) != len(classes):
        raise ValueError(f"{name} must have the same {len(classes)} outputs as in training.")
    codes = np.column_stack(
        [positions_in(*pair, name) for pair in zip(classes, labels, strict=True)]
    )
    for known, column, own in zip(classes, labels, codes.T, strict=True):
        require_comparable(
            Column.of(column, name, ""), Column.of(known, name, "").contents, own, name
        )
    return codes


def with_new_classes(classes: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """The sorted classes, with any of these labels that match none of them."""
    found = known_codes([classes], labels, len(labels), "y")[:, 0] if len(labels) else labels
    if len(labels) == 0 or (found >= 0).all():
        return classes
    new = labels[found < 0]
    alike = {classes.dtype.kind, new.dtype.kind} <= set(
        "iuf"
    ) or classes.dtype.kind == new.dtype.kind
    joined = np.concatenate([classes, new], dtype=None if alike else object)
    return as_classes(joined, len(joined))[0][0]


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
            entries = positions_in(given, labels, "y")
            factors = as_floats([*given.values(), 1], "class_weight")[entries]
            # A class may be missing from a fold of the data, but then every other should be named.
            unknown, unnamed = np.sum(entries >= 0) < len(given), (entries < 0).any()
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
