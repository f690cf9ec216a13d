"""A test of independence by the mutual information."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._inference.variance import mean_of
from nearstat._information.arguments import RawColumn, read_variables
from nearstat._information.corrected import kraskov_for
from nearstat._information.nulls import null_for
from nearstat._information.sample import PLAIN_K
from nearstat._information.variables import Variables, treatment_for
from nearstat._inputs.arguments import as_count, is_auto
from nearstat._inputs.calls import public_call
from nearstat._maps.whitening import THINNEST, decorrelated
from nearstat._methods.kraskov import KRASKOV
from nearstat._results import IndependenceTest
from nearstat._rows.rows import Statements
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import Floats, Seed

# A test needs little noise more than little bias, so k is a tenth of the rows, up to this.
_MOST_K = 64
# Of a local plane's slopes: just enough to keep one through a few rows stable.
_RIDGE = 0.02


def _without_local_means(variables: Variables) -> Variables:
    """Less what planes through the nearest rows in the given explain, where they explain any.

    A common cause that the smooth fit has missed would otherwise pass for dependence.
    """
    rows, z = variables.rows, variables.z
    if z.plain.shape[1] == 0 or rows.most_k < _MOST_K:
        return variables
    index = Index(np.ascontiguousarray(z.plain), Space(), rows.host, left_out=rows.left_out)
    ks = [_MOST_K // 8, _MOST_K // 4, _MOST_K // 2, _MOST_K]

    def residuals(table: Floats) -> Floats:
        if table.size == 0:
            return table
        responses = _core.Responses(index.tree, np.ascontiguousarray(table), None, rows.host)
        fits = _core.local_estimates(index.own_rows(None), responses, ks, [_RIDGE], False)[:, :, 0]
        rests = table[:, None] - np.hstack([0 * table[:, None], fits])
        # A fit's bias is shared by X and Y, and its noise is not. So the next smaller k is better.
        best = int(np.var(rests, axis=0).sum(axis=1).argmin())
        return decorrelated(rests[:, best - (best > 1)])

    return variables.with_plain(residuals(variables.x.plain), residuals(variables.y.plain))


def resampling_test(
    raw: list[list[RawColumn]],
    k: Any,
    method: Any,
    stated: Statements,
    n_resamples: Any,
    random_state: Seed,
    n_jobs: int | None,
) -> IndependenceTest:
    count, plain = (
        as_count(n_resamples, "n_resamples"),
        treatment_for(method, k, ("auto", "plain")) == "plain",
    )
    stated = stated.literally() if plain else stated
    # The resamples have the statistic's own bias, so a series needs no window unless one is given.
    variables = Variables.of(
        raw,
        stated._replace(serial=False),
        "plain" if plain else "adapted",
        random_state,
        Host(n_jobs),
    )
    rows = variables.rows
    if variables.x.is_empty or variables.y.is_empty:
        return IndependenceTest(0.0, 1.0, np.zeros(count), 1, False, tuple(rows.notes))
    wanted = PLAIN_K if plain else int(np.clip(rows.n // 10, 1, min(_MOST_K, max(rows.most_k, 1))))
    estimator = kraskov_for(variables, wanted if is_auto(k) else k, plain)
    null = null_for(variables if plain else _without_local_means(variables), stated)
    statistic = float(mean_of(estimator.terms(null.sides, rows), rows))
    resamples = null.sample(estimator, rows, count)
    # Resamples that equal the statistic in exact arithmetic must count against it.
    pvalue = (1 + np.count_nonzero(resamples >= statistic - THINNEST)) / (1 + count)
    notes = (
        *rows.notes,
        f"The statistic is the information of {KRASKOV} at k = {estimator.k} (k= overrides this).",
        f"{null.note} for each resample (serial=, window= or groups= overrides this).",
    )
    return IndependenceTest(statistic, float(pvalue), resamples, estimator.k, null.serial, notes)


@public_call
def independence_test(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    n_resamples: int = 999,
    random_state: Seed = 0,
    k: int | str = "auto",
    period: Any = None,
    n_jobs: int | None = None,
) -> IndependenceTest:
    """Test whether X and Y are independent, or independent given a third variable.

    The statistic is their mutual information. Its null distribution comes from permuting X; with
    ``given``, among rows that are near in it (Runge, 2018); with ``groups``, as whole groups.
    If both X and Y have memory of their own, one of them is simulated with that memory instead.

    Parameters
    ----------
    X, Y, given, sample_weight, groups, window, copies, serial, period, n_jobs
        As for `mutual_information`.
    method : {"auto", "plain"}
        ``"plain"`` takes the published estimate on the columns as they are, and looks for no
        memory.
    n_resamples : int
        The least p-value is 1 / (n_resamples + 1).
    random_state : int, Generator or None
    k : int or "auto"
        ``"auto"`` is a tenth of the rows, up to 64.

    See Also
    --------
    mutual_information : How strong the dependence is.
    two_sample_test : Whether two samples have one law.

    References
    ----------
    Runge (2018). Conditional independence testing based on a nearest-neighbor estimator of
    conditional mutual information. AISTATS.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import independence_test
    >>> x, noise = np.random.default_rng(1).normal(size=(2, 300))
    >>> independence_test(x, x**2 + noise).pvalue
    0.001
    """
    stated = Statements(sample_weight, groups, window, copies, serial)
    return resampling_test(
        read_variables(X, Y, given, period), k, method, stated, n_resamples, random_state, n_jobs
    )
