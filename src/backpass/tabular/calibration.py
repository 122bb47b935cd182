"""Several members' outputs for the rows that they hold out, and temperature scaling (Guo et al. 2017).

A temperature is a factor on the distance of the logits from a constant prediction's. For a regression, one
below 1 draws the predictions towards that constant.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backpass.engine.weights import Weights
from backpass.tabular.blocks import Block
from backpass.tabular.folds import Folds
from backpass.tabular.metrics import extrapolated
from backpass.tabular.target import Target

LOG_FACTORS = np.linspace(-2, 1, 13)  # that are tried
PRIOR = 2.0  # the cost in nats of a factor of e, which keeps a few rows from deciding much
CLASS_RISE = 2  # for probabilities, the power of the rise from the judges' factor to all the members'
MAX_CELLS = 100_000  # of the logits from which a temperature is found
BOTH = 2  # in place of a half
LEAST = 1e-7  # an output's distance from the end of its range


class Logits(NamedTuple):
    """Of one or more members. A row comes once for each of them that holds it out."""

    rows: np.ndarray
    Z: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Logits]) -> Logits:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, kept: np.ndarray) -> Logits:
        return Logits(self.rows[kept], self.Z[kept])


class _Mean:
    """Over the entries of each row."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self._places, self._counts = np.unique(rows, return_inverse=True, return_counts=True)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(self._places, x) / self._counts for x in values.T])


@dataclass(frozen=True, eq=False)
class Calibration:
    sample: Block
    target: Target
    folds: Folds

    def half(self, logits: Logits, half: int) -> Logits:
        return logits if half == BOTH else logits.where(self.folds.halves[logits.rows] == half)

    def scaled(self, logits: Logits, factor: float) -> Logits:
        centre = self.target.first_bias().astype(np.float32)
        return Logits(logits.rows, centre + np.float32(factor) * (logits.Z - centre))

    def apply(self, weights: Weights, factor: float) -> None:
        """Fold a factor into a network's last layer."""
        centre = self.target.first_bias()
        weights.W[-1][:] *= factor
        weights.b[-1][:] = centre + factor * (weights.b[-1] - centre)

    def outputs(self, logits: Logits) -> np.ndarray:
        """For each entry."""
        with np.errstate(over="ignore"):
            return self.target.bounded(self.target.activation.value(logits.Z.T.astype(float)).T)

    def mean_outputs(self, logits: Logits) -> tuple[np.ndarray, np.ndarray]:
        """The rows, each once and in order, and their outputs."""
        mean = _Mean(logits.rows)
        return mean.rows, mean(self.outputs(logits))

    def losses(self, logits: Logits, mean: _Mean | None = None) -> np.ndarray:
        """Of the mean output, for each row once and in order."""
        mean, target = mean or _Mean(logits.rows), self.target
        if self.sample.Y.ndim == 1:  # only the true class's probability is needed
            own = target.row_losses(logits.Z, self.sample.Y[logits.rows])
            return -np.log(mean(np.exp(-own.astype(float))[:, None])[:, 0] + LEAST)
        A = mean(self.outputs(logits))
        if (g := target.activation.name) != "identity":
            A = np.log(np.maximum(A, LEAST)) - (np.log(np.maximum(1 - A, LEAST)) if g == "sigmoid" else 0)
        return target.row_losses(A, self.sample.Y[mean.rows])

    def weights(self, logits: Logits) -> np.ndarray:
        """Beside `losses`."""
        rows = np.unique(logits.rows)
        return np.ones(len(rows)) if self.sample.weights is None else self.sample.weights[rows]

    def loss(self, logits: Logits) -> float:
        """The mean over the rows, and infinite in place of NaN."""
        weights = self.weights(logits)
        return float(np.nan_to_num(self.losses(logits) @ weights / (weights.sum() or 1), nan=np.inf))

    def factor(self, logits: Logits, alone: bool = False) -> float:
        """The best for the mean of each row's judges, or for each of them `alone`."""
        rows = np.unique(logits.rows)
        if step := logits.Z.size // MAX_CELLS:
            logits = logits.where(np.isin(logits.rows, rows := rows[:: step + 1]))
        entries, mean = np.arange(len(logits.rows)), _Mean(logits.rows)
        weights = self.weights(logits)
        if not weights.sum():
            return 1.0
        count = weights.sum() ** 2 / (weights @ weights)
        if alone:
            mean, weights = _Mean(entries), weights[rows.searchsorted(logits.rows)]
            mean.rows = logits.rows

        def nats(factor: float) -> float:
            loss = np.average(self.losses(self.scaled(logits, factor), mean), weights=weights)
            # A regression's noise has no known size, and is estimated by the loss itself.
            return count * (math.log(max(loss, 1e-300)) / 2 if self.target.task == "regression" else loss)

        return _cheapest(nats)

    def factor_of_all(self, logits: Logits, members: int) -> float:
        """The best for the mean of so many members, which is less sure than the mean of a row's judges."""
        judges = len(logits.rows) / max(1, len(np.unique(logits.rows)))
        together = self.factor(logits)
        rise = extrapolated(self.factor(logits, alone=True), together, judges, members) / together
        return together * rise ** (1 if self.target.task == "regression" else CLASS_RISE)


def _cheapest(nats: Callable[[float], float]) -> float:
    def cost(x: float) -> float:
        return float(np.nan_to_num(nats(math.exp(x)) + PRIOR * x**2, nan=np.inf))

    costs = list(map(cost, LOG_FACTORS))
    best = int(np.argmin(costs))
    if 0 < best < len(costs) - 1:  # a parabola through these three finds the point between them
        below, middle, above = costs[best - 1 : best + 2]
        shift = (below - above) / (2 * max(below - 2 * middle + above, 1e-12))
        if cost(between := LOG_FACTORS[best] + shift * (LOG_FACTORS[1] - LOG_FACTORS[0])) < middle:
            return math.exp(between)
    return math.exp(LOG_FACTORS[best])
