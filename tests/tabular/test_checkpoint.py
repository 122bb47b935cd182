import shlex
import signal
import sys
import time

import numpy as np
import pytest
from long_jobs import BACKPASS, finish, start, table

import backpass
from backpass import Classifier, InputError
from backpass.tabular import blocks, checkpoint

FRAME = table()
SMALL = {"width": 16, "depth": 2, "epochs": 6, "members": 3, "dropout": 0.1}
TRAIN = shlex.split("train t.csv --target y --width 16 --depth 2 --members 3 --epochs")
EAGER = """
from backpass.cli import main
from backpass.tabular import checkpoint
checkpoint.SECONDS_APART, checkpoint.MAX_COST = 0, 1
main()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "SECONDS_APART", 0)
    monkeypatch.setattr(checkpoint, "MAX_COST", np.inf)
    FRAME.write_csv("t.csv")


def saved(model, tmp_path):
    model.save(path := tmp_path / "saved.safetensors")
    return path.read_bytes()


def interrupting(calls):
    def callback(epoch):
        nonlocal calls
        if not (calls := calls - 1):
            raise KeyboardInterrupt

    return callback


def until_progress(process):
    while not process.stderr.readline().startswith("epoch"):
        assert process.poll() is None


def test_a_run_killed_at_random_moments_ends_with_the_same_bytes(tmp_path):
    finish(*BACKPASS, *TRAIN, 150, "-o", "whole.safetensors")
    command = [sys.executable, "-c", EAGER, *TRAIN, 150, "-o", "m.safetensors", "--checkpoint", "state"]
    random = np.random.default_rng(0)
    for number, status in (
        (signal.SIGKILL, -9),
        (signal.SIGINT, 130),
        (signal.SIGKILL, -9),
        (signal.SIGTERM, 143),
    ):
        with start(*command) as process:
            until_progress(process)
            time.sleep(random.uniform(0, 0.05))
            process.send_signal(number)
            said = process.communicate()[1]
        assert process.returncode == status, said
        assert status == -9 or "run the same command" in said
        assert not (tmp_path / "m.safetensors").exists()
    assert "epoch 15/150" not in finish(*command, "--jobs", 1)[1]
    assert (tmp_path / "m.safetensors").read_bytes() == (tmp_path / "whole.safetensors").read_bytes()
    assert [path.name for path in (tmp_path / "state").iterdir()] == ["team-mixed-0.safetensors"]


@pytest.mark.parametrize(("settings", "block_rows"), [({}, 700), ({"trials": 4}, 10**6)])
def test_a_fit_goes_on_in_the_middle_of_an_epoch_or_a_search(settings, block_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_ROWS", block_rows)
    seen, model = [], Classifier(**SMALL, **settings, checkpoint="state")
    whole = Classifier(**SMALL, **settings, random_state=0).fit(FRAME, "y", callback=seen.append)
    for calls in 2, len(seen) // 2:
        with pytest.raises(KeyboardInterrupt):
            model.fit(FRAME, "y", callback=interrupting(calls))
    rest = []
    model.fit(FRAME, "y", callback=rest.append).random_state = 0
    assert 0 < len(rest) < len(seen) - 1
    assert saved(model, tmp_path) == saved(whole, tmp_path)


def test_the_default_goes_on_from_any_stage(tmp_path):
    seen, rows, model = [], FRAME[::20], Classifier(checkpoint="state", random_state=0)
    whole = Classifier(random_state=0).fit(rows, "y", callback=seen.append)
    for calls in 20, seen[0].epochs - 10:  # the second is some epochs into the next group
        with pytest.raises(KeyboardInterrupt):
            model.fit(rows, "y", callback=interrupting(calls))
    rest = []
    model.fit(rows, "y", callback=rest.append)
    assert rest == seen[-len(rest) :] and len(rest) < len(seen) - seen[0].epochs
    assert saved(model, tmp_path) == saved(whole, tmp_path)


def test_a_checkpoint_of_other_data_or_settings_or_a_damaged_one_is_refused(tmp_path):
    Classifier(**SMALL, checkpoint="state").fit(FRAME, "y")
    before = {path: path.read_bytes() for path in (tmp_path / "state").iterdir()}
    with pytest.raises(InputError, match="on other data"):
        Classifier(**SMALL, checkpoint="state").fit(FRAME[1:], "y")
    with pytest.raises(InputError, match="with epochs 6, not 7"):
        Classifier(**SMALL | {"epochs": 7}, checkpoint="state").fit(FRAME, "y")
    assert all(path.read_bytes() == data for path, data in before.items())
    max(before).write_bytes(before[max(before)][:-9])
    with pytest.raises(InputError, match=r"damaged.*delete it"):
        Classifier(**SMALL, checkpoint="state").fit(FRAME, "y")
    with pytest.raises(InputError, match="must be a folder"):
        Classifier(checkpoint="t.csv").fit(FRAME, "y")


def test_ctrl_c_saves_the_best_model_so_far_beside_a_finished_one(tmp_path):
    (tmp_path / "m.safetensors").write_bytes(b"finished")
    with start(*BACKPASS, *TRAIN, 1000, "-o", "m.safetensors") as process:
        until_progress(process)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert process.returncode == 130
    assert "saved the best model so far" in said
    assert (tmp_path / "m.safetensors").read_bytes() == b"finished"
    new = table(seed=1)
    assert backpass.load("m.interrupted.safetensors").score(new, new["y"]) > 0.85
