"""Part II of the book, and Wei and Su's paper."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from numpy.random import Generator
from scipy import stats

from datasets import Floats
from nearstat import KNNRegressor, select_k, theory, weights
from theorems.findings import Finding, curves, label_rates, mean_of, powers_of_two, root_of


def bowl(X: Floats) -> Floats:
    """At the origin its gradient has norm 1, and everywhere its laplacian is 2d."""
    values: Floats = X[:, 0] + np.sum(X**2, axis=1)
    return values


def one_neighbour(rng: Generator, ax: Axes) -> Iterator[Finding]:
    def trial(n: int) -> float:
        X, Q = rng.uniform(-1, 1, (n, 3)), rng.uniform(-1, 1, (4000, 3))
        y = bowl(X) + X[:, 1] * rng.normal(size=n)
        return float(np.mean((KNNRegressor(1).fit(X, y).predict(Q) - bowl(Q)) ** 2))

    (curve,) = curves(powers_of_two(5, 17), 40, trial)
    ax.errorbar(curve.sizes, curve.means, curve.errors, fmt="o", ms=4, label="measured")
    ax.axhline(1 / 3, color="0.3", label="residual variance")
    ax.set(
        xscale="log",
        title="Theorem 9.1: one neighbour",
        xlabel="sample size, n",
        ylabel="mean squared error",
    )
    ax.legend()
    title = "The 1-NN error, whose limit is the residual variance"
    yield Finding("Theorem 9.1", title, "constant", 1 / 3, curve.means[-1], curve.errors[-1])


def atoms(rng: Generator, ax: Axes) -> Iterator[Finding]:
    def draw(n: int) -> Floats:
        """Half the mass lies on nine points."""
        X = rng.uniform(-1, 1, (n, 2))
        return np.where(rng.random((n, 1)) < 0.5, X.round(), X)

    def trial(n: int) -> list[float]:
        X, Q = draw(n), np.vstack([np.zeros(2), draw(2000)])
        model = KNNRegressor(round(n**0.5)).fit(X, bowl(X) + rng.normal(size=n))
        errors = np.abs(model.predict(Q) - bowl(Q))
        return [np.sqrt(np.mean(errors**2)), errors[0], errors.max()]

    sources = ("Theorem 10.2", "Theorem 11.1", "Theorem 12.1")
    labels = ("root mean squared error", "error at an atom", "largest error")
    for curve, source, label in zip(
        curves(powers_of_two(8, 17), 60, trial), sources, labels, strict=True
    ):
        yield curve.vanishing(ax, source, label)
    label_rates(ax, "Chapters 10 to 12: a law with atoms", "error")


def central_limit(rng: Generator, ax: Axes) -> Iterator[Finding]:
    """At x = (1, 0) under a normal design, r'(x) = (3, 0) and f'/f = -x, so the drift is -3."""
    n, x, noise, v = 50_000, np.array([[1.0, 0.0]]), 4.0, weights.triangular(2000)
    errors = np.zeros(3000)
    for i in range(len(errors)):
        X = rng.normal(size=(n, 2))
        y = bowl(X) + 5 * X[:, 1] ** 2 + rng.uniform(-1, 1, n) * np.sqrt(3 * noise)
        errors[i] = KNNRegressor(weights=v).fit(X, y).predict(x)[0] - 2
    bias = theory.regression_bias(v, n, 2, stats.norm.pdf(x).prod(), laplacian=14, drift=-3)
    deviation = np.sqrt(theory.regression_variance(v, noise))
    grid = bias + deviation * np.linspace(-4, 4, 200)
    ax.hist(errors, 40, density=True, color="0.8", label="measured")
    ax.plot(grid, stats.norm(bias, deviation).pdf(grid), label="normal limit")
    ax.set(title="Theorem 14.3: the error at a point", xlabel="error", ylabel="density")
    ax.legend()
    yield Finding("Theorem 14.3", "Bias at a point", "constant", bias, *mean_of(errors))
    spread = root_of(*mean_of((errors - errors.mean()) ** 2))
    yield Finding("Theorem 14.3", "Standard deviation", "constant", deviation, *spread)
    within = mean_of(np.abs(errors - bias) < 1.96 * deviation)
    yield Finding("Theorem 14.3", "Share within 1.96 of them", "constant", 0.95, *within)


def table_of_rates(noisy: bool, rng: Generator, ax: Axes) -> Iterator[Finding]:
    def trial(d: int, n: int) -> float:
        X, Q = rng.uniform(-1, 1, (n, d)), rng.uniform(-0.3, 0.3, (200, d))
        if noisy:
            k = theory.best_regression_k(n, d, 0.25, 2.0**-d, 2 * d)
        else:
            k = theory.best_noiseless_k(n, d, 2.0**-d, 1, 2 * d)
        model = KNNRegressor(k).fit(X, bowl(X) + 0.5 * noisy * rng.normal(size=n))
        return float(np.mean((model.predict(Q) - bowl(Q)) ** 2))

    case = "noisy" if noisy else "noiseless"
    for d in (1, 2, 3):
        (curve,) = curves(powers_of_two(10, 18), 80, partial(trial, d))
        rate = theory.regression_rate(d, noisy)
        yield curve.root().rate(ax, "Table 15.1", f"the {case} error", f"d = {d}", rate)
    label_rates(ax, f"Table 15.1: {case} rates", "root mean squared error")


def wei_su(p: int, rng: Generator, ax: Axes) -> Iterator[Finding]:
    """At the tip of the cone r(x) = ‖x‖ in the plane, where r is Lipschitz and no smoother."""
    cases = [(metric, tail) for tail in (False, True) for metric in ("euclidean", "chebyshev")]

    def trial(n: int) -> list[float]:
        X, k = rng.uniform(-1, 1, (n, 2)), theory.lipschitz_k(n, 2)
        y = np.linalg.norm(X, axis=1) + rng.normal(size=n) / 2
        with_tail = np.full(n, n ** (-p / 4 - 1) / 4)
        with_tail[:k] = (1 - with_tail[k:].sum()) / k
        models = [
            KNNRegressor(k, weights=with_tail if t else "uniform", metric=m) for m, t in cases
        ]
        return [abs(model.fit(X, y).predict([[0, 0]])[0]) ** p for model in models]

    for curve, (metric, tail) in zip(curves(powers_of_two(9, 16), 600, trial), cases, strict=True):
        label = ("Euclidean" if metric == "euclidean" else "max norm") + ", with a tail" * tail
        yield curve.rate(ax, "Wei and Su", f"the error's moment p = {p}", label, -p / 4)
    label_rates(ax, f"Wei and Su: p = {p}, d = 2", f"mean of |error|$^{p}$")


def oracle(rng: Generator, ax: Axes) -> Iterator[Finding]:
    def draw(n: int) -> tuple[Floats, Floats]:
        X = rng.random((n, 1))
        return X, np.where(rng.random(n) < np.sin(5 * X[:, 0]) ** 2, 1.0, -1.0)

    (X, y), grid, ks = draw(2000), np.linspace(0, 1, 5000)[:, None], powers_of_two(0, 10)
    truth = 2 * np.sin(5 * grid[:, 0]) ** 2 - 1
    risk = {k: np.mean((KNNRegressor(k).fit(X, y).predict(grid) - truth) ** 2) for k in ks}

    def trial(m: int) -> float:
        return float(risk[select_k(X, y, candidates=ks, validation=draw(m)).k] - min(risk.values()))

    sizes = powers_of_two(3, 13)
    (curve,) = curves(sizes, 200, trial)
    bounds = [theory.oracle_bound(m, len(ks), 1) for m in sizes]
    ax.errorbar(sizes, curve.means, curve.errors, fmt="o-", ms=4, label="measured")
    ax.plot(sizes, bounds, color="0.3", label="bound")
    label_rates(
        ax, "Theorem 16.1: the oracle inequality", "excess over the best k", "validation rows, m"
    )
    ratios = np.array([curve.means, curve.errors]) / bounds
    title = "Excess risk over its bound, at the worst m"
    yield Finding("Theorem 16.1", title, "bound", 1, *ratios[:, ratios[0].argmax()])


EXPERIMENTS = (
    *(one_neighbour, atoms, central_limit),
    *(partial(table_of_rates, True), partial(table_of_rates, False), oracle),
    *(partial(wei_su, 2), partial(wei_su, 4)),
)
