"""Rényi's entropy of order q, after Leonenko, Pronzato and Savani (2008); Biau and Devroye, §7.5.

H = log(mean of (n V_k)^(1−q) Γ(k) / Γ(k + 1 − q)) / (1 − q)
"""

import numpy as np
from scipy.special import gammaln

from nearstat._methods.kozachenko_leonenko import log_volumes, rows_seen
from nearstat._search.index import Index
from nearstat._types import Floats, Integers


def renyi_terms(
    index: Index, q: float, k: int, others_only: bool, rows: Integers | None = None
) -> Floats:
    """The log of each row's term in that mean. The paper has n − 1 for n, and the book has n."""
    logs = log_volumes(index, index.own_rows(rows), [k], np.ones((1, 1)))
    masses = (logs + np.log(rows_seen(index, rows) - others_only))[:, 0]
    return np.asarray((1 - q) * masses + gammaln(k) - gammaln(k + 1 - q))
