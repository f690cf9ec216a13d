"""How many threads a call takes when it is not told."""

import os
import sys
from functools import cache

import threadpoolctl

from nearstat import _core


def _stated_limit() -> int | None:
    text = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(text) if text.isdecimal() and int(text) > 0 else None


def _is_meant_for_workers() -> bool:
    """Starting a Dask cluster leaves its workers' variables in the parent's environment too."""
    if "distributed.nanny" not in sys.modules or "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        return False
    from multiprocessing import parent_process

    return parent_process() is None and _stated_limit() == 1


_LIMIT_AT_IMPORT = None if _is_meant_for_workers() else _stated_limit()


@cache
def _cores_within(affinity: frozenset[int]) -> int:
    """And within the container's quota, whose files are too slow to read each time."""
    from joblib import cpu_count

    return int(cpu_count())


def usable_cores() -> int:
    return _cores_within(frozenset(getattr(os, "sched_getaffinity", lambda _: ())(0)))


def _by_environment() -> int:
    limit = _LIMIT_AT_IMPORT if _is_meant_for_workers() else _stated_limit()
    return min(usable_cores(), limit or sys.maxsize)


def default_threads() -> int:
    return _Controller.limit or _by_environment()


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "nearstat"
    filename_prefixes = ("_core.",)
    check_symbols = ("nearstat_threads",)
    limit: int | None = None

    def get_num_threads(self) -> int:
        return default_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # threadpoolctl ends a limit by setting the number that it found.
        _Controller.limit = None if num_threads == _by_environment() else num_threads

    def get_version(self) -> str:
        return _core.VERSION


threadpoolctl.register(_Controller)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.forget_long_calls)
