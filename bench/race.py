"""The rules by which nearstat meets its peers."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from measure import once, warm_memory

Run = Callable[[Any], Any]
# A peer is dropped only when it is this many times as slow as the fastest.
HOPELESS = 2
RUNS = 3
SHORT_SECONDS, SHORT_RUNS = 2.5, 5
# Jobs shorter than this are repeated until they fill it.
LEAST_SECONDS = 0.02


class Result(NamedTuple):
    name: str
    seconds: float
    megabytes: float


def seconds(run: Run, data: Any) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < LEAST_SECONDS or count == 0:
        run(data)
        count += 1
    return elapsed / count


def finalists(peers: dict[str, Run], heats: list[Any], mixed: bool = False) -> dict[str, Run]:
    """Each library's best setting, unless it is hopeless in heats of rising size.

    The first heat only imports and warms. Brute force and trees scale differently, so they are
    `mixed` only in a heat that has all the rows.
    """
    for run in peers.values():
        run(heats[0])
    for data in heats[1:]:
        times = {name: seconds(run, data) for name, run in peers.items()}
        best: dict[tuple[bool, str], str] = {}
        for name in sorted(times, key=times.__getitem__):
            best.setdefault(("brute" in name, name.partition(",")[0]), name)
        peers = {
            name: peers[name]
            for (brute, _), name in best.items()
            if times[name]
            <= HOPELESS * min(t for n, t in times.items() if mixed or ("brute" in n) == brute)
        }
    return peers


def race(ours: Run, peers: dict[str, Run], data: Any, megabytes: int) -> tuple[Result, Result, Any]:
    """Our result, the fastest peer's, and our answer: medians of as many runs, taken in turn.

    A first run, which also measures memory, picks the two peers that go on, so that one slow moment
    of the machine cannot drop the fastest. So many `megabytes` are warmed before every run.
    """

    def warmed(run: Run) -> Run:
        warm_memory(megabytes)
        return run

    first = {name: once(partial(warmed(run), data))[:2] for name, run in peers.items()}
    own_seconds, own_megabytes, answer = once(partial(warmed(ours), data))
    ranked = sorted(first, key=first.__getitem__)
    rivals = [name for name in ranked[:2] if first[name][0] <= HOPELESS * first[ranked[0]][0]]
    first["nearstat"] = own_seconds, own_megabytes
    runs = {"nearstat": ours} | {name: peers[name] for name in rivals}
    # Where runs are short, more of them are cheap, and the first is the least typical.
    short = first[ranked[0]][0] < SHORT_SECONDS
    times = {name: [] if short else [first[name][0]] for name in runs}
    for _ in range(SHORT_RUNS if short else RUNS - 1):
        for name, run in runs.items():
            times[name].append(seconds(warmed(run), data))
    own, *others = (Result(name, median(times[name]), first[name][1]) for name in runs)
    return own, min(others, key=lambda result: result.seconds), answer
