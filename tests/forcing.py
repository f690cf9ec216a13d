"""Runs a block under one instruction set and one strategy."""

from contextlib import contextmanager

from nearstat import _core


@contextmanager
def forced(isa, strategy):
    before = _core.active_isa()
    _core.use_isa(isa)
    _core.force_strategy(_core.Strategy.__members__[strategy])
    try:
        yield
    finally:
        _core.use_isa(before)
        _core.force_strategy(_core.Strategy.automatic)
