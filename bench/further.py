"""Time other kinds of row, the jobs that are built on search, and its hardest cases."""

import argparse
import logging
import os
import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any

import gap_races
import job_races
import source_races
from datasets import KINDS
from measure import describe_machine, warm_memory
from pages import write_table
from peers import restart_with_threads
from race import HOPELESS, RUNS

RACES = source_races.RACES | job_races.RACES | gap_races.RACES
# A peer that takes longer than this is run once.
SLOW_SECONDS = 5
WARM_MEGABYTES = 640


def seconds(run: Callable[[], Any]) -> float:
    warm_memory(WARM_MEGABYTES)
    start = time.perf_counter()
    result = run()
    return result if isinstance(result, float) else time.perf_counter() - start


def compare(row: str, kind: str) -> list[str]:
    title, ours, peers = RACES[row](kind)
    times = {name: seconds(run) for name, run in peers.items()}
    fastest = min(times.values())
    for name, run in peers.items():
        if times[name] < min(HOPELESS * fastest, SLOW_SECONDS):
            times[name] = median([times[name], *(seconds(run) for _ in range(RUNS - 1))])
    own, best = median(seconds(ours) for _ in range(RUNS)), min(times, key=times.__getitem__)
    cells = [title, f"{own:.3g}", best, f"{times[best]:.3g}", f"{times[best] / own:.1f}×"]
    print(
        row, *cells, {name: round(time, 4) for name, time in times.items()}, sep=" | ", flush=True
    )
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="such as X1, or X for all of those; by default all")
    parser.add_argument("--data", choices=KINDS, default="normal")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    restart_with_threads(options.threads)
    warnings.simplefilter("ignore")
    logging.disable()
    print(f"{describe_machine(options.threads)}; {options.data} data\n")
    found = [
        compare(row, options.data) for row in RACES if row.startswith(tuple(options.rows) or "")
    ]
    if options.data == "normal" and not options.rows:  # A table comes from one whole run.
        write_table(
            "benchmarks",
            "further",
            ["Job", "nearstat, s", "Fastest peer", "Its time, s", "Faster by"],
            found,
        )


if __name__ == "__main__":
    main()
