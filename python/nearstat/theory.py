"""The theorems, as functions.

Numbers of sections and theorems refer to Biau and Devroye, *Lectures on the Nearest Neighbor
Method* (2015). Unless stated, the rows are independent and identically distributed in R^d, and the
norm is Euclidean. Local results describe one point x, through these arguments:

- ``density``: f(x), which must be positive;
- ``laplacian``: the trace of the Hessian at x, of f for a density and of r for a regression;
- ``drift``: r'(x) · f'(x) / f(x), which is zero where the density is flat;
- ``noise``: the variance of Y given X = x.
"""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from nearstat._inputs.arguments import as_count, as_k, as_positive
from nearstat._inputs.arrays import as_floats, as_weight_vector
from nearstat._search.space import Space
from nearstat._search.volumes import log_unit_ball_volume
from nearstat._types import Floats
from nearstat.weights._summary import lipschitz_k

__all__ = [
    "ball_mass_law",
    "best_density_k",
    "best_noiseless_k",
    "best_regression_k",
    "cone_count_bound",
    "density_bias",
    "density_mse",
    "distance_bound",
    "distance_limit",
    "exponential_bound",
    "l2_bound",
    "limit_error",
    "limit_error_bounds",
    "lipschitz_k",
    "noiseless_mse",
    "oracle_bound",
    "regression_bias",
    "regression_rate",
    "regression_variance",
    "relative_oracle_bound",
    "unit_ball_volume",
]


def _within(value: Any, name: str, low: float = 0, high: float = math.inf) -> float:
    if not isinstance(value, Real) or not (math.isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a finite number in [{low:g}, {high:g}], not {value!r}.")
    return float(value)


def _finite(value: Any, name: str) -> float:
    return _within(value, name, -math.inf)


def _share(k: int, n: int) -> float:
    return as_k(k, as_count(n, "n"), False) / n


def _squared_radius(mass: float, d: int, density: float = 1.0) -> float:
    """Of the ball that holds this mass where the density is constant."""
    log_volume = log_unit_ball_volume(as_count(d, "d"), 2)
    ratio = mass / as_positive(density, "density")
    return math.exp(2 / d * (math.log(ratio) - log_volume))


def _rank_moment(v: Floats, n: int, exponent: float) -> float:
    """Σ v_i (i/n)^exponent."""
    as_k(len(v), as_count(n, "n"), False, "len(v)")
    return float(v @ (np.arange(1, len(v) + 1) / n) ** exponent)


def _balance(variance: float, squared_bias: float, n: int, power: float, d: int) -> int:
    """The k, rounded up, that minimises variance k^-power + squared_bias (k/n)^(4/d)."""
    if variance == 0:
        return 1
    if squared_bias == 0:
        return as_count(n, "n")
    log_k = math.log(power * d / 4 * variance / squared_bias) + 4 / d * math.log(as_count(n, "n"))
    return min(math.ceil(math.exp(min(log_k / (power + 4 / d), math.log(n) + 1))), n)


def unit_ball_volume(d: int, p: float = 2) -> float:
    """The volume (2 Γ(1 + 1/p))^d / Γ(1 + d/p) of the unit ball of the p-norm, for p ≥ 1."""
    exponent = Space.parse("minkowski", p, None, d).p
    with np.errstate(over="ignore"):
        return float(np.exp(log_unit_ball_volume(as_count(d, "d"), exponent)))


def ball_mass_law(k: int, n: int) -> Any:
    """The law of the probability of the ball that reaches the k-th of n neighbours (§1.2).

    It is Beta(k, n + 1 − k), for every law with a density, every norm and every centre.

    Returns
    -------
    A frozen ``scipy.stats`` distribution.
    """
    from scipy.stats import beta

    _share(k, n)
    return beta(k, n + 1 - k)


def _distance_constant(d: int) -> float:
    """c'_d of Theorem 2.4."""
    if as_count(d, "d") == 1:
        return 8.0
    return 8 * (1 + math.sqrt(d)) ** 2 * _squared_radius(2, d)


def distance_bound(n: int, d: int, k: int = 1) -> float:
    """An upper bound on E‖X_(k) − X‖², for every law on [0, 1]^d (Theorems 2.1 and 2.4).

    X is a new point, and X_(k) its k-th nearest among n. The bound is of order (k/n)^(2/d), but
    only k/n on a line.
    """
    share = _share(k, n)
    if k > 1:
        return _distance_constant(d) * math.pow(share, 2 / max(d, 2))
    if as_count(d, "d") == 1:
        return 2 / (n + 1)
    return 4 * (1 + math.sqrt(d)) ** 2 * _squared_radius(1 / (n + 1), d)


def distance_limit(d: int, integral: float = 1.0) -> float:
    """The limit of n^(2/d) E‖X_(1) − X‖², for a density f on [0, 1]^d with d > 2 (Theorem 2.3).

    ``integral`` is that of f^(1 − 2/d), which is 1 for the uniform law.
    """
    as_count(d, "d", least=3)
    return math.gamma(1 + 2 / d) * _squared_radius(1, d) * as_positive(integral, "integral")


def density_bias(k: int, n: int, d: int, density: float, laplacian: float) -> float:
    """The leading bias of f_k(x): the laplacian times R² / (2(d + 2)), with R the k-ball's radius.

    It holds for f twice continuously differentiable near x, as k → ∞ and k/n → 0 (§6.4).
    """
    radius = _squared_radius(_share(k, n), d, density)
    return _finite(laplacian, "laplacian") * radius / (2 * (d + 2))


def density_mse(k: int, n: int, d: int, density: float, laplacian: float) -> float:
    """f(x)²/k plus the square of `density_bias`, under its assumptions (Remark 6.4)."""
    return density_bias(k, n, d, density, laplacian) ** 2 + density**2 / k


def best_density_k(n: int, d: int, density: float, laplacian: float) -> int:
    """The k that minimises `density_mse`, rounded up and at most n (Remark 6.4).

    It is (d f^(2+4/d) / (4c²))^(d/(d+4)) n^(4/(d+4)), with c = laplacian / (2(d + 2) V^(2/d)). The
    book prints the bracket without its exponent.
    """
    return _balance(1, (density_bias(n, n, d, density, laplacian) / density) ** 2, n, 1, d)


def _bias_constant(d: int, density: float, laplacian: float, drift: float) -> float:
    """β of Theorem 14.1."""
    curvature = _finite(laplacian, "laplacian") + 2 * _finite(drift, "drift")
    return curvature * _squared_radius(1, d, density) / (2 * d)


def regression_bias(
    v: ArrayLike, n: int, d: int, density: float, laplacian: float, drift: float = 0.0
) -> float:
    """The leading bias β Σ v_i (i/n)^(2/d) of the estimate with weights v (Theorem 14.1).

    It holds for f and r twice continuously differentiable near x, with k → ∞, k/n → 0 and
    |v_i| = O(1/k).
    """
    constant = _bias_constant(d, density, laplacian, drift)
    return constant * _rank_moment(as_weight_vector(v, "v"), n, 2 / d)


def regression_variance(v: ArrayLike, noise: float) -> float:
    """The variance noise · Σv² of the estimate's normal limit (Theorem 14.2).

    It holds for a conditional variance that is continuous near x and bounded third moments, with
    weights as in `regression_bias`.
    """
    weights = as_weight_vector(v, "v")
    return _within(noise, "noise") * float(weights @ weights)


def best_regression_k(
    n: int,
    d: int,
    noise: float,
    density: float,
    laplacian: float,
    drift: float = 0.0,
    *,
    weights: str | Callable[[int, int], ArrayLike] = "uniform",
) -> int:
    """The k that minimises `regression_bias` squared plus `regression_variance` (§14.5).

    ``weights`` is a non-negative shape, by name or as a function of (k, d).
    """
    from nearstat.weights._rules import rank_weights

    resolution = 10_000
    shape = rank_weights(weights, resolution, as_count(d, "d"))
    if (shape < 0).any():
        raise ValueError("With negative weights the best k depends on higher derivatives.")
    bias = regression_bias(shape, len(shape), d, density, laplacian, drift)
    return _balance(len(shape) * regression_variance(shape, noise), bias**2, n, 1, d)


def regression_rate(d: int, noisy: bool = True) -> float:
    """The exponent a for which the error at a point is of order n^a, at the best k (Table 15.1)."""
    if noisy:
        return -2 / (as_count(d, "d") + 4)
    return -1.0 if as_count(d, "d") == 1 else -2 / (d + 2)


def l2_bound(v: ArrayLike, n: int, d: int, lipschitz: float, noise: float) -> float:
    """An upper bound on E|r_n(X) − r(X)|² for probability weights v (Theorem 14.5).

    It holds at every n, for X in [0, 1]^d, r with the Lipschitz constant ``lipschitz``, and a
    conditional variance of at most ``noise``.
    """
    weights = as_weight_vector(v, "v")
    if (weights < 0).any():
        raise ValueError("The bound holds for weights that are not negative.")
    spread = _distance_constant(d) * _rank_moment(weights, n, 2 / max(d, 2))
    return regression_variance(weights, noise) + _within(lipschitz, "lipschitz") ** 2 * spread


def _noiseless_terms(
    d: int, density: float, gradient: float, laplacian: float, drift: float
) -> tuple[float, float]:
    """ζ² and ξ² of Theorem 15.3."""
    bias = _bias_constant(d, density, laplacian, drift) * d / (d + 2)
    return _within(gradient, "gradient") ** 2 * _squared_radius(1, d, density) / (d + 2), bias**2


def noiseless_mse(
    k: int, n: int, d: int, density: float, gradient: float, laplacian: float, drift: float = 0.0
) -> float:
    """The mean squared error of the uniform estimate when Y = r(X) exactly (equation 15.5).

    ``gradient`` is the norm of r'(x). It holds for r bounded and twice continuously differentiable
    near x, with k / log n → ∞ and k/n → 0.
    """
    variance, squared_bias = _noiseless_terms(d, density, gradient, laplacian, drift)
    scale = math.pow(_share(k, n), 2 / d)
    return variance * scale / k + squared_bias * scale**2


def best_noiseless_k(
    n: int, d: int, density: float, gradient: float, laplacian: float, drift: float = 0.0
) -> int:
    """The k that minimises `noiseless_mse`: 1 for d ≤ 2, and else of order n^(2/(d+2)) (§15.4)."""
    variance, squared_bias = _noiseless_terms(d, density, gradient, laplacian, drift)
    if d <= 2:
        return 1
    return _balance(variance * math.pow(as_count(n, "n"), -2 / d), squared_bias, n, 1 - 2 / d, d)


def oracle_bound(m: int, candidates: int, y_bound: float, sum_abs: float = 1.0) -> float:
    """A bound on the expected excess risk of choosing by a validation set (Theorem 16.1).

    The choice is among ``candidates`` estimates, on m held-out rows, and the excess is over the
    best of them. It holds for |Y| ≤ ``y_bound`` and Σ|v_i| ≤ ``sum_abs``.
    """
    root = math.sqrt(2 * math.log(as_count(candidates, "candidates", least=2)))
    scale = (_within(y_bound, "y_bound") * (1 + _within(sum_abs, "sum_abs", 1))) ** 2
    return scale / math.sqrt(as_count(m, "m")) * (root + 1 / root)


def relative_oracle_bound(
    m: int, candidates: int, y_bound: float, best_risk: float, delta: float = 1.0
) -> float:
    """A bound on the expected E|r_n(X) − r(X)|² of that choice, of order 1/m (§16.3).

    It is (1 + δ) best_risk + y_bound² (16/δ + 35 + 19δ)(1 + log candidates) / m for each δ > 0, for
    probability weights. ``best_risk`` is the least E|r_n(X) − r(X)|² among the candidates.
    """
    constant = 16 / as_positive(delta, "delta") + 35 + 19 * delta
    complexity = (1 + math.log(as_count(candidates, "candidates"))) / as_count(m, "m")
    scale = _within(y_bound, "y_bound") ** 2
    return (1 + delta) * _within(best_risk, "best_risk") + scale * constant * complexity


def limit_error(k: int, p: ArrayLike) -> Any:
    """α_k(p), the k-NN rule's limiting error where one of two classes has probability p (§18.2).

    Its mean over X is the limit L_kNN of the error as n → ∞, for every law (Theorem 18.1). An even
    k, with tied votes settled by a coin, has the error of k − 1.

    Returns
    -------
    float, or an array of the shape of p
    """
    chance = as_floats(p, "p")
    if not ((chance >= 0) & (chance <= 1)).all():
        raise ValueError("p must be a probability, from 0 to 1.")
    odd = k - 1 + as_count(k, "k") % 2
    minority = np.minimum(chance, 1 - chance)
    return (minority + (1 - 2 * minority) * bdtrc(odd // 2, odd, minority))[()]


def limit_error_bounds(k: int, bayes_error: float) -> tuple[float, float]:
    """Bounds on L_kNN for two classes, an odd k and every law with this Bayes error L (§18.2).

    Returns
    -------
    L, and the lesser of 2L(1 − L) and L + 1/√(ke).
    """
    if as_count(k, "k") % 2 == 0:
        raise ValueError(f"The bounds are for odd k, not k={k}.")
    error = _within(bayes_error, "bayes_error", 0, 0.5)
    return error, min(2 * error * (1 - error), error + 1 / math.sqrt(k * math.e))


def cone_count_bound(d: int, angle: float = math.pi / 6) -> int:
    """A bound on how many cones of this half-angle cover R^d (Theorem 20.15); exact for d ≤ 2.

    At π/6 it bounds how many points can share one nearest neighbour.
    """
    _within(as_positive(angle, "angle"), "angle", 0, math.pi / 2)
    if as_count(d, "d") <= 2:
        return 2 if d == 1 else math.ceil(math.pi / angle - 1e-12)
    return int((2 * math.ceil(math.sqrt(d) / (1 - math.cos(angle))) + 1) ** int(d))


def exponential_bound(n: int, d: int, epsilon: float, alpha: float = 1.0) -> float:
    """A bound on the chance that a rule's error exceeds the Bayes error by ε (Theorem 19.2).

    It is 4 exp(−nε² / (50 α² γ²)), capped at 1, with γ from `cone_count_bound`. It holds from some
    n on, for X with a density and monotone probability weights with k v_1 ≤ α, k → ∞ and k/n → 0.
    """
    ratio = as_positive(epsilon, "epsilon") / _within(alpha, "alpha", 1)
    return min(4 * math.exp(-(as_count(n, "n") / (50 * cone_count_bound(d) ** 2)) * ratio**2), 1.0)
