"""Files that the commands of format 1 saved, with what those commands made of them."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest
from commands import run

import backpass

FOLDER = Path(__file__).with_name("format1") / "commands"


@pytest.fixture(autouse=True)
def inside(monkeypatch):
    monkeypatch.chdir(FOLDER)


@pytest.mark.parametrize("name", ["named", "bare"])
def test_a_model_of_a_file_predicts_and_scores_as_it_did_and_so_does_its_copy(name, tmp_path):
    backpass.load(f"{name}.safetensors").save(copy := tmp_path / "m")
    for model in f"{name}.safetensors", copy.as_posix():
        predicted = pd.read_csv(io.StringIO(run(f"predict {model} {name}.csv").out))
        pd.testing.assert_frame_equal(predicted, pd.read_csv(f"{name}.predicted.csv"), rtol=1e-5)
        scores = json.loads(run(f"evaluate {model} {name}.csv --format json").out)
        for part, right in json.loads(Path(f"{name}.scores.json").read_text()).items():
            assert scores[part] == pytest.approx(right, rel=1e-5)


def test_a_model_of_a_frame_with_integer_labels_predicts_as_it_did():
    frame, model = pd.read_csv("bare.csv", header=None), backpass.load("frame.safetensors")
    frame = frame.iloc[:, : model.n_features_in_]
    assert model.predict(frame) == pytest.approx(
        json.loads(Path("frame.predicted.json").read_text()), rel=1e-5
    )
