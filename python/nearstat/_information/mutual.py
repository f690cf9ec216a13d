"""Mutual information."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._inference.reference import MOST_DRAWS
from nearstat._inference.terms import Terms
from nearstat._information.arguments import RawColumn, read_variables
from nearstat._information.corrected import default_terms, kraskov_for, neighbour_terms
from nearstat._information.nulls import serial_null, share_memory
from nearstat._information.sample import PLAIN_K
from nearstat._information.strata import allow_for_sparse_strata, most_information
from nearstat._information.variables import Variables, treatment_for
from nearstat._inputs.arguments import is_auto
from nearstat._inputs.calls import public_call
from nearstat._results import Estimate
from nearstat._rows.rows import Statements, statements_for
from nearstat._rows.serial import as_serial
from nearstat._search.runtime import Host
from nearstat._types import Seed


def _plug_in(variables: Variables) -> Terms:
    """For labels alone: the information of the table of their counts."""
    x, y, z = variables.sides
    joint, given, xz, yz = (
        np.log(np.bincount(codes := variables.codes(*sides), variables.rows.weights)[codes])
        for sides in ((x, y, z), (z,), (x, z), (y, z))
    )
    return Terms(
        {"counts": joint + given - xz - yz}, 1, ["The estimate is that of the table of counts."]
    )


def _terms(variables: Variables, k: Any, method: str) -> Terms:
    plain = method != "auto"
    if variables.x.is_empty or variables.y.is_empty:
        return Terms({"neighbours": 0.0}, 1)
    if method == "ksg2" and variables.is_stratified:
        raise ValueError("method='ksg2' takes only numbers. For labels, use method='plain'.")
    if plain and variables.continuous == 0:
        return _plug_in(variables)
    if not plain and is_auto(k) and variables.continuous:
        terms = default_terms(variables)
    else:
        rank = 1 if variables.continuous == 0 else PLAIN_K if is_auto(k) else k
        terms = neighbour_terms(
            variables, kraskov_for(variables, rank, plain)._replace(second=method == "ksg2")
        )
    if variables.is_stratified and not plain and math.isfinite(terms.bias):
        allow_for_sparse_strata(variables, kraskov_for(variables, 1, plain), terms)
    return terms


def information_of(
    raw: list[list[RawColumn]],
    k: Any,
    method: str,
    stated: Statements,
    random_state: Seed,
    n_jobs: int | None,
) -> Estimate:
    stated = statements_for(k if method == "auto" else PLAIN_K, *stated)
    variables = Variables.of(raw, stated, treatment_for(method, k), random_state, Host(n_jobs))
    rows, terms = variables.rows, _terms(variables, k, method)
    serial = as_serial(stated.serial)
    looks = method == "auto" and serial is None and rows.left_out.groups is None
    if (
        terms.pointwise(rows).any()
        and math.isfinite(terms.bias)
        and (serial or (looks and share_memory(variables, True)))
    ):
        # Unrelated series with this memory would seem to share so much, and it would vary so much.
        estimator = kraskov_for(variables, terms.k, method != "auto")
        apart = serial_null(variables).sample(estimator, rows, MOST_DRAWS)
        terms.variance += float(apart.var(ddof=1))
        terms.allow(float(apart.mean()))
        terms.notes.append(
            "Both variables have memory, for which the interval allows (serial=False overrides "
            "this)."
        )
    return terms.estimate(rows, variables.steps, (0.0, most_information(variables)))


@public_call
def mutual_information(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    method: str = "auto",
    k: int | str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    period: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate the mutual information of X and Y, or that given a third variable, in nats.

    It builds on the first estimate of Kraskov, Stögbauer and Grassberger (2004), in the max-norm,
    and on Frenzel and Pompe's (2007) with ``given``. It is not clipped at zero. Neither units nor
    the spelling of labels matter.

    Parameters
    ----------
    X, Y, given : array_like of shape (n,) or (n, columns)
        Columns may be continuous, rounded, counts, dates, labels, or a mix such as a quantity that
        is often exactly zero.
    method : {"auto", "plain", "ksg2"}
        ``"plain"`` is the published estimate on the columns as they are, with k = 4 unless it is
        given. With labels it is that of Ross (2014). ``"ksg2"`` is likewise the second estimate of
        Kraskov et al., which takes only numbers.
    k : int or "auto"
        A whole number gives the textbook estimate, on columns of unit deviation; or on normal
        scores, for those with repeats or long tails. ``"auto"`` also takes out its bias.
    sample_weight, groups, window, copies, serial
        As for `entropy`.
    period : tuple or dict, optional
        An entry for each of X, Y and any ``given``, as for `KDTree`, with None for no period; or a
        dict from the names of their columns.
    random_state : int, Generator or None
        For the order of ties, and the normal reference.
    n_jobs : int, optional
        As for `KDTree`.

    See Also
    --------
    independence_test : Whether it is zero.
    transfer_entropy : From the past of one series to another.

    References
    ----------
    Kraskov, Stögbauer and Grassberger (2004). Estimating mutual information. Physical Review E 69.

    Frenzel and Pompe (2007). Partial mutual information for coupling analysis of multivariate time
    series. Physical Review Letters 99.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import mutual_information
    >>> x = np.random.default_rng(1).normal(size=10_000)
    >>> round(mutual_information(x, np.where(x > 0, "up", "down")), 1)  # log 2
    0.7
    """
    stated = Statements(sample_weight, groups, window, copies, serial)
    return information_of(
        read_variables(X, Y, given, period), k, method, stated, random_state, n_jobs
    )
