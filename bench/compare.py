"""Time nearstat against its peers, from array to answer, and check every answer."""

import argparse
import multiprocessing
import os
import sys
import warnings
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from datasets import KINDS
from measure import describe_machine, median_seconds, once, print_header, print_row
from peers import restart_with_threads
from workloads import WORKLOADS

# A peer whose first run takes this many times as long as the fastest peer's is stopped.
HOPELESS = 1.25
# At large k it is tried on a tenth of the queries first, with these seconds more for its build.
BUILD_ALLOWANCE = 1.5


class Result(NamedTuple):
    seconds: float
    megabytes: float
    error: float


def work(row: str, library: str, kind: str, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    workload = WORKLOADS[row]
    run = (workload.job.peers(workload.d) | {"nearstat": workload.job.ours})[library]
    run(workload.data(kind, most_rows=5000))  # Imports, thread pools and just-in-time compilers.
    data = workload.data(kind)
    if workload.k >= 1000 and library != "nearstat":
        pipe.send("a tenth")
        run(replace(data, Q=data.Q[: len(data.Q) // 10]))
    pipe.send("all")
    seconds, megabytes, answer = once(partial(run, data))
    pipe.send("ran once")
    error = workload.job.error(answer, data)
    del answer
    if library != "GridSearchCV":
        seconds = median_seconds(partial(run, data), seconds)
    pipe.send(Result(seconds, megabytes, error))


def measure(row: str, library: str, kind: str, limit: float | None) -> Result | None:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=work, args=(row, library, kind, theirs))
    process.start()
    theirs.close()
    try:
        while (stage := ours.recv()) != "ran once":
            if not ours.poll(
                limit / 10 + BUILD_ALLOWANCE if limit and stage == "a tenth" else limit
            ):
                return None
        result: Result = ours.recv()
        process.join(5)
        return result
    finally:
        process.kill()


def measure_ours(row: str, kind: str) -> Result:
    ours = measure(row, "nearstat", kind, None)
    assert ours is not None
    if not ours.error <= WORKLOADS[row].tolerance:
        sys.exit(f"{row}: nearstat's answer is off by {ours.error:.3g}.")
    return ours


def compare(row: str, kind: str) -> None:
    workload = WORKLOADS[row]
    # Our runs are short, so three rounds spread among the peers' keep one slow spell from deciding.
    rounds = [measure_ours(row, kind)]
    peers: dict[str, Result] = {}
    for name in workload.job.peers(workload.d):
        limit = HOPELESS * min(peer.seconds for peer in peers.values()) + 0.1 if peers else None
        if result := measure(row, name, kind, limit):
            peers[name] = result
        print(f"  {row} {name}: {result or 'stopped'}", file=sys.stderr)
        if len(rounds) == 1:
            rounds.append(measure_ours(row, kind))
    ours = sorted([*rounds, measure_ours(row, kind)])[1]
    name, best = min(peers.items(), key=lambda item: item[1].seconds)
    ratio = best.seconds / ours.seconds
    m = "all" if workload.m is None else f"{workload.m:,}"
    print_row(
        [
            *(row, workload.title, f"{workload.n:,}", m, workload.d, f"{workload.k:,}"),
            *(f"{ours.seconds:.3g}", name, f"{best.seconds:.3g}"),
            f"**{ratio:.1f}×**" if ratio >= workload.target else f"{ratio:.1f}× (short)",
            f"{workload.target:g}×",
            f"{ours.megabytes:.0f} / {best.megabytes:.0f}",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="such as S1, or L for L1 to L4; by default all")
    parser.add_argument("--data", choices=KINDS, default="normal")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    restart_with_threads(options.threads)

    print(f"{describe_machine(options.threads)}; {options.data} data\n")
    print_header(
        *("Row", "Job", "n", "m", "d", "k", "nearstat, s", "Fastest peer", "Its time, s"),
        *("Ratio", "Target", "Peak MB, ours / its"),
    )
    for row in WORKLOADS:
        if row.startswith(tuple(options.rows) or ""):
            compare(row, options.data)


if __name__ == "__main__":
    main()
