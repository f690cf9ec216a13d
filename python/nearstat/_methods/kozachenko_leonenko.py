"""The entropy estimate of Kozachenko and Leonenko (1987), at any rank (Biau and Devroye, §7.2).

    H = ψ(n) − ψ(k) + mean of log V_k

V_k is the volume of the ball around a row that reaches its k-th nearest other row.
"""

import numpy as np
from scipy.special import digamma

from nearstat import _core
from nearstat._search.index import Index, Queries
from nearstat._search.subsets import taken
from nearstat._types import Floats, Integers

KOZACHENKO = "Kozachenko and Leonenko (1987)"


def log_volumes(index: Index, queries: Queries, ranks: list[int], mixtures: Floats) -> Floats:
    """For each query, each mixture over the ranks of log V_j.

    With weights, a volume is divided by the mean weight in its ball, relative to that of all rows.
    """
    volume, log_unit = index.space.ball_volume(index.d)
    logs = _core.log_volumes(queries, volume, index.row_weights, ranks, mixtures)
    if not np.isfinite(logs).all():
        raise ValueError(
            "A row is at distance zero from its neighbour, so the estimate is infinite. Use "
            "method='auto' and resolution='auto', or state the rounding step."
        )
    logs += log_unit + (0 if index.weights is None else np.log(index.weights.mean()))
    return logs


def rows_seen(index: Index, rows: Integers | None = None) -> Floats | float:
    """The n of the formula: a row itself and all that may be its neighbours, by their weight."""
    groups, n = index.left_out.groups, index.n
    if groups is None and index.weights is None:
        return index.most_k + 1
    shares = np.ones(n) if index.weights is None else index.weights / index.weights.mean()
    hidden = shares if groups is None else np.bincount(groups, shares)[groups]
    return np.asarray(taken(np.maximum(n - hidden - 2 * index.left_out.window, 1) + 1, rows))[
        :, None
    ]


def entropy_terms(
    index: Index, ranks: list[int], mixtures: Floats, rows: Integers | None = None
) -> Floats:
    """Each row's term, or that of each of these rows, for each mixture of the ranks."""
    logs = log_volumes(index, index.own_rows(rows), ranks, mixtures)
    logs += digamma(rows_seen(index, rows)) - mixtures @ digamma(ranks)
    return logs
