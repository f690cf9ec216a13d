import subprocess
import sys
import textwrap
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from nearstat import _core
from nearstat._search.runtime import forced_strategy

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


ISAS = ("baseline", "avx2", "avx512", "emulated")
EMULATED_ONE_IN = 6
NARROW_ONE_IN = 7


def adds_little(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    isa, strategy, d = given.get("isa"), given.get("strategy"), given.get("d", 2)
    # The line has no kernels, and the automatic choice is one of the other strategies.
    if strategy in ("line", "automatic") and isa not in (None, _core.active_isa()):
        return True
    # Outside their dimensions, these are the tree.
    if (strategy == "line" and d != 1 and "d" in given) or (
        strategy in ("lanes", "parties") and d > 4
    ):
        return True
    # Most calls take no notice of these, which have tests of their own.
    if (
        strategy in ("parties", "clusters", "projection", "mutual")
        and zlib.crc32(item.name.encode()) % NARROW_ONE_IN != 0
    ):
        return True
    # Emulation is ten times as slow, and the differential and C++ tests run it too.
    return isa == "emulated" and zlib.crc32(item.name.encode()) % EMULATED_ONE_IN != 0


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not adds_little(item)]


def pytest_terminal_summary(terminalreporter):
    missing = [name for name in ISAS if name not in _core.supported_isas()]
    terminalreporter.write_line(
        f"Instruction sets run: {', '.join(_core.supported_isas())}. "
        f"Not run, for want of the processor or the build: {', '.join(missing) or 'none'}."
    )


@pytest.fixture(params=_core.supported_isas())
def isa(request):
    before = _core.active_isa()
    _core.use_isa(request.param)
    yield request.param
    _core.use_isa(before)


@pytest.fixture(params=list(_core.Strategy.__members__))
def strategy(request):
    token = forced_strategy.set(_core.Strategy.__members__[request.param])
    yield request.param
    forced_strategy.reset(token)


@pytest.fixture
def run_script():
    """Runs code in a new interpreter, and returns what it printed."""

    def run(code, **options):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
