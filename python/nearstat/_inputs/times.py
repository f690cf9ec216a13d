"""The kinds of time. Values compare within one kind, whatever their unit, and not across."""

import datetime
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nearstat._types import Floats

TimeKind = Literal["times with a zone", "dates or times with no zone", "durations", "times of day"]

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
_MICROSECOND = datetime.timedelta(microseconds=1)
_NANOSECONDS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAY = 86_400
# What repeats in a time, with its period in seconds.
CIRCLES = {"hour": _DAY, "weekday": 7 * _DAY, "season": 365 * _DAY}


def time_kind(value: Any) -> TimeKind | None:
    """None if it is no time."""
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "durations"
    if isinstance(value, datetime.time):
        return "times of day"
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return "times with a zone"
    if isinstance(value, datetime.date | np.datetime64) or hasattr(value, "to_timestamp"):
        return "dates or times with no zone"
    return None


def nanoseconds(value: Any) -> int:
    """Since 1970 in UTC, or since midnight, or the length of a duration."""
    if hasattr(value, "to_timestamp"):  # A pandas period.
        value = value.to_timestamp()
    if hasattr(value, "to_numpy"):  # pandas' own times, which can be finer than Python's.
        value = value.to_numpy()
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit = np.datetime_data(value.dtype)[0]
        unit = unit if unit in _NANOSECONDS_IN else "s"
        ticks = value.astype(f"{value.dtype.kind}8[{unit}]").view(np.int64)
        return int(ticks) * _NANOSECONDS_IN[unit]
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH.date(), value)
    elif not isinstance(value, datetime.datetime | datetime.timedelta):
        value = datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=_EPOCH.tzinfo)) - _EPOCH
    return int(value // _MICROSECOND) * _NANOSECONDS_IN["us"]


def seconds(times: NDArray[Any]) -> Floats:
    """As `nanoseconds`, for an array that has no gaps."""
    if times.dtype.kind == "O":
        return np.array([nanoseconds(value) / _NANOSECONDS_IN["s"] for value in times], float)
    spans = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return np.asarray(spans / np.timedelta64(1, "s"))


def phases(times: Floats, circle: str) -> Floats:
    """Where times in `seconds` lie on one of the `CIRCLES`, in [0, 1). NaN stays NaN."""
    days, rest = np.divmod(times, _DAY)
    if circle == "hour":
        return np.asarray(rest / _DAY)
    if circle == "weekday":
        return np.asarray(days % 7 / 7)
    # Each month gets 31 places, so that a holiday has the same phase in a leap year.
    dates = np.where(np.isnan(days), 0, days).astype("M8[D]")
    months = dates.astype("M8[M]")
    places = months.view(np.int64) % 12 * 31 + (dates - months).view(np.int64)
    return np.asarray(places / (12 * 31) + 0 * days)
