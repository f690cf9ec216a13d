"""Sorting by the core."""

from nearstat import _core
from nearstat._inputs.arrays import as_points
from nearstat._search.runtime import Host
from nearstat._search.space import compiled_norm
from nearstat._types import Floats, Integers


def sorting_order(values: Floats, host: Host) -> Integers:
    """A stable argsort that uses threads and can be interrupted: an index on a line is sorted."""
    return _core.Tree(as_points(values, "X"), compiled_norm(1), host).order()
