import numpy as np
import pytest

from backpass.errors import InputError
from backpass.explain.exercise import exercise


@pytest.mark.parametrize("seed", range(20))
def test_numbers_are_tenths_and_every_layer_has_a_gradient(seed):
    spec = exercise([2, 2, 2, 1], seed, ["relu", "sigmoid"])
    for numbers in *spec.W, *spec.b, spec.X:
        assert set(np.abs(numbers).ravel()) <= {n / 10 for n in range(1, 10)}
    assert all(dW.any() for dW in spec.trace().dW.values())


def test_the_seed_decides_the_numbers():
    first, again, other = (exercise(seed=seed).W[0] for seed in (7, 7, 8))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    ("output", "loss"), [("softmax", "cross_entropy"), ("exp", "poisson"), ("tanh", "squared_error")]
)
def test_the_loss_suits_the_output(output, loss):
    assert exercise([2, 3], activations=[output]).architecture.loss.name == loss


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [10**6, 10**6]}, "fewer units"),
        ({"sizes": [3]}, "at least two sizes"),
        ({"seed": -1}, "0 or more"),
        ({"examples": 0}, "at least one example"),
    ],
)
def test_an_impossible_exercise_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        exercise(**options)
