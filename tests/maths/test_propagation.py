import numpy as np
import pytest
from definition import HIDDEN, PAIRS, defined, flat_gradient, problem

from backpass.errors import InputError
from backpass.maths.architecture import Architecture
from backpass.maths.propagation import Propagation, updated


def assert_matches_finite_differences(weights, X, Y, seed):
    random = np.random.default_rng(seed)
    options = {
        "l2": 0.7,
        "reduction": random.choice(["mean", "sum"]),
        "row_weights": random.random(len(X)) + 0.1,
    }
    gradient, start = flat_gradient(defined(weights, X, Y, **options)), weights.flat.copy()
    for _ in range(3):
        direction, costs = random.normal(size=len(start)) / len(start) ** 0.5, []
        for step in 1e-7, -1e-7:
            weights.flat[:] = start + step * direction
            costs.append(defined(weights, X, Y, **options).J)
        noise = 1e-7 * max(1, abs(costs[0]))
        assert (costs[0] - costs[1]) / 2e-7 == pytest.approx(gradient @ direction, rel=1e-4, abs=noise)


@pytest.mark.parametrize("hidden", HIDDEN)
def test_every_activation_backpropagates_as_finite_differences_do(hidden):
    for seed in range(6):
        assert_matches_finite_differences(*problem(seed, hidden), seed)


@pytest.mark.parametrize(("output", "loss"), PAIRS)
def test_every_output_and_loss_backpropagates_as_finite_differences_do(output, loss):
    for seed in range(3):
        assert_matches_finite_differences(*problem(seed, "tanh", output, loss), seed)


def test_one_step_gives_the_published_weights():
    """Matt Mazur, "A Step by Step Backpropagation Example" (2015)."""
    equations = Propagation(Architecture.of([2, 2, 2], "sigmoid", "squared_error"), reduction="sum")
    W = [np.array([[0.15, 0.2], [0.25, 0.3]]), np.array([[0.4, 0.45], [0.5, 0.55]])]
    trace = equations.run(
        W, [[0.35, 0.35], [0.6, 0.6]], np.array([[0.05], [0.1]]), np.array([[0.01], [0.99]])
    )
    assert pytest.approx(0.298371109, abs=1e-9) == trace.J
    np.testing.assert_allclose(updated(trace, 0.5)[0][0][0], [0.149780716, 0.19956143], atol=1e-9)


@pytest.mark.parametrize("output", ["sigmoid", "softmax"])
def test_cross_entropy_stays_exact_for_huge_logits(output):
    equations = Propagation(Architecture.of([1, 2], output, "cross_entropy"))
    trace = equations.run([np.array([[1e4], [-1e4]])], [[0, 0]], np.ones((1, 1)), np.array([[0.0], [1.0]]))
    assert trace.J == 2e4
    assert trace.dZ[1].ravel().tolist() == [1, -1]


@pytest.mark.parametrize(
    ("sizes", "activations", "loss", "cause"),
    [
        ([3], "relu", "squared_error", "at least two sizes"),
        ([3, 0, 1], "relu", "squared_error", "at least one unit"),
        ([3, 2.5], "relu", "squared_error", "whole numbers"),
        ([3, 2], ["relu", "relu"], "squared_error", "need 1 activations"),
        ([3, 2], "rellu", "squared_error", "did you mean 'relu'"),
        ([3, 2], "relu", "cross_entropy", "use one of sigmoid, softmax"),
        ([3, 2], "softmax", "huber", "does not go with softmax"),
        ([3, 2, 2], "softmax", "cross_entropy", "only be the last"),
        ([3, 1], "softmax", "cross_entropy", "always 1"),
    ],
)
def test_an_impossible_network_is_refused_with_the_cause(sizes, activations, loss, cause):
    with pytest.raises(InputError, match=cause):
        Architecture.of(sizes, activations, loss)
