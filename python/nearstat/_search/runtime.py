"""Threads, progress bars and the instruction set."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TypeVar

from nearstat import _core
from nearstat._search.threads import default_threads, usable_cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_THREADS = 1024
# On shorter arrays NumPy holds the GIL for so much of the time that threads only get in the way.
_LEAST_SHARED_ROWS = 2**16

if _forced_isa := os.environ.get("NEARSTAT_ISA"):
    _core.use_isa(_forced_isa)


# For tests and benchmarks. Each search that this thread starts takes it as an option.
forced_strategy = ContextVar("nearstat_strategy", default=_core.Strategy.automatic)


def build_config() -> dict[str, Any]:
    """Report how nearstat was built, and which instruction set it uses.

    Returns
    -------
    dict
        With the keys ``version``, ``compiler``, ``nanoflann``, ``isa`` and ``supported_isas``.
        The environment variable ``NEARSTAT_ISA``, read at import, forces one of the latter.

    See Also
    --------
    progress : Shows how long calls are going.

    Examples
    --------
    >>> from nearstat import build_config
    >>> build_config()["supported_isas"][0]
    'baseline'
    """
    return {
        "version": _core.VERSION,
        "compiler": _core.COMPILER,
        "nanoflann": _core.NANOFLANN_VERSION,
        "isa": _core.active_isa(),
        "supported_isas": _core.supported_isas(),
    }


class _Bar:
    """The bar of the compiled call that is running."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        self._tqdm: Any = None

    def show(self, done: float) -> None:
        from tqdm.auto import tqdm

        if self._tqdm is None:
            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            self._tqdm = tqdm(**{"total": 1.0, "bar_format": layout, **self.options})
        if done < self._tqdm.n:  # The call has moved on to its next stage.
            self._tqdm.reset()
        self._tqdm.update(done - self._tqdm.n)

    def close(self, completed: bool) -> None:
        if self._tqdm is not None:
            if completed:
                self.show(1.0)
            self._tqdm.close()
            self._tqdm = None


_bar: ContextVar[_Bar | None] = ContextVar("nearstat_progress", default=None)


@contextmanager
def progress(**tqdm_options: Any) -> Iterator[None]:
    """Show a progress bar for every long call that this thread makes inside the block.

    Parameters
    ----------
    **tqdm_options
        Passed to tqdm, such as ``file`` or ``leave``.

    See Also
    --------
    build_config : Says which instruction set the calls use.

    Examples
    --------
    >>> from nearstat import KDTree, progress
    >>> with progress(leave=False):
    ...     distances = KDTree(range(1000)).kth_distance(None, 100)
    """
    token = _bar.set(_Bar({"desc": "nearstat", "leave": None, **tqdm_options}))
    try:
        yield
    finally:
        _bar.reset(token)


def tracked(items: Sequence[_Item]) -> Iterator[_Item]:
    """Iterate over the steps of a long Python loop, under a bar if bars are on."""
    bar = _bar.get()
    if bar is None:
        return iter(items)
    from tqdm.auto import tqdm

    return iter(tqdm(items, **{"delay": 0.1, **bar.options}))


class Host:
    """What the core calls back during a long call."""

    __slots__ = ("n_jobs",)

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(
                f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}."
            )
        self.n_jobs = n_jobs

    def thread_count(self, other_calls: int = 0) -> int:
        """By default, long calls that run at the same time share the cores."""
        if self.n_jobs is None:
            return max(default_threads() // (other_calls + 1), 1)
        if self.n_jobs > 0:
            return min(int(self.n_jobs), _MOST_THREADS)
        return max(usable_cores() + 1 + int(self.n_jobs), 1)

    def map(
        self, work: Callable[[_Item], _Result], items: Iterable[_Item], rows: int
    ) -> list[_Result]:
        """The results of `work`, which is NumPy's on this many rows an item, from all threads."""
        listed: list[Any] = list(items)
        if rows < _LEAST_SHARED_ROWS:
            return list(map(work, listed))

        def replace_with_result(i: int) -> None:
            listed[i] = work(listed[i])

        _core.share_tasks(len(listed), replace_with_result, self)
        return listed

    def report(self, done: float) -> None:
        if (bar := _bar.get()) is not None:
            bar.show(done)

    def finish(self, completed: bool) -> None:
        if (bar := _bar.get()) is not None:
            bar.close(completed)
