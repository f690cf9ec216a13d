"""Transfer entropy."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat._information.independence import resampling_test
from nearstat._information.mutual import information_of
from nearstat._information.variables import RawColumn, read_variable
from nearstat._inputs.arguments import as_count
from nearstat._inputs.arrays import require_rows
from nearstat._inputs.pairing import pairs_rows
from nearstat._results import Estimate, IndependenceTest
from nearstat._types import Integers, Seed


def _lagged(
    source: Any, target: Any, given: Any, lag: int, history: int
) -> tuple[list[list[RawColumn]], Integers, int]:
    """The three variables, the times that they describe, and the length of the series."""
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
    times = np.arange(first, n)
    for column, back in (*sides[0], *sides[1], *past):
        times = times[~np.isnan(column.values[times - min(back, n)])]
    if len(times) < 2:
        raise ValueError(
            f"With lag={lag} and history={history}, only {len(times)} of the {n} times have all "
            "the values that they need. Use longer series, or a shorter lag and history."
        )
    return [[column.rows(times - back) for column, back in side] for side in sides], times, n


@pairs_rows
def transfer_entropy(
    source: ArrayLike,
    target: ArrayLike,
    *,
    lag: int = 1,
    history: int = 1,
    given: ArrayLike | None = None,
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
    serial, k, random_state, n_jobs
        As for `mutual_information`.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import transfer_entropy
    >>> source, noise = np.random.default_rng(1).normal(size=(2, 5000))
    >>> round(transfer_entropy(source, 2 * np.roll(source, 1) + noise), 1)  # log(5) / 2
    0.8
    """
    raw, times, n = _lagged(source, target, given, lag, history)
    found = information_of(raw, k, None, serial, random_state, n_jobs)
    pointwise = np.full(n, np.nan)
    pointwise[times] = found.pointwise
    return replace(found, pointwise=pointwise)


@pairs_rows
def transfer_entropy_test(
    source: ArrayLike,
    target: ArrayLike,
    *,
    lag: int = 1,
    history: int = 1,
    given: ArrayLike | None = None,
    n_resamples: int = 999,
    serial: bool | str = "auto",
    k: int | str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> IndependenceTest:
    """Test whether `transfer_entropy` is zero.

    The other parameters are those of `independence_test`.
    """
    return resampling_test(
        _lagged(source, target, given, lag, history)[0],
        k,
        serial,
        n_resamples,
        random_state,
        n_jobs,
    )
