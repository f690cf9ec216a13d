"""Whether two samples come from one law."""

import math
import warnings
from typing import Any

import numpy as np
from scipy.stats import chi2_contingency, ks_2samp

from nearstat import _core
from nearstat._inputs.arguments import as_count, as_k, is_auto
from nearstat._inputs.arrays import numbers_in
from nearstat._inputs.calls import keeps_threads
from nearstat._inputs.columns import Column
from nearstat._inputs.labels import distinct, positions_in
from nearstat._inputs.names import describe_column
from nearstat._inputs.spellings import as_written
from nearstat._inputs.tables import read_table
from nearstat._jobs.coordinates import coordinates, curves_for
from nearstat._results import TwoSampleTest
from nearstat._rows.copies import Repeats, find_copies
from nearstat._rows.sizes import ROWS_PER_PARAMETER
from nearstat._search.index import Index
from nearstat._search.runtime import Host
from nearstat._search.space import Space
from nearstat._tables.encoding import Encoder, Features
from nearstat._types import Floats, MetricLike, PeriodLike

# More neighbours add little power, and the time of each permutation grows with them.
_MOST_NEIGHBOURS = 15
# Equal rows are moved apart by this share of a spread, so that each has neighbours of its own.
_JITTER = 1e-7


def read_samples(X: Any, Y: Any) -> tuple[list[Column], list[Any] | None, int]:
    """The columns of X above those of Y, their names, and the number of rows of X."""
    first, names = read_table(X, None, "X", allow_line=True)
    second, _ = read_table(Y, names, "Y", allow_line=True)
    if len(first) != len(second):
        raise ValueError(f"Y has {len(second)} columns, but X has {len(first)}.")
    return list(map(_pooled, first, second)), names, len(first[0].values)


def _pooled(upper: Column, lower: Column) -> Column:
    parts = [upper, lower]
    if upper.contents != lower.contents:
        parts = [as_written(part)[0] for part in parts]
    kinds = {part.contents for part in parts if not part.missing.all()}
    if len(kinds) > 1 and not ("labels" in kinds and _share_a_value(*parts)):
        raise ValueError(
            f"X{upper.place} holds {parts[0].contents}, but Y's holds {parts[1].contents}. "
            "Convert one."
        )
    codes = {part.values.dtype.kind for part in parts}
    values = np.concatenate(
        [part.values for part in parts],
        dtype=None if len(codes) == 1 or codes <= set("biuf") else object,
    )
    missing = np.concatenate([part.missing for part in parts])
    return Column.of(values, "X", upper.place, missing)._replace(
        categorical=upper.categorical or lower.categorical
    )


def _share_a_value(first: Column, second: Column) -> bool:
    """Labels such as "1" and "x" are read as numbers in a sample that has no "x"."""
    found = positions_in(distinct(first.values[~first.missing])[0], second.values[~second.missing])
    return bool((found >= 0).any())


def _chi_square(codes: Any, is_second: Any) -> float:
    """Of equal shares. Labels too rare for the approximation are pooled."""
    counts = np.bincount(codes)
    least = ROWS_PER_PARAMETER / 2 / min(is_second.mean(), 1 - is_second.mean())
    codes = np.unique(np.where(counts[codes] >= least, codes, -1), return_inverse=True)[1]
    table = [
        np.bincount(codes[side], minlength=codes.max() + 1) for side in (is_second, ~is_second)
    ]
    kept = np.array(table)[:, np.sum(table, axis=0) >= least]
    return (
        float(chi2_contingency(kept).pvalue)
        if kept.shape[1] > 1 and kept.sum(axis=1).all()
        else 1.0
    )


def _column_pvalues(encoder: Encoder, features: Features, is_second: Any) -> Floats:
    """Each column on its own, with Holm's (1979) allowance for their number."""
    tests: list[list[float]] = [[] for _ in encoder.coders]
    for role, owner, values in zip(encoder.roles, encoder.owners, features.values.T, strict=False):
        gaps = np.isnan(values)
        if role == "level" or gaps.any():
            codes = values + 1 if role == "level" else gaps
            tests[owner].append(_chi_square(codes.astype(np.int64), is_second))
        samples = [values[side & ~gaps] for side in (is_second, ~is_second)]
        if role != "level" and all(map(len, samples)):
            with warnings.catch_warnings():  # SciPy's fallback is as good.
                warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
                tests[owner].append(float(ks_2samp(*samples).pvalue))
    plain = np.array([len(own) * min(own) if own else 1.0 for own in tests])
    order = np.argsort(plain)
    plain[order] = np.maximum.accumulate(plain[order] * np.arange(len(plain), 0, -1))
    return plain.clip(max=1)


@keeps_threads
def two_sample_test(
    X: Any,
    Y: Any,
    *,
    n_resamples: int = 999,
    k: int | str = "auto",
    copies: str = "auto",
    metric: MetricLike | None = None,
    p: float | None = 2,
    period: PeriodLike = None,
    random_state: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> TwoSampleTest:
    """Test whether two samples come from one law, and find where they differ.

    The statistic is the share of the rows' k nearest neighbours, among both samples together, that
    are from their own sample. Its null distribution comes from dealing the rows out anew, so the
    level is exact for independent rows.

    Parameters
    ----------
    X, Y : arrays or raw tables with the same columns
    n_resamples : int
    k : int or "auto"
        ``"auto"`` is the square root of the number of rows, up to 15.
    copies : {"auto", "merge", "keep"}
        Whether rows that repeat within a sample count once.
    metric, p, period
        As for `KDTree`, for tables of numbers, which are then used as they are. By default the
        columns are read as by `TableRegressor`, and given equal spreads.
    random_state : int, Generator or None
    n_jobs : int, optional

    See Also
    --------
    kl_divergence : How much they differ.
    nearstat.plot.differences : A picture of where.

    References
    ----------
    Schilling (1986). Multivariate two-sample tests based on nearest neighbors. Journal of the
    American Statistical Association 81.

    Henze (1988). A multivariate two-sample test based on the number of nearest neighbor type
    coincidences. Annals of Statistics 16.

    Examples
    --------
    >>> from nearstat import two_sample_test
    >>> before = {"age": range(20, 80), "plan": ["basic", "full"] * 30}
    >>> after = {"age": range(20, 80), "plan": ["basic"] * 60}
    >>> test = two_sample_test(before, after)
    >>> test.pvalue, test.columns
    (0.001, ['plan'])
    """
    count, host, rng = (
        as_count(n_resamples, "n_resamples"),
        Host(n_jobs),
        np.random.default_rng(random_state),
    )
    columns, names, size = read_samples(X, Y)
    encoder, features = Encoder.fit(columns)
    is_second = np.arange(len(features.values)) >= size
    repeats, notes = find_copies(encoder.as_recorded(columns, features), copies, host)
    if repeats is not None:
        repeats = Repeats.of(np.column_stack([repeats.kinds, is_second]))
    # Ties go by row, so the rows' order must say nothing about their sample.
    rows = rng.permutation(len(is_second) if repeats is None else repeats.first)
    if metric is None and period is None:
        points = coordinates(curves_for(encoder, features), features.take(rows), host)
        if Repeats.of(points) is not None:
            points += rng.normal(0, _JITTER, points.shape)
        space = Space.parse("minkowski", p, None, points.shape[1])
    else:
        points = numbers_in(columns, "X or Y")[rows]
        space = Space.parse(
            "minkowski" if metric is None else metric, p, period, len(columns), names, True
        )
    k = as_k(min(math.isqrt(len(rows)), _MOST_NEIGHBOURS) if is_auto(k) else k, len(rows), True)
    own = is_second[rows]
    statistics, shares = _core.two_sample_statistics(
        Index(points, space, host).own_rows(None), k, own, int(rng.integers(2**62)), count
    )
    pointwise = np.empty(len(is_second))
    pointwise[rows] = shares - (own.sum() - own) / (len(own) - 1)
    named = list(range(len(columns))) if names is None else names
    dropped = [
        f"{describe_column(j, names, 'Column')} {encoder.describe(j)}."
        for j, coder in enumerate(encoder.coders)
        if coder["kind"] == "none"
    ]
    return TwoSampleTest(
        statistic=float(statistics[0]),
        pvalue=float(np.mean(statistics >= statistics[0])),
        null_distribution=statistics[1:],
        pointwise=pointwise if repeats is None else pointwise[repeats.first][repeats.kinds],
        column_pvalues=dict(
            zip(named, _column_pvalues(encoder, features.take(rows), own).tolist(), strict=True)
        ),
        k=k,
        notes=(
            f"Samples of {size:,} and {len(is_second) - size:,} rows were compared.",
            *notes,
            *dropped,
        ),
    )
