"""Real MPI jobs, on this machine."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from long_jobs import BACKPASS, finish, table

import backpass

MPIEXEC = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-n"]
FLAGS = "train part*.parquet --target y --mpi --width 16 --depth 2 --members 2 --epochs 20"
TRAIN = [*BACKPASS, *FLAGS.split()]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the mpich wheel is not built for Windows")

SAME_STEPS = """
import numpy as np
from backpass.engine.examples import Examples
from backpass.engine.parameters import Parameters
from backpass.engine.trainer import Settings, Trainer
from backpass.maths.optimizers import SGD, Adam
from backpass.tabular.mpi import Ranks
from definition import problem

ranks = Ranks.of_mpi()
for seed in range(12):
    weights, X, Y = problem(seed)
    a, dtype, rows = weights.architecture, weights.dtype, len(X)
    examples = Examples(a, dtype, X, Y, np.random.default_rng(seed).random(rows) if seed % 2 else None)
    own = np.split(np.arange(rows), [rows * (seed % 3) // 3])[ranks.rank]  # uneven, or none at all
    optimizer, settings = SGD(0.01, 0.5) if seed % 4 else Adam(epsilon=1e-3), Settings(rows)
    shared, alone = (Parameters(a, dtype, optimizer.slots).load(weights) for _ in range(2))
    together = ranks.trainer(shared, examples, rows, optimizer, settings, len(own) / rows)
    single = Trainer(alone, examples, rows, optimizer, settings)
    for _ in range(3):
        np.testing.assert_allclose(together.epoch(own).loss, single.epoch(np.arange(rows)).loss, 1e-10)
        for slot in 0, 1:  # the weights, and the running mean of the gradients
            np.testing.assert_allclose(shared.store(slot=slot).flat, alone.store(slot=slot).flat, 1e-9, 1e-13)
    assert len({numbers.tobytes() for numbers in ranks.gather(shared.numbers)}) == 1
print("equal")
"""
FAILING = """
from backpass.cli import main
from backpass.tabular.mpi import SharedTrainer

def epoch(self, order, epoch=SharedTrainer.epoch):
    if self.ranks.rank == 1 and self.parameters.steps > 30:
        raise OSError("the disk is gone")
    return epoch(self, order)

SharedTrainer.epoch = epoch
main()
"""


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    """Uneven and sorted by label, with a class that only the last has."""
    monkeypatch.chdir(tmp_path)
    frame = table(6000)
    frame[:3400].write_parquet("part0.parquet")
    pl.concat([frame[3400:], frame[:3].with_columns(y=pl.lit("rare"))]).write_parquet("part1.parquet")


def test_two_ranks_take_the_steps_of_one_on_the_same_batches():
    printed, _ = finish(*MPIEXEC, 2, sys.executable, "-c", SAME_STEPS, cwd=Path(__file__).parents[1])
    assert printed.count("equal") == 2


def test_ranks_agree_on_one_good_model_and_the_first_speaks():
    printed, said = finish(
        *MPIEXEC, 3, *TRAIN, "--epochs", 30, "--balanced", "-o", "m.safetensors", "--format", "json"
    )
    assert json.loads(printed)["rows"] == 6003
    assert said.count("saved") == 1
    model, new = backpass.load("m.safetensors"), table(seed=1)
    assert model.classes_.tolist() == ["high", "low", "mid", "rare"]
    assert model.score(new, new["y"]) > 0.8


def test_ranks_blend_the_default_kinds_and_learn_from_text():
    random = np.random.default_rng(0)
    x, words = random.normal(size=240), random.integers(30, size=(240, 5))
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    frame = pl.DataFrame({"x": x, "note": texts, "y": 3 * x + 2 * (words == 0).any(axis=1)})
    frame[:140].write_parquet("part0.parquet")
    frame[140:].write_parquet("part1.parquet")
    finish(*MPIEXEC, 2, *BACKPASS, *FLAGS.partition(" --width")[0].split(), "-o", "m.safetensors")
    model = backpass.load("m.safetensors")
    assert model.model_.texts == ["note"] and model.score(frame, "y") > 0.98


def test_an_error_on_one_rank_ends_the_job_and_the_checkpoint_survives(tmp_path):
    arguments = [*FLAGS.split(), "-o", "m.safetensors", "--checkpoint", "state"]
    _, said = finish(*MPIEXEC, 2, sys.executable, "-c", FAILING, *arguments, status=1)
    assert "error: the disk is gone (on rank 1)" in said
    assert (tmp_path / "state" / "team-mixed-0.safetensors").exists()
    finish(*MPIEXEC, 2, *BACKPASS, *arguments)
    finish(*MPIEXEC, 2, *TRAIN, "-o", "whole.safetensors")
    assert (tmp_path / "m.safetensors").read_bytes() == (tmp_path / "whole.safetensors").read_bytes()
