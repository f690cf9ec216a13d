"""Part I of the book: distances, densities and entropy."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from numpy.random import Generator
from scipy import stats

from datasets import Floats
from nearstat import KDTree, KNNDensity, entropy, theory
from theorems.findings import Finding, curves, label_rates, mean_of, powers_of_two


def ball_mass(rng: Generator, ax: Axes) -> Iterator[Finding]:
    n, k, centre = 100, 5, np.array([[1.0, 0.0]])
    radii = np.ravel(
        [KDTree(rng.normal(size=(n, 2))).kth_distance(centre, k) for _ in range(20_000)]
    )
    masses, law = stats.ncx2(2, 1).cdf(radii**2), theory.ball_mass_law(k, n)
    grid = np.linspace(0, 0.16, 200)
    ax.hist(masses, 50, range=(0, 0.16), density=True, color="0.8", label="measured")
    ax.plot(grid, law.pdf(grid), label=f"Beta({k}, {n + 1 - k})")
    ax.set(title="§1.2: the mass of the k-ball", xlabel="mass", ylabel="density")
    ax.legend()
    yield Finding(
        "§1.2", "Mean mass of the 5-ball, n = 100", "constant", law.mean(), *mean_of(masses)
    )
    yield Finding(
        "§1.2", "Its variance", "constant", law.var(), *mean_of((masses - masses.mean()) ** 2)
    )


def distances(rng: Generator, ax: Axes) -> Iterator[Finding]:
    def trial(d: int, n: int) -> Floats:
        radii = KDTree(rng.random((n, d))).kth_distance(rng.random((4000, d)), [1, 10])
        squares: Floats = np.mean(radii**2, axis=0)
        return squares

    sizes = powers_of_two(6, 19)
    for d in (1, 2, 3):
        first, tenth = curves(sizes, 10, partial(trial, d))
        for k, curve, source in ((1, first, "Theorem 2.1"), (10, tenth, "Theorem 2.4")):
            ratios = np.array([curve.means, curve.errors]) / [
                theory.distance_bound(n, d, k) for n in sizes
            ]
            title = f"Mean squared distance over its bound, at the worst n; d = {d}, k = {k}"
            yield Finding(source, title, "bound", 1, *ratios[:, ratios[0].argmax()])
    scaled = np.array([first.means, first.errors]) * first.sizes ** (2 / 3)
    ax.errorbar(sizes, scaled[0], scaled[1], fmt="o", ms=4, label="measured")
    ax.axhline(theory.distance_limit(3), color="0.3", label="limit")
    ax.set(xscale="log", title="Theorem 2.3: the nearest distance, d = 3", xlabel="sample size, n")
    ax.set_ylabel("$n^{2/3}$ × mean squared distance")
    ax.legend()
    title = "n^(2/3) × mean squared distance, d = 3"
    yield Finding("Theorem 2.3", title, "constant", theory.distance_limit(3), *scaled[:, -1])


def density_consistency(rng: Generator, ax: Axes) -> Iterator[Finding]:
    grid = np.linspace(-4, 4, 201)[:, None]

    def trial(n: int) -> list[float]:
        X, k = rng.normal(size=(n, 1)), round(n ** (2 / 3))
        plain, weighted = (
            np.abs(model.fit(X).density(grid) - stats.norm.pdf(grid[:, 0]))
            for model in (KNNDensity(k), KNNDensity(k, weights="triangular", power=-1))
        )
        return [plain[125], plain.max(), weighted[125], weighted.max()]

    sources = ("Theorem 3.1", "Theorem 4.2", "Theorem 5.1", "Theorem 5.3")
    labels = [
        f"{kind} {error}"
        for kind in ("plain", "weighted")
        for error in ("error at a point", "largest error")
    ]
    for curve, source, label in zip(
        curves(powers_of_two(8, 17), 60, trial), sources, labels, strict=True
    ):
        yield curve.vanishing(ax, source, label)
    label_rates(ax, "Chapters 3 to 5: consistency", "mean absolute error")


def exact_over_formula(n: int, d: int) -> float:
    """The mean squared error at a normal's mode, at this very n, over its leading terms."""
    f = (2 * np.pi) ** (-d / 2)
    k = theory.best_density_k(n, d, f, -d * f)
    radii = stats.chi(d).ppf(theory.ball_mass_law(k, n).ppf((np.arange(5000) + 0.5) / 5000))
    errors = k / (n * theory.unit_ball_volume(d) * radii**d) - f
    return float(np.mean(errors**2)) / theory.density_mse(k, n, d, f, -d * f)


def density_rate(rng: Generator, ax: Axes) -> Iterator[Finding]:
    def trial(d: int, n: int) -> list[float]:
        f = (2 * np.pi) ** (-d / 2)
        k = theory.best_density_k(n, d, f, -d * f)
        error = KNNDensity(k).fit(rng.normal(size=(n, d))).density(np.zeros((1, d)))[0] - f
        return [error**2, error**2 / theory.density_mse(k, n, d, f, -d * f)]

    for d in (1, 2, 3):
        squared, ratio = curves(powers_of_two(10, 17), 600, partial(trial, d))
        yield squared.root().rate(ax, "§6.4", "the density's error", f"d = {d}", -2 / (d + 4))
        pooled = ratio.means[-3:].mean(), float(np.linalg.norm(ratio.errors[-3:])) / 3
        yield Finding(
            "Remark 6.4", f"Its mean square over the formula, d = {d}", "constant", 1, *pooled
        )
        exact = np.mean([exact_over_formula(int(n), d) for n in ratio.sizes[-3:]])
        yield Finding(
            "§1.2",
            f"The same, predicted by the Beta law, d = {d}",
            "constant",
            float(exact),
            *pooled,
        )
    label_rates(ax, "§6.4: the density at a mode", "root mean squared error")


def bias_elimination(rng: Generator, ax: Axes) -> Iterator[Finding]:
    """In the plane, one order of elimination allows k ~ n^(4/5), and gives the rate n^(-2/5)."""
    f = 1 / (2 * np.pi)

    def trial(n: int) -> list[float]:
        X, k = rng.normal(size=(n, 2)), round(n**0.8)
        models = [KNNDensity(theory.best_density_k(n, 2, f, -2 * f))] + [
            KNNDensity(k, bias_order=1, bias_method=method) for method in ("linear", "nonlinear")
        ]
        return [(model.fit(X).density([[0, 0]])[0] - f) ** 2 for model in models]

    plain, *corrected = (curve.root() for curve in curves(powers_of_two(11, 17), 400, trial))
    plain.rate(ax, "", "", "plain, at its best k", -1 / 3)
    for curve, source, label in zip(
        corrected, ("§6.5", "§6.6"), ("linear", "nonlinear"), strict=True
    ):
        yield curve.rate(ax, source, "the error after bias elimination", label, -0.4)
        gain = curve.means[-1] / plain.means[-1]
        error = gain * np.hypot(*(c.errors[-1] / c.means[-1] for c in (curve, plain)))
        yield Finding(
            source, "That error over the plain one's, n = 131,072", "vanishes", 1, gain, error
        )
    label_rates(ax, "Chapter 6: bias elimination, d = 2", "root mean squared error")


def entropy_variance(rng: Generator, ax: Axes) -> Iterator[Finding]:
    def trial(d: int, n: int) -> float:
        first, second = (entropy(rng.random((n, d)), k=1, whiten=False).value for _ in range(2))
        return (first - second) ** 2 / 2

    for d in (1, 3):
        (curve,) = curves(powers_of_two(7, 14), 400, partial(trial, d))
        yield curve.rate(ax, "Theorem 7.1", "the entropy's variance", f"d = {d}", -1)
    label_rates(ax, "Theorem 7.1: the entropy estimate", "variance")


EXPERIMENTS = (
    ball_mass,
    distances,
    density_consistency,
    density_rate,
    bias_elimination,
    entropy_variance,
)
