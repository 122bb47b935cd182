"""The figures of docs/scaling.md. Run `python -m benchmarks.scaling [memory|streaming|checkpoint|ranks]`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

COLUMNS, PART_ROWS = 30, 1_000_000
BACKPASS = "from backpass.cli import main; main()"
STREAMED = f"from backpass.tables import stream; stream.LARGE_CELLS = 0; {BACKPASS}"


def write_parts(folder: Path, rows: int, seed: int = 0) -> str:
    """Parquet files of three classes, sorted by class, with noise in them. Returns their pattern."""
    folder.mkdir()
    for number, first in enumerate(range(0, rows, PART_ROWS)):
        random = np.random.default_rng([seed, number])
        X = random.standard_normal((min(PART_ROWS, rows - first), COLUMNS), np.float32)
        score = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 3:12].sum(axis=1) / 3
        y = np.digitize(score + random.logistic(0, 0.3, len(X)), [-0.7, 0.7])
        frame = pl.DataFrame(X, [f"x{j}" for j in range(COLUMNS)]).with_columns(y=y)
        for label in range(3):
            frame.filter(y=label).write_parquet(folder / f"{label}-{number:03}.parquet")
    return str(folder / "*.parquet")


def run(*arguments: object, program: str = BACKPASS, ranks: int = 0) -> tuple[float, float, dict]:
    """A command's seconds, its peak megabytes and its result. The peak is at least this process's own."""
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", ranks] if ranks else []
    command = [*launcher, sys.executable, "-c", program, *arguments, "--format", "json"]
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        printed = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - start, usage.ru_maxrss / 1024, json.loads(printed)


def train(folder: Path, parts: str, *flags: object, **how: object) -> tuple[float, str]:
    """Its seconds, and a line with its loss on other rows."""
    model, test = folder / "model.safetensors", folder / "test"
    seconds, megabytes, _ = run("train", parts, "--target", "y", "-o", model, *flags, **how)
    scores = run("evaluate", model, test if test.exists() else write_parts(test, 200_000, seed=1))[2]
    return seconds, f"{seconds:.1f} s, {megabytes:,.0f} MB, test log loss {scores['model']['log_loss']:.4f}"


def memory(folder: Path) -> None:
    print("20 million rows:", train(folder, write_parts(folder / "parts", 20_000_000))[1])


def streaming(folder: Path) -> None:
    parts = write_parts(folder / "parts", 1_000_000)
    for name, program in ("in memory", BACKPASS), ("streamed", STREAMED):
        print(f"1 million rows, {name}:", train(folder, parts, program=program)[1])


def checkpoint(folder: Path) -> None:
    """Two whole runs differ by more than this from noise alone, so the saving itself is timed."""
    from backpass import Classifier
    from backpass.tabular.checkpoint import Checkpoint

    offer, spent = Checkpoint.offer, []

    def timed(*arguments: object, **options: object) -> None:
        start = time.perf_counter()
        offer(*arguments, **options)
        spent.append(time.perf_counter() - start)

    frame, start = pl.read_parquet(write_parts(folder / "parts", 50_000)), time.perf_counter()
    with patch.object(Checkpoint, "offer", timed):
        Classifier(checkpoint=folder / "state").fit(frame, "y")
    print(f"50,000 rows: checkpoints take {sum(spent):.2f} s of {time.perf_counter() - start:.1f} s")


def ranks(folder: Path) -> None:
    parts = write_parts(folder / "parts", 2_000_000)
    flags = "--mpi --jobs 1 --width 256 --members 2"
    for count in 1, 2:
        print(f"3 x 256, {count} rank(s):", train(folder, parts, *flags.split(), ranks=count)[1])


if __name__ == "__main__":
    for name in sys.argv[1:] or ["memory", "streaming", "checkpoint", "ranks"]:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[name](Path(scratch))
