"""The pickle format.

A state is ``{"format": 1, "fields": {...}, "checksum": int}``. The fields are the object's
attributes: parameters, plain arrays and result records. An index is stored as its points and its
metric, and is built again on loading, so nothing depends on the machine or on the tree's layout.

Renaming or reinterpreting a stored attribute takes a new format number, and a migration here.
"""

import pickle
import zlib
from operator import attrgetter
from typing import Any, ClassVar, SupportsIndex

import numpy as np

import nearstat
from nearstat._index import Index
from nearstat._metric import Metric
from nearstat._runtime import Host

FORMAT = 1


def blank(name: str) -> Any:
    """Pickles name this function and a public class, so other private modules are free to move."""
    return object.__new__(attrgetter(name)(nearstat))


def _checksum(value: Any, running: int = 0) -> int:
    """Covers numbers, strings and numeric arrays, in a form that no platform or version changes."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for item in value:
            running = _checksum(item, running)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        canonical = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        running = zlib.crc32(
            canonical.reshape(-1).view(np.uint8).data, _checksum(value.shape, running)
        )
    elif value is None or type(value) in (bool, int, float, str):
        running = zlib.crc32(ascii(value).encode(), running)
    return running


def sealed(fields: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "fields": fields, "checksum": _checksum(fields)}


def unsealed(state: Any, name: str) -> dict[str, Any]:
    version = state.get("format") if isinstance(state, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise StorageError(
            f"This {name} was pickled in format {version}, by a newer nearstat; this one reads "
            f"formats up to {FORMAT}. Upgrade nearstat."
        )
    fields = state.get("fields") if version == FORMAT else None
    if not isinstance(fields, dict) or state.get("checksum") != _checksum(fields):
        raise StorageError(
            f"This pickled {name} is damaged: its contents do not match their checksum. "
            "Restore it from another copy, or fit again."
        )
    return dict(fields)


class StorageError(pickle.UnpicklingError, ValueError):
    """A pickle that is damaged, or in a newer format."""


class Stored:
    """Gives a class the pickle format."""

    # Compiled attributes, which `_compile` derives from the others.
    _compiled: ClassVar[tuple[str, ...]] = ()

    def _compile(self, index: Index) -> None:
        pass

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        package, *modules = type(self).__module__.split(".")
        if package != "nearstat":  # A user's subclass.
            return super().__reduce_ex__(protocol)
        public = [module for module in modules if not module.startswith("_")]
        return blank, (".".join([*public, type(self).__name__]),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key not in self._compiled}
        if (index := fields.get("_index")) is not None:
            fields["_index"] = {
                "points": index.points(),
                "p": index.metric.p,
                "matrix": index.metric.matrix,
                "names": index.names,
            }
        return sealed(fields)

    def __setstate__(self, state: Any) -> None:
        fields = unsealed(state, type(self).__name__)
        vars(self).update(fields)
        if (stored := fields.get("_index")) is not None:
            # Arrays may come back mapped from a file, unaligned or in another byte order.
            points, matrix = (
                None if array is None else np.require(array, np.float64, ["C", "A", "E"])
                for array in (stored["points"], stored["matrix"])
            )
            assert points is not None
            metric = Metric(stored["p"], matrix)
            index = Index(points, metric, Host(fields["n_jobs"]), stored["names"])
            vars(self)["_index"] = index
            self._compile(index)
