"""Coordinates for a raw table where there is no response: every column counts about equally."""

from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.columns import Column
from nearstat._search.runtime import Host
from nearstat._tables.encoding import Encoder, Features
from nearstat._tables.views import blocks_of
from nearstat._types import Floats


def holds_only_numbers(columns: list[Column]) -> bool:
    return all(
        one.kind == "number" and not one.categorical and not one.missing.any() for one in columns
    )


def curves_for(encoder: Encoder, features: Features, skipped: int = -1) -> list[Any]:
    """For all the columns but `skipped`. Values beyond the training rows' are not cut off."""
    unbounded = np.array([-np.inf, np.inf])
    return [
        tuple(curve if len(curve.values) else curve._replace(knots=unbounded))
        for block in blocks_of(encoder, features.values, "values", skipped)
        for curve in block
    ]


def coordinates(curves: list[Any], features: Features, host: Host) -> Floats:
    return _core.Curves(curves).apply(features.values, host)
