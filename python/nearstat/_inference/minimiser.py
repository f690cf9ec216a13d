"""The one way in which a setting is chosen by its risk."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from nearstat._types import Floats

_Setting = TypeVar("_Setting")


def first_least(risk: Floats) -> int:
    """The first position of the least risk, counting risks as equal up to rounding."""
    return int(np.argmax(risk <= risk.min() + abs(risk.min()) * 1e-12 + 1e-27))


def walk(
    settings: Sequence[_Setting], risk_of: Callable[[_Setting], float], patience: int
) -> dict[_Setting, float]:
    """The risks of the settings in turn, until `patience` in a row gain nothing."""
    risks: dict[_Setting, float] = {}
    for setting in settings:
        risks[setting] = risk_of(setting)
        values = np.array(list(risks.values()))
        if np.isfinite(values).any() and len(values) - 1 - first_least(values) >= patience:
            break
    return risks


def best_of(risks: dict[_Setting, float]) -> _Setting:
    return list(risks)[first_least(np.array(list(risks.values())))]
