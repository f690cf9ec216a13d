"""The pickle format.

A state is ``{"format": int, "writer": version, "fields": {...}, "checksum": int}``. Its fields are:

- ``"parameters"``: the constructor's arguments. One that a pickle lacks gets its default.
- ``"fitted"``: the plain data that the class names in `_fields` or adds in `_dump`. An index is
  stored as its points and its space, so nothing depends on the machine or on the tree's layout.
- ``"other"``: attributes that are not nearstat's, such as scikit-learn's or a subclass's.

Attributes and modules are free to change their names. Adding, renaming or reinterpreting a fitted
field takes a new format number, and an entry in `migrations`.
"""

import inspect
import pickle
from functools import cache
from importlib import import_module
from operator import attrgetter
from typing import Any, ClassVar, SupportsIndex, TypeAlias

from nearstat import _core
from nearstat._storage.checksum import checksum
from nearstat._storage.migrations import FORMAT, MIGRATIONS

# From a field's name in the pickle to the attribute that holds it.
Fields: TypeAlias = dict[str, str]


class StorageError(pickle.UnpicklingError, ValueError):
    """A pickle that is damaged, or in a newer format."""


def blank(name: str) -> Any:
    """Pickles name this function and a public class, and nothing else of nearstat's."""
    return object.__new__(attrgetter(name)(import_module("nearstat")))


def _current_fields(state: Any, name: str) -> dict[str, Any]:
    version = state.get("format") if isinstance(state, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise StorageError(
            f"This {name} was pickled in format {version}, by a newer nearstat; this one reads "
            f"formats up to {FORMAT}. Upgrade nearstat."
        )
    fields = state.get("fields") if isinstance(version, int) and version >= 1 else None
    if not isinstance(fields, dict) or state.get("checksum") != checksum(fields, state["format"]):
        raise StorageError(
            f"This pickled {name} is damaged: its contents do not match their checksum. "
            "Restore it from another copy, or fit again."
        )
    for step in range(state["format"], FORMAT):
        fields = MIGRATIONS[step](name, fields)
    return fields


def _is_own(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "nearstat"


def _own_class(kind: type) -> type:
    """The class itself, or the one of nearstat's that a user's class derives from."""
    return next(filter(_is_own, kind.__mro__))


class Stored:
    """Gives a class the pickle format. Its `_fields` and `_derived` add to those of its bases."""

    _fields: ClassVar[Fields] = {}
    # Attributes that `_restore` makes again, from the fields.
    _derived: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _parameters(cls) -> dict[str, Any]:
        """With their defaults."""
        return {}

    @classmethod
    def _all_fields(cls) -> Fields:
        return {
            k: v
            for base in cls.__mro__
            if _is_own(base)
            for k, v in vars(base).get("_fields", {}).items()
        }

    def _dump(self) -> dict[str, Any]:
        held = vars(self)
        return {field: held[name] for field, name in self._all_fields().items() if name in held}

    def _restore(self, fields: dict[str, Any]) -> None:
        names = self._all_fields()
        vars(self).update({names[field]: fields[field] for field in fields if field in names})

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if not _is_own(type(self)):
            return super().__reduce_ex__(protocol)
        modules = type(self).__module__.split(".")[1:]
        public = modules[:1] if not modules[0].startswith("_") else []
        return blank, (".".join([*public, type(self).__name__]),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        held, parameters = vars(self), self._parameters()
        derived = (name for base in type(self).__mro__ for name in vars(base).get("_derived", ()))
        known = {*parameters, *self._all_fields().values(), *derived}
        fields = {
            "parameters": {name: held[name] for name in parameters if name in held},
            "fitted": self._dump(),
            "other": {name: value for name, value in held.items() if name not in known},
        }
        return {
            "format": FORMAT,
            "writer": _core.VERSION,
            "fields": fields,
            "checksum": checksum(fields, FORMAT),
        }

    def __setstate__(self, state: Any) -> None:
        fields = _current_fields(state, _own_class(type(self)).__name__)
        vars(self).update({**self._parameters(), **fields["parameters"], **fields["other"]})
        self._restore(fields["fitted"])


@cache
def _defaults(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


class Configured(Stored):
    """A class that keeps each optional argument of its constructor as an attribute."""

    @classmethod
    def _parameters(cls) -> dict[str, Any]:
        return _defaults(_own_class(cls))
