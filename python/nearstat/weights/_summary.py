"""What the consistency theorems ask of a weight vector."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nearstat._inputs.arguments import as_count, as_k
from nearstat._inputs.arrays import as_weight_vector
from nearstat._storage.record import StoredRecord


def lipschitz_k(n: int, d: int) -> int:
    """⌊n^(2/(d+2))⌋, the rate-optimal k for a Lipschitz regression function (Wei and Su).

    With it, E|r_n(x) − r(x)|^p = O(n^(−p/(d+2))) at almost every x, for each p ≥ 2 with E|Y|^p
    finite, in the Euclidean and max norms.
    """
    n, d = as_count(n, "n"), as_count(d, "d")
    k = round(math.pow(n, 2 / (d + 2)))
    # In whole numbers, since 1000^(2/3) comes out just under 100.
    return k if k ** (d + 2) <= n * n else k - 1


@dataclass(frozen=True)
class WeightSummary(StoredRecord):
    """The quantities in which the consistency theorems state their conditions.

    Attributes
    ----------
    k : int
        The last rank with any weight. Theorem 11.1 needs k → ∞ and k/n → 0.
    nonnegative, monotone : bool
        Theorems 10.2 and 19.1 are for vectors that are both.
    largest : float
        max |v_i|. It must tend to 0; faster than 1/log n for Theorem 12.1; and like 1/k for
        Theorem 11.1 and Wei and Su's condition I.
    sum_abs : float
        Σ|v_i|, which Theorem 12.1 needs bounded.
    sum_squares : float
        Σv_i², the factor on the noise variance (Theorem 14.2).
    tail_mass : float
        Σ|v_i| over the ranks past ``tail_from``, which must tend to 0.
    tail_largest : float
        max |v_i| over those ranks. Wei and Su's L_p rate needs it of order n^(−p/(d+2) − 1).
    tail_from : int
    bias_moment : float
        Σ v_i (i/k)^(2/d), the factor on the bias (Theorem 14.1).
    """

    k: int
    nonnegative: bool
    monotone: bool
    largest: float
    sum_abs: float
    sum_squares: float
    tail_mass: float
    tail_largest: float
    tail_from: int
    bias_moment: float


def describe(v: ArrayLike, n: int, d: int, *, tail_from: int | None = None) -> WeightSummary:
    """Summarise a weight vector for a sample of n points in dimension d.

    The tail starts after the rank ``tail_from``, by default Wei and Su's ⌊n^(2/(d+2))⌋.
    """
    weights = as_weight_vector(v, "v")
    as_k(len(weights), as_count(n, "n"), False, "len(v)")
    k = int(np.flatnonzero(weights)[-1]) + 1
    cut = lipschitz_k(n, d) if tail_from is None else as_count(tail_from, "tail_from")
    sizes = np.abs(weights)
    padded = weights if len(weights) == n else np.append(weights, 0.0)
    return WeightSummary(
        k=k,
        nonnegative=bool((weights >= 0).all()),
        monotone=bool((np.diff(padded) <= 1e-15 * sizes.max()).all()),
        largest=float(sizes.max()),
        sum_abs=float(sizes.sum()),
        sum_squares=float(weights @ weights),
        tail_mass=float(sizes[cut:].sum()),
        tail_largest=float(sizes[cut:].max(initial=0)),
        tail_from=cut,
        bias_moment=float(weights[:k] @ (np.arange(1, k + 1) / k) ** (2 / as_count(d, "d"))),
    )
