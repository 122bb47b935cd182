"""Losses, element by element: the value beside dZ, its derivative with respect to the last layer's z.

An example's loss is the sum of these values over its outputs. g is the last layer's activation and a = g(z).
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from backpass.errors import require
from backpass.maths.activations import Activation, Exp, Sigmoid, Softmax, log_softmax, softplus
from backpass.maths.formula import Numbers, named

LOSSES: dict[str, type[Loss]] = {}
SUM_TOLERANCE = 1e-4  # how far from 1 a row of softmax targets may sum: float32 rounding over many classes


@dataclass(frozen=True)
class Loss(ABC):
    """A subclass that has a `name` is known by it from the moment that it is defined."""

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            LOSSES[cls.name] = cls

    @abstractmethod
    def suits(self, g: Activation) -> bool:
        """Whether g may be the last layer's activation."""

    @abstractmethod
    def value(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers: ...

    @abstractmethod
    def dZ(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers: ...

    def check_targets(self, g: Activation, Y: np.ndarray) -> None:  # noqa: B027 - most losses take any number
        """Refuse finite targets (outputs x examples) that this loss has no meaning for."""

    def printed(self, g: Activation) -> str | None:
        """The value as an explanation shows it: a Python expression in a, y and the fields."""
        return None

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        """The value's derivative with respect to a, likewise. Each further form simplifies the one before."""
        return ()


@dataclass(frozen=True)
class MatchedLoss(Loss):
    """A negative log-likelihood whose derivative cancels its activation's slope, leaving dZ = a - y."""

    def dZ(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers:
        return a - y


@dataclass(frozen=True)
class RegressionLoss(Loss):
    """A function of the residual r = a - y, so that dZ = dA * g'(z) for any element-wise g."""

    @abstractmethod
    def of(self, r: Numbers) -> Numbers: ...

    @abstractmethod
    def slope(self, r: Numbers) -> Numbers:
        """dA: the derivative of the loss with respect to a."""

    def suits(self, g: Activation) -> bool:
        return not isinstance(g, Softmax)

    def value(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers:
        return self.of(a - y)

    def dZ(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers:
        return self.slope(a - y) * g.slope(z, a)


@dataclass(frozen=True)
class CrossEntropy(MatchedLoss):
    """-y log a under softmax, and -y log a - (1 - y) log(1 - a) under sigmoid, both computed from z.

    `ceiling` caps the reported value of an element, as clipping a at e^-ceiling would. It leaves dZ alone.
    """

    name = "cross_entropy"
    ceiling: float = math.inf

    def suits(self, g: Activation) -> bool:
        return isinstance(g, Sigmoid | Softmax)

    def value(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers:
        exact = -y * log_softmax(z) if isinstance(g, Softmax) else y * softplus(-z) + (1 - y) * softplus(z)
        return np.minimum(exact, self.ceiling)

    def printed(self, g: Activation) -> str:
        exact = "-(y * log(a))" if isinstance(g, Softmax) else "-(y * log(a) + (1 - y) * log(1 - a))"
        return exact if self.ceiling == math.inf else f"min({exact}, ceiling)"

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        if isinstance(g, Softmax):
            return ("-(y / a)",)
        return "-(y / a) + (1 - y) / (1 - a)", "(a - y) / (a * (1 - a))"

    def check_targets(self, g: Activation, Y: np.ndarray) -> None:
        low, high = Y.min(), Y.max()
        require(low >= 0 and high <= 1, f"cross-entropy needs targets from 0 to 1, not {low:g} to {high:g}")
        if isinstance(g, Softmax):
            sums = Y.sum(axis=0)
            worst = np.abs(sums - 1).argmax()
            require(
                abs(sums[worst] - 1) <= SUM_TOLERANCE,
                f"under softmax each example's targets must sum to 1, but one sums to {sums[worst]:g}",
            )


@dataclass(frozen=True)
class Poisson(MatchedLoss):
    """Half the Poisson deviance, y log(y / a) - y + a, with a = e^z."""

    name = "poisson"

    def suits(self, g: Activation) -> bool:
        return isinstance(g, Exp)

    def value(self, g: Activation, z: Numbers, a: Numbers, y: Numbers) -> Numbers:
        return y * (np.log(np.where(y > 0, y, 1.0)) - z) - y + a

    def printed(self, g: Activation) -> str:
        return "y * log(y / a) - y + a"

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        return "1 - y / a", "(a - y) / a"

    def check_targets(self, g: Activation, Y: np.ndarray) -> None:
        require(Y.min() >= 0, f"the Poisson loss needs targets of 0 or more, but one is {Y.min():g}")


@dataclass(frozen=True)
class SquaredError(RegressionLoss):
    """r^2 / 2, whose slope is r."""

    name = "squared_error"

    def of(self, r: Numbers) -> Numbers:
        return 0.5 * r * r

    def slope(self, r: Numbers) -> Numbers:
        return r

    def printed(self, g: Activation) -> str:
        return "1 / 2 * (a - y) ** 2"

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        return ("a - y",)


@dataclass(frozen=True)
class AbsoluteError(RegressionLoss):
    """|r|, whose slope is the sign of r."""

    name = "absolute_error"

    def of(self, r: Numbers) -> Numbers:
        return np.abs(r)

    def slope(self, r: Numbers) -> Numbers:
        return np.sign(r)

    def printed(self, g: Activation) -> str:
        return "abs(a - y)"

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        return ("sign(a - y)",)


@dataclass(frozen=True)
class Huber(RegressionLoss):
    """r^2 / 2 where |r| <= delta, and delta (|r| - delta / 2) beyond. Its slope is r clipped at delta.

    It acts on each residual r = a - y in an array of any shape. Give it wherever a loss's name goes.

    >>> Huber(delta=2).of(np.array([1.0, 10.0]))
    array([ 0.5, 18. ])
    """

    name = "huber"
    delta: float = 1.0

    def __post_init__(self) -> None:
        require(0 < self.delta < math.inf, f"Huber's delta must be above 0, not {self.delta}")

    def of(self, r: Numbers) -> Numbers:
        clipped = self.slope(r)
        return clipped * (r - 0.5 * clipped)

    def slope(self, r: Numbers) -> Numbers:
        return np.minimum(np.maximum(r, -self.delta), self.delta)

    def printed(self, g: Activation) -> str:
        return "1 / 2 * (a - y) ** 2 if abs(a - y) <= delta else delta * (abs(a - y) - delta / 2)"

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        return ("clip(a - y, -delta, delta)",)


@dataclass(frozen=True)
class Quantile(RegressionLoss):
    """The pinball loss: (1 - quantile) r where a is too high, and -quantile r where it is too low.

    It acts on each residual r = a - y in an array of any shape. Give it wherever a loss's name goes.

    >>> Quantile(0.9).of(np.array([-10.0, 10.0]))
    array([9., 1.])
    """

    name = "quantile"
    quantile: float = 0.5

    def __post_init__(self) -> None:
        require(0 < self.quantile < 1, f"quantile must lie between 0 and 1, not {self.quantile}")

    def of(self, r: Numbers) -> Numbers:
        return r * self.slope(r)

    def slope(self, r: Numbers) -> Numbers:
        return np.sign(r) * np.where(r > 0, 1 - self.quantile, self.quantile)

    def printed(self, g: Activation) -> str:
        return "(1 - quantile) * (a - y) if a > y else quantile * (y - a)"

    def printed_slope(self, g: Activation) -> tuple[str, ...]:
        return ("1 - quantile if a > y else -quantile if a < y else 0",)


def loss(choice: str | Loss) -> Loss:
    """The loss of that name. "log_loss" means cross-entropy."""
    return named("loss", choice, Loss, LOSSES | {"log_loss": CrossEntropy})


def regression_loss(choice: str | Loss) -> Loss:
    """As `loss`, for a model that predicts numbers."""
    chosen = loss(choice)
    require(
        not isinstance(chosen, CrossEntropy),
        "cross-entropy is for classes: use a classifier, or another loss",
    )
    return chosen
