"""Over d, k and kinds of data: is any peer faster, or any strategy that was not chosen?"""

import argparse
import os
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import datasets
from datasets import Floats
from measure import describe_machine, once, print_header, print_row
from nearstat import KDTree, _core
from nearstat._search.runtime import forced_strategy
from peers import restart_with_threads, searches, thread_count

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
    for name in ["tree"] + ["line"] * (d == 1) + ["shell"] * (method == "kth_distance"):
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


class Peers:
    """A peer's time is its build's plus its queries'. Far slower peers see only a few queries."""

    def __init__(self, X: Floats) -> None:
        self.built = [once(partial(search, X)) for search in searches(X.shape[1]).values()]

    def least_seconds(self, Q: Floats, k: int) -> float:
        forecasts = [
            (build + SAMPLING * seconds(partial(query, Q[::SAMPLING], k)), build, query)
            for build, _, query in self.built
        ]
        best = float("inf")
        for forecast, build, query in sorted(forecasts, key=lambda entry: entry[0]):
            # Fixed costs inflate a forecast, so the margin is wide.
            if build < best and forecast < 0.1 + 2 * best:
                best = min(best, build + seconds(partial(query, Q, k)))
        return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=3000)
    parser.add_argument("--dimensions", type=int, nargs="+", default=DIMENSIONS)
    parser.add_argument("--no-peers", action="store_true", help="print each strategy's time")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    restart_with_threads(options.threads)
    warnings.simplefilter("ignore")

    print(f"{describe_machine(options.threads)}; n={options.rows:,}, m={options.queries:,}")
    print("Each cell: the fastest peer's time over ours (the chosen strategy's over the best's).\n")
    print_header("Data", "d", *(f"k = {k:,}" for k in KS))
    for kind in KINDS:
        for d in options.dimensions:
            X = datasets.points(kind, options.rows, d, 1)
            Q = datasets.points(kind, options.queries, d, 2)
            cells, peers = [], None if options.no_peers else Peers(X)
            for k in KS:
                times = [strategy_times(X, Q, k, method) for method in ("query", "kth_distance")]
                regret = max(t["automatic"] / min(t.values()) for t in times)
                if peers is None:
                    lead = " / ".join(" ".join(f"{1e3 * s:.0f}" for s in t.values()) for t in times)
                else:
                    lead = f"{peers.least_seconds(Q, k) / times[0]['automatic']:.1f}×"
                cells.append(f"{lead} ({regret:.2f})")
            print_row([kind, d, *cells])


if __name__ == "__main__":
    main()
