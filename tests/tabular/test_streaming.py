"""Training on an input that is taken to be too large for memory."""

import json
import resource
import sys
import tempfile

import numpy as np
import polars as pl
import pytest
from long_jobs import table
from sklearn.metrics import log_loss

import backpass
from backpass import Classifier, InputError, Regressor
from backpass.cli import main
from backpass.tables import chunk, sample, stream
from backpass.tabular import blocks

FRAME, NEW = table(20_000), table(4000, seed=1)
SMALL = {"width": 32, "depth": 2, "epochs": 10, "members": 2, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore:left out")


@pytest.fixture(autouse=True)
def all_is_large(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(stream, "LARGE_CELLS", 1000)
    monkeypatch.setattr(chunk, "CHUNK_CELLS", 12_000)
    monkeypatch.setattr(sample, "SAMPLE_ROWS", 3000)
    monkeypatch.setattr(blocks, "MAX_ROWS", 4000)
    yield
    assert not list(scratch.iterdir())


def loss(model):
    return log_loss(NEW["y"], model.predict_proba(NEW), labels=model.classes_)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_parts_sorted_by_label_train_as_well_as_shuffled_rows_in_memory(suffix, monkeypatch, capsys):
    last = FRAME[:2].with_columns(y=pl.Series(["rare", None]))
    for number, part in enumerate([*FRAME.iter_slices(7000), last]):
        getattr(part, f"write_{suffix}")(f"part{number}.{suffix}")
    flags = "--target y -o m.safetensors --width 32 --depth 2 --epochs 10 --members 2 --format json"
    files = ["part*.csv"] if suffix == "csv" else [f"part{number}.parquet" for number in range(4)]
    monkeypatch.setattr(sys, "argv", ["backpass", "train", *files, *flags.split()])
    with pytest.raises(SystemExit, match="0"):
        main()
    printed, said = capsys.readouterr()
    assert json.loads(printed)["rows"] == 20_001
    assert "left out 1 row(s) with no value" in said
    model = backpass.load("m.safetensors")
    assert "rare" in model.classes_
    assert loss(model) < 1.25 * loss(
        Classifier(**SMALL).fit(FRAME.sample(fraction=1, shuffle=True, seed=0), "y")
    )


def test_a_lazy_frame_takes_its_target_by_name_or_as_an_array():
    frame = FRAME.with_columns(y=pl.col("y") == "high")
    named = Classifier(**SMALL, class_weight="balanced").fit(frame.lazy(), "y")
    apart = Classifier(**SMALL, class_weight="balanced").fit(frame.drop("y").lazy(), frame["y"])
    for model in named, apart:
        assert model.classes_.tolist() == [False, True]
        assert model.score(NEW.lazy(), NEW["y"] == "high") > 0.97
        assert (model.predict_proba(NEW.lazy()) == model.predict_proba(NEW)).all()


def test_a_memory_map_trains_with_weights_and_a_stand_in_is_found_beyond_the_sample():
    np.save("X.npy", X := FRAME.select("a", "b").to_numpy())
    y, weights = X[:, 0] - X[:, 1] + 2 * (np.arange(len(X)) % 2), 1.0 + 2 * (np.arange(len(X)) % 2)
    y[[5, 77]], weights[:3000] = 999_999, np.where(np.arange(3000) < 100, 1, 0)
    with pytest.raises(InputError, match="row 6: 999999 lies far above"):
        Regressor(**SMALL).fit(mapped := np.load("X.npy", mmap_mode="r"), y, weights)
    model = Regressor(**SMALL, missing=[999_999]).fit(mapped, y, weights)
    assert np.abs(model.predict(mapped) - (X[:, 0] - X[:, 1] + 1.5)).mean() < 0.1


@pytest.mark.parametrize("as_name", [True, False])
def test_a_group_is_held_out_with_its_rows_beyond_the_sample(as_name):
    random = np.random.default_rng(0)
    who = np.arange(20_000) // 100
    frame = pl.DataFrame({"who": who, "mark": random.random(200)[who], "also": random.random(200)[who]})
    y = random.normal(size=200)[who] + 0.01 * random.normal(size=20_000)  # so that no rows are copies
    settings = SMALL | {"width": 64, "epochs": 20}
    assert Regressor(**settings).fit(frame.lazy(), y).metrics_["model"]["r2"] > 0.7
    grouped = Regressor(**settings).fit(frame.lazy(), y, groups="who" if as_name else who)
    assert grouped.metrics_["model"]["r2"] < 0.1


def test_the_latest_rows_are_held_out_beyond_the_sample():
    day = np.arange(20_000) / 20_000
    y, frame = np.where(day > 0.925, 5.0, 0) + np.sin(20 * day), pl.LazyFrame({"day": day})
    assert Regressor(**SMALL).fit(frame, y).metrics_["model"]["rmse"] < 0.5
    assert Regressor(**SMALL).fit(frame, y, split_by="day").metrics_["model"]["rmse"] > 3


def test_rows_of_no_group_stay_in_their_time_beyond_the_sample():
    day = np.arange(20_000) / 20_000
    who = pl.Series([f"g{i % 40}" if i % 2 else None for i in range(20_000)])
    frame = pl.DataFrame({"day": day, "who": who, "y": np.where(day > 0.925, 5.0, 0) + np.sin(20 * day)})
    model = Regressor(**SMALL).fit(frame.lazy(), "y", groups="who", split_by="day")
    assert model.metrics_["model"]["rmse"] > 3


def test_levels_that_the_sample_lacks_are_learned():
    random = np.random.default_rng(0)
    effect, item = random.normal(size=2000), random.integers(2000, size=20_000)
    y = effect[item] + 0.1 * random.normal(size=20_000)
    frame = pl.DataFrame({"item": [f"i{i}" for i in item], "y": y})
    model = Regressor(**SMALL).fit(frame.lazy(), "y")
    assert model.score({"item": [f"i{i}" for i in range(2000)]}, effect) > 0.95
    assert model.metrics_["model"]["r2"] > 0.9


def test_the_bounds_hold_targets_that_the_sample_lacks():
    y = np.abs(FRAME["a"].to_numpy()) + np.isin(np.arange(20_000), [4, 9]) * [[-7.0], [500.0]]
    target = Regressor(**SMALL | {"epochs": 1}).fit(FRAME.select("a").lazy(), y.T).model_.target
    low, high = target.predictions(target.bounds)
    assert low[0] < y[0].min() and low[1] == 0 and high[1] > 500


def test_a_full_disk_names_the_folder():
    np.save("X.npy", FRAME.select("a", "b").to_numpy())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"scratch file in .*scratch.*TMPDIR"):
            Classifier(**SMALL).fit(np.load("X.npy", mmap_mode="r"), FRAME["y"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
