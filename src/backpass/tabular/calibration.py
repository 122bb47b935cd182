"""Several members' outputs for the rows that they hold out, and temperature scaling (Guo et al. 2017).

A temperature is a factor on the distance of the logits from a constant prediction's. For a regression, one
below 1 draws the predictions towards that constant.

Every choice from held-out rows is made by three choosers: each half of the rows, to be scored on the other,
and both, for the model.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
CHOOSERS = *HALVES, BOTH = 0, 1, 2
LEAST = 1e-7  # an output's distance from the end of its range


class Logits(NamedTuple):
    """Of one or more members. A row has an entry for each of them that holds it out."""

    rows: np.ndarray
    judges: np.ndarray  # the member's number in its kind
    shares: np.ndarray  # its weight in the mean
    Z: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, judge: int, share: float, Z: np.ndarray) -> Logits:
        return cls(rows, np.full(len(rows), judge), np.full(len(rows), share), Z)

    @classmethod
    def joined(cls, parts: Sequence[Logits]) -> Logits:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, kept: np.ndarray) -> Logits:
        return Logits(*(field[kept] for field in self))

    def thinned(self, cells: int) -> Logits:
        """Some of the rows, with about so many logits at most."""
        step = self.Z.size // cells + 1
        return self if step == 1 else self.where(np.unique(self.rows, return_inverse=True)[1] % step == 0)


class Mean:
    """Over the entries of each row or, `alone`, over those of each row that have one judge's number."""

    def __init__(self, logits: Logits, alone: bool = False) -> None:
        judges = logits.judges.max(initial=0) + 1 if alone else 1
        keys, self._places = np.unique(logits.rows * judges + logits.judges * alone, return_inverse=True)
        self.rows = keys // judges
        self._shares = logits.shares / np.bincount(self._places, logits.shares)[self._places]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Along the last axis."""
        if len(self.rows) == 0:
            return values
        lines = (values * self._shares).reshape(-1, len(self._places))
        return np.reshape([np.bincount(self._places, line) for line in lines], (*values.shape[:-1], -1))


@dataclass(frozen=True, eq=False)
class Calibration:
    sample: Block
    target: Target
    folds: Folds

    @cached_property
    def _centre(self) -> np.ndarray:
        return self.target.first_bias().astype(np.float32)

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Choosers x rows: how much each row counts."""
        own = np.ones(len(rows)) if self.sample.weights is None else self.sample.weights[rows]
        second = own * self.folds.halves[rows]
        return np.array([own - second, second, own])

    def row_shares(self, rows: np.ndarray) -> np.ndarray:
        """As `weights`, adding up to 1 for each chooser that has any of the rows."""
        weights = self.weights(rows)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)

    def scaled(self, logits: Logits, factor: float) -> Logits:
        return logits._replace(Z=self._centre + np.float32(factor) * (logits.Z - self._centre))

    def apply(self, weights: Weights, factor: float) -> None:
        """Fold a factor into a network's last layer."""
        weights.W[-1][:] *= factor
        weights.b[-1][:] = self._centre + factor * (weights.b[-1] - self._centre)

    def outputs(self, logits: Logits, alone: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a `Mean`, and their outputs."""
        with np.errstate(over="ignore"):
            A = self.target.bounded(self.target.activation.value(logits.Z.T.astype(float, order="C")).T)
        return (mean := Mean(logits, alone)).rows, mean(A.T).T

    def answers(self, logits: Logits, factors: np.ndarray) -> np.ndarray:
        """Outputs x factors x entries: the numbers, or the truth's probabilities, whose mean is scored."""
        centre, Y, g = self._centre[:, None, None], self.sample.Y[logits.rows], self.target.activation
        Z = factors.astype(np.float32)[:, None] * np.subtract(logits.Z.T[:, None], centre, order="C") + centre
        with np.errstate(over="ignore"):
            if Y.ndim == 1:
                return 1 / np.exp(Z - Z[Y, :, np.arange(len(Y))].T).sum(axis=0, keepdims=True)
            if self.target.task == "regression":
                return self.target.bounded(g.value(Z).T).T
            return g.value(Z * (2 * Y.T[:, None] - 1))

    def losses(self, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of some means of `answers`, each with a last axis beside these rows."""
        if self.target.task != "regression":
            return -np.log(answers + LEAST).sum(axis=0)
        g, Y = self.target.activation, self.sample.Y[rows].T[:, None]
        Z = answers if g.name == "identity" else np.log(answers := np.maximum(answers, LEAST))
        return self.target.loss.value(g, Z, answers, Y).sum(axis=0)

    def factors(self, logits: Logits, alone: bool = False) -> np.ndarray:
        """Each chooser's best, for the mean of each row's judges, or for each judge `alone`."""
        logits = logits.thinned(MAX_CELLS)
        mean = Mean(logits, alone)
        shares = self.row_shares(mean.rows)
        repeats = len(mean.rows) / (1 + np.count_nonzero(np.diff(mean.rows)))
        counts = shares.sum(axis=1) / np.maximum(np.square(shares).sum(axis=1), LEAST**2) / repeats

        def costs(logs: np.ndarray) -> np.ndarray:
            losses = np.einsum(
                "cr,fr->cf", shares, self.losses(mean(self.answers(logits, np.exp(logs))), mean.rows)
            )
            # A regression's noise has no known size, and is estimated by the loss itself.
            nats = np.log(np.maximum(losses, 1e-300)) / 2 if self.target.task == "regression" else losses
            return np.nan_to_num(counts[:, None] * nats + PRIOR * logs**2, nan=np.inf)

        tried = costs(LOG_FACTORS)
        between = np.array(list(map(_vertex, tried)))
        is_better = costs(between).diagonal() < tried.min(axis=1)
        return np.exp(np.where(is_better, between, LOG_FACTORS[tried.argmin(axis=1)]))

    def factor_of_all(self, alone: float, together: float, judges: float, members: float) -> float:
        """The best for the mean of so many members, which is less sure than the mean of a row's judges."""
        rise = extrapolated(alone, together, judges, members) / together
        return together * rise ** (1 if self.target.task == "regression" else CLASS_RISE)


def _vertex(costs: np.ndarray) -> float:
    """Of the parabola through the lowest of the costs at `LOG_FACTORS` and its neighbours."""
    best = int(costs.argmin())
    if not 0 < best < len(costs) - 1 or costs[best - 1 : best + 2].max() > 1e300:
        return LOG_FACTORS[best]
    below, middle, above = costs[best - 1 : best + 2].tolist()
    shift = (below - above) / (2 * max(below - 2 * middle + above, 1e-12))
    return LOG_FACTORS[best] + shift * (LOG_FACTORS[1] - LOG_FACTORS[0])
