"""How the time of every public call grows: with ten times the rows, and ten times the columns.

    every_call.py [part of a call's name ...]

With no argument it writes the table of docs/benchmarks.md.
"""

import signal
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

import nearstat as ns
from datasets import Floats
from measure import print_row
from pages import write_table

ROWS = 10_000
WIDE_ROWS, COLUMNS = 60, 1000
# A call that takes this many seconds is stopped, and counts as growing without bound.
PATIENCE = 60

Call = Callable[[Floats, Floats], Any]


def table(kind: str, n: int, d: int = 3) -> tuple[Floats, Floats]:
    rng = np.random.default_rng(0)
    levels = 2 if "Binary" in kind else 5 if "five" in kind.lower() else 0
    X = rng.integers(0, levels, (n, d)).astype(float) if levels else rng.normal(size=(n, d))
    y = np.sin(X[:, :3].sum(axis=1)) + rng.normal(size=n) / 2
    order = np.argsort(y) if "sorted" in kind else np.arange(n)
    return X[order], y[order]


KINDS = ("Continuous", "Continuous, sorted", "Binary", "Binary, sorted", "Five levels")


def classes(y: Floats) -> Any:
    return np.digitize(y, [-0.3, 0.6])


def groups(X: Floats) -> Any:
    return np.arange(len(X)) % 5


def radius(X: Floats) -> float:
    """On continuous data, each ball then holds about as many rows at any size."""
    return float(2 * len(X) ** (-1 / 3))


def model(name: str, method: str, *arguments: Any, own: bool = False, **options: Any) -> Call:
    def call(X: Floats, y: Floats) -> Any:
        fitted = getattr(ns, name)(**options).fit(X, classes(y) if "Classifier" in name else y)
        return getattr(fitted, method)(None if own else X, *arguments)

    return call


def function(name: str, *arguments: Any, **options: Any) -> Call:
    return lambda X, y: getattr(ns, name)(X, y, *arguments, **options)


def fit(name: str, X: Floats, y: Floats) -> Any:
    return getattr(ns, name)().fit(X)


def fill_gaps(name: str, X: Floats, y: Floats) -> Any:
    is_missing = (np.random.default_rng(1).random(X.shape) < 0.1) & (np.arange(X.shape[1]) < 2)
    return getattr(ns, name)().fit_transform(np.where(is_missing, np.nan, X))


CALLS: dict[str, Call] = {
    "KDTree.query": lambda X, y: ns.KDTree(X).query(None, 10),
    "KDTree.query, groups": lambda X, y: ns.KDTree(X).query(None, 10, groups=groups(X), window=5),
    "KDTree.kth_distance": lambda X, y: ns.KDTree(X).kth_distance(None, [1, 50]),
    "KDTree.count_within": lambda X, y: ns.KDTree(X).count_within(None, radius(X)),
    "KDTree.count_within, groups": lambda X, y: ns.KDTree(X).count_within(
        None, radius(X), groups=groups(X), window=5
    ),
    "KDTree.count_pairs": lambda X, y: ns.KDTree(X).count_pairs(radius(X)),
    # On tied rows these two answers would themselves be quadratic, so fewer are asked for.
    "KDTree.query_radius": lambda X, y: ns.KDTree(X).query_radius(X[:100], radius(X)),
    "KDTree.query_pairs": lambda X, y: ns.KDTree(np.column_stack([X, y])).query_pairs(1 / len(X)),
    "NearestNeighbors": model("NearestNeighbors", "kneighbors_graph"),
    **{
        name: model(name, "transform")
        for name in ("KNNTransformer", "RankTransformer", "LearnedScaler")
    },
    "AffineRankTransformer": model("AffineRankTransformer", "transform"),
    "FeatureSelector": model("FeatureSelector", "transform", size=1),
    **{
        f"{name}.{method}{', left out' * own}": model(name, method, own=own)
        for name, method in (
            ("KNNRegressor", "predict"),
            ("KNNRegressor", "predict_interval"),
            ("KNNClassifier", "predict_proba"),
            ("KNNClassifier", "predict_proba_interval"),
            ("KernelRegressor", "predict"),
            ("KernelClassifier", "predict"),
            ("LocalLinearRegressor", "predict_gradient"),
            ("LocalLinearRegressor", "predict_interval"),
            ("LocalLinearClassifier", "predict"),
            ("TableRegressor", "predict_interval"),
            ("TableClassifier", "predict"),
            ("KNNDensity", "density_interval"),
        )
        for own in (False, True)
    },
    "KNNRegressor.predict_quantiles": model(
        "KNNRegressor", "predict_quantiles", [0.1, 0.9], own=True, n_neighbors=20, ties="average"
    ),
    "KNNRegressor.predict, groups": lambda X, y: (
        ns.KNNRegressor(20, ties="average").fit(X, y, groups=groups(X)).predict(None, True)
    ),
    "select_k": function("select_k"),
    "select_k, groups": lambda X, y: ns.select_k(X, y, groups=groups(X)),
    "select_weights": function("select_weights", 20),
    "select_features": function("select_features", 1),
    "residual_variance": function("residual_variance"),
    "bayes_error": lambda X, y: ns.bayes_error(X, classes(y)),
    "entropy": lambda X, y: ns.entropy(X),
    "renyi_entropy": lambda X, y: ns.renyi_entropy(X, 2),
    "intrinsic_dimension": lambda X, y: ns.intrinsic_dimension(X),
    "kl_divergence": lambda X, y: ns.kl_divergence(X[::2], X[1::2]),
    "mutual_information": function("mutual_information"),
    "mutual_information, given": lambda X, y: ns.mutual_information(X[:, 0], y, given=X[:, 1:]),
    "mutual_information_scores": function("mutual_information_scores"),
    "pairwise_information": lambda X, y: ns.pairwise_information(X[:, :3]),
    "independence_test": function("independence_test", n_resamples=4),
    "transfer_entropy": function("transfer_entropy"),
    "transfer_entropy_test": function("transfer_entropy_test", n_resamples=4),
    "KDTree.insert": lambda X, y: [
        tree.insert(part) for tree in [ns.KDTree(X)] for part in np.split(X, 20)
    ],
    "Sparse rows": lambda X, y: ns.KDTree(csr_array(X), metric="cosine").query(X[:100], 10),
    "Bit rows": lambda X, y: ns.KDTree(X > 0, metric="hamming").query(X[:100] > 0, 10),
    **{
        name: partial(fit, name) for name in ("LocalOutlierFactor", "KNNOutlierDetector", "HDBSCAN")
    },
    "DBSCAN": lambda X, y: ns.DBSCAN(radius(X)).fit(X),
    "minimum_spanning_tree": lambda X, y: ns.minimum_spanning_tree(X),
    **{name: partial(fill_gaps, name) for name in ("KNNImputer", "TableImputer")},
    "two_sample_test": lambda X, y: ns.two_sample_test(X[::2], X[1::2]),
}


def seconds(call: Callable[[], Any]) -> float:
    """The least of a few runs. A refusal, such as that of a density for 60 rows, is timed too."""

    def stop(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.3:
        signal.alarm(PATIENCE)
        start = time.perf_counter()
        try:
            call()
        except ValueError as refusal:
            print("   refused:", str(refusal)[:90], file=sys.stderr)
            return time.perf_counter() - start
        except TimeoutError:
            return np.inf
        finally:
            signal.alarm(0)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    pairs = {kind: (table(kind, ROWS), table(kind, 10 * ROWS)) for kind in KINDS}
    pairs[f"{WIDE_ROWS} rows, by columns"] = (
        table("Continuous", WIDE_ROWS, COLUMNS),
        table("Continuous", WIDE_ROWS, 10 * COLUMNS),
    )
    growths: dict[str, dict[str, float]] = {kind: {} for kind in pairs}
    for name, call in CALLS.items():
        if sys.argv[1:] and not any(part in name for part in sys.argv[1:]):
            continue
        cells = []
        for kind, pair in pairs.items():
            small, large = (seconds(partial(call, *data)) for data in pair)
            growths[kind][name] = large / small
            cells.append(f"{large / small:.0f}× {large:.2f} s")
        print_row([name, *cells])
    lines = [
        [kind, f"{np.median(list(found.values())):.1f}×", f"{found[worst]:.1f}×", f"`{worst}`"]
        for kind, found in growths.items()
        for worst in [max(found, key=found.__getitem__)]
    ]
    if not sys.argv[1:]:
        write_table("benchmarks", "every call", ["Data", "Median", "Worst", "Which is"], lines)


if __name__ == "__main__":
    main()
