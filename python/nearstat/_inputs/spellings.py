"""Numbers, dates and gaps, as a file spells them."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from nearstat._inputs.columns import LARGEST_EXACT, Column
from nearstat._inputs.labels import TRUTHS, distinct, folded, spelling

# What stands for a gap in any column, once its case is folded.
GAP_MARKERS = frozenset(
    ["", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none"]
)
# Up to this share of a column's rows can be mistyped, such as "12.3.4", and are read as gaps.
_MISTYPED = 0.01
# A column is judged by this many of its entries before all are parsed.
_TRIED = 20

_DIGIT = re.compile(r"\d")
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?")
_UNIT = re.compile(r"^([-+]?)[$€£¥] ?| ?[%€]$")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
_CLOCK = re.compile(r"\d\d?:\d\d")
_YEAR = re.compile(r"\d{4}")
# A year or a month that a text leaves out shows as a difference between these.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 1)


class Style(NamedTuple):
    """How a column of the training data was written."""

    markers: Collection[str] = ()  # Its own words for a gap.
    day_first: bool | None = None
    decimal_comma: bool = False


def _number(text: str, decimal_comma: bool) -> float | None:
    text = _UNIT.sub(r"\1", text)
    if decimal_comma and "," in text:
        text = text.replace(".", "").replace(",", ".")
    elif _THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    return float(text) if _PLAIN.fullmatch(text) else TRUTHS.get(text)


def _time(text: str, day_first: bool | None) -> Any:
    """None unless it spells a time of day, or a date with at least its year and month."""
    if _PLAIN.fullmatch(text) or not _DIGIT.search(text):
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text.upper())
    from dateutil.parser import parse

    swap = bool(day_first and _DAY_AND_MONTH.match(text))
    with suppress(ValueError, OverflowError):
        first = parse(text.upper(), default=_DEFAULTS[0], dayfirst=swap, tzinfos=_known_zone)
        if _DAY_AND_MONTH.match(text):
            return first
        second = parse(text.upper(), default=_DEFAULTS[1], tzinfos=_known_zone)
        if first == second and (_YEAR.search(text) or len(re.findall(r"\d+", text)) > 1):
            return first
        if (first.date(), second.date()) == tuple(day.date() for day in _DEFAULTS) and _CLOCK.match(
            text
        ):
            return first.time()
    return None


def _known_zone(name: str | None, offset: int | None) -> int | None:
    """A name such as IST means several zones, so it is ignored, whatever the machine's zone is."""
    return offset


def _day_comes_first(texts: list[str], trained: bool | None, place: str) -> bool | None:
    pairs = {(int(m[1]), int(m[3])): m.string for m in map(_DAY_AND_MONTH.match, texts) if m}
    days = [text for (first, _), text in pairs.items() if first > 12]
    months = [text for (_, second), text in pairs.items() if second > 12]
    if days and months:
        raise ValueError(
            f"X{place} has dates with the day first, such as {days[0]!r}, and with the month "
            f"first, such as {months[0]!r}. Convert them to dates."
        )
    if days or months:
        return bool(days)
    doubtful = [text for (first, second), text in pairs.items() if first != second]
    if doubtful and trained is None:
        raise ValueError(
            f"X{place} has dates such as {doubtful[0]!r}, which could have the day or the month "
            "first. Convert them to dates, as pandas.to_datetime(column, dayfirst=...) does. If "
            "they are no dates, make the column a category."
        )
    return trained


def _parsed(
    texts: list[str], counts: Any, parse: Callable[[str], Any], markers: Collection[str]
) -> list[Any] | None:
    """Each text's value, or None for a gap. None for the whole if they are not of this kind."""
    unmarked = [text for text in texts if text not in GAP_MARKERS and text not in markers]
    if unmarked and all(parse(text) is None for text in unmarked[:: -(-len(unmarked) // _TRIED)]):
        return None
    values = list(map(parse, texts))
    strange = {text for text, value in zip(texts, values, strict=True) if value is None}
    strange &= set(unmarked)
    mistyped = [text in strange and bool(_DIGIT.search(text)) for text in texts]
    if 2 * len(strange) >= max(len(unmarked), 1) or counts[mistyped].sum() > _MISTYPED * sum(
        counts
    ):
        return None
    return values


def as_written(column: Column, trained: Style | None = None) -> tuple[Column, Style]:
    """A column of text as numbers or times, if it holds those and a few markers. Else as it is."""
    style = trained or Style()
    if column.kind != "label" or (column.categorical and trained is None):
        return column, style
    labels, codes = distinct(column.values[~column.missing])
    texts, counts = [folded(spelling(label)) for label in labels], np.bincount(codes)
    commas = [_UNIT.sub(r"\1", text) for text in texts if "," in text]
    comma = style.decimal_comma or (
        all(map(_DECIMAL_COMMA.fullmatch, commas)) and not all(map(_THOUSANDS.fullmatch, commas))
    )
    day_first, dtype = style.day_first, "float64"
    values = _parsed(texts, counts, lambda text: _number(text, comma), style.markers)
    if values is None:
        dates = sum(bool(_DAY_AND_MONTH.match(text)) for text in texts)
        if 2 * dates > len(set(texts) - GAP_MARKERS):
            day_first = _day_comes_first(texts, day_first, column.place)
        values = _parsed(texts, counts, lambda text: _time(text, day_first), style.markers)
        dtype = "object"
    elif trained is None and _are_codes(texts, values):
        values = None
    if values is None:
        return column, style
    gaps = np.array([value is None for value in values], bool)
    read, missing = np.zeros(len(column.values), dtype), column.missing.copy()
    read[~column.missing], missing[~column.missing] = np.array(values, dtype)[codes], gaps[codes]
    markers = sorted({text for text, gap in zip(texts, gaps, strict=True) if gap} - GAP_MARKERS)
    return Column.of(read, "X", column.place, missing), Style(markers, day_first, comma)


def _are_codes(texts: list[str], values: list[Any]) -> bool:
    """Such as "007" beside "7", or numbers too long for float64 to keep apart."""
    whole = {text: value for text, value in zip(texts, values, strict=True) if text.isdecimal()}
    return len(set(whole.values())) < len(whole) or max(whole.values(), default=0) >= LARGEST_EXACT
