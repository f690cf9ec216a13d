"""Part III of the book. X is uniform on the unit square, and P(Y = 1 | X) = X_1 X_2."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from numpy.random import Generator
from scipy.integrate import quad

from nearstat import KNNClassifier, theory
from theorems.findings import Finding, curves, powers_of_two

BAYES_ERROR = quad(lambda p: -np.log(p) * min(p, 1 - p), 0, 1, points=[0.5])[0]


def error_rate(rng: Generator, n: int, k: int) -> float:
    X, Q = rng.random((n, 2)), rng.random((10_000, 2))
    guess = KNNClassifier(k).fit(X, rng.random(n) < X.prod(axis=1)).predict(Q)
    chance = Q.prod(axis=1)
    # The Bayes error is known, so only the excess over it is simulated.
    return float(BAYES_ERROR + np.mean(np.abs(2 * chance - 1) * (guess != (chance > 0.5))))


def label_errors(ax: Axes, title: str) -> None:
    ax.axhline(BAYES_ERROR, color="0.3", ls="--", label="Bayes error")
    ax.set(xscale="log", title=title, xlabel="sample size, n", ylabel="error rate")
    ax.legend(fontsize="small", loc="upper right")


def fixed_k(rng: Generator, ax: Axes) -> Iterator[Finding]:
    for k in (1, 3, 5):
        limit = quad(lambda p, k=k: -np.log(p) * theory.limit_error(k, p), 0, 1)[0]
        (curve,) = curves(powers_of_two(4, 16), 40, lambda n, k=k: error_rate(rng, n, k))  # type: ignore[misc]
        points = ax.errorbar(
            curve.sizes, curve.means, curve.errors, fmt="o", ms=4, label=f"k = {k}"
        )
        ax.axhline(limit, color=points.lines[0].get_color(), lw=1)
        yield Finding(
            "Theorem 18.1", f"L_{k}NN", "constant", limit, curve.means[-1], curve.errors[-1]
        )
    ax.set_ylim(BAYES_ERROR - 0.005, 0.32)
    label_errors(ax, "Theorem 18.1: fixed k")


def growing_k(rng: Generator, ax: Axes) -> Iterator[Finding]:
    (curve,) = curves(powers_of_two(5, 18), 30, lambda n: error_rate(rng, n, round(n**0.5) | 1))
    ax.errorbar(curve.sizes, curve.means, curve.errors, fmt="o", ms=4, label="k = √n")
    label_errors(ax, "Theorem 19.1: growing k")
    title = "Error at k = √n, whose limit is the Bayes error"
    yield Finding("Theorem 19.1", title, "constant", BAYES_ERROR, curve.means[-1], curve.errors[-1])


EXPERIMENTS = (fixed_k, growing_k)
