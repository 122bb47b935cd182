"""The definition of a pass: forward propagation, cost, backpropagation and update, a method a line.

Layers are l = 1..L, the m examples are columns, and A[0] = X. `*` is element-wise.

    Z[l] = W[l] A[l-1] + b[l]                       A[l] = g(Z[l])
    dZ[L] = A[L] - Y                                sigmoid or softmax with cross-entropy; exp with Poisson
    dZ[L] = dA[L] * g'(Z[L])                        any element-wise g with a regression loss
    dA[l] = W[l+1]^T dZ[l+1]                        dZ[l] = dA[l] * g'(Z[l])
    dW[l] = (dZ[l] A[l-1]^T) / k + (l2 / m) W[l]    db[l] = (sum of dZ[l] over examples) / k
    J = (sum of the examples' losses) / k + l2 / (2m) * sum of W^2
    W[l] := W[l] - rate * dW[l]                     b[l] := b[l] - rate * db[l]

k is m for the reduction "mean" and 1 for "sum". The engine runs the same pass and is tested against this.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from backpass.errors import require, unknown
from backpass.maths.activations import Activation, Softmax
from backpass.maths.architecture import Architecture
from backpass.maths.losses import RegressionLoss
from backpass.maths.optimizers import descend

type ByLayer = dict[int, np.ndarray]
REDUCTIONS = ("mean", "sum")


def check_objective(l2: float, reduction: str) -> None:
    require(0 <= l2 < math.inf, f"l2 must be 0 or more, not {l2}")
    if reduction not in REDUCTIONS:
        raise unknown("reduction", reduction, REDUCTIONS)


@dataclass
class Trace:
    """Every number of one pass, by layer."""

    W: ByLayer  # units x inputs
    b: ByLayer  # units x 1
    A: ByLayer  # units x m
    Y: np.ndarray  # outputs x m
    weights: np.ndarray  # how many examples each of the m counts as
    keep: ByLayer  # dropout's factor on each element of a hidden A: 0, or 1 / (1 - rate)
    Z: ByLayer = field(default_factory=dict)
    slope: ByLayer = field(default_factory=dict)  # g'(Z[l]), where the pass uses it
    dA: ByLayer = field(default_factory=dict)
    dZ: ByLayer = field(default_factory=dict)
    dW: ByLayer = field(default_factory=dict)
    db: ByLayer = field(default_factory=dict)
    losses: np.ndarray = field(default_factory=lambda: np.empty(0))  # outputs x m
    penalty: float = math.nan
    J: float = math.nan

    @classmethod
    def start(cls, W: Sequence[np.ndarray], b: Sequence[np.ndarray], X: np.ndarray) -> Trace:
        """Before a pass with no targets. `W` and `b` list the layers in order, and X is inputs x m."""
        biases = {l: np.reshape(bias, (-1, 1)) for l, bias in enumerate(b, 1)}
        return cls(dict(enumerate(W, 1)), biases, {0: X}, Y=np.empty(0), weights=np.empty(0), keep={})

    @property
    def L(self) -> int:
        return len(self.W)

    @property
    def m(self) -> float:
        return float(self.weights.sum())


@dataclass(frozen=True)
class Propagation:
    """The equations for one architecture and cost. Each method reads the trace so far, `t`."""

    architecture: Architecture
    l2: float = 0.0
    reduction: str = "mean"

    def __post_init__(self) -> None:
        check_objective(self.l2, self.reduction)

    def g(self, l: int) -> Activation:
        return self.architecture.activations[l - 1]

    def k(self, t: Trace) -> float:
        return t.m if self.reduction == "mean" else 1.0

    def Z(self, t: Trace, l: int) -> np.ndarray:
        return t.W[l] @ t.A[l - 1] + t.b[l]

    def A(self, t: Trace, l: int) -> np.ndarray:
        return self.g(l).value(t.Z[l]) * t.keep.get(l, 1)

    def penalty(self, t: Trace) -> float:
        return self.l2 / (2 * t.m) * sum(float(np.sum(W**2)) for W in t.W.values())

    def J(self, t: Trace) -> float:
        return float(np.sum(t.losses * t.weights)) / self.k(t) + t.penalty

    def slope(self, t: Trace, l: int) -> np.ndarray:
        return self.g(l).slope(t.Z[l], self.g(l).value(t.Z[l])) * t.keep.get(l, 1)

    def output_dZ(self, t: Trace) -> np.ndarray:
        return self.architecture.loss.dZ(self.g(t.L), t.Z[t.L], t.A[t.L], t.Y) * t.weights

    def dA(self, t: Trace, l: int) -> np.ndarray:
        return t.W[l + 1].T @ t.dZ[l + 1]

    def dZ(self, t: Trace, l: int) -> np.ndarray:
        return t.dA[l] * t.slope[l]

    def total_dW(self, t: Trace, l: int) -> np.ndarray:
        return t.dZ[l] @ t.A[l - 1].T

    def total_db(self, t: Trace, l: int) -> np.ndarray:
        return t.dZ[l].sum(axis=1, keepdims=True)

    def penalty_dW(self, t: Trace, l: int) -> np.ndarray:
        return self.l2 / t.m * t.W[l]

    def dW(self, t: Trace, l: int) -> np.ndarray:
        return self.total_dW(t, l) / self.k(t) + self.penalty_dW(t, l)

    def db(self, t: Trace, l: int) -> np.ndarray:
        return self.total_db(t, l) / self.k(t)

    def activate(self, t: Trace, first_Z: np.ndarray | None = None) -> np.ndarray:
        """Each Z and A, from A[0] or from a given Z[1]. Returns A[L]."""
        with np.errstate(over="ignore"):  # e^-z overflows on the way to a sigmoid of exactly 0
            for l in range(1, t.L + 1):
                t.Z[l] = first_Z if l == 1 and first_Z is not None else self.Z(t, l)
                t.A[l] = self.A(t, l)
        return t.A[t.L]

    def chain(self, t: Trace, l: int) -> None:
        """A hidden layer's dA and dZ, from the next layer's dZ."""
        t.dA[l] = self.dA(t, l)
        t.slope[l] = self.slope(t, l)
        t.dZ[l] = self.dZ(t, l)

    def forward(self, t: Trace) -> None:
        self.activate(t)
        t.losses = self.architecture.loss.value(self.g(t.L), t.Z[t.L], t.A[t.L], t.Y)
        t.penalty = self.penalty(t)
        t.J = self.J(t)

    def backward(self, t: Trace) -> None:
        if isinstance(loss := self.architecture.loss, RegressionLoss):  # the two factors of its dZ
            t.dA[t.L], t.slope[t.L] = loss.slope(t.A[t.L] - t.Y) * t.weights, self.slope(t, t.L)
        t.dZ[t.L] = self.output_dZ(t)
        for l in range(t.L, 0, -1):
            if l < t.L:
                self.chain(t, l)
            t.dW[l], t.db[l] = self.dW(t, l), self.db(t, l)

    def backward_from_output(self, t: Trace, units: np.ndarray) -> None:
        """Each dZ, as the derivative of example i's output `units[i]` in place of its loss."""
        A = t.A[t.L]
        chosen = (np.arange(len(A))[:, None] == units).astype(A.dtype)
        with np.errstate(over="ignore"):
            if isinstance(self.g(t.L), Softmax):
                t.dZ[t.L] = (chosen - A) * (chosen * A).sum(axis=0)
            else:
                t.dZ[t.L] = chosen * self.slope(t, t.L)
            for l in range(t.L - 1, 0, -1):
                self.chain(t, l)

    def run(
        self,
        W: Sequence[np.ndarray],
        b: Sequence[np.ndarray],
        X: np.ndarray,
        Y: np.ndarray,
        weights: np.ndarray | None = None,
        keep: ByLayer | None = None,
    ) -> Trace:
        """One pass. `W` and `b` list the layers in order; X is inputs x m and Y is outputs x m."""
        t = Trace.start(W, b, X)
        t.Y, t.weights, t.keep = Y, np.ones(X.shape[1]) if weights is None else weights, keep or {}
        with np.errstate(over="ignore"):
            self.forward(t)
            self.backward(t)
        return t


def target_columns(Y: np.ndarray, outputs: int, dtype: DTypeLike) -> np.ndarray:
    """Y as the equations take it, outputs x m, from m x outputs or from m class numbers."""
    return (Y[:, None] == np.arange(outputs) if Y.ndim == 1 else Y).T.astype(dtype)


def updated(t: Trace, rate: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """W and b after one step of gradient descent, as `Propagation.run` takes them."""
    return [descend(t.W[l], t.dW[l], rate) for l in t.W], [descend(t.b[l], t.db[l], rate) for l in t.b]
