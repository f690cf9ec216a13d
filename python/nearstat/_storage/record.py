"""Frozen dataclasses in the pickle format."""

from dataclasses import MISSING, fields
from typing import Any

from nearstat._storage import Fields, Stored


class StoredRecord(Stored):
    """Its fields are public, and so are stored by their own names.

    A field that a pickle lacks gets its default.
    """

    @classmethod
    def _all_fields(cls) -> Fields:
        return {entry.name: entry.name for entry in fields(cls)}  # type: ignore[arg-type]

    def _restore(self, stored: dict[str, Any]) -> None:
        defaults = {e.name: e.default for e in fields(self) if e.default is not MISSING}  # type: ignore[arg-type]
        vars(self).update({**defaults, **stored})
