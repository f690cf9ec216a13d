"""The entropy of one column."""

import math

import numpy as np

from nearstat._inference.extrapolation import CLEAR
from nearstat._inference.terms import Terms
from nearstat._methods.kozachenko_leonenko import entropy_terms
from nearstat._rows.rows import effective_size
from nearstat._rows.sizes import MANY_ROWS, ROWS_AT_ONCE
from nearstat._search.index import Index
from nearstat._search.subsets import fixed_rows, taken


def line_terms(index: Index) -> Terms:
    """On a line, edges and tails bias rank k by a multiple of k/n, which 2 H_k − H_2k cancels.

    k is about √n, where rounding and regular spacing no longer show, unless a smaller k sees finer
    structure. That is Lepski's rule (1991), on one side only.
    """
    top = max(min(math.sqrt(min(index.n, ROWS_AT_ONCE)), index.most_k / 8), 1)
    ranks = [2**power for power in range(round(math.log2(top)) + 2) if 2**power <= index.most_k]
    # The first few ranks see near copies as structure, and their mean weight is noisy.
    ranks = ranks[int(np.clip(len(ranks) - 3, 0, 2)) :]
    index.check_k(1, True)
    if len(ranks) == 1:
        return Terms(
            {"neighbours": entropy_terms(index, ranks, np.ones((1, 1)))[:, 0]}, 1, bias=1.0
        )
    scored = fixed_rows(MANY_ROWS, index.n)
    terms = entropy_terms(index, ranks, np.eye(len(ranks)), scored)
    plain = np.average(terms, 0, taken(index.weights, scored))
    size = effective_size(index.weights, index.n)
    # A rank is given up once a smaller one finds clearly less. Rank k adds a variance of 2 / (k n).
    limits = plain + CLEAR * np.sqrt(2 / np.array(ranks) / min(size, len(terms)))
    step = 0
    while step + 2 < len(ranks) and plain[step + 2] < limits[: step + 2].min():
        step += 1
    step -= 0 < step < len(ranks) - 2  # The last rank to pass is the first to be biased.
    pair, mixture = slice(step, step + 2), np.array([[2.0, -1.0]])
    values = (
        terms[:, pair] @ mixture.T if scored is None else entropy_terms(index, ranks[pair], mixture)
    )
    bias = math.hypot((plain[step + 1] - plain[step]) / 2, 1 / size)
    return Terms({"neighbours": values[:, 0]}, ranks[step + 1], [], 2 / ranks[step] / size, bias)
