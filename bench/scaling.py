"""How nearstat's own time and memory grow: with threads, size, repeats and the choice of k."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import Any

import numpy as np

import datasets
from growth import JOBS, one_tiny_value
from measure import describe_machine, median_seconds, once
from nearstat import KDTree, KNNRegressor
from pages import write_table

MILLION = 10**6
THREADS = 2
WIDE_ROWS, WIDE = 100_000, 256
LINES: list[list[str]] = []


def record(cells: list[str]) -> None:
    """The last cell is the target, which the manual leaves out."""
    print(*cells, sep=" | ", flush=True)
    LINES.append(cells[:-1])


def search(n: int) -> Callable[[], Any]:
    X, Q = (datasets.points("normal", n, 3, seed) for seed in (1, 2))
    return lambda: KDTree(X, n_jobs=THREADS).query(Q, 10)


def regression(n: int, m: int, k: int) -> Callable[[], Any]:
    X, Q = datasets.points("normal", n, 2, 1), datasets.points("normal", m, 2, 2)
    y = np.sin(X.sum(axis=1))
    return lambda: KNNRegressor(k, n_jobs=THREADS).fit(X, y).predict(Q)


def wide_search(kind: str, dtype: str, metric: str) -> Callable[[], Any]:
    X, Q = (datasets.points(kind, n, WIDE, n).astype(dtype) for n in (WIDE_ROWS, 5000))
    return lambda: KDTree(X, metric=metric, n_jobs=THREADS).query(Q, 10)


def _cost(prepare: Callable[..., Callable[[], Any]], *sizes: int) -> tuple[float, float]:
    run = prepare(*sizes)
    seconds, megabytes = once(run)[:2]
    return median_seconds(run, seconds), megabytes


def cost(prepare: Callable[..., Callable[[], Any]], *sizes: int) -> tuple[float, float]:
    """Seconds and peak MB, in a new process, whose allocator holds nothing back."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_cost, prepare, *sizes).result()


def growth(title: str, small: tuple[float, float], large: tuple[float, float]) -> None:
    figures = f"{large[0] / small[0]:.1f}× the time, {large[1] / small[1]:.1f}× the memory"
    record([f"Ten times the rows and queries, {title}", figures, "at most 15× and 11×"])


def awkward_inputs() -> None:
    for title, (prepare, size) in JOBS.items():
        (small, _), (large, megabytes) = cost(prepare, size), cost(prepare, 10 * size)
        figures = f"{large / small:.1f}× the time: {large:.2f} s, {megabytes:.0f} MB"
        record([f"{title}, from {size:,} to {10 * size:,}", figures, "at most 15×"])
    tiny, plain = (cost(partial(one_tiny_value, d=32, value=v), 100_000)[0] for v in (1e-200, 0))
    record(["One value of 1e-200 against none, d = 32", f"{tiny / plain:.2f}×", "about 1×"])


def wide_peaks() -> None:
    for dtype, metric in product(("float64", "float32"), ("euclidean", "cosine")):
        size = WIDE_ROWS * WIDE * np.dtype(dtype).itemsize / 1e6
        peaks = [
            cost(partial(wide_search, kind, dtype, metric))[1] / size
            for kind in ("normal", "decaying")
        ]
        title = f"Peak memory over the input's, {WIDE_ROWS:,} × {WIDE} in {dtype}, {metric}"
        figures = f"{peaks[0]:.1f}×, or {peaks[1]:.1f}× with a decaying spectrum"
        record([title, figures, "at most 1.5×"])


def default_fit() -> None:
    rng = np.random.default_rng(0)
    times, errors = [], []
    for kind, frequency, noise in (("uniform", 6, 0.3), ("uniform", 3, 1), ("normal", 1, 0.5)) * 2:
        X, Q = (datasets.points(kind, n, 2, int(rng.integers(99))) for n in (MILLION, 20_000))
        mean, truth = (np.sin(frequency * P[:, 0]) * np.cos(frequency * P[:, 1]) for P in (X, Q))
        y = mean + noise * rng.normal(size=MILLION)
        model = KNNRegressor(n_jobs=THREADS)
        build = median_seconds(partial(KDTree, X, n_jobs=THREADS))
        times.append(median_seconds(partial(model.fit, X, y)) / build)
        ks = [model.n_neighbors_, *np.geomspace(100, 25_600, 25).astype(int)]
        risks = [np.mean((KNNRegressor(k).fit(X, y).predict(Q) - truth) ** 2) for k in ks]
        errors.append(risks[0] / min(risks))
    title = "Default fit on 1,000,000 noisy points in the plane"
    record([f"{title}: time over the build's, worst of 6", f"{max(times):.1f}×", "at most 20×"])
    record(
        ["Its squared error over the best k's, mean", f"{np.mean(errors):.2f}×", "at most 1.25×"]
    )


def main() -> None:
    print(describe_machine(THREADS), end="\n\n")
    X, Q = (datasets.points("normal", MILLION, 3, seed) for seed in (1, 2))
    one, two = (median_seconds(partial(KDTree(X, n_jobs=t).query, Q, 10), None, 5) for t in (1, 2))
    record(["Two threads over one, a query in d = 3", f"{one / two:.2f}×", "at least 1.7×"])

    for d in (1, 3, 16):
        tree = KDTree(datasets.points("normal", MILLION, d, 1))
        tree.query(np.zeros((1000, d)))  # A scan adds its low-precision copy.
        record(
            [
                f"Index bytes a row, d = {d}",
                f"{tree.nbytes / MILLION:.1f}",
                f"at most {16 * d + 24}",
            ]
        )

    wide_peaks()

    same, distinct = (median_seconds(lambda P=P: KDTree(P).query(None, 10)) for P in (0 * X, X))  # type: ignore[misc]
    record(["Time for identical rows over distinct ones", f"{same / distinct:.2f}×", "at most 1×"])

    growth("k = 10", cost(search, MILLION), cost(search, 10 * MILLION))
    growth(
        "regression at k = 1,000",
        cost(regression, MILLION, 10**5, 1000),
        cost(regression, 10**7, MILLION, 1000),
    )
    seconds, megabytes = cost(regression, MILLION, MILLION, 10_000)
    title = "1,000,000 predictions from 1,000,000 points in the plane, k = 10,000"
    record([title, f"{megabytes:.0f} MB, {seconds:.1f} s", "under 500 MB"])
    awkward_inputs()
    default_fit()
    write_table("benchmarks", "growth", ["What", "Measured"], LINES)


if __name__ == "__main__":
    main()
