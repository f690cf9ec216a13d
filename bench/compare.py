"""Time nearstat against its peers, from array to answer, and check every answer."""

import argparse
import logging
import os
import sys
import warnings
from dataclasses import replace

from datasets import KINDS
from measure import describe_machine
from pages import write_table
from peers import restart_with_threads
from race import finalists, race
from workloads import WORKLOADS

TITLES = ["Job", "n", "m", "d", "k", "nearstat, s", "Fastest peer", "Its time, s", "Faster by"]
# More than any job here needs at once.
WARM_MEGABYTES = 640
# Beside the strongest and the weakest.
HEADLINES = ("S2", "P1", "L1", "H2")
README_COLUMNS = (0, 1, 2, 3, 4, 8)


def compare(row: str, kind: str) -> list[str]:
    workload = WORKLOADS[row]
    job, data = workload.job, workload.data(kind)
    tiny, small = workload.data(kind, 300), workload.data(kind, max(workload.n // 10, 1000))
    small = replace(small, Q=small.Q[: max(len(data.Q) // 10, 1)])
    peers = finalists(job.peers(workload.d), [tiny, small])
    if workload.d >= 16:  # The builds are short here, so a few queries rank the peers.
        peers = finalists(peers, [tiny, replace(data, Q=data.Q[: len(data.Q) // 20])], True)
    job.ours(tiny)
    ours, best, answer = race(job.ours, peers, data, WARM_MEGABYTES if workload.n > 1000 else 0)
    if not (error := job.error(answer, data)) <= workload.tolerance:
        sys.exit(f"{row}: nearstat's answer is off by {error:.3g}.")
    ratio = best.seconds / ours.seconds
    cells = [
        *workload.description(),
        *(f"{ours.seconds:.3g}", best.name, f"{best.seconds:.3g}", f"{ratio:.1f}×"),
        f"{ours.megabytes:.0f} / {best.megabytes:.0f}",
    ]
    print(row, *cells, f"target {workload.target:g}×", sep=" | ", flush=True)
    return cells


def publish(runs: list[dict[str, list[str]]]) -> None:
    """The manual gets the last run, and the README each row's lower figure."""

    def lead(cells: list[str]) -> float:
        return float(cells[len(TITLES) - 1].rstrip("×"))

    write_table("benchmarks", "peers", [*TITLES, "Peak MB, ours / its"], runs[-1].values())
    lower = {row: min((run[row] for run in runs), key=lead) for row in WORKLOADS}
    ranked = sorted(lower, key=lambda row: -lead(lower[row]))
    shown = [lower[row] for row in ranked if row in (ranked[0], ranked[-1], *HEADLINES)]
    titles, *headlines = ([cells[j] for j in README_COLUMNS] for cells in (TITLES, *shown))
    write_table("README", "peers", titles, headlines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="such as S1, or L for L1 to L4; by default all")
    parser.add_argument("--data", choices=KINDS, default="normal")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    restart_with_threads(options.threads)
    warnings.simplefilter("ignore")
    logging.disable()  # One peer turns on the log, and another then writes to it at every call.

    print(f"{describe_machine(options.threads)}; {options.data} data\n")
    wanted = [row for row in WORKLOADS if row.startswith(tuple(options.rows) or "")]
    is_published = options.data == "normal" and not options.rows  # A table is of one whole run.
    runs = [{row: compare(row, options.data) for row in wanted} for _ in range(1 + is_published)]
    if is_published:
        publish(runs)


if __name__ == "__main__":
    main()
