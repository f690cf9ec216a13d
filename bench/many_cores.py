"""Model the speed-up on more cores than this machine has.

A call runs with that many threads asked for, but on one, and each of its tasks is timed. The model
hands the tasks in order to whichever thread is free, and keeps all other time as it is.
"""

import argparse
import heapq
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import datasets
import gap_races
import nearstat
from measure import warm_memory
from nearstat import _core
from pages import write_table
from peers import restart_with_threads
from race import RUNS

CORES = 16
# From offering a loop to a sleeping thread until it runs, and as long again to report back.
WAKE_SECONDS = 50e-6
WARM_MEGABYTES = 640
MILLION = 10**6


def on_many_cores(threads: int, setup: float, tasks: list[float]) -> float:
    ends = [setup] + [setup + WAKE_SECONDS] * (threads - 1)
    for task in tasks:
        heapq.heapreplace(ends, ends[0] + task)
    return max(ends) + WAKE_SECONDS


def model(call: Callable[[], Any]) -> tuple[float, float, float]:
    """The speed-up, the seconds on one core, and the share of those outside any shared loop."""
    warm_memory(WARM_MEGABYTES)
    answers = []  # The caller frees the answer, at some later time.
    start = time.perf_counter()
    loops = _core.record_loops(lambda: answers.append(call()))
    whole = time.perf_counter() - start
    serial = whole - sum(setup + sum(tasks) for _, setup, tasks in loops)
    return whole / (serial + sum(on_many_cores(*loop) for loop in loops)), whole, serial / whole


def search(X: Any, Q: Any, k: int) -> Any:
    return nearstat.KDTree(X, n_jobs=CORES).query(Q, k)


def calls() -> dict[str, Callable[[], Any]]:
    def normal(n: int, d: int) -> Any:
        return datasets.points("normal", n, d, n + d)

    X, plane, wide = normal(MILLION, 3), normal(MILLION, 2), normal(100_000, 64)
    regressor = nearstat.KNNRegressor(1000, n_jobs=CORES)
    y, Q = np.sin(plane.sum(axis=1)), normal(100_000, 2)
    graph = gap_races.twenty_clusters("normal", 100_000)
    return {
        "1,000,000 queries, 1,000,000 × 3": partial(search, X, normal(MILLION + 1, 3)[1:], 10),
        "5,000 queries, 100,000 × 64": partial(search, wide, normal(5000, 64), 10),
        "Regression at k = 1,000, 1,000,000 × 2": lambda: regressor.fit(plane, y).predict(Q),
        "Each row's 15 nearest, 100,000 × 50": partial(search, graph, None, gap_races.GRAPH_K),
        "The default entropy, 1,000,000 × 3": partial(nearstat.entropy, X, n_jobs=CORES),
        "The default information, 1,000,000 pairs": partial(
            nearstat.mutual_information, plane[:, 0], plane.sum(axis=1), n_jobs=CORES
        ),
    }


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    restart_with_threads(1)  # So that NumPy's share counts as serial.
    rows = []
    for title, call in calls().items():
        speedup, whole, serial = sorted(model(call) for _ in range(RUNS))[RUNS // 2]
        rows.append([title, f"{whole:.2f}", f"{serial:.1%}", f"{speedup:.1f}×"])
    titles = ["Job", "One core, s", "Serial share", f"Modelled speed-up on {CORES} cores"]
    write_table("benchmarks", "many cores", titles, rows)


if __name__ == "__main__":
    main()
