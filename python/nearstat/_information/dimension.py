"""The intrinsic dimension."""

import numpy as np
from numpy.typing import ArrayLike

from nearstat import _core
from nearstat._information.sample import mean_and_error
from nearstat._inputs.arguments import as_count, is_auto
from nearstat._inputs.arrays import as_points, require_finite
from nearstat._inputs.frames import column_names
from nearstat._results import Estimate
from nearstat._samples.rounding import Spread, as_steps, noise_source
from nearstat._samples.serial import series_window
from nearstat._search.index import Index
from nearstat._search.left_out import LeftOut
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._types import MetricLike, PeriodLike, Seed

_DEFAULT_K = 10
# The bias is judged by the change from k to this many times k.
_COARSER = 4
# By simulation, neighbours' shared distances make the mean of the terms this much noisier.
_SHARED_NOISE = 1.25


def intrinsic_dimension(
    X: ArrayLike,
    k: int | str = "auto",
    *,
    serial: bool | str = "auto",
    resolution: ArrayLike | str = "auto",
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
        At least 3. ``"auto"`` is 10.
    serial, resolution, random_state, metric, p, period, n_jobs
        As for `entropy`.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import intrinsic_dimension
    >>> X = np.random.default_rng(1).normal(size=(5000, 3))
    >>> round(intrinsic_dimension(X / np.linalg.norm(X, axis=1, keepdims=True)), 1)
    2.0
    """
    points, host = require_finite(as_points(X, "X"), "X"), Host(n_jobs)
    if 0 in points.shape:
        raise ValueError(f"X has shape {points.shape}, but needs at least one row and column.")
    space = Space.parse(metric, p, period, points.shape[1], column_names(X))
    space.map(points, "X", host)  # It refuses what is not in the space.
    spread = Spread.of(
        points,
        None,
        as_steps(resolution, points.shape[1], column_names(X)),
        noise_source(random_state),
        host,
    )
    window = series_window(spread.recorded, serial)
    index = Index(space.kept_inside(spread.points), space, host, left_out=LeftOut(None, window))
    rank = index.check_k(
        max(min(_DEFAULT_K, index.most_k), 3) if is_auto(k) else as_count(k, "k", 3), True
    )
    power = 2 if space.kind == "cosine" else 1  # That distance is a square.
    terms, coarser = (
        _core.dimension_terms(index.own_rows(None), j) / power
        for j in (rank, min(_COARSER * rank, index.most_k))
    )
    if not np.isfinite(terms).all() or not terms.any():
        raise ValueError(
            "X has rows at distance zero, or all at one distance. Use resolution='auto', or state "
            "the rounding step."
        )
    mean, error = mean_and_error(terms, None, window)
    bias = abs(1 / coarser.mean() - 1 / mean) / (_COARSER ** min(mean, 1) - 1) / 2
    with np.errstate(divide="ignore"):
        own = (rank - 2) / (rank - 1) / terms
    return Estimate(
        1 / mean,
        _SHARED_NOISE * error / mean**2,
        rank,
        spread.by_row(own),
        spread.steps,
        float(bias),
        window > 0,
    )
