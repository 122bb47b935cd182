"""The command and the estimators give their columns the same roles."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from scipy import sparse
from tables.reading import shrink

import backpass
from backpass import Classifier, InputError, Regressor

QUICK = {"random_state": 0, "epochs": 30, "width": 16, "depth": 2, "members": 2}
FLAGS = "--epochs 30 --width 16 --depth 2 --members 2 -q -o m"
X = np.random.default_rng(0).normal(size=300).round(3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(frame, flags):
    frame.to_csv("a.csv", index=False)
    printed = run(f"train a.csv {flags} {FLAGS}")
    return backpass.load("m"), printed


def test_weights_by_name_weigh_the_validation_rows_too():
    frame = pd.DataFrame({"x": X, "w": np.arange(300) % 2}).eval("y = x + 5 * (w == 0)")
    (held := frame[200:]).to_csv("b.csv", index=False)
    command, _ = trained(frame[:200], "--target y --weight w --validation b.csv")
    assert command.metrics_["model"]["r2"] > 0.9
    for validation in (held, "y", "w"), (held, "y"), (held[["x"]], held.y, held.w):
        model = Regressor(**QUICK).fit(frame[:200], "y", sample_weight="w", validation=validation)
        assert model.metrics_ == command.metrics_
    assert model.score(held, "y", "w") == model.score(held, held.y, held.w) > 0.9 > model.score(held, "y")


def test_several_targets_are_learned_and_scored_together():
    frame = pd.DataFrame({"x": X, "up": 2 * X, "down": -X})
    model, _ = trained(frame, "--target up --target down")
    assert model.predict({"x": [1.0]}) == pytest.approx(np.array([[2, -1]]), abs=0.3)
    assert np.array_equal(Regressor(**QUICK).fit(frame, ["up", "down"]).predict(frame), model.predict(frame))
    assert run("predict m a.csv").out.startswith("prediction_up,prediction_down\n")
    scores = json.loads(run("evaluate m a.csv --format json --report page.html").out)
    assert scores["model"]["r2"] == pytest.approx(model.score(frame, ["up", "down"]))


def test_several_targets_of_yes_and_no_are_labels():
    frame = pd.DataFrame({"x": X, "high": np.where(X > 0, "yes", "no"), "far": 1 * (abs(X) > 1)})
    model, _ = trained(frame, "--target high --target far")
    assert model.predict({"x": [2.0, -0.3]}).tolist() == [[1, 1], [0, 0]]
    assert Classifier(**QUICK).fit(frame, ["high", "far"]).metrics_ == model.metrics_


def test_a_stand_in_for_a_missing_target_is_refused_at_every_door():
    frame = pd.DataFrame({"x": X, "y": np.where(np.arange(300) < 15, -999, 50 + 10 * X)})
    for y in "y", frame.y:
        with pytest.raises(InputError, match=re.escape("missing=[-999]")):
            Regressor(**QUICK).fit(frame, y)
    with pytest.warns(UserWarning, match="left out 15 row"):
        model = Regressor(**QUICK, missing=[-999]).fit(frame, "y")
    assert trained(frame, "--target y --missing -999")[0].metrics_ == model.metrics_
    trained(frame[15:], "--target y")
    frame.to_csv("b.csv", index=False)
    assert "--missing -999" in run("evaluate m b.csv", 1).err


def test_a_stand_in_is_judged_on_the_whole_target_and_not_on_a_chunk(monkeypatch):
    spread = [-50] * 100 + [0, 1, 2] * 100 + list(range(-49, 300))
    shrink(monkeypatch, cells=300)
    trained(pd.DataFrame({"x": spread, "y": spread}), "--target y")
    assert json.loads(run("evaluate m a.csv --format json").out)["rows"] == len(spread)


def test_spellings_of_a_class_are_one_class_at_both_doors():
    frame = pd.DataFrame({"x": X, "y": np.where(X > 0, np.where(X > 1, "Yes", "yes"), "no")})
    command, _ = trained(frame, "--target y")
    with pytest.warns(UserWarning, match="one category"):
        model = Classifier(**QUICK).fit(frame[["x"]], frame.y)
    assert model.classes_.tolist() == command.classes_.tolist() == ["no", "yes"]
    assert model.metrics_ == command.metrics_
    assert model.score(frame, "y") == model.score(frame, frame.x > 0) > 0.95


def test_classes_that_are_one_number_stay_apart():
    frame = pd.DataFrame({"x": X, "y": np.array(["3.1", "3.10", "3.2"])[np.digitize(X, [-0.5, 0.5])]})
    assert trained(frame, "--target y --task classification")[0].classes_.tolist() == ["3.1", "3.10", "3.2"]


@pytest.mark.parametrize(
    "labels",
    [
        [False, True],
        [2, 10],
        ["10", "2"],
        [" a", "b "],
        [0.0, 1.0],
        [-5, 1],
        ["", "NA"],
        [-(2**60) - 1, -(2**60)],
    ],
)
@pytest.mark.parametrize("holder", [list, np.array, pd.Series, pl.Series, pd.Categorical])
def test_classes_are_the_labels_that_were_given(labels, holder):
    y = [labels[int(x > 0)] for x in X]
    classes = Classifier(**QUICK | {"epochs": 1}).fit(X[:, None], holder(y)).classes_.tolist()
    assert list(map(repr, classes)) == list(map(repr, labels))


def test_yes_and_no_are_true_and_false():
    for labels in ["no", "yes"], ["N", "Y"], [False, True], [0, 1]:
        model = Regressor(**QUICK).fit({"member": labels * 100}, [0, 10] * 100)
        for given in [True, False], ["Yes", "no"], [1, 0], ["TRUE", "false"]:
            assert model.predict({"member": given}) == pytest.approx([10, 0], abs=0.5)


@pytest.mark.parametrize("role", ["y", "sample_weight", "groups"])
def test_one_index_in_two_orders_is_refused(role):
    frame, series = pd.DataFrame({"x": X}).sort_values("x"), pd.Series(X**2)
    with pytest.raises(InputError, match=f"X and {role} have the same index in different orders"):
        Regressor(**QUICK).fit(frame, **{"y": series.loc[frame.index], role: series})


def test_the_entries_of_one_sparse_cell_are_added():
    whole = sparse.csr_array(np.c_[X, X**2])
    halves = sparse.csr_array((np.repeat(whole.data / 2, 2), np.repeat(whole.indices, 2), 2 * whole.indptr))
    right = Regressor(**QUICK).fit(whole, X).predict(whole)
    assert np.array_equal(Regressor(**QUICK).fit(halves, X).predict(halves), right)
    assert halves.nnz == 2 * whole.nnz


def test_a_unit_is_learned_from_and_exported():
    import onnxruntime

    size, unit = np.arange(300) % 20 + 10.0, np.where(np.arange(300) % 3, "kmpl", "km/kg")
    frame = {"use": [f"{x:g} {u}" for x, u in zip(size, unit, strict=True)]}
    model = Regressor(**QUICK).fit(frame, y := size + 30 * (unit == "kmpl"))
    assert model.score(frame, y) > 0.95
    assert model.attribute(frame).baseline == pytest.approx(
        model.predict(model.attribute(frame).baseline_row)[0]
    )
    model.to_onnx("m.onnx")
    [exported] = onnxruntime.InferenceSession("m.onnx").run(
        None, {"use": size, "use unit": unit.astype(object)}
    )
    assert exported == pytest.approx(model.predict(frame), rel=1e-5)


def test_parameters_that_name_columns_are_saved_however_they_are_listed():
    frame = pd.DataFrame({"x": np.arange(40.0) % 7, "code": np.arange(40) % 3})
    Regressor(**QUICK, categorical=frame.columns[1:], missing=[-999]).fit(frame, frame.x).save("m")
    assert backpass.load("m").get_params().items() >= {"categorical": ["code"], "missing": [-999]}.items()
