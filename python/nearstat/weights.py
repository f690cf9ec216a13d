"""Weight vectors over the ranks 1, ..., k.

Each function returns a float64 vector that sums to one. Section numbers refer to Biau and Devroye,
*Lectures on the Nearest Neighbor Method* (2015).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nearstat._moments import least_norm_weights
from nearstat._storage import Stored
from nearstat._types import Floats, KernelLike
from nearstat._validation import as_choice, as_count, as_k, as_weight_vector

__all__ = [
    "WeightSummary",
    "debiased",
    "describe",
    "discretize",
    "from_kernel",
    "optimal",
    "quadratic",
    "triangular",
    "uniform",
]

_KERNELS: dict[str, Callable[[float], float]] = {
    "epanechnikov": lambda u: 1 - u**2,
    "tricube": lambda u: (1 - u**3) ** 3,
}


def _ranks(k: int) -> Floats:
    return np.arange(1.0, as_count(k, "k") + 1)


def _normalised(shape: Floats) -> Floats:
    weights: Floats = shape / shape.sum()
    return weights


def uniform(k: int) -> Floats:
    """1/k at every rank."""
    return _normalised(np.ones_like(_ranks(k)))


def triangular(k: int) -> Floats:
    """Proportional to k − i + 1 (§11.1)."""
    return _normalised(_ranks(k)[::-1])


def quadratic(k: int) -> Floats:
    """Proportional to k² − (i − 1)² (§11.1)."""
    before = _ranks(k) - 1
    return _normalised((k - before) * (k + before))


def optimal(k: int, d: int) -> Floats:
    """The non-negative shape of least asymptotic error in dimension d (§14.5; Samworth, 2012).

    v_i = (1/k) [1 + d/2 − d (i^(1+2/d) − (i−1)^(1+2/d)) / (2 k^(2/d))].
    """
    i = _ranks(k)
    exponent = 2 / as_count(d, "d")
    # The difference of powers, in a form that does not cancel at large i.
    shrink = np.append(1.0, -np.expm1((1 + exponent) * np.log1p(-1 / i[1:])))
    return _normalised(1 + d / 2 * (1 - (i / k) ** exponent * i * shrink))


def debiased(k: int, d: int, order: int = 1) -> Floats:
    """The vector of least Σv² with Σ v_i i^(2l/d) = 0 for l = 1, ..., order (equation 14.5).

    It cancels the leading terms of the bias. Some entries are negative.
    """
    i = _ranks(k)
    if k <= as_count(order, "order", least=0):
        raise ValueError(f"Debiasing to order {order} takes k >= {order + 1}, not k={k}.")
    exponents = 2 * np.arange(1, order + 1) / as_count(d, "d")
    return least_norm_weights((i / k) ** exponents[:, None])


def from_kernel(kernel: KernelLike, k: int) -> Floats:
    """The integral of a kernel over each [(i − 1)/k, i/k], normalised (§16.1).

    Parameters
    ----------
    kernel : {"epanechnikov", "tricube"} or callable
        A function on [0, 1], of one number or of an array.
    k : int
    """
    from scipy.integrate import quad

    function = kernel if callable(kernel) else _KERNELS[as_choice(kernel, "kernel", _KERNELS)]

    def height(u: float) -> float:
        return float(np.asarray(function(np.float64(u))))  # type: ignore[arg-type]

    masses = np.array(
        [quad(height, (i - 1) / k, i / k, epsabs=0, epsrel=1e-11)[0] for i in _ranks(k)]
    )
    if not 0 < masses.sum() < np.inf:
        raise ValueError(f"kernel must have a positive integral on [0, 1], not {masses.sum()}.")
    return _normalised(masses)


def discretize(v: ArrayLike, denominator: int) -> Floats:
    """The multiples of 1/denominator that sum to one and lie nearest to v (§16.1).

    Equal remainders favour the nearer rank, so a vector that does not increase stays so.
    """
    scaled = as_weight_vector(v, "v") * as_count(denominator, "denominator")
    whole = np.floor(scaled)
    short = round(denominator - whole.sum())
    whole[np.argsort(whole - scaled, kind="stable")[:short]] += 1
    return _normalised(whole)


@dataclass(frozen=True)
class WeightSummary(Stored):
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
    from nearstat.theory import lipschitz_k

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
        bias_moment=float(weights[:k] @ (_ranks(k) / k) ** (2 / as_count(d, "d"))),
    )
