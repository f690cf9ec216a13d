"""Neighbours as the sparse graphs that scikit-learn takes."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config

from nearstat._inputs.arguments import as_choice
from nearstat._types import Floats, Integers


def is_distance_mode(mode: Any) -> bool:
    return as_choice(mode, "mode", ("distance", "connectivity")) == "distance"


def as_graph(distances: Floats | None, rows: Integers, offsets: Integers | None, width: int) -> Any:
    """Without distances the entries are ones. Without offsets, `rows` has a row for each query."""
    if offsets is None:
        offsets = np.arange(0, rows.size + 1, rows.shape[1])
    entries = np.ones(rows.size) if distances is None else distances.ravel()
    parts, shape = (entries, rows.ravel(), offsets), (len(offsets) - 1, width)
    graph = csr_matrix(parts, shape=shape)  # It narrows the indices, as scikit-learn needs.
    return csr_array(graph) if get_config().get("sparse_interface") == "sparray" else graph
