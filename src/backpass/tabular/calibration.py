"""Temperature scaling (Guo et al. 2017), and predictions for rows that had no say in their making."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backpass.maths.architecture import Architecture
from backpass.maths.losses import CrossEntropy
from backpass.tabular.blocks import Block
from backpass.tabular.member import Trained, row_losses
from backpass.tabular.target import Target

LOG_FACTORS = np.linspace(-1.5, 1.0, 11)  # tried on the logits
PRIOR = 2.0  # the cost in nats of a factor of e, which keeps a few rows from deciding much
# A mean of calibrated members is less sure than it could be: the more so where their own scatter, and not
# noise in the data, makes most of the loss. These are set by experiment.
SHARPENING, SKILL_POWER = 0.2, 4
MAX_CELLS = 400_000
BOTH = 2  # in place of a half
LEAST = 1e-7  # an output's distance from the end of its range


class Outputs(NamedTuple):
    rows: np.ndarray
    A: np.ndarray


def merged(parts: Sequence[Outputs]) -> Outputs:
    """Each row once and in order, with the mean of its outputs."""
    rows, places, counts = np.unique(
        np.concatenate([part.rows for part in parts]), return_inverse=True, return_counts=True
    )
    columns = np.concatenate([part.A for part in parts]).T
    return Outputs(rows, np.column_stack([np.bincount(places, a) / counts for a in columns]))


def _logits(architecture: Architecture, A: np.ndarray) -> np.ndarray:
    if (g := architecture.output.name) == "identity":
        return A
    return np.log(np.maximum(A, LEAST)) - (np.log(np.maximum(1 - A, LEAST)) if g == "sigmoid" else 0)


def _best_factor(mean_loss: Callable[[float], float], rows: int) -> float:
    costs = rows * np.array([mean_loss(math.exp(x)) for x in LOG_FACTORS]) + PRIOR * LOG_FACTORS**2
    best = int(np.clip(np.argmin(costs), 1, len(costs) - 2))
    # A parabola through these three finds the point between them.
    below, middle, above = costs[best - 1 : best + 2]
    shift = np.clip((below - above) / (2 * max(below - 2 * middle + above, 1e-12)), -1, 1)
    return float(np.exp(LOG_FACTORS[best] + shift * (LOG_FACTORS[1] - LOG_FACTORS[0])))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Of one recipe's members, each on its own validation rows."""

    sample: Block
    target: Target
    by_time: bool  # then only the latest half of the latest fold is scored: its members saw no later rows

    @property
    def _calibrates(self) -> bool:
        return isinstance(self.target.loss, CrossEntropy)

    def _losses(self, architecture: Architecture, Z: np.ndarray, rows: np.ndarray) -> float:
        losses = row_losses(architecture, Z, self.sample.Y[rows])
        weights = self.sample.weights
        return float(np.average(losses, weights=None if weights is None else weights[rows]))

    def loss(self, architecture: Architecture, outputs: Outputs) -> float:
        """The mean over the rows, and infinite in place of NaN."""
        loss = self._losses(architecture, _logits(architecture, outputs.A), outputs.rows)
        return float(np.nan_to_num(loss, nan=np.inf))

    def _factor(self, members: Sequence[Trained], half: int) -> float:
        """The best factor on the logits for one half of the validation rows, or for both."""
        if not self._calibrates:
            return 1.0
        architecture = members[0].weights.architecture
        among = [(member, (member.halves == half) | (half == BOTH)) for member in members]
        Z = np.concatenate([member.logits[half][mask] for member, mask in among])
        rows = np.concatenate([member.validation[mask] for member, mask in among])
        step = Z.size // MAX_CELLS + 1
        Z, rows = Z[::step], rows[::step]
        return _best_factor(
            lambda x: self._losses(architecture, Z * np.float32(x), rows), len(np.unique(rows))
        )

    def calibrate(self, trials: Sequence[Sequence[Trained]]) -> None:
        """Fold factors into the last layers: each trial's own, and one for the mean of all their members."""
        if not self._calibrates:
            return
        common = self._sharpening(trials)
        for members in trials:
            factor = common * self._factor(members, BOTH)
            for member in members:
                member.weights.W[-1][:] *= factor
                member.weights.b[-1][:] *= factor

    def _sharpening(self, trials: Sequence[Sequence[Trained]]) -> float:
        """The trials' mean can be tried on held-out rows. That over the folds cannot, and gets a rule."""
        architecture, g = trials[0][0].weights.architecture, self.target.activation
        outputs = [self.out_of_fold(members) for members in trials]
        sampled = slice(None, None, len(trials) * outputs[0].A.size // MAX_CELLS + 1)
        rows, logits = outputs[0].rows[sampled], [_logits(architecture, A[sampled]) for _, A in outputs]

        def loss(factor: float) -> float:
            with np.errstate(over="ignore"):
                A = np.mean([g.value(factor * Z.T).T for Z in logits], axis=0)
            return self.loss(architecture, Outputs(rows, A))

        factor = _best_factor(loss, len(rows)) if len(trials) > 1 else 1.0
        constant = self._losses(architecture, np.tile(self.target.first_bias(), (len(rows), 1)), rows)
        skill = max(0.0, 1 - loss(factor) / constant) * (len(trials[0]) > 1)
        return factor * (1 + SHARPENING * skill**SKILL_POWER / math.sqrt(len(trials)))

    def outputs(self, members: Sequence[Trained], half: int, by: int) -> Outputs:
        """For one half of the validation rows, at the turns and the temperature that half `by` chooses."""
        g, factor, parts = members[0].weights.architecture.output, self._factor(members, by), []
        for member in members:
            among = member.halves == half
            with np.errstate(over="ignore"):
                A = g.value(factor * member.logits[by][among].T.astype(float)).T
            parts.append(Outputs(member.validation[among], self.target.bounded(A)))
        return merged(parts)

    def out_of_fold(self, members: Sequence[Trained]) -> Outputs:
        """For all the validation rows, each half by the other's choices."""
        return merged([self.outputs(members, half, 1 - half) for half in (0, 1)])

    @property
    def scored_halves(self) -> tuple[int, ...]:
        return (0,) if self.by_time else (0, 1)

    def held_out(self, members: Sequence[Trained], half: int) -> Outputs:
        """Outputs by members that were trained, stopped and calibrated without the rows."""
        if self.by_time:
            members = [member for member in members if member.validation[0] == members[0].validation[0]]
        return self.outputs(members, half, 1 - half)
