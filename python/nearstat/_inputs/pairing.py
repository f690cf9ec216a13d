"""Arguments are paired row by row. A pandas index can show that this is not what was meant."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from nearstat._inputs.frames import row_labels

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Wherever a public call takes two of these, they have an entry for each of the same rows.
_PAIRED = ("X", "source", "y", "Y", "target", "given", "sample_weight", "groups", "radius")


def require_same_order(**indexes: Any) -> None:
    """Refuse two arguments whose `row_labels` are the same, but in different orders."""
    indexed = [(name, index) for name, index in indexes.items() if index is not None]
    for i, (name, index) in enumerate(indexed):
        for earlier, other in indexed[:i]:
            if _is_reordering(index, other):
                raise ValueError(
                    f"{name} has the same pandas index as {earlier}, but in another order. To pair "
                    f"rows by index, pass {name}.loc[{earlier}.index]. To pair them by position, "
                    f"pass {name}.to_numpy()."
                )


def _is_reordering(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    counts, others = (labels.value_counts(sort=False, dropna=False) for labels in (index, other))
    places = others.index.get_indexer(counts.index)
    return bool((places >= 0).all() and (others.to_numpy()[places] == counts.to_numpy()).all())


def pairs_rows(call: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a public call apply `require_same_order` to its arguments first."""
    positional = list(inspect.signature(call).parameters)

    @wraps(call)
    def checked(*values: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if sum(hasattr(type(value), "iloc") for value in (*values, *keywords.values())) > 1:
            given = {**dict(zip(positional, values, strict=False)), **keywords}
            require_same_order(**{name: row_labels(given.get(name)) for name in _PAIRED})
        return call(*values, **keywords)

    return checked
