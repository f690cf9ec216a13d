"""Refusal of results that cannot fit. Linux would grant the memory and then kill the process."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

ALWAYS_FITS = 2**27
_OWN_GROUPS, _GROUPS_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _group_limit_files() -> Iterator[Path]:
    """Of the process's control group and all above it, in either version of the hierarchy."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []
    for _, controllers, name in (line.split(":", 2) for line in lines):
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield _GROUPS_ROOT / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield _GROUPS_ROOT / "memory" / folder / "memory.limit_in_bytes"


def memory_limit() -> int:
    """The least of the machine's memory, the process's address space and its container's share."""
    import psutil

    limits = [int(psutil.virtual_memory().total)]
    if sys.platform != "win32":
        import resource

        if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(address_space)
    for path in _group_limit_files():
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
            limits.append(int(text))
    return min(limits)


def require_memory(rows: int, columns: int, cell_bytes: int, remedy: str) -> None:
    """Raise MemoryError if a table of this shape exceeds what the process may ever hold."""
    size = rows * columns * cell_bytes
    if size > ALWAYS_FITS and size > (limit := memory_limit()):
        raise MemoryError(
            f"A table of {rows:,} x {columns:,} entries needs {size / 2**30:,.1f} GiB, but this "
            f"process may use {limit / 2**30:,.1f} GiB. {remedy}"
        )
