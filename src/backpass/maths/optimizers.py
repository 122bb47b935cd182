"""Update rules: how a parameter w moves, given its gradient g. Their state is plain numbers shaped like w."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from backpass.errors import require
from backpass.maths.formula import Numbers


def descend(w: Numbers, g: Numbers, rate: Numbers) -> Numbers:
    return w - rate * g


class Step(NamedTuple):
    """What changes from one update to the next."""

    rate: Numbers  # the learning rate, after the schedule
    correction: Numbers  # `Optimizer.correction` at this step
    decay_rate: Numbers  # the learning rate as weight decay sees it: 0 for biases


@dataclass(frozen=True)
class Optimizer(ABC):
    learning_rate: float

    def __post_init__(self) -> None:
        rate = self.learning_rate
        require(0 < rate < math.inf, f"the learning rate must be above 0, not {rate}")

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many numbers of state each parameter has. They start at 0."""

    def correction(self, t: np.ndarray) -> np.ndarray:
        """A factor that depends only on the number of the step, t = 1, 2, ..."""
        return np.ones(len(t))

    @abstractmethod
    def update(self, w: Numbers, g: Numbers, state: Sequence[Numbers], step: Step) -> Sequence[Numbers]:
        """The new w, followed by the new state."""


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent: w := w - rate g.

    With momentum, v := momentum v - rate g and w := w + v. With `nesterov`, w := w + momentum v - rate g
    (Sutskever et al. 2013).

    >>> SGD(0.1, momentum=0.9, nesterov=True).slots
    1
    """

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.momentum <= 1, f"momentum must be from 0 to 1, not {self.momentum}")

    @property
    def slots(self) -> int:
        return 1 if self.momentum else 0

    def update(self, w: Numbers, g: Numbers, state: Sequence[Numbers], step: Step) -> Sequence[Numbers]:
        if not state:
            return [descend(w, g, step.rate)]
        v = descend(self.momentum * state[0], g, step.rate)
        return w + (descend(self.momentum * v, g, step.rate) if self.nesterov else v), v


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam, in the form at the end of section 2 of Kingma and Ba (2015).

        m := beta1 m + (1 - beta1) g        v := beta2 v + (1 - beta2) g^2
        w := w - rate sqrt(1 - beta2^t) / (1 - beta1^t) m / (sqrt(v) + epsilon)

    >>> Adam(0.01).beta2
    0.999
    """

    learning_rate: float = 0.001
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, beta in ("beta1", self.beta1), ("beta2", self.beta2):
            require(0 <= beta < 1, f"{name} must be at least 0 and below 1, not {beta}")
        require(0 < self.epsilon < math.inf, f"epsilon must be above 0, not {self.epsilon}")

    @property
    def slots(self) -> int:
        return 2

    def correction(self, t: np.ndarray) -> np.ndarray:
        return np.sqrt(_one_minus_power(self.beta2, t)) / _one_minus_power(self.beta1, t)

    def update(self, w: Numbers, g: Numbers, state: Sequence[Numbers], step: Step) -> Sequence[Numbers]:
        m = self.beta1 * state[0] + (1 - self.beta1) * g
        v = self.beta2 * state[1] + (1 - self.beta2) * g * g
        return descend(w, m / (np.sqrt(v) + self.epsilon), step.rate * step.correction), m, v


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam after w := w - rate weight_decay w, for weights but not biases (Loshchilov and Hutter 2019).

    >>> AdamW(0.01, weight_decay=0.1).slots
    2
    """

    weight_decay: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.weight_decay < math.inf, f"weight_decay must be 0 or more, not {self.weight_decay}")

    def update(self, w: Numbers, g: Numbers, state: Sequence[Numbers], step: Step) -> Sequence[Numbers]:
        return super().update(descend(w, w, step.decay_rate * self.weight_decay), g, state, step)


@dataclass(frozen=True)
class LBFGS:
    """SciPy's L-BFGS-B on the full batch. An epoch is one of its iterations.

    It stops early once no gradient exceeds `tolerance`, or after `max_evaluations` of the cost.

    >>> LBFGS(tolerance=1e-8).max_evaluations
    15000
    """

    tolerance: float = 1e-6
    max_evaluations: int = 15000

    def __post_init__(self) -> None:
        require(self.tolerance >= 0, f"tolerance must be 0 or more, not {self.tolerance}")
        require(self.max_evaluations >= 1, f"max_evaluations must be 1 or more, not {self.max_evaluations}")


@dataclass(frozen=True)
class LevenbergMarquardt:
    """Damped Gauss-Newton steps on the full batch, as MATLAB's `trainlm`. An epoch is one accepted step.

    `bayesian` sets l2 by the evidence as it goes, as `trainbr` does. The damping starts at `damping`.
    It stops early once no gradient exceeds `tolerance`, or no step lowers the cost.

    >>> LevenbergMarquardt(bayesian=True).damping
    0.01
    """

    _: KW_ONLY
    bayesian: bool = False
    damping: float = 0.01
    tolerance: float = 1e-9

    def __post_init__(self) -> None:
        require(0 < self.damping < math.inf, f"damping must be above 0, not {self.damping}")
        require(self.tolerance >= 0, f"tolerance must be 0 or more, not {self.tolerance}")


def _one_minus_power(beta: float, t: np.ndarray) -> np.ndarray:
    """1 - beta^t for rising t. Powers that cannot show beside 1 are slow to compute, and are left out."""
    result = np.ones(len(t))
    showing = np.searchsorted(t, -60 / math.log2(beta)) if beta else 0
    result[:showing] -= beta ** t[:showing]
    return result
