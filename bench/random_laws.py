"""Random laws whose entropy, information or divergence is known, and the ways that data get
recorded.

Each seed is a new law. A family takes a generator and a number of rows, and returns a `Case`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.signal import lfilter
from scipy.special import logsumexp

from datasets import Floats

SHAPES = [
    stats.norm(),
    stats.uniform(),
    stats.expon(),
    stats.gamma(2),
    stats.t(4),
    stats.lognorm(0.6),
]
CURVES: list[Callable[[Floats], Floats]] = [
    np.sin,
    np.tanh,
    np.abs,
    lambda x: x * x / 2,
    lambda x: x,
]

Generator = np.random.Generator


class Case(NamedTuple):
    function: str
    arguments: tuple[Any, ...]
    truth: float
    options: dict[str, Any] = {}  # noqa: RUF012


class Clusters:
    """A mixture of normal laws, near or far apart."""

    def __init__(self, rng: Generator, d: int, count: int = 0) -> None:
        count = count or int(rng.choice([1, 2, 3, 5]))
        self.shares = rng.dirichlet(np.full(count, 4))
        self.centres = rng.choice([1, 2, 8]) * rng.normal(size=(count, d))
        roots = rng.normal(size=(count, d, d)) * rng.choice([0.3, 1]) / d**0.5
        self.covariances = roots @ roots.swapaxes(1, 2) + 0.4 * np.eye(d)

    def draw(self, rng: Generator, n: int) -> tuple[Floats, Any]:
        """The rows, and each one's cluster."""
        labels = rng.choice(len(self.shares), n, p=self.shares)
        noise = rng.normal(size=(n, self.centres.shape[1], 1))
        return self.centres[labels] + (np.linalg.cholesky(self.covariances)[labels] @ noise)[
            ..., 0
        ], labels

    def log_parts(self, X: Floats, columns: Any) -> Floats:
        laws = (
            stats.multivariate_normal(centre[columns], covariance[np.ix_(columns, columns)])
            for centre, covariance in zip(self.centres, self.covariances, strict=True)
        )
        return np.asarray(
            np.array([law.logpdf(X[:, columns]) for law in laws]) + np.log(self.shares)[:, None]
        )

    def log_density(self, X: Floats, columns: Any = None) -> Any:
        return logsumexp(
            self.log_parts(X, np.arange(X.shape[1]) if columns is None else columns), axis=0
        )


def truth_rows(n: int) -> int:
    """A true value that has no formula is a mean over this many rows."""
    return max(20_000, 6 * n)


def pick(rng: Generator, choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def clustered_entropy(rng: Generator, n: int) -> Case:
    law = Clusters(rng, pick(rng, [1, 2, 3, 5]))
    X = law.draw(rng, truth_rows(n))[0]
    return Case("entropy", (X[:n],), -law.log_density(X).mean())


def skewed_entropy(rng: Generator, n: int) -> Case:
    shapes = [pick(rng, SHAPES) for _ in range(pick(rng, [1, 2, 3, 5]))]
    mixing = rng.normal(size=(len(shapes),) * 2) if rng.random() < 0.5 else np.eye(len(shapes))
    X = np.column_stack([shape.rvs(n, random_state=rng) for shape in shapes]) @ mixing
    return Case("entropy", (X,), sum(s.entropy() for s in shapes) + np.linalg.slogdet(mixing)[1])


def _curve(rng: Generator, n: int) -> tuple[Floats, Floats, float, float]:
    """x, y, their joint entropy, and their information."""
    shape, curve, noise = pick(rng, SHAPES), pick(rng, CURVES), 10 ** rng.uniform(-1.3, 0)
    x = shape.rvs(truth_rows(n), random_state=rng)
    means = rng.uniform(1, 2) * curve(2 * x.clip(-4, 4))
    y = means + noise * rng.normal(size=truth_rows(n))
    own = float(stats.norm(0, noise).entropy())
    return (
        x[:n],
        y[:n],
        shape.entropy() + own,
        float(stats.differential_entropy(y, window_length=20)) + 1 / 80 - own,
    )


def curved_entropy(rng: Generator, n: int) -> Case:
    x, y, entropy, _ = _curve(rng, n)
    return Case("entropy", (np.column_stack([x, y]),), entropy)


def curved_information(rng: Generator, n: int) -> Case:
    x, y, _, information = _curve(rng, n)
    return Case("mutual_information", (x, y), information)


def _information(rng: Generator, n: int, given: int) -> Case:
    a, b = rng.choice([1, 1, 2], 2)
    law, columns = Clusters(rng, a + b + given), np.arange(a + b + given)
    X, (x, y, z) = law.draw(rng, truth_rows(n))[0], np.split(columns, [a, a + b])
    terms = law.log_density(X) - law.log_density(X, np.r_[x, z]) - law.log_density(X, np.r_[y, z])
    truth = np.mean(terms + (law.log_density(X, z) if given else 0))
    return Case(
        "mutual_information",
        (X[:n, x], np.sinh(X[:n, y] / 4)),
        truth,
        {"given": X[:n, z]} if given else {},
    )


def clustered_information(rng: Generator, n: int) -> Case:
    return _information(rng, n, 0)


def conditional_information(rng: Generator, n: int) -> Case:
    return _information(rng, n, pick(rng, [1, 2]))


def labelled_information(rng: Generator, n: int) -> Case:
    law = Clusters(rng, d := pick(rng, [1, 2, 4]), pick(rng, [2, 3, 5]))
    law.centres /= rng.uniform(1, 4)
    X, labels = law.draw(rng, truth_rows(n))
    own = (
        law.log_parts(X, np.arange(d))[labels, np.arange(truth_rows(n))]
        - np.log(law.shares)[labels]
    )
    return Case(
        "mutual_information",
        (X[:n], np.array(list("abcde"))[labels[:n]]),
        np.mean(own - law.log_density(X)),
    )


def clustered_divergence(rng: Generator, n: int) -> Case:
    d, seed, gap = pick(rng, [1, 2, 4]), rng.integers(2**32), pick(rng, [0, 0.3, 0.7])
    p, q = (Clusters(np.random.default_rng(seed), d) for _ in range(2))
    q.centres += gap * rng.normal(size=q.centres.shape) / d**0.5
    q.covariances *= np.exp(gap * rng.normal() / 2)
    X = p.draw(rng, truth_rows(n))[0]
    Y = q.draw(rng, pick(rng, [n, n, 3 * n]))[0]
    return Case("kl_divergence", (X[:n], Y), np.mean(p.log_density(X) - q.log_density(X)))


def skewed_divergence(rng: Generator, n: int) -> Case:
    p, q = (stats.gamma(rng.uniform(1, 3), scale=rng.uniform(1, 2)) for _ in range(2))
    x = p.rvs(truth_rows(n), random_state=rng)
    return Case(
        "kl_divergence",
        (x[:n], q.rvs(n, random_state=rng)),
        float(np.mean(p.logpdf(x) - q.logpdf(x))),
    )


def _normal_pair(rng: Generator, noise: Floats, options: dict[str, Any]) -> Case:
    """From two columns of standard normal noise, however its rows depend on each other."""
    rho = pick(rng, [0, 0.3, 0.6, 0.9])
    X = noise @ [[1, rho], [0, np.sqrt(1 - rho**2)]]
    if rng.random() < 0.5:
        return Case("entropy", (X,), np.log(2 * np.pi * np.e) + np.log(1 - rho**2) / 2, options)
    return Case("mutual_information", tuple(X.T), -np.log(1 - rho**2) / 2, options)


def series(rng: Generator, n: int) -> Case:
    phi = 1 - 1 / rng.uniform(1.5, max(n / 30, 2))
    noise = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(2 * n, 2)), axis=0)[n:]
    return _normal_pair(rng, noise, {})


def panels(rng: Generator, n: int) -> Case:
    groups, share = rng.integers(0, max(n // pick(rng, [3, 10]), 8), n), rng.uniform(0.2, 0.9)
    noise = share**0.5 * rng.normal(size=(n, 2))[groups] + (1 - share) ** 0.5 * rng.normal(
        size=(n, 2)
    )
    return _normal_pair(rng, noise, {"groups": groups})


def rounded(rng: Generator, n: int) -> Case:
    case = pick(rng, [clustered_entropy, clustered_information, clustered_divergence])(rng, n)
    step = 10 ** rng.uniform(-2.5, -1.3)
    return Case(
        case.function, tuple((table / step).round() * step for table in case.arguments), case.truth
    )


def repeated(rng: Generator, n: int) -> Case:
    case = pick(rng, [curved_entropy, clustered_information])(rng, n)
    rows = rng.permutation(np.repeat(np.arange(n), 1 + rng.poisson(pick(rng, [0.5, 2, 8]), n)))
    return Case(case.function, tuple(table[rows] for table in case.arguments), case.truth)


def weighted(rng: Generator, n: int) -> Case:
    spread = rng.uniform(1.1, 1.6)
    noise = spread * rng.normal(size=(n, 2))
    return _normal_pair(
        rng, noise, {"sample_weight": np.exp((1 / spread**2 - 1) * (noise**2).sum(axis=1) / 2)}
    )


FAMILIES: dict[str, Callable[[Generator, int], Case]] = {
    "Entropy of clusters": clustered_entropy,
    "Entropy of skewed laws": skewed_entropy,
    "Entropy of noisy curves": curved_entropy,
    "Information in clusters": clustered_information,
    "Information in noisy curves": curved_information,
    "Information with labels": labelled_information,
    "Information with a condition": conditional_information,
    "Divergence of clusters": clustered_divergence,
    "Divergence of skewed laws": skewed_divergence,
    "Series": series,
    "Panels": panels,
    "Rounded rows": rounded,
    "Repeated rows": repeated,
    "Weighted rows": weighted,
}
SMALL_SIZES = {"20–200": (20, 200), "200–3,000": (200, 3000)}
SIZES = SMALL_SIZES | {"10,000–200,000": (10_000, 200_000)}


def draw(family: str, size: str, seed: int) -> Case:
    rng = np.random.default_rng([seed, list(FAMILIES).index(family), list(SIZES).index(size)])
    return FAMILIES[family](rng, int(np.exp(rng.uniform(*np.log(SIZES[size])))))
