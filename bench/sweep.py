"""Over d, k and kinds of data: is any peer faster, or any strategy that was not chosen?"""

import argparse
import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import datasets
from datasets import Floats
from measure import describe_machine, once, print_header, print_row
from nearstat import KDTree, _core
from peers import restart_with_threads, searches, thread_count

DIMENSIONS = (1, 2, 3, 5, 8, 12, 16, 32, 128)
KS = (1, 10, 100, 1000)
KINDS = ("normal", "clustered", "low-intrinsic")


def best_times(runs: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The least of several interleaved runs, since small ratios must be told from noise."""
    times = {name: once(run)[0] for name, run in runs.items()}
    for repeat in range(5):
        for name, run in runs.items():
            if times[name] < (6 if repeat == 0 else 1.6) * min(times.values()):
                times[name] = min(times[name], once(run)[0])
    return times


def strategy_times(X: Floats, Q: Floats, k: int, method: str) -> dict[str, float]:
    def run(strategy: str) -> None:
        _core.force_strategy(_core.Strategy.__members__[strategy])
        getattr(KDTree(X, n_jobs=thread_count()), method)(Q, k)
        _core.force_strategy(_core.Strategy.automatic)

    strategies = ["automatic", "tree", "scan"]
    strategies += ["line"] * (X.shape[1] == 1) + ["shell"] * (method == "kth_distance")
    return best_times({strategy: partial(run, strategy) for strategy in strategies})


def fastest_peer(X: Floats, Q: Floats, k: int) -> float:
    """A peer that a tenth of the queries already shows to be far behind is not run in full."""
    best = float("inf")
    for search in searches(X.shape[1]).values():
        build, _, query = once(partial(search, X))
        if (
            build > 2 * best
            or build + 10 * once(partial(query, Q[: len(Q) // 10], k))[0] > 3 * best
        ):
            continue
        for _ in range(2):
            best = min(best, once(lambda: search(X)(Q, k))[0])  # noqa: B023
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--queries", type=int, default=4000)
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
            cells = []
            for k in KS:
                times = [strategy_times(X, Q, k, method) for method in ("query", "kth_distance")]
                regret = max(t["automatic"] / min(t.values()) for t in times)
                if options.no_peers:
                    lead = " / ".join(" ".join(f"{1e3 * s:.0f}" for s in t.values()) for t in times)
                else:
                    lead = f"{fastest_peer(X, Q, k) / times[0]['automatic']:.1f}×"
                cells.append(f"{lead} ({regret:.2f})")
            print_row([kind, d, *cells])


if __name__ == "__main__":
    main()
