"""From a raw table's columns to features: standardised numbers, phases, levels and words.

It needs no response. Its state is plain data, so that a pickle outlives other libraries.
"""

import warnings
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from nearstat._inputs.columns import Column
from nearstat._inputs.labels import KnownLabels, distinct, folded, require_comparable, spelling
from nearstat._inputs.memory import require_memory
from nearstat._inputs.spellings import GAP_MARKERS, Style, as_written
from nearstat._inputs.times import CIRCLES, nanoseconds, phases
from nearstat._maps.standard import centres_and_spreads, standardised
from nearstat._rows.serial import STRICT_LEVEL
from nearstat._rows.sizes import ROWS_AT_ONCE
from nearstat._search.subsets import taken
from nearstat._tables.words import Words, fit_words
from nearstat._types import Floats, Integers

# One column's fitted state. Its "kind" is "number", "time", "label" or, if it is dropped, "none".
Coder: TypeAlias = dict[str, Any]
# A level is a label's number: -1 if it is unknown, and the number of levels for a gap. A phase lies
# in [0, 1). In the other roles a gap is NaN.
Role = Literal["number", "time", "phase", "level", "topic"]


class Features(NamedTuple):
    values: Floats
    texts: list[Any]  # For each column that has words, a sparse table of them.

    def take(self, rows: Any) -> "Features":
        if rows is None:
            return self
        return Features(self.values[rows], [text[rows] for text in self.texts])

    def stored(self) -> tuple[Floats, list[Any]]:
        return self.values, [(text.indices, text.indptr, text.shape[1]) for text in self.texts]

    @classmethod
    def from_stored(cls, stored: tuple[Floats, list[Any]]) -> "Features":
        values, texts = stored
        return cls(
            values,
            [
                csr_array((np.ones(len(words), np.float32), words, starts), (len(values), size))
                for words, starts, size in texts
            ],
        )


def is_gap(coder: Coder, column: Column) -> Any:
    """For each row of a column as it is read: whether it is missing, or has a marker of a gap."""
    gaps = column.missing.copy()
    if column.kind == "label":
        labels, codes = distinct(column.values[~column.missing])
        texts, levels = [spelling(label).strip() for label in labels], set(coder.get("levels", ()))
        marks = [folded(text) in GAP_MARKERS and text not in levels for text in texts]
        gaps[~column.missing] = np.array(marks, bool)[codes]
    return gaps


def _numbers(column: Column) -> Floats:
    values = column.floats()
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"X contains infinity in row {infinite.argmax()}{column.place}. Replace it with NaN."
        )
    return values


def _dropped(reason: str) -> Coder:
    return {"kind": "none", "reason": reason}


def _fit_quantity(column: Column, style: Style) -> Coder:
    values = _numbers(column)[~column.missing]
    centre, spread = centres_and_spreads(values[:, None])
    if spread[0] == np.inf and not column.missing.any():
        return _dropped("it is constant")
    circles = []
    for name, period in CIRCLES.items() if column.times not in (None, "durations") else ():
        repeats = 2 * np.ptp(values) > period or (name, column.times) == ("hour", "times of day")
        if repeats and np.ptp(phases(values, name)) > 0:
            circles.append(name)
    return {
        "kind": column.kind,
        "held": column.contents,
        "centre": centre,
        "spread": spread,
        "circles": circles,
        "style": list(style),
    }


def _spellings_matter(exact: Integers, loose: Integers, y: Floats | None) -> bool:
    """Whether labels that differ only in case, such as genotypes, have different responses."""
    kinds, classes = len(np.unique(exact)), len(np.unique(loose))
    if kinds == classes or classes == 1:
        return kinds > classes
    if y is None or len(y) <= kinds:
        return False

    def explained(groups: Integers) -> Floats:
        sizes = np.maximum(np.bincount(groups), 1)
        return np.array([np.sum(np.bincount(groups, own) ** 2 / sizes) for own in y.T])

    between = (explained(exact) - explained(loose)) / (kinds - classes)
    within = (np.sum(y**2, axis=0) - explained(exact)) / (len(y) - kinds)
    ratios = between / np.maximum(within, np.finfo(float).eps)
    return bool(fdtrc(kinds - classes, len(y) - kinds, ratios.max()) < STRICT_LEVEL / y.shape[1])


def _fit_labels(column: Column, y: Floats | None) -> Coder:
    labels, codes = distinct(column.values[~column.missing])
    labels = list(map(nanoseconds, labels)) if column.times else labels
    rows = np.full(len(column.values), len(labels))
    rows[~column.missing] = codes
    texts = [*(spelling(label).strip() for label in labels), ""]
    loose = ["" if (key := folded(text)) in GAP_MARKERS else key for text in texts]
    (keys, numbers), exact = (
        np.unique(np.array(spelt, object), return_inverse=True) for spelt in (loose, texts)
    )
    if _spellings_matter(exact[1][rows], numbers[rows], y):
        keys, numbers = exact
    counts = np.bincount(numbers[rows], minlength=len(keys))
    if np.count_nonzero(counts) == 1:
        return _dropped("it is constant")
    words = None if column.contents != "labels" else fit_words(keys[1:].tolist(), counts[1:])
    # A label of one row predicts no other. The first key is the gap's.
    levels = keys[1:][np.argsort(-counts[1:], kind="stable")][: np.count_nonzero(counts[1:] > 1)]
    if len(levels) == 0 and words is None and counts[0] < 2:
        return _dropped("none of its values occurs twice")
    return {
        "kind": "label",
        "held": column.contents,
        "levels": levels,
        "rare": float(np.count_nonzero(counts[1:] == 1) / len(rows)),
        "words": words,
    }


def _fit_coder(column: Column, style: Style, y: Floats | None) -> Coder:
    if column.missing.all():
        return _dropped("it has no values")
    if column.kind == "label" or column.categorical:
        return _fit_labels(column, y)
    return _fit_quantity(column, style)


class Encoder:
    def __init__(self, coders: list[Coder]) -> None:
        self.coders = coders
        self.roles: list[Role] = []
        self.owners: list[int] = []  # The column of each feature.
        self.texts: dict[int, Words] = {}
        for j, coder in enumerate(coders):
            own: list[Role] = []
            if coder["kind"] == "label":
                own = ["level"]
                if coder["words"] is not None:
                    self.texts[j] = Words(coder["words"])
                    own += ["topic"] * self.texts[j].topic_count
            elif coder["kind"] != "none":
                own = [coder["kind"]] + ["phase"] * len(coder["circles"])
            self.roles += own
            self.owners += [j] * len(own)
        self._centres, self._spreads = (
            np.array([coders[self.owners[f]][key][0] for f in self.quantities])
            for key in ("centre", "spread")
        )

    @classmethod
    def fit(
        cls, columns: list[Column], y: Floats | None = None, rows: Integers | None = None
    ) -> tuple["Encoder", Features]:
        """From these rows, or all. Also returns the features of all the rows.

        A standardised `y` serves only to keep apart spellings whose responses differ.
        """
        read, styles = zip(*map(as_written, columns), strict=True)
        coders = [
            _fit_coder(column.take(rows), style, taken(y, rows))
            for column, style in zip(read, styles, strict=True)
        ]
        encoder = cls(coders)
        return encoder, encoder.features(list(read))

    def as_recorded(self, columns: list[Column], features: Features) -> Floats:
        """For telling copies: numbers in their own units, in which whole ones show."""
        table = features.values.copy()
        for f in self.quantities:
            if (column := columns[self.owners[f]]).kind == "number":
                table[:, f] = column.floats()
        return np.nan_to_num(table, copy=False, nan=-1)

    @cached_property
    def quantities(self) -> list[int]:
        """The features that are numbers or times."""
        return [f for f, role in enumerate(self.roles) if role in ("number", "time")]

    @cached_property
    def _known(self) -> dict[int, KnownLabels]:
        return {
            j: KnownLabels(coder["levels"], loosely=True)
            for j, coder in enumerate(self.coders)
            if coder["kind"] == "label"
        }

    def features(self, columns: list[Column]) -> Features:
        n = len(columns[0].values)
        require_memory(n, len(self.roles), 16, "Pass fewer rows or columns.")
        values, texts, at = np.zeros((n, len(self.roles) or 1)), [], 0
        for j, (coder, column) in enumerate(zip(self.coders, columns, strict=True)):
            if coder["kind"] == "none":
                continue
            if coder["kind"] == "label":
                parts = [self._levels(j, column)]
                if j in self.texts:
                    words, topics = self.texts[j].read(column)
                    texts.append(words)
                    parts += list(topics.T)
            else:
                parts = [_quantity(coder, column)]
                parts += [phases(parts[0], name) for name in coder["circles"]]
            for part in parts:
                values[:, at] = part
                at += 1
        for start in range(0, n, ROWS_AT_ONCE):
            piece = values[start : start + ROWS_AT_ONCE]
            piece[:, self.quantities] = standardised(
                piece[:, self.quantities], self._centres, self._spreads
            )
        return Features(values, texts)

    def _levels(self, j: int, column: Column) -> Floats:
        coder, present = self.coders[j], column.values[~column.missing]
        found = self._known[j].positions(present, f"X{column.place},")
        if (unknown := found < 0).any():
            labels, codes = distinct(present[unknown])
            marks = np.array([folded(spelling(label)) in GAP_MARKERS for label in labels])
            found[unknown] = np.where(marks[codes], len(coder["levels"]), -1)
        require_comparable(column, coder["held"] or column.contents, found, "X")
        numbers = np.full(len(column.values), float(len(coder["levels"])))
        numbers[~column.missing] = found
        return numbers

    def warn_of_unknown_labels(self, columns: list[Column], features: Features) -> None:
        """Where most of a batch's labels are new, though most of the training rows' recurred."""
        for f in np.flatnonzero(2 * np.sum(features.values == -1, axis=0) > len(features.values)):
            column, coder = columns[self.owners[f]], self.coders[self.owners[f]]
            if self.roles[f] == "level" and 2 * coder["rare"] < 1 and len(coder["levels"]):
                example = column.values[np.argmax(features.values[:, f] == -1)]
                warnings.warn(
                    f"Most labels in X{column.place}, such as {spelling(example)!r}, are unknown: "
                    "they did not occur twice in training. Those rows are predicted from the other "
                    "columns, with wider intervals.",
                    stacklevel=5,
                )

    def describe(self, j: int) -> str:
        """How a column is read, to follow its name in a sentence."""
        coder = self.coders[j]
        if coder["kind"] == "none":
            return f"is dropped, since {coder['reason']}"
        if coder["kind"] == "label":
            labels = f"{len(coder['levels']):,} labels"
            if j not in self.texts:
                return f"is read as {labels}"
            return f"is read as text, with {self.texts[j].size:,} words and {labels} that recur"
        style = Style(*coder["style"])
        details = [
            *[f"circles for the {' and '.join(coder['circles'])}"] * bool(coder["circles"]),
            *[f"the {'day' if style.day_first else 'month'} first"] * (style.day_first is not None),
            *["decimal commas"] * style.decimal_comma,
            *[f"{', '.join(map(repr, list(style.markers)[:5]))} as gaps"] * bool(style.markers),
        ]
        return ", with ".join([f"is read as {coder['kind']}s", *details])


def _quantity(coder: Coder, column: Column) -> Floats:
    if column.kind == "label":
        column = as_written(column, Style(*coder["style"]))[0]
    if column.missing.all():
        return np.full(len(column.values), np.nan)
    if column.kind != coder["kind"] or coder["held"] not in (column.contents, None):
        held = coder["held"] or f"{coder['kind']}s"
        raise ValueError(
            f"X{column.place} holds {column.contents}, but held {held} in training. Convert it."
        )
    return _numbers(column)
