"""The base of every stored object that has an index."""

from typing import Any, ClassVar

from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._storage import Stored


class HoldsIndex(Stored):
    """Stores its index, if it has one yet, as points, and builds it again on loading."""

    _derived: ClassVar[tuple[str, ...]] = ("_index",)
    _takes_any_rows: ClassVar[bool] = False  # See `Space`.
    _index: Index
    n_jobs: int | None

    def _compile(self, index: Index) -> None:
        """Make the attributes that live in the core."""

    def _dump(self) -> dict[str, Any]:
        fields = super()._dump()
        if index := vars(self).get("_index"):
            fields["index"] = index.stored()
        return fields

    def _restore(self, fields: dict[str, Any]) -> None:
        super()._restore(fields)
        if stored := fields.get("index"):
            self._index = Index.from_stored(stored, Host(self.n_jobs), self._takes_any_rows)
            self._compile(self._index)
