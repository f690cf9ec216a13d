"""The longest that Ctrl-C can wait in each long call: the longest gap between runs of a handler."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

import nearstat as ns
from datasets import points
from measure import print_row, warm_memory
from pages import write_table

ROWS = 10**7
WARM_MEGABYTES = 2000


def longest_wait(call: Callable[[], Any], seconds: float = 4) -> float:
    """A timer signals constantly, and interrupts a call that outlasts `seconds`."""
    warm_memory(WARM_MEGABYTES)
    times = [time.perf_counter()]

    def handler(*_: Any) -> None:
        times.append(time.perf_counter())
        if times[-1] > times[0] + seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    with suppress(KeyboardInterrupt):
        call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float(np.diff([*times, time.perf_counter()]).max())


def main() -> None:
    X, wide = points("normal", ROWS, 3, 1), points("normal", 100_000, 784, 1)
    y = X[:, 0] + points("normal", ROWS, 1, 2)[:, 0]
    rounded, small, half = X.round(2), slice(50_000), X[: ROWS // 2]
    heavy = points("heavy-tailed", 100_000, 784, 1)
    decaying = (wide / np.arange(1, 785)).astype(np.float32)
    broad = points("normal", 2000, 3000, 1)
    tree = ns.KDTree(X)
    wide_tree = ns.KDTree(wide)
    slow_tree = ns.KDTree(wide, metric="minkowski", p=3)
    model = ns.KNNRegressor(10**5, weights="optimal").fit(X, y)
    calls: dict[str, Callable[[], Any]] = {
        "build": lambda: ns.KDTree(X),
        "build, d = 784": lambda: ns.KDTree(wide),
        "build, d = 784, heavy tails": lambda: ns.KDTree(heavy),
        "build, rounded": lambda: ns.KDTree(rounded),
        "query": lambda: tree.query(X, 5),
        "query, k = n": lambda: tree.query(X[:4], ROWS),
        "query, d = 784": lambda: wide_tree.query(None, 10),
        "query, d = 784, p = 3": lambda: slow_tree.query(None, 10),
        "query, a decaying spectrum": lambda: ns.KDTree(decaying).query(None, 10),
        "query, on a line": lambda: ns.KDTree(y).query(X[:, 0], 5),
        "query, with groups": lambda: tree.query(None, 5, groups=np.arange(ROWS) // 10),
        "query_pairs": lambda: tree.query_pairs(0.01),
        "count_pairs": lambda: tree.count_pairs(1),
        "LocalLinearRegressor": lambda: ns.LocalLinearRegressor().fit(X, y).predict(X),
        "LocalLinearRegressor, 12 × 3,000": lambda: ns.LocalLinearRegressor().fit(
            broad[:12], y[:12]
        ),
        "LocalLinearRegressor, 2,000 × 3,000": lambda: (
            ns.LocalLinearRegressor(1500).fit(broad, y[:2000]).predict(broad)
        ),
        "TableRegressor.fit": lambda: ns.TableRegressor().fit(X[: 10**6], y[: 10**6]),
        "kth_distance": lambda: tree.kth_distance(None, [10, 10**6]),
        "count_within": lambda: tree.count_within(None, 1),
        "count_within, d = 784": lambda: wide_tree.count_within(None, 38),
        "query_radius": lambda: tree.query_radius(X[:3000], 0.2),
        "predict_interval": lambda: model.predict_interval(X),
        "KNNRegressor.fit": lambda: ns.KNNRegressor().fit(X, y),
        "KNNClassifier.fit": lambda: ns.KNNClassifier().fit(X, y.round()),
        "KernelRegressor.fit": lambda: ns.KernelRegressor().fit(X, y),
        "KNNDensity.fit": lambda: ns.KNNDensity().fit(rounded),
        "RankTransformer": lambda: ns.RankTransformer().fit_transform(X),
        "select_k": lambda: ns.select_k(X, y, candidates=range(1, 1000), weights="optimal"),
        "select_weights": lambda: ns.select_weights(X[small], y[small], 1000),
        "select_features": lambda: ns.select_features(X, y),
        "residual_variance": lambda: ns.residual_variance(X, y),
        "entropy": lambda: ns.entropy(rounded),
        "mutual_information": lambda: ns.mutual_information(X[:, 0], y, given=rounded[:, 1]),
        "insert": lambda: ns.KDTree(X[small]).insert(X),
        "query, bit rows": lambda: ns.KDTree(wide > 0, metric="jaccard").query(None, 10),
        "LocalOutlierFactor": lambda: ns.LocalOutlierFactor().fit(half),
        "KNNOutlierDetector": lambda: ns.KNNOutlierDetector().fit(half),
        "KNNImputer": lambda: ns.KNNImputer().fit_transform(np.where(half > 1.5, np.nan, half)),
        "DBSCAN": lambda: ns.DBSCAN(0.02).fit(half),
        "HDBSCAN": lambda: ns.HDBSCAN().fit(half),
        "two_sample_test": lambda: ns.two_sample_test(X[: 10**6], X[-(10**6) :]),
    }
    waits = {}
    for name, call in calls.items():
        waits[name] = longest_wait(call)
        print_row([name, f"{waits[name]:.2f}"])
    worst = max(waits, key=waits.__getitem__)
    lines = [
        [f"The median of {len(waits)} calls", f"{np.median(list(waits.values())):.2f}"],
        [f"The worst: {worst}", f"{waits[worst]:.2f}"],
    ]
    write_table("benchmarks", "interrupts", ["Call", "Longest wait, s"], lines)


if __name__ == "__main__":
    main()
