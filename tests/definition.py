"""Random problems, and the comparison of the engine with the NumPy definition."""

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.gradient import Gradient
from backpass.engine.predictor import predict
from backpass.engine.trainer import Settings
from backpass.engine.weights import Weights
from backpass.maths.activations import ACTIVATIONS
from backpass.maths.architecture import Architecture
from backpass.maths.losses import LOSSES
from backpass.maths.propagation import Propagation

OURS = {name: kind for name, kind in ACTIVATIONS.items() if kind.__module__.startswith("backpass.")}
HIDDEN = [name for name, kind in OURS.items() if not kind.output_only]
PAIRS = [(g, loss) for loss in LOSSES for g in OURS if LOSSES[loss]().suits(OURS[g]())]
# 1, primes, and one either side of a tile, a vector and a panel of every width.
SIZES = [
    1,
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    9,
    13,
    15,
    16,
    17,
    23,
    24,
    25,
    31,
    32,
    33,
    47,
    63,
    64,
    65,
    97,
    127,
    128,
    129,
    257,
]
TOLERANCE = {"float32": 2e-4, "float64": 1e-11}


def random_weights(architecture, random, dtype=np.float64):
    weights = Weights(architecture, dtype)
    for W, b in zip(weights.W, weights.b, strict=True):
        W[:], b[:] = random.normal(size=W.shape) / len(W) ** 0.5, random.normal(size=b.shape) / 2
    return weights


def problem(
    seed, hidden="relu", output="softmax", loss="cross_entropy", dtype=np.float64, sizes=None, rows=None
):
    """Weights, X and Y. Some problems have inputs that are mostly zeros."""
    random = np.random.default_rng(seed)
    sizes = sizes or [
        *random.choice(SIZES, random.integers(1, 4)),
        random.choice(SIZES[output == "softmax" :]),
    ]
    rows = rows or random.choice(SIZES)
    architecture = Architecture.of(sizes, [hidden] * (len(sizes) - 2) + [output], loss)
    X = random.normal(size=(rows, sizes[0])) * (
        random.random((rows, sizes[0])) < random.choice([0.15, 0.5, 1])
    )
    Y = random.random((rows, sizes[-1]))
    if output == "softmax":
        Y /= Y.sum(axis=1, keepdims=True)
    if loss == "poisson":
        Y = np.floor(4 * Y)
    return random_weights(architecture, random, dtype), X.astype(dtype), Y.astype(dtype)


def defined(weights, X, Y, l2=0.0, reduction="mean", row_weights=None, keep=None):
    W, b = [W.T.astype(float) for W in weights.W], [b.astype(float) for b in weights.b]
    equations = Propagation(weights.architecture, l2, reduction)
    return equations.run(W, b, X.T.astype(float), Y.T.astype(float), row_weights, keep)


def flat_gradient(trace):
    layers = range(1, trace.L + 1)
    return np.concatenate([trace.dW[l].T.ravel() for l in layers] + [trace.db[l].ravel() for l in layers])


def assert_close(ours, right, dtype=np.float64):
    """Within rounding of the largest entry."""
    tolerance = TOLERANCE[np.dtype(dtype).name]
    np.testing.assert_allclose(ours, right, rtol=0, atol=tolerance * max(np.abs(right).max(), 1e-2))


def assert_engine_matches(weights, X, Y, l2=0.3, reduction="mean", row_weights=None, given=None, n_jobs=None):
    """`given` is X in the form that the engine gets it."""
    trace, given = defined(weights, X, Y, l2, reduction, row_weights), X if given is None else given
    examples = Examples(weights.architecture, weights.dtype, given, Y, row_weights)
    cost, gradient = Gradient(examples, Settings(l2=l2, reduction=reduction, n_jobs=n_jobs))(weights)
    assert_close(predict(weights, given, n_jobs=n_jobs), trace.A[trace.L].T, weights.dtype)
    assert_close(sum(cost), trace.J, weights.dtype)
    assert_close(gradient.flat, flat_gradient(trace), weights.dtype)
