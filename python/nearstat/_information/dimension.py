"""The intrinsic dimension."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearstat import _core
from nearstat._inference.extrapolation import COARSER, extrapolated
from nearstat._inference.terms import Terms
from nearstat._inference.variance import error_of_mean, mean_of
from nearstat._information.sample import PLAIN_K, Sample, is_plain
from nearstat._inputs.arguments import as_count, is_auto
from nearstat._inputs.calls import public_call
from nearstat._methods.levina_bickel import inverse_dimensions
from nearstat._results import Estimate
from nearstat._rows.copies import Repeats
from nearstat._rows.rows import Statements
from nearstat._rows.simulated import SHARED_IN_DIMENSION
from nearstat._rows.sizes import FEW_ROWS
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.subsets import fixed_rows
from nearstat._types import MetricLike, PeriodLike, Seed

# As Levina and Bickel advise. Fewer neighbours are noisy, and more see the edges.
_DEFAULT_K = 10


def _finely_rounded(sample: Sample, k: int) -> NDArray[np.bool_]:
    """Which columns have steps that fit within a neighbourhood.

    The others, such as indicators, keep rows apart, and spreading them would add a dimension.
    """
    repeats = Repeats.of(table := sample.rows.table)
    distinct = table if repeats is None else table[repeats.first]
    if not sample.steps.any() or len(distinct) <= k or sample.space.kind != "norm":
        return np.ones(len(sample.steps), bool)
    index = Index(distinct * sample.units, sample.space, sample.rows.host)
    reach = np.median(_core.kth_distances(index.own_rows(fixed_rows(FEW_ROWS, index.n)), [k]))
    scales = 1 if sample.space.scales is None else sample.space.scales
    return np.asarray(sample.steps * scales <= reach)


@public_call
def intrinsic_dimension(
    X: ArrayLike,
    k: int | str = "auto",
    *,
    method: str = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    window: int | None = None,
    copies: str = "auto",
    serial: bool | str = "auto",
    resolution: ArrayLike | Mapping[Any, float] | str = "auto",
    random_state: Seed = 0,
    metric: MetricLike = "minkowski",
    p: float | None = 2,
    period: PeriodLike = None,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate the dimension of the set that the rows lie near, at the scale of the k-th neighbour.

    It is one over the mean of log(R_k / R_j), over the rows and the ranks j < k (Levina and Bickel,
    2004). ``pointwise`` has each row's own estimate. Edges make it too low, the more so the higher
    it is.

    Parameters
    ----------
    X : array_like of shape (n, d) or (n,)
    k : int or "auto"
        At least 3. ``"auto"`` is 10, or 4 with ``method="plain"``.
    method, sample_weight, groups, window, copies, serial, resolution, random_state
        As for `entropy`.
    metric, p, period, n_jobs
        As for `KDTree`.

    See Also
    --------
    entropy : Needs a dimension as high as the number of columns.

    References
    ----------
    Levina and Bickel (2004). Maximum likelihood estimation of intrinsic dimension. Advances in
    Neural Information Processing Systems 17.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import intrinsic_dimension
    >>> X = np.random.default_rng(1).normal(size=(5000, 3))
    >>> round(intrinsic_dimension(X / np.linalg.norm(X, axis=1, keepdims=True)), 1)
    2.0
    """
    plain, stated = is_plain(method), Statements(sample_weight, groups, window, copies, serial)
    sample = Sample.of(
        X, stated, (metric, p, period), resolution, random_state, Host(n_jobs), plain=plain
    )
    rows, wanted = sample.rows, PLAIN_K if plain else _DEFAULT_K
    wanted = max(min(wanted, rows.most_k), 3) if is_auto(k) else as_count(k, "k", 3)
    points = sample.spread(_finely_rounded(sample, wanted)) * (sample.units / sample.units.max())
    index = Index(points, sample.space, rows.host, left_out=rows.left_out)
    rank = index.check_k(wanted, True)
    terms, coarser = (
        inverse_dimensions(index, j) for j in (rank, min(COARSER * rank, index.most_k))
    )
    value = 1 / float(mean_of(terms, rows))
    variance = SHARED_IN_DIMENSION * (error_of_mean(terms, rows) * value**2) ** 2
    bias = extrapolated(value - 1 / float(mean_of(coarser, rows)), min(1 / value, 1)).bias
    note = f"The estimate is that of Levina and Bickel (2004) at k = {rank} (k= overrides this)."
    found = Terms({"neighbours": value}, rank, [note], variance, bias).estimate(
        rows, sample.steps, (0, np.inf)
    )
    with np.errstate(divide="ignore"):
        return replace(found, pointwise=rows.by_row_given((rank - 2) / (rank - 1) / terms))
