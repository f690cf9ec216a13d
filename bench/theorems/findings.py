"""A prediction beside its measurement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from datasets import Floats


@dataclass
class Finding:
    source: str
    quantity: str
    kind: str  # "exponent", "constant", "bound" or "vanishes".
    predicted: float
    measured: float
    error: float

    @property
    def holds(self) -> bool:
        gap = abs(self.measured - self.predicted)
        if self.kind == "exponent":
            return gap <= max(0.05, 2 * self.error)
        if self.kind == "constant":
            return gap <= 0.1 * abs(self.predicted)
        return self.measured + 2 * self.error < self.predicted

    def cells(self) -> list[str]:
        relation = {"bound": "at most ", "vanishes": "below "}.get(self.kind, "")
        measured = f"{self.measured:.4g} ± {self.error:.2g}"
        verdict = "yes" if self.holds else "**no**"
        return [self.source, self.quantity, f"{relation}{self.predicted:.4g}", measured, verdict]


def mean_of(draws: ArrayLike) -> tuple[float, float]:
    """With its Monte Carlo error."""
    values = np.asarray(draws)
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(values.size))


def root_of(mean: float, error: float) -> tuple[float, float]:
    return float(np.sqrt(mean)), float(error / (2 * np.sqrt(mean)))


@dataclass
class Curve:
    """A mean against the sample size."""

    sizes: Floats
    means: Floats
    errors: Floats

    def root(self) -> "Curve":
        return Curve(self.sizes, np.sqrt(self.means), self.errors / (2 * np.sqrt(self.means)))

    def slope(self) -> tuple[float, float]:
        """On logarithmic axes, by least squares, with its Monte Carlo error."""
        centred = np.log(self.sizes) - np.log(self.sizes).mean()
        weights = centred / (centred @ centred)
        return weights @ np.log(self.means), float(
            np.linalg.norm(weights * self.errors / self.means)
        )

    def rate(self, ax: Axes, source: str, quantity: str, label: str, predicted: float) -> Finding:
        """Draws the measurements, and a line of the predicted slope through their middle."""
        points = ax.errorbar(self.sizes, self.means, self.errors, fmt="o", ms=4, label=label)
        line = self.sizes**predicted
        line *= np.exp(np.mean(np.log(self.means / line)))
        ax.plot(self.sizes, line, color=points.lines[0].get_color(), lw=1)
        title = f"Exponent of {quantity}, {label}"
        return Finding(source, title, "exponent", predicted, *self.slope())

    def vanishing(self, ax: Axes, source: str, label: str) -> Finding:
        """A limit of zero shows as a negative exponent."""
        ax.errorbar(self.sizes, self.means, self.errors, fmt="o-", ms=4, label=label)
        return Finding(
            source, f"Consistency: exponent of the {label}", "vanishes", 0, *self.slope()
        )


def curves(sizes: Sequence[int], repeats: int, trial: Callable[[int], ArrayLike]) -> list[Curve]:
    """One curve for each number that a trial on n rows returns."""
    draws = np.array([[np.atleast_1d(trial(n)) for _ in range(repeats)] for n in sizes])
    means, errors = draws.mean(axis=1), draws.std(axis=1, ddof=1) / np.sqrt(repeats)
    return [Curve(np.array(sizes, float), *pair) for pair in zip(means.T, errors.T, strict=True)]


def powers_of_two(first: int, last: int) -> list[int]:
    return [2**power for power in range(first, last + 1)]


def label_rates(ax: Axes, title: str, ylabel: str, xlabel: str = "sample size, n") -> None:
    ax.set(xscale="log", yscale="log", xlabel=xlabel, ylabel=ylabel, title=title)
    ax.legend(fontsize="small")
