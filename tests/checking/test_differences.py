import numpy as np
import pytest
from checking.by_hand import exercise

from backpass.checking import check_differences
from backpass.explain.spec import spec_of
from backpass.maths.activations import ACTIVATIONS, Tanh

DOCUMENT = exercise(np.random.default_rng(1))


@pytest.mark.parametrize("hidden", [name for name, kind in ACTIVATIONS.items() if not kind.output_only])
@pytest.mark.parametrize("scale", [1, 1000])
def test_backpropagation_agrees_with_the_cost(hidden, scale):
    activations = [hidden] * (len(DOCUMENT["W"]) - 1) + ["sigmoid"]
    X = (scale * np.array(DOCUMENT["X"])).tolist()
    assert check_differences(spec_of(DOCUMENT | {"activations": activations, "X": X})).ok


def test_a_kink_is_noted_and_not_blamed():
    document = {"activations": ["relu", "sigmoid"], "W": [[[1]], [[1]]], "b": [[-1], [0]], "X": [1], "Y": [1]}
    report = check_differences(spec_of(document))
    assert report.ok and "kink in 2" in report.notes[0]


def test_a_slope_that_is_slightly_wrong_is_found(monkeypatch):
    monkeypatch.setattr(Tanh, "slope", lambda self, z, a: 1.001 - a * a)
    document = {
        "activations": ["tanh", "sigmoid"],
        "W": [[[1]], [[1]]],
        "b": [[0.2], [0]],
        "X": [1],
        "Y": [1],
    }
    assert check_differences(spec_of(document)).first_wrong == "dW1"
