"""Over d, k, norms and kinds of data: is any peer faster?"""

import argparse
import os
import warnings
from functools import partial
from typing import Any

import numpy as np

import datasets
from pages import write_table
from peers import Search, nearstat_search, restart_with_threads, searches
from race import Run, finalists, race

ROWS, QUERIES = 50_000, 2000
WARM_MEGABYTES = 64
DIMENSIONS = (1, 2, 3, 5, 8, 16, 32, 128)
KS = (1, 10, 100, 1000)
# The data, their type and the norm.
CASES = {
    "Normal": ("normal", np.float64, 2),
    "Clustered": ("clustered", np.float64, 2),
    "Near a surface": ("low-intrinsic", np.float64, 2),
    "Normal, Manhattan": ("normal", np.float64, 1),
    "In spatial order, float32": ("ordered", np.float32, 2),
}


def query(search: Search, k: int, data: Any) -> Any:
    return search(data[0])(data[1], k)


def lead(X: Any, Q: Any, k: int, p: int) -> str:
    runs: dict[str, Run] = {
        name: partial(query, search, k) for name, search in searches(X.shape[1], p).items()
    }
    warm_up = X[: 2 * max(KS)], Q[:10]
    peers = finalists(runs, [warm_up, (X[::10].copy(), Q[::10].copy())])
    if X.shape[1] >= 16:
        peers = finalists(peers, [warm_up, (X, Q[::10].copy())], mixed=True)
    ours, best, _ = race(
        partial(query, partial(nearstat_search, p=p), k), peers, (X, Q), WARM_MEGABYTES
    )
    return f"{best.seconds / ours.seconds:.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, nargs="+", choices=DIMENSIONS, default=DIMENSIONS)
    parser.add_argument("--data", default="", help="part of the title of the rows to run")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    restart_with_threads(options.threads)
    warnings.simplefilter("ignore")

    rows = []
    for title, (kind, dtype, p) in CASES.items():
        rows.append([title])
        for d in options.dimensions if options.data in title else ():
            X, Q = (datasets.points(kind, n, d, n).astype(dtype) for n in (ROWS, QUERIES))
            rows[-1].append(", ".join(lead(X, Q, k, p) for k in KS))
            print(title, d, rows[-1][-1], sep=" | ", flush=True)
    if options.dimensions == DIMENSIONS and not options.data:  # A table is of one whole run.
        write_table("benchmarks", "sweep", ["Data", *(f"d = {d}" for d in DIMENSIONS)], rows)


if __name__ == "__main__":
    main()
