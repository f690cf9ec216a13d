"""The intrinsic dimension, after Levina and Bickel (2004), averaged as MacKay and Ghahramani (2005)
do.

1 / dimension = mean over the rows, and the ranks j < k, of log(R_k / R_j)
"""

import numpy as np

from nearstat import _core
from nearstat._search.index import Index
from nearstat._types import Floats


def inverse_dimensions(index: Index, k: int) -> Floats:
    """Each row's term."""
    terms = _core.dimension_terms(index.own_rows(None), k) / index.space.power_of_length
    if not np.isfinite(terms).all() or not terms.any():
        raise ValueError(
            "X has rows at distance zero, or all at one distance. Use method='auto' and "
            "resolution='auto', or state the rounding step."
        )
    return terms
