"""SciPy's L-BFGS-B on the engine's gradient."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.gradient import Gradient
from backpass.engine.trainer import Cost, Settings
from backpass.engine.weights import Weights
from backpass.maths.optimizers import LBFGS
from backpass.training.diagnosis import divergence


class Outcome(NamedTuple):
    converged: bool
    message: str
    cost: Cost  # at the last point tried


def minimise(
    weights: Weights,
    examples: Examples,
    settings: Settings,
    optimizer: LBFGS,
    iterations: int,
    costs: list[float],
    total: Callable[[Cost], float] = sum,
) -> Outcome:
    """Improve `weights` in place. `costs` gains the first cost and then each iteration's.

    Only an accepted step reaches `weights`, so an interrupt leaves them usable.
    """
    from scipy.optimize import OptimizeResult, minimize

    gradient = Gradient(examples, settings)
    trial = Weights(weights.architecture, weights.dtype)
    known = len(costs)
    cost = Cost(math.nan, math.nan)

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal cost
        with np.errstate(over="ignore"):
            trial.flat[:] = flat
        cost, slope = gradient(trial)
        if len(costs) == known:
            if not math.isfinite(total(cost) + slope.flat.sum(dtype=np.float64)):
                raise divergence(examples, None)
            costs.append(total(cost))
        return total(cost), slope.flat.astype(np.float64, copy=False)

    def accept(intermediate_result: OptimizeResult) -> None:
        if not (math.isfinite(intermediate_result.fun) and np.isfinite(trial.flat).all()):
            raise divergence(examples, None)
        weights.flat[:] = intermediate_result.x
        costs.append(float(intermediate_result.fun))

    limits = {"maxiter": iterations, "maxfun": optimizer.max_evaluations, "gtol": optimizer.tolerance}
    start = weights.flat.astype(np.float64)
    result = minimize(evaluate, start, jac=True, method="L-BFGS-B", callback=accept, options=limits)
    return Outcome(result.status == 0, result.message, cost)
