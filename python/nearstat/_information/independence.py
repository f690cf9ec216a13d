"""A test of independence by the mutual information."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._information.variables import RawColumn, Variables, read_variables
from nearstat._inputs.arguments import as_count, as_k, is_auto
from nearstat._inputs.pairing import pairs_rows
from nearstat._results import IndependenceTest
from nearstat._samples.rounding import noise_source
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Integers, Seed

# A test needs little noise more than little bias, so k is a tenth of the rows, up to this.
_MOST_K = 64
_DONORS = 5
# Resamples that equal the statistic in exact arithmetic must count against it.
_ROUNDING = 1e-12


def _donors(variables: Variables) -> Integers:
    """Each row and its nearest in the given; no columns if that is only strata."""
    if variables.z.continuous == 0:
        return np.empty((variables.n, 0), np.int64)
    points, periods = variables.z.compiled()
    index = Index(points, Space(math.inf, periods=np.array(periods)), variables.host)
    distances, rows = index.nearest(index.queries(points), min(_DONORS, variables.n))
    return np.where(distances < _core.STRATUM_GAP / 2, rows, np.arange(variables.n)[:, None])


def resampling_test(
    raw: list[list[RawColumn]],
    k: Any,
    serial: Any,
    n_resamples: Any,
    random_state: Seed,
    n_jobs: int | None,
) -> IndependenceTest:
    count, rng = as_count(n_resamples, "n_resamples"), noise_source(random_state)
    variables = Variables.of(raw, None, serial, True, rng, Host(n_jobs))
    n, is_series = variables.n, variables.window > 0
    if variables.x.is_empty or variables.y.is_empty:
        return IndependenceTest(0.0, 1.0, np.zeros(count), 1, is_series)
    rank = as_k(int(np.clip(n // 10, 1, _MOST_K)) if is_auto(k) else k, n, True)
    searched = rank if variables.continuous else 0
    sides, stratified, host = variables.compiled(), variables.is_stratified, variables.host
    statistic = float(_core.information_terms(*sides, None, searched, stratified, host)[0].mean())
    if is_series and (
        variables.z.is_empty or variables.x.strata is None or variables.y.strata is None
    ):
        if variables.x.strata is not None:  # Only numbers have had the given taken out.
            sides = (sides[1], sides[0], sides[2])
        null = _core.shifted_information(
            *sides, None, searched, stratified, rng.integers(0, n, count).tolist(), host
        )
    else:
        is_series, seed = False, int(rng.integers(2**62))
        null = _core.permuted_information(
            *sides,
            searched,
            stratified,
            variables.codes(variables.z),
            _donors(variables),
            count,
            seed,
            host,
        )
    pvalue = (1 + np.count_nonzero(null >= statistic - _ROUNDING)) / (1 + count)
    return IndependenceTest(statistic, float(pvalue), null, rank, is_series)


@pairs_rows
def independence_test(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    serial: bool | str = "auto",
    n_resamples: int = 999,
    random_state: Seed = 0,
    k: int | str = "auto",
    period: Any = None,
    n_jobs: int | None = None,
) -> IndependenceTest:
    """Test whether X and Y are independent, or independent given a third variable.

    The statistic is their mutual information. Its null distribution comes from permuting X; with
    ``given``, among rows that are near in it (Runge, 2018); and for two series, from shifting one
    in time. Copies of a row count once.

    Parameters
    ----------
    X, Y, given, serial, period, n_jobs
        As for `mutual_information`.
    n_resamples : int
        The least p-value is 1 / (n_resamples + 1).
    random_state : int, Generator or None
    k : int or "auto"
        ``"auto"`` is a tenth of the rows, up to 64.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import independence_test
    >>> x, noise = np.random.default_rng(1).normal(size=(2, 300))
    >>> independence_test(x, x**2 + noise).pvalue
    0.001
    """
    return resampling_test(
        read_variables(X, Y, given, period), k, serial, n_resamples, random_state, n_jobs
    )
