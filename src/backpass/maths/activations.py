"""Activations: a = g(z) beside its slope g'(z). Units run along axis 0, examples along axis 1."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from backpass.errors import require
from backpass.maths.formula import Numbers, named

ACTIVATIONS: dict[str, type[Activation]] = {}


def sigmoid(z: Numbers) -> Numbers:
    return 1 / (1 + np.exp(-z))


def softplus(z: Numbers) -> Numbers:
    """log(1 + e^z), in the form that cannot overflow."""
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def log_softmax(z: Numbers) -> Numbers:
    """z - log(sum of e^z over the units), in the form that cannot overflow."""
    shifted = z - np.maximum.reduce(z, axis=0)
    return shifted - np.logaddexp.reduce(shifted, axis=0)


@dataclass(frozen=True)
class Activation(ABC):
    """A subclass is known by its `name` from the moment that it is defined.

    `printed` and `printed_slope` are the formulas that an explanation shows: Python expressions in z, a and
    the fields, as a textbook writes them. Without them it shows g(z) and g'(z).
    """

    name: ClassVar[str]
    output_only: ClassVar[bool] = False
    makes_zeros: ClassVar[bool] = False  # exact zeros in a and its slope, which the engine skips
    gain: ClassVar[float] = 1.0  # fresh weights have the variance gain / fan_in
    printed: ClassVar[str | None] = None
    printed_slope: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        ACTIVATIONS[cls.name] = cls
        for method, formula in ("value", "printed"), ("slope", "printed_slope"):
            if method in vars(cls) and formula not in vars(cls):  # its parent's formula is not its own
                setattr(cls, formula, None)

    @abstractmethod
    def value(self, z: Numbers) -> Numbers: ...

    @abstractmethod
    def slope(self, z: Numbers, a: Numbers) -> Numbers: ...


@dataclass(frozen=True)
class Sigmoid(Activation):
    """g(z) = 1 / (1 + e^-z), whose slope is a (1 - a)."""

    name = "sigmoid"
    printed = "1 / (1 + exp(-z))"
    printed_slope = "a * (1 - a)"

    def value(self, z: Numbers) -> Numbers:
        return sigmoid(z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return a * (1 - a)


@dataclass(frozen=True)
class Tanh(Activation):
    """g(z) = tanh z, whose slope is 1 - a^2."""

    name = "tanh"
    printed = "(exp(z) - exp(-z)) / (exp(z) + exp(-z))"
    printed_slope = "1 - a ** 2"

    def value(self, z: Numbers) -> Numbers:
        return np.tanh(z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return 1 - a * a


@dataclass(frozen=True)
class ReLU(Activation):
    """g(z) = max(z, 0), whose slope is 1 where z > 0 and 0 elsewhere. A NaN passes through."""

    name = "relu"
    printed = "max(z, 0)"
    printed_slope = "1 if z > 0 else 0"
    makes_zeros = True
    gain = 2.0

    def value(self, z: Numbers) -> Numbers:
        return np.maximum(z, 0)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return np.where(z > 0, 1.0, 0.0)


@dataclass(frozen=True)
class LeakyReLU(Activation):
    """g(z) = z where z > 0, and leak z elsewhere (Maas et al. 2013).

    It acts on each element of an array of any shape. Give it wherever an activation's name goes.

    >>> LeakyReLU(0.1).value(np.array([-2.0, 3.0]))
    array([-0.2,  3. ])
    """

    name = "leaky_relu"
    printed = "z if z > 0 else leak * z"
    printed_slope = "1 if z > 0 else leak"
    gain = 2.0
    leak: float = 0.01

    def __post_init__(self) -> None:
        require(math.isfinite(self.leak), f"leak must be a finite number, not {self.leak}")

    def value(self, z: Numbers) -> Numbers:
        return np.where(z > 0, z, self.leak * z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return np.where(z > 0, 1.0, self.leak)


@dataclass(frozen=True)
class ELU(Activation):
    """g(z) = z where z > 0, and e^z - 1 elsewhere (Clevert et al. 2015)."""

    name = "elu"
    printed = "z if z > 0 else exp(z) - 1"
    printed_slope = "1 if z > 0 else a + 1"
    gain = 1.5

    def value(self, z: Numbers) -> Numbers:
        return np.where(z > 0, z, np.expm1(np.minimum(z, 0)))

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return np.where(z > 0, 1.0, a + 1)


@dataclass(frozen=True)
class GELU(Activation):
    """g(z) = z sigmoid(u), with u = sqrt(8 / pi) (z + 0.044715 z^3).

    This is the tanh form in Hendrycks and Gimpel (2016), as (1 + tanh(u / 2)) / 2 = sigmoid(u).
    """

    name = "gelu"
    printed = "z * sigmoid(1.59577 * z + 0.071355 * z ** 3)"
    printed_slope = "a / z + a * (1 - a / z) * (1.59577 + 0.214064 * z ** 2) if z != 0 else 0.5"
    gain = 2.0
    LINEAR: ClassVar[float] = math.sqrt(8 / math.pi)
    CUBIC: ClassVar[float] = 0.044715 * LINEAR

    def gate(self, z: Numbers) -> Numbers:
        return sigmoid(z * (self.LINEAR + self.CUBIC * z * z))

    def value(self, z: Numbers) -> Numbers:
        return z * self.gate(z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        gate = self.gate(z)
        return gate + a * (1 - gate) * (self.LINEAR + 3 * self.CUBIC * z * z)


@dataclass(frozen=True)
class SiLU(Activation):
    """g(z) = z sigmoid(z), whose slope is a + sigmoid(z) (1 - a)."""

    name = "silu"
    printed = "z * sigmoid(z)"
    printed_slope = "a + sigmoid(z) * (1 - a)"
    gain = 2.0

    def value(self, z: Numbers) -> Numbers:
        return z * sigmoid(z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return a + sigmoid(z) * (1 - a)


@dataclass(frozen=True)
class Softplus(Activation):
    """g(z) = log(1 + e^z), whose slope is sigmoid(z)."""

    name = "softplus"
    printed = "log(1 + exp(z))"
    printed_slope = "sigmoid(z)"
    gain = 2.0

    def value(self, z: Numbers) -> Numbers:
        return softplus(z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return sigmoid(z)


@dataclass(frozen=True)
class Identity(Activation):
    """g(z) = z, whose slope is 1."""

    name = "identity"
    printed = "z"
    printed_slope = "1"

    def value(self, z: Numbers) -> Numbers:
        return z

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return np.ones_like(z)


@dataclass(frozen=True)
class Exp(Activation):
    """g(z) = e^z, which is its own slope."""

    name = "exp"
    printed = "exp(z)"
    printed_slope = "a"
    output_only = True

    def value(self, z: Numbers) -> Numbers:
        return np.exp(z)

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return a


@dataclass(frozen=True)
class Softmax(Activation):
    """g(z) = e^z / (sum of e^z over the units).

    It is not element-wise: `slope` is only the diagonal of its Jacobian, and no pass uses it.
    """

    name = "softmax"
    printed = "exp(z) / sum(exp(z))"
    printed_slope = "a * (1 - a)"
    output_only = True

    def value(self, z: Numbers) -> Numbers:
        return np.exp(log_softmax(z))

    def slope(self, z: Numbers, a: Numbers) -> Numbers:
        return a * (1 - a)


def activation(choice: str | Activation) -> Activation:
    """The activation of that name. "logistic" means sigmoid and "linear" means identity."""
    return named("activation", choice, Activation, ACTIVATIONS | {"logistic": Sigmoid, "linear": Identity})
