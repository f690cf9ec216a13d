"""Laws whose entropy is known. From a generator, n and d, each gives a sample and its entropy."""

from collections.abc import Callable

import numpy as np
from scipy import stats
from scipy.special import gammaln

from datasets import Floats

Draw = tuple[Floats, float]
Law = Callable[[np.random.Generator, int, int], Draw]

NORMAL = float(np.log(2 * np.pi * np.e) / 2)


def normal(rng: np.random.Generator, n: int, d: int) -> Draw:
    return rng.normal(size=(n, d)), d * NORMAL


def uniform(rng: np.random.Generator, n: int, d: int) -> Draw:
    return rng.random((n, d)), 0


def exponential(rng: np.random.Generator, n: int, d: int) -> Draw:
    return rng.exponential(size=(n, d)), d


def lognormal(rng: np.random.Generator, n: int, d: int) -> Draw:
    return rng.lognormal(size=(n, d)), d * NORMAL


def correlated_lognormal(rng: np.random.Generator, n: int, d: int) -> Draw:
    root = np.linalg.cholesky(0.5 + 0.5 * np.eye(d))
    return np.exp(rng.normal(size=(n, d)) @ root.T), d * NORMAL + np.log(root.diagonal()).sum()


def student(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(5, (n, 1)) / 5)
    return X, float(stats.multivariate_t(shape=np.eye(d), df=5).entropy())


def dirichlet(rng: np.random.Generator, n: int, d: int) -> Draw:
    return rng.dirichlet(np.ones(d + 1), n)[:, :d], -gammaln(d + 1)


def ball(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.normal(size=(n, d + 2))
    return (X / np.linalg.norm(X, axis=1, keepdims=True))[:, :d], d / 2 * np.log(np.pi) - gammaln(
        d / 2 + 1
    )


def mixture(rng: np.random.Generator, n: int, d: int) -> Draw:
    """Two normals, four deviations apart along the diagonal."""
    x = np.linspace(-12, 12, 4001)
    density = (stats.norm.pdf(x - 2) + stats.norm.pdf(x + 2)) / 2
    along = -np.sum(density * np.log(density)) * (x[1] - x[0])
    return rng.normal(size=(n, d)) + rng.choice([-2, 2], (n, 1)) / np.sqrt(d), along + (
        d - 1
    ) * NORMAL


def banana(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.normal(size=(n, d))
    X[:, 1::2] += X[:, : d - 1 : 2] ** 2 / 2
    return X, d * NORMAL


def sine_ridge(rng: np.random.Generator, n: int, d: int) -> Draw:
    X = rng.normal(size=(n, d))
    X[:, 1::2] = 0.3 * X[:, 1::2] + np.sin(3 * X[:, : d - 1 : 2])
    return X, d * NORMAL + d // 2 * np.log(0.3)


def far_clusters(rng: np.random.Generator, n: int, d: int) -> Draw:
    centres = 100 * rng.normal(size=(6, d))
    centres[:, 0] = 20 * np.cumsum(1 + rng.exponential(2, 6))
    return centres[rng.integers(0, 6, n)] + rng.normal(size=(n, d)), d * NORMAL + np.log(6)


TEN: list[Law] = [
    normal,
    uniform,
    exponential,
    lognormal,
    correlated_lognormal,
    student,
    dirichlet,
    ball,
    mixture,
    banana,
]
HARD: list[Law] = [sine_ridge, far_clusters]


def mixed(law: Law) -> Law:
    """The same under a random linear map."""

    def draw(rng: np.random.Generator, n: int, d: int) -> Draw:
        (X, entropy), matrix = law(rng, n, d), rng.normal(size=(d, d))
        return X @ matrix, entropy + np.linalg.slogdet(matrix)[1]

    return draw
