"""Labels: numbering them, and matching them by value whatever their dtype."""

import datetime
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from numbers import Integral
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from nearstat._inputs.columns import Column
from nearstat._inputs.times import TimeKind, nanoseconds, time_kind
from nearstat._types import Integers

TRUTHS = {"true": 1, "false": 0}


def encode(column: NDArray[Any], name: str = "y") -> tuple[NDArray[Any], Integers]:
    """The sorted distinct labels, and each row's position among them."""
    if column.dtype.kind in "biu" and len(column) and 0 <= column.min() <= column.max() < 2**16:
        numbers = column.astype(np.intp, copy=False)
        present = np.bincount(numbers) > 0  # Several times faster than np.unique.
        return np.flatnonzero(present).astype(column.dtype), (np.cumsum(present) - 1)[numbers]
    if column.dtype.kind != "O":
        classes = np.unique(column)
        return classes, np.searchsorted(classes, column).astype(np.int64, copy=False)
    labels, codes = distinct(column)
    try:
        order = np.array(sorted(range(len(labels)), key=labels.__getitem__), np.int64)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"{name} mixes labels of the types {kinds}, which have no order. Convert them to one."
        ) from None
    return np.fromiter(labels, object, len(labels))[order], np.argsort(order)[codes]


def distinct(column: NDArray[Any]) -> tuple[list[Any], Integers]:
    """As `encode`, for labels that may have no order. Each keeps its precision."""
    if column.dtype.kind != "O":
        classes, codes = encode(column)
        return list(classes), codes
    places: dict[Any, int] = {}
    numbers = (places.setdefault(label, len(places)) for label in column.tolist())
    codes = np.fromiter(numbers, np.int64, len(column))
    return list(places), codes


def spelling(label: Any) -> str:
    """A label as text, in which 1 and 1.0 are one label, as they are when a column gains a gap."""
    label = label.item() if isinstance(label, np.generic) else label
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def folded(text: str) -> str:
    """Without its letter case and its stray spaces."""
    return " ".join(text.casefold().split())


def _value(label: Any) -> Any:
    """The number that a label is or spells, with a time in nanoseconds; or else the label."""
    if isinstance(label, str):
        with suppress(InvalidOperation):
            label = Decimal(TRUTHS.get(label.lower(), label))
    if isinstance(label, str):
        with suppress(ValueError):
            label = datetime.datetime.fromisoformat(label)
    if time_kind(label):
        return nanoseconds(label)
    if isinstance(label, Decimal) and label.is_finite():
        return int(label) if label == label.to_integral_value() else float(label)
    return int(label) if isinstance(label, Integral | np.bool_) else label


def _rounded_to(precision: type) -> Callable[[Any], Any]:
    def key(label: Any) -> Any:
        value = _value(label)
        with np.errstate(over="ignore"), suppress(OverflowError):
            return float(precision(value)) if isinstance(value, int | float | np.floating) else None
        return None

    return key


def _keys_for(label: Any) -> list[Callable[[Any], Any]]:
    """The ways in which a label can equal another, the strictest first."""
    if isinstance(label, str):
        return [spelling, _value]
    if isinstance(label, np.float32):
        return [_AS_FLOAT32]
    return [_AS_FLOAT64] if isinstance(label, float) else [_value, spelling]


_AS_FLOAT32, _AS_FLOAT64 = _rounded_to(np.float32), _rounded_to(np.float64)


def _stripped(label: Any) -> str:
    return spelling(label).strip()


def _loosely(label: Any) -> str:
    return folded(spelling(label))


class KnownLabels:
    """Finds labels among the known ones.

    They match by value: True is 1, "01100" is 1100, a date is the same in any unit, and a number is
    the same after a trip through float32. A label that would match two is refused. If `loosely`,
    text also matches across letter case and stray spaces, where only one label does.
    """

    def __init__(self, known: Iterable[Any], loosely: bool = False) -> None:
        self._known, self._loose_keys = list(known), [_stripped, _loosely] * loosely
        self._tables: dict[Any, dict[Any, list[int]]] = {}

    def _matches(self, key: Callable[[Any], Any], label: Any) -> list[int]:
        if key not in self._tables:
            table: dict[Any, list[int]] = {}
            for i, other in enumerate(self._known):
                table.setdefault(key(other), []).append(i)
            self._tables[key] = table
        return self._tables[key].get(key(label), [])

    def _position(self, label: Any, name: str) -> int:
        for key in (spelling, *self._loose_keys) if isinstance(label, str) else ():
            if len(found := self._matches(key, label)) == 1:
                return found[0]
        found = next(filter(None, (self._matches(key, label) for key in _keys_for(label))), [])
        if not found and isinstance(value := _value(label), float):
            # One of the two may have been widened from float32, and so hold exactly its value.
            single, near = _AS_FLOAT32(label), self._matches(_AS_FLOAT32, label)
            found = [i for i in near if single in (value, _value(self._known[i]))]
        if len(found) > 1:
            first, second = (self._known[i] for i in found[:2])
            raise ValueError(
                f"{name} has the label {spelling(label)}, of the type {type(label).__name__}, "
                f"which could be {first!r} or {second!r}. Pass it in the dtype that it had in "
                "training."
            )
        return found[0] if found else -1

    def positions(self, column: NDArray[Any], name: str = "y") -> Integers:
        """Each label's position among the known ones, or -1."""
        labels, codes = distinct(column)
        return np.array([self._position(label, name) for label in labels], np.int64)[codes]


def positions_in(known: Iterable[Any], column: NDArray[Any], name: str = "y") -> Integers:
    return KnownLabels(known).positions(column, name)


def require_comparable(column: Column, held: str, positions: Integers, name: str) -> None:
    """Refuse labels that `positions_in` could not match for being of another kind than `held`."""
    if column.contents == held or len(positions) == 0:
        return
    if (column.times and held in get_args(TimeKind)) or (positions < 0).all():
        raise ValueError(
            f"{name}{column.place} holds {column.contents}, such as "
            f"{spelling(column.values[column.missing.argmin()])}, but held {held} in training. "
            "Convert it."
        )
