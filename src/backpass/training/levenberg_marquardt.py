"""Levenberg-Marquardt on the engine's gradient, and the penalty that the evidence chooses.

Each step solves (H + l2 on the weights + damping) step = -gradient, for the cost summed over the examples.
The evidence is MacKay's (1992), re-estimated after each step as Foresee and Hagan (1997) do.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_solve, cholesky, lapack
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


class _Problem:
    """The sum of the examples' losses, and its first two derivatives, at any parameters."""

    def __init__(self, weights: Weights, examples: Examples, n_jobs: int | None) -> None:
        self.examples, self.trial = examples, Weights(weights.architecture, weights.dtype)
        self._gradient = Gradient(examples, Settings(reduction="sum", n_jobs=n_jobs))
        self._counts = np.ones(examples.rows) if examples.weights is None else examples.weights
        self.m = float(self._counts.sum())
        self.is_weight = np.arange(len(weights.flat)) < sum(W.size for W in weights.W)

    def slope(self, p: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(over="ignore"):
            self.trial.flat[:] = p
        if not self.trial.is_finite():
            return math.inf, p
        cost, gradient = self._gradient(self.trial)
        return cost.loss if gradient.is_finite() else math.inf, gradient.flat.astype(np.float64)

    def curvature(self, p: np.ndarray) -> np.ndarray:
        """The upper triangle of H. It is float64 in any network, as it squares the problem's condition."""
        examples, at = self.examples, Weights(self.trial.architecture, np.float64)
        at.flat[:], H = p, np.zeros((len(p), len(p)), order="F")
        for first in range(0, examples.rows, step := PASS_CELLS // len(p)):
            rows = slice(first, first + step)
            t = Trace.start([W.T for W in at.W], at.b, examples.inputs.dense_rows(rows).T.astype(np.float64))
            for F in curvature.factors(Propagation(at.architecture), t, self._counts[rows]):
                H = blas.dsyrk(1.0, F.T, 1.0, H, overwrite_c=True)
        return H

    def squares(self, p: np.ndarray) -> float:
        return float(np.square(p[self.is_weight]).sum())


def minimise(
    weights: Weights,
    examples: Examples,
    settings: Settings,
    optimizer: LevenbergMarquardt,
    iterations: int,
    costs: list[float],
) -> Evidence | None:
    """Improve `weights` in place. `costs` gains the first cost and then each iteration's.

    Only an accepted step reaches `weights`, so an interrupt leaves them usable.
    """
    loss, count = weights.architecture.loss, weights.architecture.parameters
    require(
        curvature.has_curvature(loss),
        f"Levenberg-Marquardt needs squared_error, cross_entropy or poisson, not {loss.name}: use LBFGS()",
    )
    require(
        count <= MAX_PARAMETERS,
        f"Levenberg-Marquardt takes at most {MAX_PARAMETERS:,} parameters, not {count:,}: use LBFGS()",
    )
    problem, p = _Problem(weights, examples, settings.n_jobs), weights.flat.astype(np.float64)
    m, k = problem.m, problem.m if settings.reduction == "mean" else 1.0
    l2, damping, evidence = settings.l2 * k / m, optimizer.damping, None
    total, gradient = problem.slope(p)
    if not math.isfinite(total):
        raise divergence(examples, None)

    def cost(total: float, p: np.ndarray) -> float:
        return (total + l2 / 2 * problem.squares(p)) / k

    costs.append(cost(total, p))
    with threadpool_limits(1, "blas"):  # whose sums would otherwise depend on the threads
        for _ in range(iterations):
            downhill = -gradient - l2 * problem.is_weight * p
            if np.abs(downhill).max() <= optimizer.tolerance * k:
                break
            H, before = problem.curvature(p), cost(total, p)
            while damping < HOPELESS * max(H.diagonal().max() / m, 1):
                added = l2 * problem.is_weight + damping * m
                if (root := _root(H, added)) is not None:
                    moved = p + cho_solve((root, False), downhill, check_finite=False)
                    if cost((found := problem.slope(moved))[0], moved) < before:
                        break
                damping *= RAISE
            else:
                break
            weights.flat[:], (total, gradient) = moved, found
            p, damping = weights.flat.astype(np.float64), max(damping / LOWER, TINY)
            if optimizer.bayesian:
                l2, parameters, noise = _by_evidence(problem, root, added, p, total)
                evidence = Evidence(l2 * m / k, parameters, noise)
            costs.append(cost(total, p))
    return evidence


def _root(H: np.ndarray, added: np.ndarray) -> np.ndarray | None:
    """Cholesky's factor, with more on the diagonal. None if rounding leaves the matrix without one."""
    matrix = H.copy(order="F")
    matrix[np.diag_indices(len(H))] += added
    try:
        return cholesky(matrix, overwrite_a=True, check_finite=False)
    except LinAlgError:
        return None


def _by_evidence(
    problem: _Problem, root: np.ndarray, added: np.ndarray, p: np.ndarray, total: float
) -> Evidence:
    """The penalty is the noise's variance over the weights', each counted over its degrees of freedom."""
    inverse, _ = lapack.dtrtri(root, overwrite_c=True)
    determined = np.clip(1 - added * np.square(inverse).sum(axis=1), 0, 1)
    parameters, architecture = float(determined.sum()), problem.examples.architecture
    is_squared = isinstance(architecture.loss, SquaredError)
    variance = 2 * total / max(problem.m * architecture.sizes[-1] - parameters, 1) if is_squared else 1
    l2 = variance * float(determined[problem.is_weight].sum()) / max(problem.squares(p), TINY)
    return Evidence(l2, parameters, math.sqrt(variance) if is_squared else None)
