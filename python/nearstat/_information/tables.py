"""The information in each column of a table."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._information.arguments import RawColumn, read_variable, read_variables
from nearstat._information.mutual import information_of
from nearstat._inputs.calls import public_call
from nearstat._inputs.frames import labelled_like
from nearstat._inputs.targets import as_row_weights
from nearstat._rows.copies import find_copies
from nearstat._rows.rows import Statements
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host, tracked
from nearstat._search.subsets import taken
from nearstat._types import Floats, Seed


def _without_copies(
    raw: list[list[RawColumn]], method: str, stated: Statements, n_jobs: int | None
) -> tuple[list[list[RawColumn]], Statements]:
    """Copies are judged once, on the whole table.

    Two of its columns repeat more often than its rows.
    """
    table = np.column_stack([column.values for side in raw for column in side])
    copies = (stated if method == "auto" else stated.literally()).copies
    if (found := find_copies(table, copies, Host(n_jobs))[0]) is None:
        return raw, stated._replace(copies="keep")
    weights, groups = (
        as_row_weights(stated.sample_weight, len(table)),
        LeftOut.parse(stated.groups, 0, len(table)).groups,
    )
    merged = stated._replace(
        sample_weight=found.totals(weights), groups=taken(groups, found.first), copies="keep"
    )
    return [[column.rows(found.first) for column in side] for side in raw], merged


@public_call
def mutual_information_scores(
    X: ArrayLike,
    y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    method: str = "auto",
    k: int | str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Floats:
    """Estimate `mutual_information` between each column of X and y.

    It serves as the ``score_func`` of scikit-learn's ``SelectKBest``, for labels or for numbers.

    Returns
    -------
    ndarray of shape (d,)

    See Also
    --------
    select_features : Judges columns together, and not one by one.

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004). Estimating mutual information. Physical Review E 69.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import mutual_information_scores
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> abs(mutual_information_scores(X, X[:, 0] + X[:, 1])).round(1)  # truly 0.35, 0.35, 0
    array([0.4, 0.3, 0. ])
    """
    raw, stated = _without_copies(
        read_variables(X, y, given, None),
        method,
        Statements(sample_weight, groups, window, copies, serial),
        n_jobs,
    )
    columns, *rest = raw
    return np.array(
        [
            information_of([[column], *rest], k, method, stated, random_state, n_jobs).value
            for column in tracked(columns)
        ]
    )


@public_call
def pairwise_information(
    X: ArrayLike,
    *,
    method: str = "auto",
    k: int | str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Any:
    """Estimate `mutual_information` between every two columns of X.

    Returns
    -------
    A symmetric d × d table: a frame of X's kind with its names, or else an array. The diagonal has
    each column's information with itself, which is infinite for a continuous one.

    See Also
    --------
    nearstat.plot.pairwise : Draws the table.

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004). Estimating mutual information. Physical Review E 69.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import pairwise_information
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> pairwise_information(np.column_stack([x, 0.8 * x + 0.6 * noise])).round(1)  # 0.51
    array([[inf, 0.5],
           [0.5, inf]])
    """
    (columns,), stated = _without_copies(
        [read_variable(X, "X")],
        method,
        Statements(sample_weight, groups, window, copies, serial),
        n_jobs,
    )
    table = np.empty((len(columns), len(columns)))
    for i, j in tracked(list(combinations_with_replacement(range(len(columns)), 2))):
        how = (k, method, stated) if i != j else ("auto", "auto", stated._replace(serial=False))
        found = information_of([[columns[i]], [columns[j]], []], *how, random_state, n_jobs)
        table[i, j] = table[j, i] = found.value
    return labelled_like(table, X)
