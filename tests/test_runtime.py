"""Signals, forks, threads, memory limits and progress bars."""

import io
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import nearstat
from nearstat import KDTree, KNNRegressor
from nearstat._inputs import memory
from nearstat._search.runtime import Host
from reference import sample

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")


@posix
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_interrupt_stops_a_call_and_leaves_the_tree_usable(run_script, n_jobs):
    # Left alone, the call would run for hours. Its progress bar sends the signal, from within it.
    printed = run_script(f"""
        import io, signal, numpy as np, nearstat
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Screen(io.StringIO):
            def write(self, text):
                if not self.tell():
                    super().write("drawn")
                    signal.raise_signal(signal.SIGINT)
        X = np.random.default_rng(0).normal(size=(300_000, 24))
        tree = nearstat.KDTree(X, metric="minkowski", p=2.5, n_jobs={n_jobs})
        try:
            with nearstat.progress(file=Screen()):
                tree.query(None, 5)
        except KeyboardInterrupt:
            print(tree.query(X[7:8])[1])
    """)
    assert printed == "[[7]]"


@posix
def test_a_forked_child_can_query(run_script):
    printed = run_script("""
        import os, numpy as np, nearstat
        tree = nearstat.KDTree(np.random.default_rng(0).normal(size=(50_000, 3)), n_jobs=2)
        rows = tree.query(None, 3)[1]
        if os.fork() == 0:
            os._exit(int((tree.query(None, 3)[1] != rows).any()))
        print(os.wait()[1])
    """)
    assert printed == "0"


def test_exit_while_daemon_threads_search(run_script):
    printed = run_script("""
        import ctypes, sys, threading, numpy as np, nearstat
        if sys.platform == "linux":  # Keeps the process, and its threads, alive after Python.
            libc = ctypes.CDLL(None)
            libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(300_000), None)
        X = np.random.default_rng(0).normal(size=(100_000, 8))
        tree = nearstat.KDTree(X, n_jobs=2)
        started = threading.Barrier(3)
        def search(Q):
            started.wait()
            while True:
                tree.query(Q, 5)
        for Q in (None, X[:1]):
            threading.Thread(target=search, args=(Q,), daemon=True).start()
        started.wait()
        tree.query(None, 5)
        print("done")
    """)
    assert printed == "done"


@pytest.mark.parametrize("d", [2, 30])
def test_python_threads_share_a_model(d):
    X, parts = sample("decimal", 8000, d), np.split(sample("decimal", 4000, d, 1), 8)
    shared, private = (KNNRegressor(70).fit(X, X[:, 0]) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(shared.kneighbors, parts))
    assert_array_equal(found, [private.kneighbors(part) for part in parts])


def test_thread_count(monkeypatch):
    monkeypatch.setattr("nearstat._search.threads._cores_within", lambda affinity: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [Host(n).thread_count() for n in (None, 3, -1, -2, -20)] == [8, 3, 8, 7, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert [Host(n).thread_count() for n in (None, 3, -1)] == [2, 3, 8]


def test_the_tree_needs_only_numpy(run_script):
    printed = run_script("""
        import sys
        from nearstat import KDTree
        KDTree([0, 1]).query([0])
        print([name for name in ("scipy", "sklearn", "joblib", "tqdm") if name in sys.modules])
    """)
    assert printed == "[]"


def test_the_environment_forces_an_instruction_set(run_script):
    code = "import nearstat; print(nearstat.build_config()['isa'])"
    for name in nearstat.build_config()["supported_isas"]:
        assert run_script(code, env={**os.environ, "NEARSTAT_ISA": name}) == name
    with pytest.raises(AssertionError, match="runs only: baseline"):
        run_script(code, env={**os.environ, "NEARSTAT_ISA": "mmx"})


def test_results_past_memory_are_refused():
    tree = KDTree(np.arange(1e6))
    with pytest.raises(MemoryError, match=r"GiB|TiB"):
        tree.query(None, 999_999)
    with pytest.raises(MemoryError, match=r"GiB|TiB"):
        tree.query_radius(None, np.inf)


@pytest.mark.parametrize("platform", ["win32", "darwin", "linux"])
def test_the_memory_guard_knows_the_machine_on_every_platform(monkeypatch, platform):
    if platform != "win32":
        pytest.importorskip("resource")
    machine = psutil.virtual_memory().total
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform=platform))
    with pytest.raises(MemoryError, match="GiB"):
        memory.require_memory(machine, 2, 1, "")


@pytest.mark.parametrize("shape", [(2**31, 1), (2, 2**20 + 1)])
def test_shapes_past_the_limits_are_refused(shape):
    points = np.broadcast_to(0.0, shape)
    with pytest.raises(ValueError, match="limits"):
        KDTree(points)
    with pytest.raises(ValueError, match="limits"):
        KNNRegressor(1).fit(points, np.broadcast_to(0.0, shape[:1]))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_under_a_memory_cap(run_script):
    printed = run_script("""
        import resource, numpy as np, nearstat
        X = np.random.default_rng(0).normal(size=(200_000, 2))
        model = nearstat.KNNRegressor(2000, n_jobs=2).fit(X, X[:, 0])
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**28, size + 2**28))
        for call in (
            lambda: model.kneighbors(None, 100_000),
            lambda: model.kneighbors(None, 200),
            lambda: nearstat.KDTree(np.broadcast_to(0.0, (10**9, 30))),
        ):
            try:
                call()
            except MemoryError as error:
                print("iB" in str(error))
        print(model.predict(X).shape)
    """)
    assert printed.split() == ["True", "True", "True", "(200000,)"]


def test_progress_bars_show_only_inside_the_block():
    def slow_kernel(u):
        # On one thread, the call lasts until its bar shows, however fast the machine is.
        time.sleep(0 if screen.tell() else 0.01)
        return 1 - u

    X, screen = sample("normal", 200, 2), io.StringIO()
    model = KNNRegressor(5, kernel=slow_kernel, n_jobs=1).fit(X, X[:, 0])
    with nearstat.progress(file=screen):
        inside = model.predict(X)
    shown = screen.getvalue()
    assert "nearstat: 100%" in shown
    assert_array_equal(model.predict(X), inside)
    assert screen.getvalue() == shown


def test_an_estimate_keeps_its_threads_and_none_outlives_it(run_script):
    printed = run_script("""
        import psutil, numpy as np, nearstat
        from nearstat._information import joint

        def count():
            return psutil.Process().num_threads()

        def settles_at(wanted):  # A thread that has been joined is still listed for a moment.
            return any(count() == wanted for _ in range(100_000))

        def fail(*_):
            print(count() > before)
            raise KeyError

        X = np.random.default_rng(0).normal(size=(50_000, 2))
        nearstat.entropy(X, n_jobs=1)
        before = count()
        nearstat.entropy(X, n_jobs=3)
        print(settles_at(before))
        joint._surprises = fail
        try:
            nearstat.entropy(X, n_jobs=3)
        except KeyError:
            print(settles_at(before))
    """)
    assert printed.split() == ["True"] * 3


TIGHT_CAP = """
    import os, resource, numpy as np
    from nearstat import KDTree
    X = np.random.default_rng(0).normal(size=(60_000, 3))
    for attempt in range(200):
        if os.fork() == 0:  # The parent has started no thread, so it has no stack to hand down.
            size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            cap = size + attempt * 200 * 1024
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
            try:
                KDTree(X, n_jobs=2 + attempt % 2).query(X[:9000], 100)
            except MemoryError:
                os._exit(3)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_search_under_a_tight_cap_finishes_or_raises(run_script):
    assert set(run_script(TIGHT_CAP, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"}).split()) == {
        "0",
        "3",
    }


def test_an_array_that_changes_during_a_build_crashes_nothing(run_script):
    printed = run_script("""
        import threading
        import numpy as np
        from nearstat import KDTree

        X, done = np.random.default_rng(0).normal(size=(200_000, 1)), threading.Event()

        def change():
            while not done.is_set():
                np.negative(np.abs(X) if X[0] > 0 else -np.abs(X), out=X)

        changer = threading.Thread(target=change)
        changer.start()
        print(sum(KDTree(points).n for _ in range(10) for points in (X, X.reshape(-1, 2))))
        done.set()
    """)
    assert printed == "3000000"


def test_numpy_work_on_threads_keeps_its_order_and_its_errors():
    rows = 2**16  # The fewest that are shared.
    assert Host(3).map(np.sum, np.arange(14.0).reshape(7, 2), rows) == list(range(1, 26, 4))
    with pytest.raises(ZeroDivisionError):
        Host(3).map(lambda i: 1 // (i - 5), range(9), rows)


def test_a_large_estimate_does_not_depend_on_the_threads():
    X = np.random.default_rng(0).normal(size=(140_000, 2)) @ [[1, 0.6], [0, 0.8]]
    entropies = {nearstat.entropy(X, n_jobs=n).value for n in (1, 3)}
    informations = {nearstat.mutual_information(*X.T, n_jobs=n).value for n in (1, 3)}
    assert list(entropies) == [pytest.approx(np.log(2 * np.pi * np.e * 0.8), abs=0.01)]
    assert list(informations) == [pytest.approx(-np.log(0.8), abs=0.01)]
