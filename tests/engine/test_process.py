"""The engine as a guest in someone's process: its cache, its threads and the memory that it touches."""

import gc
import mmap
import os
import subprocess
import sys
import textwrap
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from backpass import Adam, Network
from backpass.engine import cache, memory, threads

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or mprotect")
THREADED_FIT = """
import numpy as np
from backpass import Network
X = np.random.default_rng(0).normal(size=(512, 64))
def fit(epochs=3):
    net = Network([64, 256, 1], ["relu", "sigmoid"], seed=0, n_jobs=2)
    return net.fit(X, X[:, 0] > 0, epochs=epochs, batch_size=256).W[0].tobytes()
"""


def run(program, **environment):
    command = [sys.executable, "-W", "error", "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


def test_processes_on_a_cold_cache_compile_once_and_then_never_import_numba(tmp_path):
    program = THREADED_FIT + "import sys, zlib; print(zlib.crc32(fit()), 'numba' in sys.modules)"
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: run(program, BACKPASS_CACHE_DIR=str(tmp_path)), range(3)))
    assert sorted("Compiling" in done.stderr for done in runs) == [False, False, True]
    assert sorted(done.stdout.split()[1] for done in runs) == ["False", "False", "True"]
    assert len({done.stdout.split()[0] for done in runs}) == 1


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-1] + b"?"])
def test_a_damaged_cache_entry_is_built_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("BACKPASS_CACHE_DIR", str(tmp_path))
    assert cache.cached("entry", lambda: b"first") == cache.cached("entry", lambda: b"unused") == b"first"
    [entry] = (path for path in tmp_path.iterdir() if path.name != "lock")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("entry", lambda: b"second") == b"second"


def test_changed_sources_do_not_use_old_code(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKPASS_CACHE_DIR", str(tmp_path))
    cache.cached("entry", lambda: b"old")
    monkeypatch.setattr(cache, "_sources", lambda: b"an upgrade")
    assert cache.cached("entry", lambda: b"new") == b"new"


def test_the_oldest_entries_make_way_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKPASS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_ENTRIES", 3)
    (theirs := tmp_path / ("0" * cache.NAME_DIGITS)).write_text("someone else's")
    for version in range(8):
        for path in tmp_path.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        cache.cached(str(version), lambda: b"kept")
    assert theirs.exists() and len(set(tmp_path.iterdir()) - {theirs, tmp_path / "lock"}) == 3
    assert [cache.cached(version, lambda: b"built") for version in "7650"] == [b"kept"] * 3 + [b"built"]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BACKPASS_CACHE_DIR", str(tmp_path / "file" / "folder"))
    assert cache.cached("entry", lambda: b"code") == b"code"


@posix_only
def test_a_forked_child_trains_to_the_same_bits():
    run(
        THREADED_FIT
        + textwrap.dedent("""
        import os
        first = fit()
        if (child := os.fork()) == 0:
            os._exit(fit() != first)
        assert os.waitpid(child, 0)[1] == 0 and fit() == first
    """)
    )


@posix_only
def test_ctrl_c_reaches_python_in_the_middle_of_an_epoch():
    run(
        THREADED_FIT
        + textwrap.dedent("""
        import signal
        fit()
        net = Network([64, 2000, 2000, 1], ["relu", "relu", "sigmoid"], seed=0)
        before, rows = net.W[0].copy(), np.broadcast_to(X[0], (1_000_000, 64))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1.5)
        try:
            net.fit(rows, np.ones(len(rows)), epochs=1, batch_size=8)  # an hour's work
        except KeyboardInterrupt:
            assert np.isfinite(net.W[0]).all() and (net.W[0] != before).any()
        else:
            raise AssertionError
    """)
    )


@posix_only
def test_nothing_is_touched_past_either_end_of_any_array():
    """Users' arrays and the engine's own blocks each lie against a page that faults."""
    run(
        textwrap.dedent("""
        import ctypes, mmap, sys
        import numpy as np
        from scipy import sparse
        from backpass.engine import memory
        from definition import assert_engine_matches, problem
        from backpass import Network

        def fenced(size, at_end):
            room = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
            pages = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), np.uint8)
            for start in 0, room + mmap.PAGESIZE:
                page = ctypes.c_void_p(pages.ctypes.data + start)
                assert not ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, 0)
            return pages[mmap.PAGESIZE + (room - size) * at_end :][:size]

        def moved(array, at_end):
            copy = fenced(array.nbytes, at_end).view(array.dtype).reshape(array.shape)
            copy[...] = array
            return copy

        for seed in range(200):
            memory.allocate = lambda size: fenced(size + memory.SLACK, seed % 4 > 0)
            weights, X, Y = problem(seed, dtype=[np.float32, np.float64][seed % 2])
            X, Y = moved(X, seed % 4 > 0), moved(Y, seed % 4 > 0)
            given = X if seed % 3 else sparse.csr_array(X)
            assert_engine_matches(weights, X, Y, given=given)
            layers = weights.architecture
            net = Network(layers.sizes, layers.activations, dtype=X.dtype, n_jobs=3)
            net.fit(given, Y, epochs=1, batch_size=1 + seed % 70, dropout=0.1)
    """),
        PYTHONPATH=os.pathsep.join(sys.path),
    )


def test_fits_and_predictions_in_parallel_threads_get_their_own_results():
    X = np.random.default_rng(0).normal(size=(600, 64))
    shared = Network([64, 200, 3], ["relu", "softmax"], seed=0)

    def job(seed):
        net = Network([64, 256, 1], ["relu", "sigmoid"], seed=seed, n_jobs=2)
        net.fit(X, X[:, 0] > 0, Adam(), epochs=4, batch_size=200)
        rows = [shared.predict(X[seed : seed + count]) for count in [1, 2, 9, 500] * 20]
        return net.W[0].tobytes(), np.vstack(rows).tobytes()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(job, range(12))) == list(map(job, range(12)))
    assert sum(thread.name == "backpass-1" for thread in threading.enumerate()) == 1


def test_many_fits_and_predictions_leave_no_memory_or_threads_behind():
    X = np.random.default_rng(0).normal(size=(64, 8))
    shared = Network([8, 16, 1], seed=0)

    def held_after(rounds):
        for count in range(rounds):
            Network([8, 16, 1], n_jobs=2).fit(X, X[:, 0] > 0, epochs=1).predict(X)
            shared.predict(X[: 1 + count % 64])
        gc.collect()
        return tracemalloc.get_traced_memory()[0], threading.active_count()

    held_after(64)
    tracemalloc.start()
    try:
        (memory_before, threads_before), (memory_after, threads_after) = held_after(64), held_after(256)
    finally:
        tracemalloc.stop()
    assert memory_after - memory_before < 50_000 and threads_after <= threads_before


@posix_only
def test_rows_past_element_2_to_the_31_are_the_ones_that_are_read():
    pages = mmap.mmap(-1, 4 * 17 << 27)  # only those that are written take memory
    X = np.frombuffer(pages, np.float32).reshape(17, -1)[:, :5]
    X[:] = np.random.default_rng(0).normal(size=X.shape)
    nets = [Network([5, 4, 1], seed=0, dtype=np.float32).fit(x, X[:, 0] > 0, epochs=2) for x in (X, X.copy())]
    assert np.array_equal(nets[0].predict(X), nets[1].predict(X.copy()))


def test_the_callers_subnormals_survive_a_fit():
    Network([2, 1]).fit([[1, 2]], [1], epochs=1).predict([[1, 2]])
    assert np.float32(1e-38) / np.float32(8) > 0


def test_thread_limits_follow_n_jobs_and_joblibs_workers(monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [threads.allowed(n) for n in (None, -1, -2, -99, 3)] == [8, 8, 7, 1, 3]
    assert [threads.choose(useful, None) for useful in (0.1, 1.9, 5.5, 100)] == [1, 1, 5, 8]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [threads.allowed(n) for n in (None, -1, 3)] == [2, 2, 3]


def test_the_quick_address_is_numpys_own():
    array = np.zeros((9, 9))
    assert all(
        memory.address(view) == view.ctypes.data for view in (array, array[3:, 2:], array[::-1], array.T)
    )
