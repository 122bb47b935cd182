"""Measures that take whole processes: the command line, sharing the cores, and peak memory."""

import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.cases import DEFAULT, IMAGES, TABLE
from benchmarks.harness import apart
from benchmarks.with_estimators import BACKPASS, SKLEARN

FIRST_FIT = "from backpass import Network; Network([2, 3, 1]).fit([[0, 1], [1, 0]], [0, 1])"
Line = tuple[str, str]


def _seconds(*arguments: object, repeats: int = 1, **environment: str) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *map(str, arguments)],
            check=True,
            capture_output=True,
            env=os.environ | environment,
        )
        times.append(time.perf_counter() - start)
    return min(times)


def _write_table(path: Path, rows: int) -> None:
    import polars as pl

    X = np.random.default_rng(0).normal(size=(rows, 14))
    columns = {f"x{j}": X[:, j].round(4) for j in range(10)}
    columns |= {f"c{j}": np.array([*"abcdefgh"])[np.abs(2 * X[:, j]).astype(int) % 8] for j in range(10, 14)}
    pl.DataFrame(columns | {"y": X[:, 0] * X[:, 1] + np.abs(X[:, 10]) > 0.8}).write_csv(path)


def commands() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as folder:
        yield (
            "A first `Network.fit`, on a cold cache",
            f"{_seconds('-c', FIRST_FIT, BACKPASS_CACHE_DIR=folder):.1f} s",
        )
        yield (
            "The same in a new process",
            f"{_seconds('-c', FIRST_FIT, repeats=5, BACKPASS_CACHE_DIR=folder):.2f} s",
        )
        yield "`backpass --help`", f"{_seconds('-m', 'backpass', '--help', repeats=5):.2f} s"
        table, model, out = (Path(folder, name) for name in ("table.csv", "model.safetensors", "out.csv"))
        for rows, repeats in (150, 3), (50_000, 2), (2_000_000, 1):
            _write_table(table, rows)
            train = _seconds("-m", "backpass", "train", table, "--target", "y", "-o", model, repeats=repeats)
            least = ["--epochs", 1, "--members", 1, "--depth", 0]
            setup = _seconds("-m", "backpass", "train", table, "--target", "y", *least, repeats=repeats)
            yield (
                f"`backpass train`, {rows:,} rows x 14 columns",
                f"{train:.1f} s, of which {setup:.1f} s is not training",
            )
            predict = _seconds("-m", "backpass", "predict", model, table, "-o", out, repeats=repeats)
            yield f"`backpass predict`, {rows:,} rows", f"{predict:.2f} s"


def _search_seconds(n_jobs: int) -> float:
    from sklearn.model_selection import GridSearchCV

    warnings.simplefilter("ignore")
    model, data = replace(DEFAULT, epochs=150).estimator(import_module(BACKPASS)), DEFAULT.data()
    search = GridSearchCV(model, {"alpha": [0, 0.01, 0.1, 1]}, cv=4, n_jobs=n_jobs, refit=False).fit(*data)
    start = time.perf_counter()
    search.fit(*data)
    return time.perf_counter() - start


def _fits_between(start: float, stop: float) -> float:
    """How many fits this process gets through in a span of the clock."""
    warnings.simplefilter("ignore")
    model = replace(TABLE, steps=20, epochs=1).estimator(import_module(BACKPASS))
    data = replace(TABLE, steps=20).data()
    count = 0
    model.fit(*data)
    time.sleep(start - time.time())
    while time.time() < stop:
        model.fit(*data)
        count += 1
    return count / (time.time() - start)


def _throughput(processes: int) -> float:
    start = time.time() + 4 + 2 * processes
    with ThreadPoolExecutor(processes) as pool:
        return sum(pool.map(lambda _: apart(_fits_between, start, start + 4), range(processes)))


def sharing() -> Iterator[Line]:
    ratio = apart(_search_seconds, 1) / apart(_search_seconds, -1)
    yield "`GridSearchCV(n_jobs=-1)`", f"{ratio:.2f} times the throughput of one fit after another"
    yield (
        "Four training processes at once",
        f"{_throughput(4) / _throughput(1):.2f} times the throughput of one",
    )


def _added_megabytes(library: str, predicting: bool) -> float:
    warnings.simplefilter("ignore")
    X = np.random.default_rng(0).random((200_000, 784), np.float32)
    y, model = np.arange(len(X)) % 10, replace(IMAGES, epochs=1).estimator(import_module(library))
    model.fit(X[:1000], y[:1000]).predict(X[:1000])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    model.predict(X) if predicting else model.fit(X, y)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def memory() -> Iterator[Line]:
    for name, predicting in ("fit", False), ("predict", True):
        ours, theirs = (apart(_added_megabytes, library, predicting) for library in (BACKPASS, SKLEARN))
        yield (
            f"Peak memory of a drop-in's `{name}`, beyond a 600 MB X",
            f"{ours:.0f} MB; scikit-learn {theirs:.0f} MB",
        )
