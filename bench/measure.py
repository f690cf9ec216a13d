"""Time and peak memory. Memory is read from Linux's /proc."""

import ctypes
import platform
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import nearstat


def _status_megabytes(field: str) -> float:
    found = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1]) * 1024 / 1e6


def warm_memory(megabytes: int) -> None:
    """A virtual machine takes back pages that lie free, and is then slow to supply them again."""
    np.empty(megabytes << 20, np.uint8)[::4096] = 0


def once(run: Callable[[], Any]) -> tuple[float, float, Any]:
    """Seconds, the peak of memory in MB above that at the start, and the answer."""
    ctypes.CDLL(None).malloc_trim(0)  # Memory that the allocator holds back would not show.
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_megabytes("VmRSS")
    start = time.perf_counter()
    answer = run()
    seconds = time.perf_counter() - start
    return seconds, _status_megabytes("VmHWM") - before, answer


def median_seconds(
    run: Callable[[], Any], first: float | None = None, patience: float = 1
) -> float:
    """Of at least three runs, and of more while they take under `patience` seconds in all."""
    times = [] if first is None else [first]
    while len(times) < 3 or (sum(times) < patience and len(times) < 201):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times)


def describe_machine(threads: int) -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    config = nearstat.build_config()
    return (
        f"{found[1] if found else platform.machine()}, {threads} threads, {config['isa']}, "
        f"{config['compiler']}, nanoflann {config['nanoflann']}, Python {platform.python_version()}"
    )


def print_row(cells: Iterable[Any]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(titles)
    print("|" + "---|" * len(titles))
