"""Runs a block under one instruction set and one strategy."""

from contextlib import contextmanager

from nearstat import _core
from nearstat._search.runtime import forced_strategy


@contextmanager
def forced(isa, strategy):
    before = _core.active_isa()
    _core.use_isa(isa)
    token = forced_strategy.set(_core.Strategy.__members__[strategy])
    try:
        yield
    finally:
        _core.use_isa(before)
        forced_strategy.reset(token)
