"""Temperature scaling (Guo et al. 2017), and predictions for rows that had no say in their making."""

from collections.abc import Sequence

import numpy as np

from backpass.maths.losses import CrossEntropy
from backpass.training.members import Member, row_losses

LOG_FACTORS = np.linspace(-1.5, 1.0, 11)  # tried on the logits
PRIOR = 2.0  # the cost in nats of a factor of e, which keeps a few rows from deciding much
SHARPENING = 1.1  # the mean of calibrated members is less sure of itself than it could be
MOST_CELLS = 400_000


def _is_calibrated(members: Sequence[Member]) -> bool:
    return isinstance(members[0].weights.architecture.loss, CrossEntropy)


def _factor(members: Sequence[Member], half: int) -> float:
    """The best factor on the logits for one half of the members' validation rows, or for both if it is 2."""
    examples = members[0].trainer.examples
    if not _is_calibrated(members):
        return 1.0
    among = [(member.halves == half) | (half == 2) for member in members]
    Z = np.concatenate([member.logits[half][mask] for member, mask in zip(members, among, strict=True)])
    rows = np.concatenate([member.validation[mask] for member, mask in zip(members, among, strict=True)])
    step = Z.size // MOST_CELLS + 1
    Z, rows = Z[::step], rows[::step]
    weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
    weights = weights * len(np.unique(rows)) / weights.sum()
    costs = [
        (weights * row_losses(examples.architecture, Z * np.float32(np.exp(x)), examples.Y[rows])).sum()
        for x in LOG_FACTORS
    ]
    costs += PRIOR * LOG_FACTORS**2
    best = int(np.clip(np.argmin(costs), 1, len(costs) - 2))
    below, middle, above = costs[
        best - 1 : best + 2
    ]  # a parabola through these three finds the point between
    shift = np.clip((below - above) / (2 * max(below - 2 * middle + above, 1e-12)), -1, 1)
    return float(np.exp(LOG_FACTORS[best] + shift * (LOG_FACTORS[1] - LOG_FACTORS[0])))


def calibrate(members: Sequence[Member]) -> None:
    """Fold the factor into each member's last layer."""
    factor = _factor(members, 2) * (SHARPENING if _is_calibrated(members) and len(members) > 1 else 1)
    for member in members:
        member.weights.W[-1][:] *= factor
        member.weights.b[-1][:] *= factor


def held_out(members: Sequence[Member], halves: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and their outputs by members that were trained, chosen and calibrated without them.

    Half 0 alone means a split by time, where only the latest fold's members have seen no later rows.
    """
    if len(halves) == 1:
        members = [member for member in members if member.validation[0] == members[0].validation[0]]
    g, all_rows, outputs = members[0].weights.architecture.output, [], []
    for half in halves:
        factor = _factor(members, 1 - half)
        for member in members:
            all_rows.append(member.validation[member.halves == half])
            with np.errstate(over="ignore"):
                outputs.append(
                    g.value(factor * member.logits[1 - half][member.halves == half].T.astype(float)).T
                )
    rows, places, counts = np.unique(np.concatenate(all_rows), return_inverse=True, return_counts=True)
    total = np.zeros((len(rows), outputs[0].shape[1]))
    np.add.at(total, places, np.concatenate(outputs))
    return rows, total / counts[:, None]
