"""The accuracy of the entropy and the information, and the level and power of the tests.

It writes the tables of docs/accuracy.md. The tasks of Czyż et al. (2023) come from their
package, benchmark-mi, which pins an old JAX: save them with `--save-tasks` from an environment that
has it.
"""

import argparse
import pickle
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import laws
import nearstat
from datasets import Floats
from pages import write_table

DIMENSIONS = (1, 2, 3, 4, 6, 8, 10)
TASKS = Path("build/czyz-tasks.pickle")
Sample = tuple[Any, Any, Any]


def entropy_trial(law: laws.Law, d: int, seed: int) -> tuple[float, float, float]:
    """The error, the interval's half-width and the time. Odd seeds are mixed."""
    X, truth = (laws.mixed(law) if seed % 2 else law)(np.random.default_rng(seed), 5000, d)
    start = time.process_time()
    found = nearstat.entropy(X, n_jobs=1)
    return found.value - truth, found.interval()[1] - found.value, time.process_time() - start


def entropies(pool: ProcessPoolExecutor, samples: int) -> None:
    every = laws.TEN + laws.HARD
    trials = [
        (law, d, 1000 * d + seed) for law in every for d in DIMENSIONS for seed in range(samples)
    ]
    results = np.reshape(
        list(pool.map(entropy_trial, *zip(*trials, strict=True))),
        (len(every), len(DIMENSIONS), samples, 3),
    )
    errors, reaches, seconds = np.moveaxis(results, -1, 0)

    def cells(chosen: Any) -> list[str]:
        rms = np.sqrt(np.mean(errors[chosen] ** 2, (0, 2)))
        covered = np.mean(abs(errors[chosen]) <= reaches[chosen], (0, 2))
        return [f"{error:.3f} ({share:.0%})" for error, share in zip(rms, covered, strict=True)]

    ten = slice(len(laws.TEN))
    rows = [[law.__name__.replace("_", " "), *cells([i])] for i, law in enumerate(every)]
    rows.append(["**The first ten**", *cells(ten)])
    rows.append(["Their mean half-width", *(f"{reach:.3f}" for reach in reaches[ten].mean((0, 2)))])
    rows.append(["Their median time, s", *(f"{s:.2f}" for s in np.median(seconds[ten], (0, 2)))])
    write_table(
        "accuracy", "entropy", ["Error (coverage)", *(f"d = {d}" for d in DIMENSIONS)], rows
    )


def costs() -> None:
    def ratio(law: laws.Law, n: int, d: int) -> str:
        X = laws.mixed(law)(np.random.default_rng(0), n, d)[0]
        default, fixed = (
            min(timeit.repeat(partial(nearstat.entropy, X, k), number=1)) for k in ("auto", 4)
        )
        return f"{default / fixed:.1f}×"

    chosen = (laws.normal, laws.exponential, laws.mixture)
    rows = [
        [f"{n:,} × {d}", *(ratio(law, n, d) for law in chosen)]
        for n, d in ((500_000, 3), (5000, 6))
    ]
    write_table("accuracy", "cost", ["Size", *(law.__name__ for law in chosen)], rows)


def informations() -> None:
    families: dict[str, list[tuple[float, bool]]] = {}
    for name, (x, y, truth) in pickle.loads(TASKS.read_bytes()).items():
        found = nearstat.mutual_information(x, y)
        kinds = (("spiral", "Spirals"), ("student", "Student"), ("", "Normal copulas"))
        family = next(title for word, title in kinds if word in name)
        if x.shape[1] + y.shape[1] < 4:
            family = "Under four columns in all"
        lower, upper = found.interval()
        for key in (family, "**All**"):
            families.setdefault(key, []).append((abs(found.value - truth), lower <= truth <= upper))
    rows = [
        [
            name,
            len(found),
            f"{np.mean([e for e, _ in found]):.3f}",
            f"{max(found)[0]:.3f}",
            sum(c for _, c in found),
        ]
        for name, found in sorted(families.items(), reverse=True)
    ]
    write_table("accuracy", "tasks", ["Tasks", "Number", "Mean error", "Worst", "Covered"], rows)


def save_tasks() -> None:
    tasks = import_module("bmi").benchmark.BENCHMARK_TASKS
    TASKS.write_bytes(
        pickle.dumps(
            {
                name: (*map(np.array, task.sample(10_000, seed=0)), float(task.mutual_information))
                for name, task in tasks.items()
            }
        )
    )


def autoregression(rng: np.random.Generator, n: int) -> Floats:
    return np.asarray(lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], rng.normal(size=n + 500)))[500:]


def smoothed(rng: np.random.Generator, n: int) -> Floats:
    return gaussian_filter1d(rng.normal(size=n + 100), 8)[50:-50] * 5


def pairs(
    draw: Callable[[np.random.Generator, int], Floats], n: int
) -> Callable[[np.random.Generator, float], Sample]:
    return lambda rng, effect: (x := draw(rng, n), draw(rng, n) + effect * x, None)


def labels(rng: np.random.Generator, effect: float) -> Sample:
    x, y = rng.integers(0, 4, (2, 500))
    return x, np.where(rng.random(500) < effect / 2, x, y), None


def common_cause(columns: int) -> Callable[[np.random.Generator, float], Sample]:
    def draw(rng: np.random.Generator, effect: float) -> Sample:
        Z, (a, b) = rng.normal(size=(500, columns)), rng.normal(size=(2, 500)) / 2
        cause = Z.sum(axis=1) / np.sqrt(columns)
        return cause + a, np.tanh(2 * cause) + cause**2 / 3 + b + effect * a, Z

    return draw


def abrupt_cause(
    cause: Callable[[Floats], Floats], columns: int
) -> Callable[[np.random.Generator, float], Sample]:
    def draw(rng: np.random.Generator, effect: float) -> Sample:
        Z, (a, b) = rng.normal(size=(400, columns)), 0.3 * rng.normal(size=(2, 400))
        return cause(Z) + a, cause(Z) + b + effect * a, Z

    return draw


ABRUPT = {
    "step(z₁ + z₂), n = 400": abrupt_cause(lambda Z: 1.0 * (Z.sum(axis=1) > 0), 2),
    "sin(2z₁z₂), n = 400": abrupt_cause(lambda Z: np.sin(2 * Z.prod(axis=1)), 2),
    "z₁z₂z₃, n = 400": abrupt_cause(lambda Z: Z.prod(axis=1), 3),
}
CASES = {
    "Independent rows": pairs(lambda rng, n: rng.normal(size=n), 500),
    "Labels": labels,
    "AR(0.99), n = 2,000": pairs(autoregression, 2000),
    "Smoothed noise, n = 2,000": pairs(smoothed, 2000),
    **{f"A common cause in {d} column(s)": common_cause(d) for d in (1, 3, 5)},
    **ABRUPT,
}
EFFECT = 0.25
RESAMPLES = 39


def cmiknn_pvalue(x: Any, y: Any, z: Any, resamples: int, **options: Any) -> float:
    test = import_module("tigramite.independence_tests.cmiknn").CMIknn(
        sig_samples=resamples, seed=0, **options
    )
    correlate = np.corrcoef
    # It passes an argument that NumPy never used, and has removed.
    with patch("numpy.corrcoef", lambda *series, ddof=0: correlate(*series)):
        return float(test.run_test_raw(1.0 * x[:, None], 1.0 * y[:, None], z)[1])


def rejects(library: str, case: str, effect: float, seed: int) -> bool:
    x, y, z = CASES[case](np.random.default_rng(seed), effect)
    if library == "CMIknn":
        return cmiknn_pvalue(x, y, z, RESAMPLES, workers=1) <= 0.05
    test = (
        nearstat.independence_test if library == "independence" else nearstat.transfer_entropy_test
    )
    lagged = z if library == "independence" or z is None else np.roll(z, -1, axis=0)
    return (
        test(
            x if library == "independence" else np.roll(x, -1),
            y,
            given=lagged,
            n_resamples=RESAMPLES,
            random_state=seed,
            n_jobs=1,
        ).pvalue
        <= 0.05
    )


def tests(pool: ProcessPoolExecutor, samples: int, peer: bool) -> None:
    def rate(library: str, case: str, effect: float) -> str:
        outcomes = pool.map(partial(rejects, library, case, effect), range(samples))
        return f"{np.mean(list(outcomes)):.0%}"

    own = "CMIknn" if peer else "independence"
    columns = {"Level": (own, 0.0), "Power": (own, EFFECT)}
    columns |= {} if peer else {"Transfer entropy's level": ("transfer", 0.0)}
    rows = [
        [case, *(rate(library, case, effect) for library, effect in columns.values())]
        for case in CASES
        if not (peer and case in ABRUPT)
    ]
    write_table("accuracy", "peer" if peer else "tests", ["Data", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["entropy", "cost", "tasks", "tests", "peer"])
    parser.add_argument("--save-tasks", action="store_true")
    options = parser.parse_args()
    if options.save_tasks:
        return save_tasks()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        if "entropy" in options.tables:
            entropies(pool, 20)
        if "tests" in options.tables:
            tests(pool, 100, False)
        if "peer" in options.tables:
            tests(pool, 30, True)
    if "cost" in options.tables:
        costs()
    return informations() if "tasks" in options.tables else None


if __name__ == "__main__":
    main()
