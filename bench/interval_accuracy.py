"""How often the regressor's intervals cover, on simulated data. It writes a table of the manual."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from datasets import Floats
from nearstat import KNNRegressor
from pages import write_table

DIMENSIONS = (1, 2, 3, 4, 8, 16)
ROWS, QUERIES = 2000, 600
SIGNALS: list[Callable[[Floats], Floats]] = [
    lambda X: 2 * X[:, 0] - 1,
    lambda X: np.sin(6 * X[:, 0]) + (X[:, -1] - 0.5) ** 2,
    lambda X: np.sin(5 * (X - 0.5).sum(axis=1) / np.sqrt(X.shape[1])),
]
# From the signal to the mean, and from a generator, the points and the mean to the responses.
NOISES: dict[str, tuple[Callable[[Floats], Any], Callable[[Any, Floats, Floats], Any]]] = {
    "Normal": (lambda s: s, lambda rng, X, mean: mean + rng.normal(size=len(X)) / 2),
    "Uneven": (lambda s: s, lambda rng, X, mean: mean + rng.normal(size=len(X)) * (0.1 + X[:, 0])),
    "0/1": (lambda s: expit(2 * s - 1.5), lambda rng, X, mean: 1.0 * (rng.random(len(X)) < mean)),
    "Counts": (lambda s: np.exp(s - 0.5), lambda rng, X, mean: 1.0 * rng.poisson(mean)),
}


def coverage(noise: str, d: int, signal: Callable[[Floats], Floats], seed: int) -> float:
    rng, (link, draw) = np.random.default_rng(seed), NOISES[noise]
    X, Q = (
        rng.random((n, d)) if seed % 2 else 0.5 + rng.normal(size=(n, d)) / 12**0.5
        for n in (ROWS, QUERIES)
    )
    lower, upper = KNNRegressor().fit(X, draw(rng, X, link(signal(X)))).predict_interval(Q)
    return float(np.mean((lower <= link(signal(Q))) & (link(signal(Q)) <= upper)))


def main() -> None:
    rows = []
    for noise in NOISES:
        by_signal = [
            [np.mean([coverage(noise, d, signal, seed) for seed in range(6)]) for signal in SIGNALS]
            for d in DIMENSIONS
        ]
        rows.append(
            [
                noise,
                *(
                    f"{np.mean(shares):.0%} ({min(shares):.0%}–{max(shares):.0%})"
                    for shares in by_signal
                ),
            ]
        )
    write_table("regression", "intervals", ["Noise", *(f"d = {d}" for d in DIMENSIONS)], rows)


if __name__ == "__main__":
    main()
