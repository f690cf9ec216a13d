"""Inputs on which a careless method is quadratic. Each takes n, and returns the job to time."""

from collections.abc import Callable
from typing import Any

import numpy as np

import datasets
from nearstat import AffineRankTransformer, KDTree, KernelRegressor, KNNClassifier, KNNRegressor

Job = Callable[[], Any]


def many_classes(n: int) -> Job:
    X = datasets.points("normal", n, 2, 1)
    labels = np.random.default_rng(0).integers(0, n // 10, n)
    return lambda: KNNClassifier().fit(X, labels).predict(X)


def many_clustered_classes(n: int) -> Job:
    labels = np.arange(n) // 10
    X = datasets.points("uniform", n // 10, 3, 1)[labels] + datasets.points("normal", n, 3, 2) / 300
    return lambda: KNNClassifier().fit(X, labels).predict(X)


def one_value_in_two_ways(n: int) -> Job:
    x = np.where(np.arange(n) % 2, 0.3, 0.1 + 0.2)
    Q = 5 + datasets.points("uniform", n, 1, 1)
    return lambda: KDTree(x).query(Q, 5)


def _three_bits(n: int) -> Any:
    return np.random.default_rng(0).integers(0, 2, (n, 3))


def averaged_errors(n: int) -> Job:
    X, y = _three_bits(n), datasets.points("normal", n, 1, 1)
    return lambda: KNNRegressor(5, ties="average").fit(X, y).predict(X, return_std=True)


def averaged_votes(n: int) -> Job:
    X, labels = _three_bits(n), np.arange(n) % 20
    return lambda: KNNClassifier(5, ties="average").fit(X, labels).predict(X)


def kernel_on_a_grid(n: int) -> Job:
    X, y = np.random.default_rng(0).integers(0, 3, (n, 2)), datasets.points("normal", n, 1, 1)
    return lambda: KernelRegressor(0.5).fit(X, y).predict(X)


def kernel_on_noise(n: int) -> Job:
    X, y = datasets.points("normal", n, 2, 1), datasets.points("normal", n, 1, 2)
    return lambda: KernelRegressor().fit(X, y)


def affine_ranks(d: int) -> Job:
    X = datasets.points("normal", 5000, d, 1)
    return lambda: AffineRankTransformer().fit_transform(X)


def one_tiny_value(n: int, d: int = 3, value: float = 1e-200) -> Job:
    X = datasets.points("normal", n, d, 1)
    X[0, 0] = value
    return lambda: KDTree(X).query(X[: n // d], 10)


# With the smaller of the two sizes.
JOBS: dict[str, tuple[Callable[[int], Job], int]] = {
    "Default classifier, n/10 random classes": (many_classes, 10_000),
    "Default classifier, n/10 clustered classes": (many_clustered_classes, 10_000),
    "0.3 and 0.1 + 0.2, queried from afar": (one_value_in_two_ways, 20_000),
    "Averaged ties on three bits, with standard errors": (averaged_errors, 20_000),
    "Averaged ties on three bits, 20 classes": (averaged_votes, 20_000),
    "A kernel on a 3 × 3 grid of repeated rows": (kernel_on_a_grid, 20_000),
    "Default kernel regression of pure noise": (kernel_on_noise, 5000),
    "Affine ranks of 5,000 rows, by d": (affine_ranks, 20),
    "One value of 1e-200 among normals": (one_tiny_value, 100_000),
}
