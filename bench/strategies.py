"""Over d, k and kinds of data: is a strategy that was not chosen faster?

The cost model in cpp/search/strategy.cpp is fitted to these times.
"""

import argparse
import os
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import datasets
from datasets import Floats
from measure import describe_machine, print_header, print_row
from nearstat import KDTree, _core
from nearstat._search.runtime import forced_strategy
from peers import restart_with_threads, thread_count

DIMENSIONS = (1, 2, 3, 5, 8, 12, 16, 32, 128)
KS = (1, 10, 100, 1000)
SAMPLING = 50
KINDS = ("normal", "clustered", "low-intrinsic")


def seconds(run: Callable[[], Any]) -> float:
    return timeit.timeit(run, number=1)


def strategy_times(X: Floats, Q: Floats, k: int, method: str) -> dict[str, float]:
    """The least of several interleaved runs, since small ratios must be told from noise."""

    def run(strategy: str, queries: Floats, tree: KDTree | None = None) -> None:
        forced_strategy.set(_core.Strategy.__members__[strategy])
        getattr(tree or KDTree(X, n_jobs=thread_count()), method)(queries, k)
        forced_strategy.set(_core.Strategy.automatic)

    d, built = X.shape[1], KDTree(X, n_jobs=thread_count())
    times = {name: seconds(partial(run, name, Q)) for name in ("automatic", "scan")}
    for name in (
        ["tree"]
        + ["lanes"] * (1 < d < 5)
        + ["line"] * (d == 1)
        + ["shell"] * (method == "kth_distance")
    ):
        forecast = SAMPLING * seconds(partial(run, name, Q[::SAMPLING], built))
        hopeless = forecast > 0.1 + 4 * times["automatic"]
        times[name] = forecast if hopeless else seconds(partial(run, name, Q))
    for repeat in range(6):
        least = min(times.values())
        if repeat > 0 and times["automatic"] < 1.1 * least:
            break
        for name, time in times.items():
            if name == "automatic" or time < 1.5 * least:
                times[name] = min(time, seconds(partial(run, name, Q)))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=3000)
    parser.add_argument("--dimensions", type=int, nargs="+", default=DIMENSIONS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    restart_with_threads(options.threads)
    warnings.simplefilter("ignore")

    print(f"{describe_machine(options.threads)}; n={options.rows:,}, m={options.queries:,}")
    print("Each cell: each strategy's milliseconds (the chosen one's over the best's).\n")
    print_header("Data", "d", *(f"k = {k:,}" for k in KS))
    for kind in KINDS:
        for d in options.dimensions:
            X = datasets.points(kind, options.rows, d, 1)
            Q = datasets.points(kind, options.queries, d, 2)
            cells = []
            for k in KS:
                times = [strategy_times(X, Q, k, method) for method in ("query", "kth_distance")]
                regret = max(t["automatic"] / min(t.values()) for t in times)
                lead = " / ".join(" ".join(f"{1e3 * s:.0f}" for s in t.values()) for t in times)
                cells.append(f"{lead} ({regret:.2f})")
            print_row([kind, d, *cells])


if __name__ == "__main__":
    main()
