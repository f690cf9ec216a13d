"""The information in each column of a table."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._information.mutual import information_of
from nearstat._information.variables import read_variable, read_variables
from nearstat._inputs.frames import labelled_like
from nearstat._inputs.pairing import pairs_rows
from nearstat._search.runtime import tracked
from nearstat._types import Floats, Seed


@pairs_rows
def mutual_information_scores(
    X: ArrayLike,
    y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    serial: bool | str = "auto",
    k: int | str = "auto",
    sample_weight: ArrayLike | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Floats:
    """Estimate `mutual_information` between each column of X and y.

    It serves as the ``score_func`` of scikit-learn's ``SelectKBest``, for labels or for numbers.

    Returns
    -------
    ndarray of shape (d,)
    """
    columns, *rest = read_variables(X, y, given, None)
    return np.array(
        [
            information_of([[column], *rest], k, sample_weight, serial, random_state, n_jobs).value
            for column in tracked(columns)
        ]
    )


@pairs_rows
def pairwise_information(
    X: ArrayLike,
    *,
    serial: bool | str = "auto",
    k: int | str = "auto",
    sample_weight: ArrayLike | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Any:
    """Estimate `mutual_information` between every two columns of X.

    Returns
    -------
    A symmetric d × d table: a frame of X's kind with its names, or else an array. The diagonal has
    each column's information with itself, which is infinite for a continuous one.
    """
    columns = read_variable(X, "X")
    table = np.empty((len(columns), len(columns)))
    for i, j in tracked(list(combinations_with_replacement(range(len(columns)), 2))):
        found = information_of(
            [[columns[i]], [columns[j]], []],
            k if i != j else "auto",
            sample_weight,
            serial if i != j else False,
            random_state,
            n_jobs,
        )
        table[i, j] = table[j, i] = found.value
    return labelled_like(table, X)
