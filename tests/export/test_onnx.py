"""ONNX Runtime, which has none of our code, gives what predict gives."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from scipy import sparse

import backpass
from backpass.export.graphs import _part, _tamed, graph_of
from backpass.export.onnx_graph import Graph
from backpass.maths.activations import ACTIVATIONS, Activation
from backpass.storage import model_file
from backpass.tables.kinds.dates import Date
from backpass.tables.schema import Column

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SMALL = {"width": 16, "depth": 2, "members": 3, "epochs": 6, "random_state": 0}
X = np.random.default_rng(0).normal(size=(120, 4))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened():
    onnx.checker.check_model("m.onnx", full_check=True)
    return onnxruntime.InferenceSession("m.onnx")


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6 * np.abs(theirs).max())


def shops(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "t0": random.lognormal(9, 2, rows),
            "label": random.choice(["Basic", "Plus", "Größe"], rows),
            "shop": [f"s{n}" for n in random.integers(30 + 10 * seed, size=rows)],
            "member": random.random(rows) < 0.4,
            "when": pd.to_datetime(random.integers(-(10**9), 2 * 10**9, rows), unit="s"),
        }
    )
    return frame.mask(random.random(frame.shape) < [0.1, 0.1, 0.1, 0, 0.1])


def feed(frame):
    texts = {name: frame[name].fillna("").map(str).to_numpy(object) for name in ("label", "shop", "member")}
    seconds = (frame.when - pd.Timestamp(0)).dt.total_seconds()
    return texts | {"t0": frame.t0.to_numpy(), "when": seconds.to_numpy()}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", sorted(ACTIVATIONS))
def test_every_activation_matches(name, dtype):
    hidden = "tanh" if ACTIVATIONS[name].output_only else name
    loss = "cross_entropy" if name == "softmax" else "squared_error"
    net = backpass.Network([4, 6, 3], [hidden, name], loss, seed=0, dtype=dtype)
    net.b[0][:], rows = 0.3, (4 * X).astype(dtype)
    net.to_onnx("m.onnx")
    assert_close(opened().run(None, {"X": rows})[0], net.predict(rows))


def test_a_new_activation_needs_nothing_but_its_formula(monkeypatch):
    monkeypatch.setattr("backpass.maths.activations.ACTIVATIONS", dict(ACTIVATIONS))

    @dataclass(frozen=True)
    class Bent(Activation):
        name = "bent"

        def value(self, z):
            return (np.sqrt(z**2 + 1) - 1) / 2 + z * (z > 0)

        def slope(self, z, a):
            return z / (2 * np.sqrt(z**2 + 1)) + (z > 0)

    net = backpass.Network([4, 3], Bent(), "squared_error", seed=0)
    net.to_onnx("m.onnx")
    assert_close(opened().run(None, {"X": X})[0], Bent().value(X @ net.W[0].T))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (backpass.Classifier(**SMALL), lambda n: n > 9),
        (backpass.Classifier(**SMALL), lambda n: np.array(["a", "b", "é"])[n.astype(int) % 3]),
        (backpass.Classifier(**SMALL), lambda n: np.c_[n > 8, n > 10]),
        (backpass.Regressor(**SMALL), lambda n: 1e12 * n),
        (backpass.Regressor(**SMALL, loss="poisson"), np.round),
        (backpass.Regressor(**SMALL, loss="quantile"), lambda n: np.c_[n, n * n]),
    ],
    ids=["binary", "multiclass", "multilabel", "number", "poisson", "several"],
)
def test_a_table_model_matches_with_gaps_dates_and_unseen_categories(model, target):
    frame, new = shops(400, 0), shops(200, 1)
    new.loc[:2, "label"] = ["never seen", "PLUS", " basic"]
    model.fit(frame, target(np.log(frame.t0.fillna(1e4)).to_numpy())).to_onnx("m.onnx")
    session = opened()
    results = session.run(None, feed(new))
    if hasattr(model, "predict_proba"):
        assert_close(results[0], model.predict_proba(new))
        assert results[1].tolist() == model.predict(new).tolist()
        assert [output.name for output in session.get_outputs()] == ["probabilities", "label_"]
        assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes_.tolist()
    else:
        assert_close(results[0], model.predict(new))
    assert_close(session.run(None, feed(new[:1]))[0], results[0][:1])


def test_a_blend_with_untamed_numbers_and_codes_matches():
    random = np.random.default_rng(0)
    x, shop = random.normal(size=(2, 400)), random.integers(40, size=400) * 10.0**12
    y = 5 * x[0] + np.sin(2 * x[1]) + random.normal(size=40)[(shop / 10**12).astype(int)] * 9
    model = backpass.Regressor(random_state=0).fit({"a": x[0], "b": x[1], "shop": shop}, y + x[0, ::-1])
    assert model.model_.encoding.has_plain and model.model_.encoding.categories
    model.to_onnx("m.onnx")
    shop[:4], x[0, 4:7] = [np.nan, 0.5, 7, 1e300], [np.nan, 1e-6, -1e300]
    new = {"a": 2 * x[0], "b": x[1], "shop": shop}
    ours, right = opened().run(None, new)[0], model.predict(new)
    np.testing.assert_allclose(ours, right, atol=1e-5 * np.ptp(y))


def test_a_prediction_stops_at_zero_there_too():
    y = np.maximum(0, 0.7 * X[:, 0])
    backpass.Regressor(**SMALL).fit(X[:, :1], y).to_onnx("m.onnx")
    assert opened().run(None, {"1": np.linspace(-9, 2, 500)})[0].min() == 0


def test_the_calendar_agrees_with_pandas_on_every_day_of_five_centuries():
    days = pd.date_range("1695-01-01", "2205-01-01", unit="s") + pd.Timedelta(hours=23)
    graph = Graph({"x": (np.float64, ())}, np.float64)
    for part in "weekday", "day_of_month", "day_of_year":
        graph.output(part, _part(graph.inputs["x"], Column("x", Date()), part), ())
    graph.write("m.onnx")
    ours = opened().run(None, {"x": days.to_numpy("M8[s]").astype(np.int64).astype(float)})
    assert np.array_equal(ours, [days.day_of_week, days.day - 1, days.day_of_year - 1])


def test_the_encodings_asinh_is_right_to_the_last_bit():
    z = np.geomspace(1e-12, 1e30, 3000) * np.resize([1, -1], 3000)
    graph = Graph({"z": (np.float64, ())}, np.float32)
    graph.output("tamed", _tamed(graph.inputs["z"]), ())
    graph.write("m.onnx")
    right = np.arcsinh(z.astype(np.float32), dtype=np.float64).astype(np.float32)
    assert np.array_equal(opened().run(None, {"z": z})[0], right)


def test_a_model_of_a_sparse_matrix_takes_it_dense():
    rows = sparse.csr_array(X * (X > 0))
    model = backpass.Classifier(**SMALL).fit(rows, X[:, 0] > 0.5)
    model.to_onnx("m.onnx")
    assert_close(opened().run(None, {"X": rows.toarray()})[0], model.predict_proba(rows))


@pytest.mark.parametrize("y", [X[:, 0] > 0, X.argmax(axis=1).astype(str), X > 0, X[:, 0], X[:, :2]])
def test_a_drop_in_matches_from_memory_and_from_its_file(y):
    model = (backpass.MLPRegressor if y.dtype.kind == "f" else backpass.MLPClassifier)(max_iter=5).fit(X, y)
    model.save("m.safetensors")
    for write in (
        lambda path: model.to_onnx(path),
        graph_of(model_file.read("m.safetensors")).write,
    ):
        write("m.onnx")
        first, *labels = opened().run(None, {"X": X})
        assert_close(first, getattr(model, "predict_proba", model.predict)(X))
        assert all(label.tolist() == model.predict(X).tolist() for label in labels)


def test_without_onnx_the_command_says_how_to_install_it():
    program = "import sys; sys.modules['onnx'] = None; sys.argv[1:] = ['export', 'm', '-o', 'x']; "
    done = subprocess.run([sys.executable, "-c", program + "import backpass.__main__"], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.startswith(b"error: ")
    assert b"pip install onnx" in done.stderr
