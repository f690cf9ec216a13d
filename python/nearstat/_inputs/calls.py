"""What surrounds a public call that fits or estimates."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from nearstat import _core
from nearstat._inputs.frames import row_labels
from nearstat._inputs.pairing import require_same_order

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Wherever a public call takes two of these, they have an entry for each of the same rows.
_PAIRED = ("X", "source", "y", "Y", "target", "given", "sample_weight", "groups", "radius")


def keeps_threads(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Start its threads only once, however often it calls the core."""

    @wraps(call)
    def kept(*values: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        with _core.KeptThreads():
            return call(*values, **keywords)

    return kept


def public_call(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Apply `require_same_order` to its arguments first. It `keeps_threads` too."""
    positional = list(inspect.signature(call).parameters)

    @wraps(call)
    def checked(*values: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if sum(hasattr(type(value), "iloc") for value in (*values, *keywords.values())) > 1:
            given = {**dict(zip(positional, values, strict=False)), **keywords}
            require_same_order(**{name: row_labels(given.get(name)) for name in _PAIRED})
        return call(*values, **keywords)

    return keeps_threads(checked)
