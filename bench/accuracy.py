"""Errors of entropy and mutual information against closed forms, each library at its defaults."""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import stats

import nearstat
from datasets import Floats
from measure import print_header, print_row

REPEATS = 20
NORMAL = float(stats.norm.entropy())
infomeasure, ennemi = import_module("infomeasure"), import_module("ennemi")
sklearn = import_module("sklearn.feature_selection")

# A case draws a sample and gives its true value.
Case = Callable[[Generator], tuple[tuple[Any, ...], float]]


def mixed(law: Any, d: int, units: float = 1) -> Case:
    def draw(rng: Generator) -> tuple[tuple[Any, ...], float]:
        A = rng.normal(size=(d, d)) * np.geomspace(1, units, d)
        X = law.rvs((5000, d), random_state=rng) @ A
        return (X,), d * law.entropy() + np.linalg.slogdet(A)[1]

    return draw


def recorded(record: Callable[[Floats], Any], shift: float = 0) -> Case:
    return lambda rng: ((record(rng.normal(size=(5000, 1))),), NORMAL + shift)


def pair(record: Callable[[Floats, Floats], tuple[Any, ...]], rho: float = 0.8) -> Case:
    def draw(rng: Generator) -> tuple[tuple[Any, ...], float]:
        x, noise = rng.normal(size=(2, 10_000))
        return record(x, rho * x + np.sqrt(1 - rho**2) * noise), -np.log(1 - rho**2) / 2

    return draw


def conditioned(rng: Generator) -> tuple[tuple[Any, ...], float]:
    z = rng.normal(size=10_000)
    return pair(lambda x, y: (x + z, y - z, z))(rng)


ENTROPIES = {
    "Normal": recorded(lambda x: x),
    "Rounded to 0.1": recorded(lambda x: x.round(1)),
    "Rounded, rescaled, float32": recorded(lambda x: np.float32(2.54 * x.round(1)), np.log(2.54)),
    "Logarithm of rounded values": recorded(lambda x: np.log(np.exp(x + 5).round())),
    "Times 1e-12": recorded(lambda x: x * 1e-12, np.log(1e-12)),
    "Mixed normals, d = 4": mixed(stats.norm(), 4),
    "The same in units from 1 to 1e4": mixed(stats.norm(), 4, 1e4),
    "Mixed gammas, d = 4": mixed(stats.gamma(3), 4),
}
ENTROPY_ESTIMATES: dict[str, Callable[..., Any]] = {
    "nearstat": nearstat.entropy,
    "infomeasure": lambda X: infomeasure.entropy(X, approach="kl"),
    "ennemi": lambda X: ennemi.estimate_entropy(X, multidim=True),
}
INFORMATIONS = {
    "Normal pair, correlation 0.8": pair(lambda x, y: (x, y)),
    "One side times 1e4": pair(lambda x, y: (x, 1e4 * y)),
    "Both rounded to 0.1": pair(lambda x, y: (x.round(1), y.round(1))),
    "One side exp(3x)": pair(lambda x, y: (x, np.exp(3 * y))),
    "Given a third": conditioned,
    "Independent counts": pair(lambda x, y: (np.abs(2 * x).round(), np.abs(2 * y).round()), 0),
    "Independent, half zeros": pair(lambda x, y: (np.maximum(x, 0), np.maximum(y, 0)), 0),
}
INFORMATION_ESTIMATES: dict[str, Callable[..., Any]] = {
    "nearstat": lambda x, y, z=None: nearstat.mutual_information(x, y, given=z),
    "infomeasure": lambda x, y, z=None: infomeasure.mutual_information(
        x, y, approach="ksg", **({} if z is None else {"cond": z})
    ),
    "ennemi": lambda x, y, z=None: ennemi.estimate_mi(y, x, cond=z).item(),
    "scikit-learn": lambda x, y, z=None: (
        sklearn.mutual_info_regression(x[:, None], y)[0] if z is None else np.nan
    ),
}


def compare(title: str, cases: dict[str, Case], estimates: dict[str, Callable[..., Any]]) -> None:
    print_header(title, *estimates)
    for name, case in cases.items():
        samples = [case(np.random.default_rng(seed)) for seed in range(REPEATS)]
        errors = [
            np.mean([abs(float(estimate(*data)) - truth) for data, truth in samples])
            for estimate in estimates.values()
        ]
        print_row([name, *(f"{error:.3f}".replace("nan", "none") for error in errors)])
    print()


def bias_and_coverage() -> None:
    laws = {
        "normal": stats.norm(),
        "logistic": stats.logistic(),
        "gamma(3)": stats.gamma(3),
        "beta(2, 3)": stats.beta(2, 3),
        "Student(5)": stats.t(5),
        "uniform": stats.uniform(),
    }
    dimensions = (1, 2, 3, 4, 5, 6, 8, 12)
    print_header("Bias (coverage)", *(f"d = {d}" for d in dimensions))
    absolute = []
    for name, law in laws.items():
        cells = []
        for d in dimensions:
            samples = (mixed(law, d)(np.random.default_rng(seed)) for seed in range(100))
            found = [(nearstat.entropy(*data), truth) for data, truth in samples]
            errors, stderrs = np.array([(e.value - truth, e.stderr) for e, truth in found]).T
            cells.append(f"{errors.mean():+.2f} ({np.mean(np.abs(errors) < 1.96 * stderrs):.0%})")
            if 2 <= d <= 6 and name != "uniform":
                absolute.append(np.abs(errors).mean())
        print_row([name, *cells])
    print(f"\nMean absolute error for d = 2 to 6, without the uniform: {np.mean(absolute):.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compare("Entropy, n = 5,000", ENTROPIES, ENTROPY_ESTIMATES)
    compare("Mutual information, n = 10,000", INFORMATIONS, INFORMATION_ESTIMATES)
    bias_and_coverage()
