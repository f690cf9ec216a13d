"""Whether the order of tied rows is fair."""

import math
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_choice
from nearstat._rows.ranks import mid_ranks
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import Index
from nearstat._search.subsets import fixed_rows, taken
from nearstat._types import Floats, Integers

# Ties are looked for out to this rank, and among all the rows that tie there.
_RANK = 24
_MOST_OUTPUTS = 3
# How often a fair order is taken for an unfair one, at most, by each of the three statistics.
_LEVEL = 3e-4


def settled_ties(ties: Any, index: Index, targets: Any) -> str:
    """The rule to use. `targets` has a column of responses or class numbers for each output."""
    if as_choice(ties, "ties", ("auto", "index", "average")) != "auto":
        return str(ties)
    if index.is_graph or not _core.has_ties(index.tree, index.host):
        return "index"
    probes = index.queries(taken(index.points(), fixed_rows(FEW_ROWS, index.n)))
    rows, sizes = _core.tied_sets(probes, min(_RANK, index.n))
    unfair = len(rows) > 0 and any(
        _order_tells(column[rows], sizes) for column in list(targets)[:_MOST_OUTPUTS]
    )
    return "average" if unfair else "index"


def _order_tells(values: Floats, sizes: Integers) -> bool:
    """Whether values drift along their sets, or neighbours in a set are alike, beyond chance.

    Under a fair order each set is a random permutation, independent of the others, so both sums
    have a known mean and variance (Wald and Wolfowitz, 1943).
    """
    sets, starts = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
    keys, m = sets * len(values) + np.unique(values, return_inverse=True)[1], sizes.astype(float)
    # Mid-ranks and positions within the sets, centred, and scaled to at most a half.
    ranks = (mid_ranks(keys) - starts[sets]) / m[sets] - 0.5
    places = (np.arange(len(values)) + 0.5 - starts[sets]) / m[sets] - 0.5
    squares, fourths = np.bincount(sets, ranks**2), np.bincount(sets, ranks**4)
    drift = np.bincount(sets, ranks * places)
    drift_variances = squares * np.bincount(sets, places**2) / (m - 1)

    following = np.roll(ranks, -1)
    following[starts + sizes - 1] = ranks[starts]
    long = sizes > 3  # In a shorter circle every order gives the same sum.
    likeness = (np.bincount(sets, ranks * following) + squares / (m - 1))[long]
    m, squares, fourths = m[long], squares[long], fourths[long]
    variances = (
        (squares**2 - fourths) / (m - 1)
        + (squares**2 - 2 * fourths) / (m - 1) / (m - 2)
        - (squares / (m - 1)) ** 2
    )
    return (
        _is_surprising(abs(drift.sum()), drift_variances.sum(), _LEVEL / 2)
        or _is_surprising(np.abs(drift), drift_variances, _LEVEL / 2 / len(drift))
        or _is_surprising(likeness.sum(), variances.sum(), _LEVEL)
    )


def _is_surprising(totals: Any, variances: Any, level: float) -> bool:
    """Any of them, by Bernstein's inequality for terms of at most a quarter."""
    return bool(
        np.any((totals > 0) & (totals**2 > -2 * math.log(level) * (variances + totals / 12)))
    )
