"""The Kullback–Leibler divergence, after Wang, Kulkarni and Verdú (2009).

    D = mean over X of log(W_l / V_k) + log(m / (n − 1)) + ψ(k) − ψ(l)

V_k is the volume of the ball out to the k-th nearest other row of X, and W_l that to the l-th
nearest of the m rows of Y.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from nearstat._methods.kozachenko_leonenko import log_volumes, rows_seen
from nearstat._search.index import Index
from nearstat._types import Floats


def divergence_terms(
    own: Index,
    other: Index,
    points: Floats,
    ks: list[int],
    ls: list[int],
    shared: NDArray[np.bool_] | None = None,
) -> Floats:
    """Each row's term, for each pair of ranks. A row that Y shares is left out of Y too."""
    each = np.eye(len(ks))
    terms = digamma(ks) - digamma(ls) - np.log(rows_seen(own) - 1)
    terms = terms - log_volumes(own, own.own_rows(None), ks, each)
    for twin in (0,) if shared is None else np.unique(shared).astype(int):
        rows = slice(None) if shared is None else shared == twin
        logs = log_volumes(other, other.queries(points[rows]), [rank + twin for rank in ls], each)
        terms[rows] += logs + np.log(other.n - twin)
    return np.asarray(terms)
