"""Transfer entropy."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._information.arguments import RawColumn, read_variable
from nearstat._information.independence import resampling_test
from nearstat._information.mutual import information_of
from nearstat._inputs.arguments import as_count
from nearstat._inputs.arrays import require_rows
from nearstat._inputs.calls import public_call
from nearstat._inputs.targets import as_row_weights
from nearstat._results import Estimate, IndependenceTest
from nearstat._rows.rows import Statements
from nearstat._search.left_out import LeftOut
from nearstat._search.subsets import taken
from nearstat._types import Integers, Seed


def _lagged(
    source: Any, target: Any, given: Any, lag: int, history: int, stated: Statements
) -> tuple[list[list[RawColumn]], Statements, Integers, int]:
    """The three variables, what is stated of their rows, the times that those describe, and n."""
    lag, history = as_count(lag, "lag", least=0), as_count(history, "history", least=0)
    sources = read_variable(source, "source", gaps=True)
    targets = read_variable(target, "target", gaps=True)
    others = [] if given is None else read_variable(given, "given", gaps=True)
    n = len(sources[0].values)
    for name, columns in (("target", targets), ("given", others)):
        for column in columns:
            require_rows(len(column.values), n, name, "source")
    first = min(max(lag, history), n)  # If it is n, there is no time to describe.
    past = [
        (column, back)
        for column in (*targets, *others)
        for back in range(1, history + 1 if first < n else 0)
    ]
    sides = [[(column, lag) for column in sources], [(column, 0) for column in targets], past]
    groups = LeftOut.parse(stated.groups, 0, n).groups
    order = np.arange(n) if groups is None else np.argsort(groups, kind="stable")
    times = np.arange(first, n)  # As positions in that order.
    if groups is not None:
        times = times[groups[order[times]] == groups[order[times - first]]]
    for column, back in (*sides[0], *sides[1], *past):
        times = times[~np.isnan(column.values[order[times - min(back, n)]])]
    if len(times) < 2:
        raise ValueError(
            f"With lag={lag} and history={history}, only {len(times)} of the {n} times have all "
            "the values that they need. Use longer series, or a shorter lag and history."
        )
    raw = [[column.rows(order[times - back]) for column, back in side] for side in sides]
    weights, rows = as_row_weights(stated.sample_weight, n), order[times]
    return (
        raw,
        stated._replace(sample_weight=taken(weights, rows), groups=taken(groups, rows)),
        rows,
        n,
    )


@public_call
def transfer_entropy(
    source: ArrayLike,
    target: ArrayLike,
    *,
    lag: int = 1,
    history: int = 1,
    given: ArrayLike | None = None,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    k: int | str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate what the source's past tells of the target, beyond the target's own past, in nats.

    It is the information between ``target[t]`` and ``source[t - lag]``, given ``target[t - 1]``,
    ..., ``target[t - history]`` (Schreiber, 2000).

    Parameters
    ----------
    source, target : array_like of shape (n,) or (n, columns)
        At even steps of time. A missing value is a gap, and the times that need it are skipped;
        their ``pointwise`` terms are NaN.
    lag, history : int
    given : array_like of shape (n,) or (n, columns), optional
        Further series, whose ``history`` values before t are given too.
    groups : array_like of shape (n,), optional
        The trial or subject of each time. Each is a series of its own, in the order of its rows.
    method, sample_weight, window, copies, serial, k, random_state, n_jobs
        As for `mutual_information`.

    See Also
    --------
    transfer_entropy_test : Whether it is zero.
    nearstat.plot.lags : Draws it against the lag.

    References
    ----------
    Schreiber (2000). Measuring information transfer. Physical Review Letters 85.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import transfer_entropy
    >>> source, noise = np.random.default_rng(1).normal(size=(2, 5000))
    >>> round(transfer_entropy(source, 2 * np.roll(source, 1) + noise), 1)  # log(5) / 2
    0.8
    """
    stated = Statements(sample_weight, groups, window, copies, serial)
    raw, stated, times, n = _lagged(source, target, given, lag, history, stated)
    found = information_of(raw, k, method, stated, random_state, n_jobs)
    pointwise = np.full(n, np.nan)
    pointwise[times] = found.pointwise
    return replace(found, pointwise=pointwise)


@public_call
def transfer_entropy_test(
    source: ArrayLike,
    target: ArrayLike,
    *,
    lag: int = 1,
    history: int = 1,
    given: ArrayLike | None = None,
    n_resamples: int = 999,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    k: int | str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> IndependenceTest:
    """Test whether `transfer_entropy` is zero.

    The other parameters are those of `independence_test`.

    See Also
    --------
    transfer_entropy : How much is transferred.

    References
    ----------
    Schreiber (2000). Measuring information transfer. Physical Review Letters 85.

    Runge (2018). Conditional independence testing based on a nearest-neighbor estimator of
    conditional mutual information. AISTATS.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import transfer_entropy_test
    >>> source, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> transfer_entropy_test(source, np.roll(source, 1) + noise, n_resamples=99).pvalue
    0.01
    """
    stated = Statements(sample_weight, groups, window, copies, serial)
    raw, stated, *_ = _lagged(source, target, given, lag, history, stated)
    return resampling_test(raw, k, method, stated, n_resamples, random_state, n_jobs)
