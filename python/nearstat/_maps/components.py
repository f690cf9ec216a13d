"""Independent components: the axes in which a sample's columns depend on each other least."""

import numpy as np

from nearstat import _core
from nearstat._search.runtime import Host
from nearstat._types import Floats


def unmixing(white: Floats, host: Host) -> Floats:
    """For rows that are about white: the matrix whose rows give the components."""
    sizes = np.abs(white).max(axis=1)
    # A row that outweighs all the others together would decide the axes alone.
    near = white[sizes <= np.sqrt(len(white)) * np.median(sizes)]
    return _core.unmixing_matrix(np.ascontiguousarray(near), host)
