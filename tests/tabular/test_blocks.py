import tempfile

import numpy as np
import pytest

from backpass.engine.examples import Inputs
from backpass.tabular import blocks
from backpass.tabular.mpi import Ranks

ROWS = 3001


@pytest.fixture(params=["memory", "disk"])
def sorted_rows(request, monkeypatch):
    """Row i holds i in every field."""
    monkeypatch.setattr(blocks, "MAX_ROWS", 400)
    numbers = np.arange(ROWS)
    X, weights, parts = np.c_[numbers, -numbers].astype("f"), numbers + 1.0, numbers % 5
    whole = blocks.Block(Inputs(X, 2, X.dtype), numbers, weights, parts)
    if request.param == "memory":
        yield blocks.InMemory(whole, seed=0)
        return
    with tempfile.TemporaryFile() as file:
        (made := blocks.OnDisk(0, lambda X, parts: X)).file = file
        for run in np.split(numbers, [1, 3, 700, 2500]):
            made.add(X[run], run, weights[run], parts[run])
        made.settle(Ranks())
        yield made


def test_an_epoch_has_every_row_once_and_whole(sorted_rows):
    assert sorted_rows.count == 8
    assert sorted_rows.part_rows[:5].tolist() == [601, 600, 600, 600, 600]
    for epoch in range(3):
        loaded = [sorted_rows.load(8 * epoch + index) for index in range(8)]
        assert sorted(np.concatenate([block.Y for block in loaded])) == list(range(ROWS))
        for inputs, Y, weights, parts in loaded:
            assert (np.c_[inputs.dense, weights, parts] == np.c_[Y, -Y, Y + 1, Y % 5]).all()


def test_a_block_is_drawn_from_all_through_the_rows_and_anew_each_epoch(sorted_rows):
    for turn in range(8):
        assert np.histogram(sorted_rows.load(turn).Y, 6, (0, ROWS))[0].min() > 35
    first = sorted_rows.load(0).Y
    assert not any(set(first) == set(sorted_rows.load(turn).Y) for turn in range(8, 16))
    assert (first == sorted_rows.load(0).Y).all()
