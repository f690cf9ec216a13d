"""The Kullback–Leibler divergence, after Wang, Kulkarni and Verdú (2009).

    D = mean over X of log(W_l / V_k) + log(m / (n − 1)) + ψ(k) − ψ(l)

V_k is the volume of the ball out to the k-th nearest other row of X, and W_l that to the l-th
nearest of the m rows of Y.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from nearstat import _core
from nearstat._methods.kozachenko_leonenko import log_volumes, rows_seen
from nearstat._search.index import Index, Queries
from nearstat._types import Floats


def _log_sizes(
    index: Index, queries: Queries, centres: Floats, ranks: list[int], pool: Index | None
) -> Floats:
    """Of each ball: its log-volume or, up to a constant, ψ of the pool's other rows in it."""
    logs = log_volumes(index, queries, ranks, np.eye(len(ranks)))
    if pool is not None:
        around = pool.queries(centres)
        for j, radii in enumerate(_core.kth_distances(queries, ranks).T):
            others = _core.count_within(around, radii.copy(), True) - 1
            logs[:, j] += digamma(others) - np.log(radii)
    return logs


def divergence_terms(
    own: Index,
    other: Index,
    points: Floats,
    ks: list[int],
    ls: list[int],
    shared: NDArray[np.bool_] | None = None,
    *,
    ranked: bool,
) -> Floats:
    """Each row's term, for each pair of ranks. A row that Y shares is left out of Y too.

    `ranked` says that the rows are scores of the pooled samples. On a line those are evenly spaced,
    and lengths would keep a bias at any n. So there a ball is measured by the rows that it holds.
    """
    pool = None
    if ranked and own.d == 1:
        pool = Index(np.vstack([points, other.points()]), own.space, own.host)
    terms = digamma(ks) - digamma(ls) - np.log(rows_seen(own) - 1)
    terms = terms - _log_sizes(own, own.own_rows(None), points, ks, pool)
    for twin in (0,) if shared is None else np.unique(shared).astype(int):
        rows = slice(None) if shared is None else shared == twin
        centres = points[rows]
        logs = _log_sizes(other, other.queries(centres), centres, [k + twin for k in ls], pool)
        terms[rows] += logs + np.log(other.n - twin)
    return np.asarray(terms)
