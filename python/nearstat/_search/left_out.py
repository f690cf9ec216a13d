"""The rows that a training row may not have as neighbours."""

from typing import Any, NamedTuple

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_count, is_unstated
from nearstat._inputs.labels import encode
from nearstat._inputs.targets import as_label_columns
from nearstat._search.runtime import Host
from nearstat._types import Integers

NO_MASKS = _core.Masks.none()
_SELF_ONLY = _core.Masks.self_only()


class LeftOut(NamedTuple):
    """The row itself, the rest of its group, and the rows within `window` positions of it.

    Groups and positions are those of all the rows given. `present` lists the ones in the index, if
    some have no weight.
    """

    groups: Integers | None = None  # Numbers below that of the rows.
    window: int = 0
    has_copies: bool = False  # Whether copies of a row were joined to its group.
    only_copies: bool = False

    @classmethod
    def parse(cls, groups: Any, window: Any, rows: int) -> "LeftOut":
        if groups is None and type(window) is int and window == 0:
            return ITSELF
        reach = 0 if is_unstated(window) else min(as_count(window, "window", least=0), rows)
        if groups is None:
            return cls(None, reach)
        labels, *others = as_label_columns(groups, rows, "groups")
        if others:
            raise ValueError(f"groups has {len(others) + 1} columns. Pass one label for each row.")
        numbered = labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < rows
        return cls(labels.astype(np.int64) if numbered else encode(labels, "groups")[1], reach)

    @property
    def is_self(self) -> bool:
        return self.groups is None and self.window == 0

    @property
    def description(self) -> str:
        group = "its copies (unless copies='keep')" if self.has_copies else "its group"
        parts = [group] * (self.groups is not None) + ["its window"] * (self.window > 0)
        return "each row is left out of its own neighbours" + (
            f", with {' and '.join(parts)}" if parts else ""
        )

    def joined(self, groups: Integers) -> "LeftOut":
        """With these groups of copies too. Two groups that share a row become one."""
        if self.groups is None:
            return self._replace(groups=groups, has_copies=True, only_copies=self.window == 0)
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        n = len(groups)
        links = coo_array((np.ones(n), (self.groups, n + groups)), shape=(2 * n, 2 * n))
        return self._replace(
            groups=encode(connected_components(links, directed=False)[1][self.groups])[1],
            has_copies=True,
        )

    def most_lost(self, rows: int, present: Integers | None) -> int:
        """The greatest number of the index's rows that any row may not see."""
        if self.groups is None and (present is None or self.window == 0):
            return min(2 * self.window + 1, rows)
        kept = slice(None) if present is None else present
        if self.groups is not None and self.window == 0:
            return int(np.bincount(self.groups[kept]).max())

        def in_window(keys: Integers) -> Integers:
            ordered = np.sort(keys[kept])
            return ordered.searchsorted(keys + self.window, "right") - ordered.searchsorted(
                keys - self.window
            )

        lost = in_window(np.arange(rows))
        if self.groups is not None:
            lost += np.bincount(self.groups[kept], minlength=rows)[self.groups]
            lost -= in_window(2 * rows * self.groups + np.arange(rows))
        return int(lost.max())

    def compiled(
        self, tree: _core.Tree, present: Integers | None, absent: Integers, host: Host
    ) -> _core.Masks:
        if self.is_self:
            return _SELF_ONLY
        order = None if present is None else np.concatenate([present, absent])
        groups = self.groups if self.groups is None or order is None else self.groups[order]
        return _core.Masks(tree, groups, order, self.window, len(absent), host)


ITSELF = LeftOut()
