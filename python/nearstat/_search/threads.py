"""How many threads a call takes when it is not told."""

import os
import sys
import threading
from collections.abc import Mapping
from functools import cache

import threadpoolctl

from nearstat import _core

# Starting a Dask cluster copies its workers' variables into the parent's environment. This value
# is always among them, and so tells that copy from a limit that the user set.
_DASK_HASH_SEED = "6640"


def _stated_limit(environment: Mapping[str, str]) -> int | None:
    text = environment.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(text) if text.isdecimal() and int(text) > 0 else None


def _is_meant_for_workers() -> bool:
    if os.environ.get("PYTHONHASHSEED") != _DASK_HASH_SEED or _stated_limit(os.environ) != 1:
        return False
    from multiprocessing import parent_process

    return parent_process() is None


def _limit_before_dask() -> int | None:
    if not _is_meant_for_workers():
        return _stated_limit(os.environ)
    import psutil

    return _stated_limit(psutil.Process().environ())  # The one with which the process started.


_LIMIT_AT_IMPORT = _limit_before_dask()


@cache
def _cores_within(affinity: frozenset[int]) -> int:
    """And within the container's quota, whose files are too slow to read each time."""
    from joblib import cpu_count

    return int(cpu_count())


def usable_cores() -> int:
    return _cores_within(frozenset(getattr(os, "sched_getaffinity", lambda _: ())(0)))


def _by_environment() -> int:
    limit = _LIMIT_AT_IMPORT if _is_meant_for_workers() else _stated_limit(os.environ)
    return min(usable_cores(), limit or sys.maxsize)


# What threadpoolctl has set, for each Python thread that asked. With one limit for all, a thread
# would save another's limit as the original one, and restore it after the other had ended it.
_limits: dict[int, int] = {}


def default_threads() -> int:
    """This thread's own limit; or else the least of the others', so that a pool obeys its owner."""
    limits = _limits.copy()  # Another thread may change them meanwhile.
    own = limits.get(threading.get_ident())
    return own or min(limits.values(), default=None) or _by_environment()


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    user_api = internal_api = "nearstat"
    filename_prefixes = ("_core.",)
    check_symbols = ("nearstat_threads",)

    def get_num_threads(self) -> int:
        return _limits.get(threading.get_ident()) or _by_environment()

    def set_num_threads(self, num_threads: int) -> None:
        if num_threads == _by_environment():  # threadpoolctl ends a limit by restoring this.
            _limits.pop(threading.get_ident(), None)
        else:
            _limits[threading.get_ident()] = num_threads

    def get_version(self) -> str:
        return _core.VERSION


threadpoolctl.register(_Controller)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.forget_threads)
