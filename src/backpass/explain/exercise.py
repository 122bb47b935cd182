"""Fresh exercises, with numbers tidy enough to work by hand."""

from collections.abc import Sequence

import numpy as np

from backpass.errors import require
from backpass.explain.spec import MAX_LAYERS, MAX_VALUES, Spec
from backpass.maths.activations import Activation, Exp, Sigmoid, Softmax, activation
from backpass.maths.architecture import Architecture
from backpass.maths.losses import LOSSES

LEARNING_RATE = 0.5
WIDE = 16  # inputs to a unit beyond which weights in tenths would saturate it
DRAWS = 50  # tries at numbers that leave every layer something to learn


def exercise(
    sizes: Sequence[int] = (3, 3, 1),
    seed: int = 0,
    activations: Sequence[str] = ("sigmoid",),
    loss: str | None = None,
    examples: int = 1,
) -> Spec:
    """A network and examples in tenths. One activation serves every layer, and two are hidden and output.

    Without `loss`, it takes the first one that suits the last activation.
    """
    require(seed >= 0, f"the seed must be 0 or more, not {seed}")
    require(examples >= 1, f"an exercise needs at least one example, not {examples}")
    depth, chosen = len(sizes) - 1, [activation(name) for name in activations]
    if len(chosen) <= 2:
        chosen = [chosen[0]] * (depth - 1) + [chosen[-1]]
    suitable = next(name for name, kind in LOSSES.items() if kind().suits(chosen[-1]))
    architecture = Architecture.of(sizes, chosen, loss or suitable)
    require(depth <= MAX_LAYERS, f"an exercise has at most {MAX_LAYERS} layers, not {depth}")
    require(
        max(architecture.parameters, sum(sizes) * examples) <= MAX_VALUES,
        f"this exercise would hold more than {MAX_VALUES:,} numbers: use fewer units or examples",
    )
    random = np.random.default_rng(seed)
    for _ in range(DRAWS):
        spec = _drawn(architecture, examples, random)
        if max(sizes) > WIDE or _is_instructive(spec):
            break
    return spec


def _drawn(architecture: Architecture, m: int, random: np.random.Generator) -> Spec:
    def tidy(rows: int, columns: int, divisor: int = 10) -> np.ndarray:
        """Never 0, which would hide a term."""
        return random.choice([-1, 1], (rows, columns)) * random.integers(1, 10, (rows, columns)) / divisor

    W = [tidy(units, inputs, 10 if inputs <= WIDE else 100) for inputs, units in architecture.shapes]
    b = [tidy(units, 1) for _, units in architecture.shapes]
    X = tidy(architecture.sizes[0], m)
    Y = _targets(architecture.output, tidy(architecture.sizes[-1], m), random)
    return Spec(architecture, W, b, X, Y, learning_rate=LEARNING_RATE)


def _targets(g: Activation, tenths: np.ndarray, random: np.random.Generator) -> np.ndarray:
    outputs, m = tenths.shape
    if isinstance(g, Softmax):
        return (np.arange(outputs)[:, None] == random.integers(outputs, size=m)).astype(float)
    if isinstance(g, Exp):
        return random.integers(1, 4, tenths.shape).astype(float)
    return (tenths < 0).astype(float) if isinstance(g, Sigmoid) else tenths


def _is_instructive(spec: Spec) -> bool:
    """No unit sits on a kink, where the slope is a convention, and no layer's gradient is all zeros."""
    with np.errstate(all="ignore"):
        t = spec.trace()
    return all(np.abs(t.Z[l]).min() > 1e-9 and t.dW[l].any() for l in t.W)
