from dataclasses import replace

import numpy as np
import pytest

from backpass.explain.exercise import exercise

HIDDEN = ["sigmoid", "tanh", "relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "identity"]
OUTPUTS = [
    ("sigmoid", "cross_entropy"),
    ("softmax", "cross_entropy"),
    ("exp", "poisson"),
    ("sigmoid", "squared_error"),
    ("tanh", "absolute_error"),
    ("identity", "huber"),
    ("leaky_relu", "quantile"),
]


@pytest.fixture
def varied_spec():
    """A network for each seed. Nine seeds in a row meet every activation and every loss."""

    def make(seed, widest=4, most_examples=4):
        random = np.random.default_rng(seed)
        output, loss = OUTPUTS[seed % len(OUTPUTS)]
        hidden = [HIDDEN[seed % len(HIDDEN)], *random.choice(HIDDEN, random.integers(2))] * (seed != 9)
        sizes = [*random.integers(1, widest + 1, len(hidden) + 1), random.integers(2, widest + 1)]
        spec = exercise(sizes, seed, [*hidden, output], loss, 1 + seed % most_examples)
        return replace(
            spec,
            l2=float(random.choice([0, 0.3])),
            reduction=str(random.choice(["mean", "sum"])),
            learning_rate=0.05,
        )

    return make


@pytest.fixture
def deep_spec():
    return replace(exercise([4, 5, 4, 3], 0, ["relu", "tanh", "softmax"], examples=4), l2=0.1)
