"""The keywords `weights`, `kernel` and `ties`, as rules for the core."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nearstat import _core
from nearstat._inputs.arguments import as_choice
from nearstat._inputs.arrays import as_weight_vector
from nearstat._types import Floats, KernelLike, WeightsLike
from nearstat.weights import _shapes as shapes

_SHAPES: dict[str, Callable[[int, int], Floats]] = {
    "uniform": lambda k, d: shapes.uniform(k),
    "triangular": lambda k, d: shapes.triangular(k),
    "quadratic": lambda k, d: shapes.quadratic(k),
    "optimal": shapes.optimal,
    "debiased": shapes.debiased,
}


def is_vector(weights: Any) -> bool:
    return not (weights is None or isinstance(weights, str) or callable(weights))


def rank_weights(weights: WeightsLike, k: int, d: int) -> Floats:
    """The vector that a name or a function gives for k; a vector stands for itself."""
    if isinstance(weights, str):
        return _SHAPES[as_choice(weights, "weights", _SHAPES)](k, d)
    if not callable(weights):
        return as_weight_vector(weights, "weights")
    vector = as_weight_vector(weights(k, d), f"weights({k}, {d})")
    if len(vector) != k:
        raise ValueError(f"weights({k}, {d}) returned {len(vector)} weights. It must return {k}.")
    return vector


def _kernel_values(kernel: Callable[[Floats], Any], ratios: Floats) -> Floats:
    values = np.array(np.broadcast_to(kernel(ratios), ratios.shape), dtype=np.float64)
    if not (values.min() >= 0 and values.max() < np.inf):
        raise ValueError("kernel must return finite weights of 0 or more on [0, 1].")
    return values / (values.max() or 1)


def _elementwise(kernel: Callable[[Any], Any]) -> Callable[[Floats], Any]:
    """Lets a kernel be written for one number, with `if` or `math`, as well as for an array."""
    try:
        kernel(np.array([0.25, 0.5]))
    except (TypeError, ValueError):
        return np.vectorize(kernel, otypes=[float])
    return kernel


def kernel_rule(kernel: Callable[[Any], Any], k: int, averages_ties: bool) -> _core.WeightRule:
    values = partial(_kernel_values, _elementwise(kernel))
    return _core.WeightRule.by_kernel(values, k, averages_ties)


def rule_of_distances(
    function: Callable[[Floats], Any], distances: Floats, ties: str
) -> _core.WeightRule:
    """For queries whose neighbours are at these distances. Infinite weights take all of a row's."""
    with np.errstate(divide="ignore"):
        weights = np.asarray(function(distances), np.float64)
    if weights.shape != distances.shape or not (weights >= 0).all():
        raise ValueError(
            f"distance_weights must return a weight of 0 or more for each of the {distances.shape} "
            "distances."
        )
    largest = weights.max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        weights = np.where(weights == largest, 1, weights / largest)
    return _core.WeightRule.by_query(np.ascontiguousarray(weights), ties == "average")


class Weighting:
    """A family of weight rules, one for each k."""

    def __init__(self, weights: WeightsLike, kernel: KernelLike, ties: str, d: int) -> None:
        weights = "uniform" if weights is None else weights
        self.ties = as_choice(ties, "ties", ("index", "average"))
        self.d = d
        self.kernel = kernel
        self.name = weights if isinstance(weights, str) else None
        self.weights = as_weight_vector(weights, "weights") if is_vector(weights) else weights
        if not (is_vector(weights) or callable(weights)):
            as_choice(weights, "weights", [*_SHAPES, "distance"])
        if kernel is not None:
            if not callable(kernel):
                as_choice(kernel, "kernel", ("epanechnikov", "tricube"))
            if self.name != "uniform":
                raise ValueError("Pass either weights or kernel: each sets all the weights.")

    @property
    def fixed_k(self) -> int | None:
        return len(self.weights) if isinstance(self.weights, np.ndarray) else None

    @property
    def least_k(self) -> int:
        return 2 if self.name == "debiased" else 1

    @property
    def is_plain(self) -> bool:
        """Whether only the set of the k nearest matters."""
        return self.name == "uniform" and self.kernel is None and self.ties == "index"

    def k_like_uniform(self, k: int) -> int:
        """The k at which these weights have about the variance of k uniform ones."""
        if self.kernel is not None or self.name == "distance":
            return round(1.5 * k)
        vector = rank_weights(self.weights, k, self.d)
        return round(k * k * float(vector @ vector))

    def fixed_at(self, k: int) -> WeightsLike:
        """`weights` for this k, as plain data that no later change to a function can affect."""
        if self.name in ("uniform", "distance"):
            return self.weights
        return rank_weights(self.weights, k, self.d)

    def rule(self, k: int) -> _core.WeightRule:
        average = self.ties == "average"
        if callable(self.kernel):
            return kernel_rule(self.kernel, k, average)
        weights = self.kernel or self.fixed_at(k)
        if isinstance(weights, str):
            return _core.WeightRule.named(weights, k, average)
        return _core.WeightRule.by_rank(np.asarray(weights), average)
