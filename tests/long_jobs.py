"""A table for the tests of long jobs, and the command line in a process of its own."""

import subprocess
import sys

import numpy as np
import polars as pl

BACKPASS = [sys.executable, "-m", "backpass"]


def table(rows=3000, seed=0):
    """Sorted by its label."""
    random = np.random.default_rng(seed)
    X, shop = random.normal(size=(rows, 3)).round(3), random.integers(40, size=rows)
    score = X[:, 0] + X[:, 1] ** 2 + (shop % 3 == 0)
    columns = dict(zip("abc", X.T, strict=True)) | {"shop": [f"s{number}" for number in shop]}
    return pl.DataFrame(
        columns | {"y": np.array(["high", "low", "mid"])[(score < 2) * (1 + (score > 0.6))]}
    ).sort("y")


def start(*arguments, **options):
    return subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def finish(*arguments, status=0, **options):
    """Its stdout and its stderr."""
    with start(*arguments, **options) as process:
        try:
            printed = process.communicate(timeout=120)
        finally:
            process.terminate()
    assert process.returncode == status, printed[1]
    return printed
