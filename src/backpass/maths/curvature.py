"""The Gauss-Newton matrix: the second derivatives of the examples' losses, without those of the network.

    H = sum over examples i and outputs u of  weight_i / variance_ui * (dA[L]_ui / dp) (dA[L]_ui / dp)^T

p is all the parameters. The variance is 1 under squared error. Under cross-entropy or Poisson it is that of
the target, and H is then the Fisher information. It is the Hessian where the outputs equal their targets.
"""

from collections.abc import Iterator

import numpy as np

from backpass.maths.activations import Softmax
from backpass.maths.losses import Loss, MatchedLoss, SquaredError
from backpass.maths.propagation import Propagation, Trace


def has_curvature(loss: Loss) -> bool:
    return isinstance(loss, SquaredError | MatchedLoss)


def factors(equations: Propagation, t: Trace, weights: np.ndarray) -> Iterator[np.ndarray]:
    """For each output, a matrix F of examples x parameters, such that H is the sum of F^T F.

    The parameters are each layer's W, as inputs x units, and then each layer's b.
    """
    A, layers = equations.activate(t), range(1, t.L + 1)
    variances = np.ones_like(A)
    if isinstance(equations.architecture.loss, MatchedLoss):
        with np.errstate(over="ignore"):
            variances = A if isinstance(equations.g(t.L), Softmax) else equations.slope(t, t.L)
    for unit, variance in enumerate(variances):
        equations.backward_from_output(t, np.full(len(weights), unit))
        scale = np.sqrt(weights) / np.sqrt(np.maximum(variance, np.finfo(A.dtype).tiny))
        dZ = [t.dZ[l] * scale for l in layers]
        dW = [(t.A[l - 1].astype(float)[:, None] * dZ[l - 1]).reshape(-1, len(weights)) for l in layers]
        yield np.concatenate([*dW, *dZ]).T
