"""Figures that other people published, each matched to its last printed digit."""

import numpy as np
import pytest

from backpass.explain.explanation import explain
from backpass.explain.spec import spec_of


def assert_prints_as(ours, published, decimals):
    np.testing.assert_allclose(np.ravel(ours), np.ravel(published), rtol=0, atol=10.0**-decimals)


def test_matches_matt_mazurs_step_by_step_example():
    """https://mattmazur.com/2015/03/17/a-step-by-step-backpropagation-example/"""
    document = {
        "loss": "squared_error",
        "learning_rate": 0.5,
        "W": [[[0.15, 0.2], [0.25, 0.3]], [[0.4, 0.45], [0.5, 0.55]]],
        "b": [[0.35, 0.35], [0.6, 0.6]],
        "X": [0.05, 0.1],
        "Y": [0.01, 0.99],
    }
    numbers = explain(spec_of(document)).numbers
    assert_prints_as(numbers["A1"], [0.593269992, 0.596884378], 9)
    assert_prints_as(numbers["J"], 0.298371109, 9)
    assert_prints_as(numbers["W2_new"], [0.35891648, 0.408666186, 0.51130127, 0.561370121], 8)
    assert_prints_as(numbers["W1_new"], [0.149780716, 0.19956143, 0.24975114, 0.29950229], 8)
    assert "= 0.000438568" in explain(spec_of(document), weight="W1[1,1]", digits=9).text()


def test_matches_han_and_kambers_example():
    """Han and Kamber, Data Mining: Concepts and Techniques, which prints -dZ as Err."""
    document = {
        "loss": "squared_error",
        "learning_rate": 0.9,
        "Theta": [[[-0.4, 0.2, 0.4, -0.5], [0.2, -0.3, 0.1, 0.2]], [[0.1, -0.3, -0.2]]],
        "X": [[1, 0, 1]],
        "Y": [[1]],
    }
    numbers = explain(spec_of(document)).numbers
    assert_prints_as(numbers["dZ1"], [0.0087, 0.0065], 4)
    assert_prints_as(numbers["W2_new"], [-0.261, -0.138], 3)
    assert_prints_as(numbers["b1_new"], [-0.408, 0.194], 3)


@pytest.mark.parametrize("notation", ["theta", "layer", "index"])
def test_prints_the_figures_of_umass_cs589(notation):
    """backprop_example1.txt, from homework 4 of COMPSCI 589 at UMass Amherst."""
    document = {"Theta": [[[0.4, 0.1], [0.3, 0.2]], [[0.7, 0.5, 0.6]]], "X": [0.13, 0.42], "Y": [0.9, 0.23]}
    text = explain(spec_of(document), notation=notation, digits=5).text()
    for figure in "0.60181 1.36127 -0.10597 -0.01548 0.08184 0.82098 0.01333 0.03318 0.14037".split():  # noqa: SIM905
        assert f" {figure}" in text


def test_matches_the_penalised_test_case_of_courseras_machine_learning_forum():
    """The test case for exercise 4 of Andrew Ng's course, with lambda = 4."""
    parameters = np.arange(1, 19) / 10
    document = {
        "Theta": [parameters[:6].reshape(3, 2).T.tolist(), parameters[6:].reshape(3, 4).T.tolist()],
        "X": np.cos([[1, 2], [3, 4], [5, 6]]).tolist(),
        "Y": np.eye(4)[[3, 1, 2]].tolist(),
        "l2": 4,
    }
    numbers = explain(spec_of(document)).numbers
    assert_prints_as(numbers["J"], 19.474, 3)
    assert_prints_as(numbers["dW1"], [0.37246, 0.64174, 0.49749, 0.74614], 5)
    assert_prints_as(numbers["db2"], [0.88342, 0.56876, 0.58467, 0.59814], 5)


def test_matches_deeplearning_ai_after_a_hundred_steps():
    """The logistic regression notebook of course 1, week 2, of the Deep Learning Specialization."""
    document = {
        "learning_rate": 0.009,
        "W": [[[1, 2]]],
        "b": [[2]],
        "X": [[1, 3], [2, 4], [-1, -3.2]],
        "Y": [1, 0, 1],
    }
    numbers = explain(spec_of(document), after=100).numbers
    assert_prints_as(numbers["W1"], [0.19033591, 0.12259159], 8)
    assert_prints_as(numbers["b1"], 1.92535983008, 11)
