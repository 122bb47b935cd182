"""Parts of `maths.propagation`'s pass for a model's weights, where there is no target or no cost."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from backpass.engine.weights import Weights
from backpass.maths.activations import Softmax
from backpass.maths.propagation import Propagation, Trace


class Pass:
    """As in the equations, an example is a column. The arrays may be stand-ins that record an ONNX graph."""

    def __init__(self, weights: Weights) -> None:
        self._equations, self._dtype = Propagation(weights.architecture), weights.dtype
        W, b = [W.T for W in weights.W], [b[:, None] for b in weights.b]
        self._t = Trace(dict(enumerate(W, 1)), dict(enumerate(b, 1)), {}, np.empty(0), np.empty(0), {})

    def first_Z(self, X: Any) -> Any:
        self._t.A[0] = X
        return self._equations.Z(self._t, 1)

    def outputs(self, first_Z: Any) -> Any:
        """A[L], from Z[1]."""
        t, equations = self._t, self._equations
        with np.errstate(over="ignore"):  # e^-z overflows on the way to a sigmoid of exactly 0
            for l in range(1, t.L + 1):
                t.Z[l] = first_Z if l == 1 else equations.Z(t, l)
                t.A[l] = equations.A(t, l)
        return t.A[t.L]

    def first_dZ(self, units: np.ndarray) -> np.ndarray:
        """The derivative of each example's output `units[i]` with respect to Z[1], after `outputs`."""
        t, equations = self._t, self._equations
        A = t.A[t.L]
        chosen = np.arange(len(A))[:, None] == units
        with np.errstate(over="ignore"):
            if isinstance(equations.g(t.L), Softmax):
                dZ = (chosen - A) * (chosen * A).sum(axis=0)
            else:
                dZ = chosen * equations.slope(t, t.L)
            for l in range(t.L - 1, 0, -1):
                t.dZ[l + 1] = dZ.astype(self._dtype, copy=False)
                t.dA[l], t.slope[l] = equations.dA(t, l), equations.slope(t, l).astype(self._dtype)
                dZ = equations.dZ(t, l)
        return dZ

    def input_slopes(self, first_dZ: np.ndarray) -> np.ndarray:
        """dA[0], from dZ[1]."""
        self._t.dZ[1] = first_dZ.astype(self._dtype, copy=False)
        return self._equations.dA(self._t, 0)


def one_thread() -> AbstractContextManager[Any]:
    """For passes on a few hundred rows, where BLAS's threads gain little and spin on a busy machine."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def target_rows(Y: np.ndarray, weights: Weights) -> np.ndarray:
    """Examples x outputs, from that or from class numbers."""
    return Y[:, None] == np.arange(weights.architecture.sizes[-1]) if Y.ndim == 1 else Y


def whole_pass(weights: Weights, X: np.ndarray, Y: np.ndarray) -> tuple[Trace, np.ndarray]:
    """Every number of a pass, and dA[0]. X and Y have a row an example, and Y may hold class numbers."""
    equations = Propagation(weights.architecture)
    Y = target_rows(Y, weights)
    ones = np.ones(len(X), weights.dtype)
    t = equations.run([W.T for W in weights.W], weights.b, X.T, Y.T.astype(weights.dtype), ones)
    return t, equations.dA(t, 0)
