"""The named weight vectors."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from nearstat._inputs.arguments import as_choice, as_count
from nearstat._inputs.arrays import as_weight_vector
from nearstat._types import Floats, KernelLike
from nearstat.weights._moments import least_norm_weights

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
