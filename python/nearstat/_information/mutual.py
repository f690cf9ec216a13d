"""Mutual information."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import polygamma

from nearstat import _core
from nearstat._inputs.arguments import as_k, is_auto
from nearstat._inputs.arrays import moderating_units, require_finite, require_rows
from nearstat._inputs.frames import read_columns
from nearstat._inputs.targets import encode
from nearstat._results import Estimate
from nearstat._samples.rounding import Cells, mere_duplicates, noise_source
from nearstat._search.index import sorting_order
from nearstat._search.runtime import Host
from nearstat._types import Floats, Integers, Seed

# A numeric column with no more values than this is treated like labels.
_FEW_VALUES = 12


def _read_columns(values: Any, name: str) -> list[tuple[Floats, bool]]:
    """Each column as numbers, and whether they are only the codes of labels."""
    columns = read_columns(values, name)
    if not columns or len(columns[0].values) == 0:
        raise ValueError(
            f"{name} is empty. Pass shape (n,) or (n, columns), with at least one of each."
        )
    read = []
    for column in columns:
        column.require_complete(name)
        if column.kind == "label" or column.categorical or column.values.dtype == bool:
            read.append((encode(column.values, name)[1].astype(np.float64), True))
        else:
            numbers = require_finite(column.offsets(), name)
            read.append((numbers / moderating_units(numbers), False))
    return read


class _Column(NamedTuple):
    """A column on a standard scale and with no ties, by maps that keep its information."""

    values: Floats | None  # None for a constant, which has no information.
    cells: Integers | None = None  # Each row's rounding cell, if there were repeats.
    step: float = 0.0

    @classmethod
    def of(cls, values: Floats, labelled: bool, rng: np.random.Generator, host: Host) -> "_Column":
        ordered = np.sort(values)
        if ordered[0] == ordered[-1]:
            return cls(None)
        cells = Cells.of(ordered)
        n = len(values)
        if cells is None and not labelled and _is_light_tailed(ordered):
            scaled = values - ordered[n // 2]
            scaled /= ordered[-1] - ordered[0]
            scaled /= math.sqrt(np.einsum("i,i", scaled, scaled) / n - scaled.mean() ** 2)
            return cls(scaled)

        # Spreading each value over its cell and then taking normal scores comes to ranking with
        # ties in random order. Scores drawn at random, unlike quantiles, leave no tied distances.
        codes = None if cells is None else cells.locate(values, host)
        order = sorting_order(values if codes is None else codes + rng.random(n) / 2, host)
        scores = np.empty(n)
        scores[order] = np.sort(rng.standard_normal(n))
        if cells is None or codes is None:
            return cls(scores)
        if labelled or len(cells.values) <= _FEW_VALUES:
            scores += codes  # Gaps keep neighbours within a class.
        return cls(scores, codes, 0.0 if labelled else cells.step)


def _is_light_tailed(ordered: Floats) -> bool:
    """Whether dividing by the standard deviation gives the bulk of the data a fair scale."""
    n = len(ordered)
    lower, median, upper = ordered[[n // 4, n // 2, 3 * n // 4]]
    return bool(max(ordered[-1] - median, median - ordered[0]) / 6 <= upper - lower)


def _default_k(n: int, columns: int) -> int:
    return max(min(8 if n >= 2000 and columns <= 3 else 4, n - 1), 1)


def mutual_information(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    given: ArrayLike | None = None,
    k: int | str = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Estimate:
    """Estimate the mutual information of X and Y, or that given a third variable, in nats.

    This is the first estimate of Kraskov, Stögbauer and Grassberger (2004), in the max-norm, and
    Frenzel and Pompe's (2007) with ``given``. It is not clipped at zero.

    Units do not matter. A column is divided by its standard deviation; or, if it has repeats or
    long tails, replaced with normal scores whose ties are in random order.

    Parameters
    ----------
    X, Y, given : array_like of shape (n,) or (n, columns)
        Columns may be continuous, rounded, counts, labels, or a mix such as a quantity that is
        often exactly zero.
    k : int or "auto"
        ``"auto"`` is 8 from 2,000 rows on with up to three columns in all, and else 4. A larger k
        has less noise and more bias.
    random_state : int, Generator or None
        For the normal scores.
    n_jobs : int, optional
        As for `KDTree`.

    Examples
    --------
    >>> import numpy as np
    >>> from nearstat import mutual_information
    >>> x = np.random.default_rng(1).normal(size=10_000)
    >>> round(mutual_information(x, np.where(x > 0, "up", "down")).value, 1)  # log 2
    0.7
    """
    host, rng = Host(n_jobs), noise_source(random_state)
    named = {"X": X, "Y": Y} if given is None else {"X": X, "Y": Y, "given": given}
    raw = {name: _read_columns(values, name) for name, values in named.items()}
    n = len(raw["X"][0][0])
    for name, columns in raw.items():
        require_rows(len(columns[0][0]), n, name)
    groups = [[_Column.of(*column, rng, host) for column in columns] for columns in raw.values()]
    steps = np.array([column.step for group in groups for column in group])

    varying = [column for group in groups for column in group if column.values is not None]
    cells = [column.cells for column in varying if column.cells is not None]
    duplicates = mere_duplicates(cells, host) if len(cells) == len(varying) else None
    kept, where = duplicates or (slice(None), slice(None))
    x, y, *z = ([c.values[kept] for c in group if c.values is not None] for group in groups)
    distinct = n if duplicates is None else len(duplicates[0])
    k = as_k(_default_k(distinct, len(varying)) if is_auto(k) else k, distinct, True)
    if not (x and y):
        return Estimate(0.0, 0.0, k, np.zeros(n), steps)

    terms = _frenzel_pompe_terms(x, y, z[0] if z else [], k, host)
    # A term is a row's own information plus noise of variance about ψ'(k). Neighbours share that
    # noise, so it counts for more in the mean; the factor comes from simulation.
    variance = terms.var(ddof=1)
    stderr = math.sqrt((variance + 0.6 * min(variance, polygamma(1, k))) / distinct)
    return Estimate(float(terms.mean()), stderr, k, terms[where], steps)


def _frenzel_pompe_terms(
    x: list[Floats], y: list[Floats], z: list[Floats], k: int, host: Host
) -> Floats:
    """ψ(k) + ψ(n_z + 1) − ψ(n_xz + 1) − ψ(n_yz + 1), counting inside each row's joint k-ball."""

    def variable(columns: list[Floats]) -> tuple[Floats, list[float]]:
        return np.column_stack([np.empty((len(x[0]), 0)), *columns]), [math.inf] * len(columns)

    return _core.information_terms(variable(x), variable(y), variable(z), None, k, False, host)[0]
