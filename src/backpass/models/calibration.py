"""Temperature scaling (Guo et al. 2017), and predictions for rows that had no say in their making."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from backpass.maths.architecture import Architecture
from backpass.maths.losses import CrossEntropy
from backpass.models.targets import Target
from backpass.training.blocks import Block
from backpass.training.members import Trained, row_losses

LOG_FACTORS = np.linspace(-1.5, 1.0, 11)  # tried on the logits
PRIOR = 2.0  # the cost in nats of a factor of e, which keeps a few rows from deciding much
SHARPENING = 1.1  # the mean of calibrated members is less sure of itself than it could be
MOST_CELLS = 400_000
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


@dataclass(frozen=True, eq=False)
class Judge:
    """Of one recipe's members, each on its own validation rows."""

    sample: Block
    target: Target
    by_time: bool  # then only the latest half of the latest fold is scored: its members saw no later rows

    def _losses(self, architecture: Architecture, Z: np.ndarray, rows: np.ndarray) -> float:
        losses = row_losses(architecture, Z, self.sample.Y[rows])
        return float(
            np.average(losses, weights=None if self.sample.weights is None else self.sample.weights[rows])
        )

    def loss(self, architecture: Architecture, outputs: Outputs) -> float:
        """The mean over the rows, and infinite in place of NaN."""
        A, g = outputs.A, architecture.output.name
        if g != "identity":
            A = np.log(np.maximum(A, LEAST)) - (np.log(np.maximum(1 - A, LEAST)) if g == "sigmoid" else 0)
        return float(np.nan_to_num(self._losses(architecture, A, outputs.rows), nan=np.inf))

    def _factor(self, members: Sequence[Trained], half: int) -> float:
        """The best factor on the logits for one half of the validation rows, or for both."""
        architecture = members[0].weights.architecture
        if not isinstance(architecture.loss, CrossEntropy):
            return 1.0
        among = [(member, (member.halves == half) | (half == BOTH)) for member in members]
        Z = np.concatenate([member.logits[half][mask] for member, mask in among])
        rows = np.concatenate([member.validation[mask] for member, mask in among])
        step = Z.size // MOST_CELLS + 1
        Z, rows = Z[::step], rows[::step]
        means = np.array([self._losses(architecture, Z * np.float32(np.exp(x)), rows) for x in LOG_FACTORS])
        costs = len(np.unique(rows)) * means + PRIOR * LOG_FACTORS**2
        best = int(np.clip(np.argmin(costs), 1, len(costs) - 2))
        # A parabola through these three finds the point between them.
        below, middle, above = costs[best - 1 : best + 2]
        shift = np.clip((below - above) / (2 * max(below - 2 * middle + above, 1e-12)), -1, 1)
        return float(np.exp(LOG_FACTORS[best] + shift * (LOG_FACTORS[1] - LOG_FACTORS[0])))

    def calibrate(self, members: Sequence[Trained]) -> None:
        """Fold the factor into each member's last layer."""
        is_mean = len(members) > 1 and isinstance(members[0].weights.architecture.loss, CrossEntropy)
        factor = self._factor(members, BOTH) * (SHARPENING if is_mean else 1)
        for member in members:
            member.weights.W[-1][:] *= factor
            member.weights.b[-1][:] *= factor

    def outputs(self, members: Sequence[Trained], half: int, by: int) -> Outputs:
        """For one half of the validation rows, at the turns and the temperature that half `by` chooses."""
        g, factor, parts = members[0].weights.architecture.output, self._factor(members, by), []
        for member in members:
            among = member.halves == half
            with np.errstate(over="ignore"):
                A = g.value(factor * member.logits[by][among].T.astype(float)).T
            parts.append(Outputs(member.validation[among], self.target.bounded(A)))
        return merged(parts)

    @property
    def scored_halves(self) -> tuple[int, ...]:
        return (0,) if self.by_time else (0, 1)

    def held_out(self, members: Sequence[Trained], half: int) -> Outputs:
        """Outputs by members that were trained, stopped and calibrated without the rows."""
        if self.by_time:
            members = [member for member in members if member.validation[0] == members[0].validation[0]]
        return self.outputs(members, half, 1 - half)
