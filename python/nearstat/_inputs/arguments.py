"""Checks of single arguments."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def as_count(value: Any, name: str, least: int = 1) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def as_k(value: Any, rows: int, left_out: bool, name: str = "k") -> int:
    k = as_count(value, name)
    if k > rows - left_out:
        reason = " and each row is left out of its own neighbours" if left_out else ""
        raise ValueError(
            f"{name}={k} is too large: n_samples={rows}{reason}. "
            f"Use {name} <= {rows - left_out}, or more rows."
        )
    return k


def as_positive(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def as_not_negative(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be 'auto' or a number of 0 or more, not {value!r}.")
    return float(value)


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def is_unstated(value: Any) -> bool:
    return value is None or is_auto(value)


def tail_probability(confidence: float) -> float:
    """What a two-sided interval leaves on each side."""
    if not isinstance(confidence, Real) or not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence!r}.")
    return (1 - float(confidence)) / 2
