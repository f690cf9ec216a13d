"""Rows that come and go, as a few static indexes of falling size (Bentley and Saxe, 1980).

A change makes a new `LiveRows` and alters no old one. So a query sees one state throughout, and a
change that fails leaves no trace.
"""

import reprlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._search.forms import stacked
from nearstat._search.index import Index
from nearstat._types import Integers

# Each part has more than this many times the rows of all the later ones.
_RATIO = 2
_WORD_BITS = 64
# A part is built again once searches have met this many removed rows for each row that it holds.
_MOST_WASTE = 4


def _is_run(numbers: Integers) -> bool:
    """Whether they have no gaps, so that arithmetic can replace a lookup in a large array."""
    return len(numbers) > 0 and numbers[-1] - numbers[0] == len(numbers) - 1


class _Part(NamedTuple):
    """An index, its rows' public numbers, and for each a bit that is set once it is removed."""

    rows: Index
    numbers: Integers
    removed: Any
    live: int
    waste: _core.Waste

    @classmethod
    def of(cls, index: Index, numbers: Integers) -> "_Part":
        return cls(index, numbers, None, index.n, _core.Waste())

    def contents(self) -> tuple[Any, Integers]:
        """The live rows and their numbers."""
        points = self.rows.stored_points()
        if self.removed is None:
            return points, self.numbers
        bits = np.unpackbits(self.removed.astype("<u8").view(np.uint8), bitorder="little")
        kept = np.flatnonzero(bits[: self.rows.n] == 0)
        return points[kept], self.numbers[kept]

    def is_worn(self) -> bool:
        return 2 * self.live < self.rows.n or self.waste.count > _MOST_WASTE * self.rows.n


def _merged(parts: Sequence[_Part], refit: bool = False) -> _Part:
    points, numbers = zip(*(part.contents() for part in parts), strict=True)
    return _Part.of(parts[0].rows.like(stacked(list(points)), refit), np.concatenate(numbers))


class Searched(NamedTuple):
    """An index to search, and the public numbers of its rows, part by part; or None if they are."""

    rows: Index
    numbers: list[Integers] | None

    def numbered(self, rows: Integers, missing: int = -1) -> Integers:
        """A row of -1 becomes `missing`."""
        if self.numbers is None or rows.size == 0:
            return rows if missing == -1 else np.where(rows < 0, missing, rows)
        first, *later = self.numbers
        flat, start = rows.reshape(-1), len(first)
        numbers = flat + first[0] if _is_run(first) else first.take(flat, mode="clip")
        rest = np.flatnonzero(flat >= start)
        for own in later:
            numbers[rest] = own.take(flat[rest] - start, mode="clip")
            start += len(own)
            rest = rest[flat[rest] >= start]
        numbers[flat < 0] = missing
        return numbers.reshape(rows.shape)


class LiveRows:
    """`first` is any one of its indexes. There are no parts until the first change."""

    def __init__(self, first: Index, n: int, next_number: int, parts: Sequence[_Part] = ()) -> None:
        self.first, self.n, self.next_number, self._parts = first, n, next_number, parts

    @classmethod
    def of(cls, index: Index, numbers: Integers | None = None, next_number: int = 0) -> "LiveRows":
        """Without `numbers`, the rows are numbered from zero."""
        rows = cls(index, index.n, index.n if numbers is None else next_number)
        fields = index, None if numbers is None else [numbers]
        rows.whole = rows.searched = tuple.__new__(Searched, fields)  # Quick, for tiny trees.
        return rows

    @property
    def nbytes(self) -> int:
        return sum(part.rows.nbytes + part.numbers.nbytes for part in self._current_parts(False))

    @cached_property
    def whole(self) -> Searched:
        """One index of the live rows, for work that visits all of them anyway."""
        part = _merged(self._parts, refit=True)
        return Searched(part.rows, [part.numbers])

    @cached_property
    def searched(self) -> Searched:
        """For queries that leave nothing out."""
        if self.n == 0 or self.first.space.depends_on_rows:
            return self.whole
        forest = _core.forest_of(tuple((p.rows.tree, p.removed, p.waste) for p in self._parts))
        return Searched(self.first.over(forest, self.n), [part.numbers for part in self._parts])

    def _current_parts(self, numbered: bool = True) -> list[_Part]:
        if "whole" not in vars(self):
            return list(self._parts)
        index, numbers = self.whole
        return [_Part.of(index, numbers[0] if numbers else np.arange(index.n * numbered))]

    def _tidied(self, parts: list[_Part], next_number: int) -> "LiveRows":
        parts = [part for part in parts if part.live] or parts[:1]
        later = np.cumsum([part.live for part in parts[::-1]])[::-1]
        for first in range(len(parts) - 1):
            if parts[first].live <= _RATIO * later[first + 1]:
                parts[first:] = [_merged(parts[first:])]
                break
        parts = [_merged([part]) if part.is_worn() else part for part in parts]
        return LiveRows(parts[0].rows, sum(part.live for part in parts), next_number, parts)

    def with_rows(self, points: Any) -> "LiveRows":
        end = self.next_number + points.shape[0]
        if self.n + points.shape[0] > _core.MAX_ROWS // 2:
            raise ValueError(f"A tree that changes holds at most {_core.MAX_ROWS // 2:,} rows.")
        new = _Part.of(self.first.like(points), np.arange(self.next_number, end))
        return self._tidied([*self._current_parts(), new], end)

    def without(self, numbers: Integers) -> "LiveRows":
        ordered, parts = np.sort(numbers), self._current_parts()
        if (twice := ordered[1:] == ordered[:-1]).any():
            raise ValueError(
                f"rows lists row {ordered[twice.argmax()]} twice. Nothing was removed."
            )
        is_live = np.zeros(len(ordered), bool)
        for p, part in enumerate(parts):
            if part.live == 0:
                continue
            own = slice(*ordered.searchsorted([part.numbers[0], part.numbers[-1] + 1]))
            if len(wanted := ordered[own]) == 0:
                continue
            is_run = _is_run(part.numbers)
            rows = wanted - part.numbers[0] if is_run else part.numbers.searchsorted(wanted)
            words, bits = rows // _WORD_BITS, np.uint64(1) << (rows % _WORD_BITS).astype(np.uint64)
            removed = (
                np.zeros(part.rows.n // _WORD_BITS + 1, np.uint64)
                if part.removed is None
                else part.removed.copy()
            )
            is_live[own] = (is_run or part.numbers[rows] == wanted) & (removed[words] & bits == 0)
            np.bitwise_or.at(removed, words, bits)
            parts[p] = part._replace(removed=removed, live=part.live - len(rows))
        if not is_live.all():
            wrong = ordered[~is_live]
            why = "was removed already" if 0 <= wrong[0] < self.next_number else "never existed"
            raise ValueError(
                f"Row {wrong[0]} {why}. Nothing was removed, since the tree lacks the rows "
                f"{reprlib.repr(wrong.tolist())}."
            )
        return self._tidied(parts, self.next_number)
