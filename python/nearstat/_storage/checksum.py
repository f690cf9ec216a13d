"""The checksum of a pickle's fields, in a form that no platform or library version changes."""

import datetime
import zlib
from decimal import Decimal
from typing import Any

import numpy as np


def checksum(value: Any, version: int, running: int = 0) -> int:
    """Format 1 covers Python's numbers and strings, and arrays of numbers or of fixed-width text.

    Later formats add the other kinds of label. Nested results carry checksums of their own.
    """
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            running = checksum(item, version, running)
    elif isinstance(value, np.ndarray) and value.dtype.kind in (
        "biufU" if version == 1 else "biufUSmM"
    ):
        canonical = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        running = zlib.crc32(
            canonical.reshape(-1).view(np.uint8).data, checksum(value.shape, version, running)
        )
    elif value is None or type(value) in (bool, int, float, str):
        running = zlib.crc32(ascii(value).encode(), running)
    elif version > 1 and (plain := _as_plain(value)) is not None:
        running = checksum(plain, version, running)
    return running


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.dtype.kind in "OT" else None
    if isinstance(value, np.generic):
        return np.asarray(value)
    if type(value) is bytes:
        return value.hex()
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return None  # A new table of time zones can change either its local time or its UTC.
    if isinstance(value, datetime.date):
        return value.isoformat()
    return str(value) if isinstance(value, Decimal) else None
