"""Networks and examples on which mistakes show and rounding does not."""

from dataclasses import replace

import numpy as np

from backpass.explain.spec import Spec
from backpass.maths.architecture import Architecture
from backpass.maths.losses import CrossEntropy, RegressionLoss
from backpass.maths.propagation import Propagation, Trace

LARGEST_Z = 3.0  # beyond this a sigmoid is flat, and a learner's epsilon or float32 begins to show
KINK_MARGIN = 1e-3  # how far from a jump in a slope every z should be
MAX_DRAWS = 30
VALUES_DRAWN = 300_000  # limits the draws on a large network


def examples_for(architecture: Architecture, least: int) -> int:
    """A number of examples that is no layer's size, with or without a bias unit, so that axes differ."""
    taken = {size + bias for size in architecture.sizes for bias in (0, 1)}
    return min(set(range(least, least + len(taken) + 1)) - taken)


def probe(architecture: Architecture, m: int, rng: np.random.Generator) -> Spec:
    """m examples on weights and biases near 1 in size, with an error in every layer and no unit at a kink."""
    drawn = []
    for _ in range(int(np.clip(VALUES_DRAWN // architecture.parameters, 1, MAX_DRAWS))):
        spec = _draw(architecture, m, rng)
        drawn.append((_flaws(spec.propagation, spec.trace()), spec))
        if not drawn[-1][0]:
            break
    return min(drawn, key=lambda pair: pair[0])[1]


def penalised(spec: Spec, rng: np.random.Generator) -> Spec:
    """The same probe with an l2 that is no round number, so that no factor in the penalty can hide."""
    return replace(spec, l2=round(rng.uniform(0.61, 0.89), 3))


def _near_one(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(0.4, 1.4, shape) * rng.choice([-1.0, 1.0], shape)


def _draw(architecture: Architecture, m: int, rng: np.random.Generator) -> Spec:
    W, b = [], []
    X = A = _near_one((architecture.sizes[0], m), rng)
    for (fan_in, units), g in zip(architecture.shapes, architecture.activations, strict=True):
        weights, biases = _near_one((units, fan_in), rng), _near_one((units, 1), rng)
        Z = weights @ A + biases
        shrink = min(1.0, LARGEST_Z / np.abs(Z).max())
        W.append(shrink * weights)
        b.append(shrink * biases)
        A = g.value(shrink * Z)
    return Spec(architecture, W, b, X, _targets(architecture, A, rng))


def _targets(architecture: Architecture, A: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    outputs, m = A.shape
    if isinstance(architecture.loss, RegressionLoss):
        return A + _near_one((outputs, m), rng) * rng.choice([0.5, 2.0], A.shape)
    if isinstance(architecture.loss, CrossEntropy):  # class labels, which some correct code relies on
        classes = max(outputs, 2)
        return np.eye(classes)[:outputs, rng.permutation(max(m, classes))[:m] % classes]
    return rng.integers(0, 4, A.shape).astype(float)


def _flaws(p: Propagation, t: Trace) -> float:
    """0 for a probe that is fit for use. A kink, which could accuse correct code, counts for most."""
    flaws = 0.0
    for l, Z in t.Z.items():
        g, dZ = p.g(l), np.abs(t.dZ[l])
        below, above = (g.slope(z, g.value(z)) for z in (Z - KINK_MARGIN, Z + KINK_MARGIN))
        flaws += 10 * np.sum(np.abs(above - below) > 50 * KINK_MARGIN)
        flaws += np.mean(~dZ.any(axis=1)) + np.mean(~dZ[:, [0, -1]].any(axis=0))  # idle units and examples
        flaws += not Z.min() < 0 < Z.max()  # a ReLU that is always on is an identity
        flaws += np.abs(t.db[l]).max() < 0.05 * dZ.mean()  # errors that cancel
    return flaws
