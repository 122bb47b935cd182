"""Levenberg-Marquardt on the engine's gradient, and the penalty that the evidence chooses.

Each step solves (H + penalties + damping) step = -gradient, for the cost summed over the examples.
The evidence is MacKay's (1992), re-estimated after each step as Foresee and Hagan (1997) do.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from backpass.engine.examples import Examples
from backpass.engine.gradient import Gradient
from backpass.engine.trainer import Settings
from backpass.engine.weights import Weights
from backpass.errors import require
from backpass.maths import curvature
from backpass.maths.losses import SquaredError
from backpass.maths.optimizers import LevenbergMarquardt
from backpass.maths.propagation import Propagation, Trace
from backpass.training.curvature_solver import Curvature
from backpass.training.diagnosis import divergence

MAX_PARAMETERS = 5000  # H then takes 200 MB, and a step some seconds
PASS_CELLS = 1 << 20  # of the examples x parameters that are held at a time
RAISE, LOWER = 4, 3  # the damping, after a step that fails and one that succeeds
TINY = 1e-15  # the least damping, which is counted for each example
HOPELESS = 1e8  # the damping, beside H's largest entry, at which no step lowers the cost and training ends


class Evidence(NamedTuple):
    l2: float  # as `Network.cost` takes it
    parameters: float  # how many the data determine
    noise: float | None  # the targets' standard deviation about the truth, under squared error


class Descent:
    """Steps that lower the sum of the examples' losses, plus `penalties` @ p^2 / 2 of the parameters p.

    Only an accepted step reaches the weights, so an interrupt leaves them usable. Callers hold BLAS to one
    thread, as its sums would otherwise depend on their number.
    """

    def __init__(self, weights: Weights, examples: Examples, damping: float, n_jobs: int | None) -> None:
        self.weights, self._examples, self._damping = weights, examples, damping
        self._trial = Weights(weights.architecture, weights.dtype)
        self._gradient_at = Gradient(examples, Settings(reduction="sum", n_jobs=n_jobs))
        self._counts = np.ones(examples.rows) if examples.weights is None else examples.weights
        self.m, self.p = float(self._counts.sum()), weights.flat.astype(np.float64)
        self.is_weight = np.arange(len(self.p)) < sum(W.size for W in weights.W)
        self.penalties: np.ndarray = np.zeros(len(self.p))
        self.loss, self._gradient = self._slope(self.p)
        if not math.isfinite(self.loss):
            raise divergence(examples, None)

    @property
    def cost(self) -> float:
        return self._cost(self.loss, self.p)

    @property
    def downhill(self) -> np.ndarray:
        return -self._gradient - self.penalties * self.p

    def step(self, afresh: bool = True) -> bool:
        """Returns whether any step lowers the cost. Unless `afresh`, the last step's H serves again."""
        if afresh:
            is_wide = self._examples.rows * self.weights.architecture.sizes[-1] < len(self.p)
            self._H = Curvature(self._factors(), is_wide)
        before, downhill, self._solution = self.cost, self.downhill, None
        while self._damping < HOPELESS * max(self._H.largest / self.m, 1):
            with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
                self._solution = self._H.solve(self.penalties + self._damping * self.m, downhill)
                if 0 <= self._solution.step @ downhill < np.finfo(self.weights.dtype).eps * before:
                    return False  # as rounding would hide the gain
                found = self._slope(moved := self.p + self._solution.step)
                if self._cost(found[0], moved) < before:
                    self.weights.flat[:], (self.loss, self._gradient) = moved, found
                    self.p, self._damping = self.weights.flat.astype(float), max(self._damping / LOWER, TINY)
                    return True
            self._damping *= RAISE
        return False

    def evidence(self) -> tuple[np.ndarray, float]:
        """After a step: each parameter's share that the data determine, and the noise's variance.

        The best penalty on some parameters is that variance, times their shares' sum over their squares'.
        """
        determined = np.clip(self._solution.determined(), 0, 1) if self._solution else 0 * self.p
        architecture = self.weights.architecture
        if not isinstance(architecture.loss, SquaredError):
            return determined, 1.0
        return determined, 2 * self.loss / max(self.m * architecture.sizes[-1] - determined.sum(), 1)

    def _cost(self, loss: float, p: np.ndarray) -> float:
        return loss + float(self.penalties @ np.square(p)) / 2

    def _slope(self, p: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(over="ignore"):
            self._trial.flat[:] = p
        if not self._trial.is_finite():
            return math.inf, p
        cost, gradient = self._gradient_at(self._trial)
        return cost.loss if gradient.is_finite() else math.inf, gradient.flat.astype(np.float64)

    def _factors(self) -> Iterator[np.ndarray]:
        """They are float64 in any network, as H squares the problem's condition."""
        examples, weights = self._examples, self.weights
        for first in range(0, examples.rows, step := PASS_CELLS // len(self.p) + 1):
            X = np.ascontiguousarray(examples.inputs.dense_rows(rows := slice(first, first + step)).T)
            t = Trace.start([W.T for W in weights.W], weights.b, X)
            yield from curvature.factors(Propagation(weights.architecture), t, self._counts[rows])


def minimise(
    weights: Weights,
    examples: Examples,
    settings: Settings,
    optimizer: LevenbergMarquardt,
    iterations: int,
    costs: list[float],
) -> Evidence | None:
    """Improve `weights` in place. `costs` gains the first cost and then each iteration's."""
    loss, count = weights.architecture.loss, weights.architecture.parameters
    require(
        curvature.has_curvature(loss),
        f"Levenberg-Marquardt needs squared_error, cross_entropy or poisson, not {loss.name}: use LBFGS()",
    )
    require(
        count <= MAX_PARAMETERS,
        f"Levenberg-Marquardt takes at most {MAX_PARAMETERS:,} parameters, not {count:,}: use LBFGS()",
    )
    descent, evidence = Descent(weights, examples, optimizer.damping, settings.n_jobs), None
    m, is_weight = descent.m, descent.is_weight
    k = m if settings.reduction == "mean" else 1.0
    descent.penalties = settings.l2 * k / m * is_weight
    costs.append(descent.cost / k)
    with threadpool_limits(1, "blas"):
        for _ in range(iterations):
            if np.abs(descent.downhill).max() <= optimizer.tolerance * k or not descent.step():
                break
            if optimizer.bayesian:
                determined, variance = descent.evidence()
                l2 = variance * determined[is_weight].sum() / max(np.square(descent.p[is_weight]).sum(), TINY)
                noise = math.sqrt(variance) if isinstance(loss, SquaredError) else None
                descent.penalties = l2 * is_weight
                evidence = Evidence(float(l2 * m / k), float(determined.sum()), noise)
            costs.append(descent.cost / k)
    return evidence
