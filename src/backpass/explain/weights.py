"""A model's weights and some examples, as `explain` takes them: float64, with an example a column."""

from typing import Any

import numpy as np

from backpass.engine.examples import Examples, as_dense
from backpass.engine.weights import Weights
from backpass.explain.spec import Spec
from backpass.maths.propagation import target_columns


def spec_for(weights: Weights, X: Any, Y: Any, **options: Any) -> Spec:
    architecture = weights.architecture
    examples = Examples(architecture, np.dtype(np.float64), as_dense(X, "X"), Y)
    Y = target_columns(examples.Y, architecture.sizes[-1], np.float64)
    W, b = [W.T.astype(np.float64) for W in weights.W], [b[:, None].astype(np.float64) for b in weights.b]
    return Spec(architecture, W, b, examples.inputs.finite().T, Y, **options)
