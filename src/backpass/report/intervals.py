"""How far each score could be from that on endless rows like these: 95% intervals by the jackknife.

Whole units are left out at a time, as the rows of a group, of a day or that are copies do not vary apart.
"""

from typing import Any

import numpy as np
from scipy.special import expit, logit, stdtrit

from backpass.report.findings import Interval, Skill
from backpass.tabular.held_out import HeldOut
from backpass.tabular.metrics import UP_TO_ONE, loss_key
from backpass.tabular.target import Target

BATCHES = 20  # of units, each of which is left out once
MAX_CELLS = 1_000_000  # of the predictions, beyond which some units stand for all
UNSEEN = 3  # failures that so many units could hide, where none is seen (the rule of three)
SHARES = ("accuracy", "balanced_accuracy", "label_accuracy", "auc", "coverage")


def intervals(target: Target, held_out: HeldOut, by_class: bool) -> tuple[dict[str, Interval], Skill | None]:
    """`by_class` judges the skill by balanced accuracy, as class weights tilt the probabilities."""
    scores, constant = held_out.scores["model"], held_out.scores["baseline"]
    distinct, units = np.unique(held_out.units, return_inverse=True)
    units = np.random.default_rng(0).permutation(len(distinct))[units]
    taken = min(len(distinct), max(BATCHES, len(distinct) * MAX_CELLS // held_out.predicted.size))
    count = min(BATCHES, taken)
    replicates: list[Any] = []
    for batch in range(count if count > 2 else 0):
        rest = (units < taken) & (units % count != batch)
        replicates.append(target.scores(held_out.Y[rest], held_out.predicted[rest], held_out.weights[rest]))

    def gaps(name: str, of: str) -> np.ndarray:
        return np.abs(np.array([x[of][name] for x in replicates], float) - (name in UP_TO_ONE))

    def margin(values: np.ndarray) -> float:
        """Over their mean."""
        with np.errstate(all="ignore"):
            error = np.sqrt((count - 1) * values.var() * taken / len(distinct)) / values.mean()
        return float(stdtrit(count - 1, 0.975) * error)

    found: dict[str, Interval] = {}
    for name, score in scores.items() if replicates else ():
        if score is not None:
            gap = abs(score - (name in UP_TO_ONE))
            ends = _around(gap, margin(gaps(name, "model")), name in SHARES, len(distinct))
            low, high = (1 - ends[::-1] if name in UP_TO_ONE else ends).tolist()
            found |= {name: (low, high)} if np.isfinite([low, high]).all() else {}

    key = "balanced_accuracy" if by_class else loss_key(scores)
    ours, theirs = (None if x is None else abs(x - by_class) for x in (scores[key], constant[key]))
    if ours is None or not theirs:
        return found, None
    with np.errstate(all="ignore"):
        spread = margin(gaps(key, "model") / gaps(key, "baseline")) if replicates else np.nan
    low, high = (1 - _around(ours / theirs, spread, False, len(distinct))[::-1]).tolist()
    return found, Skill(key, 1 - ours / theirs, (low, high) if np.isfinite([low, high]).all() else None)


def _around(gap: float, margin: float, is_share: bool, units: int) -> np.ndarray:
    """A score's distance from perfect cannot go below 0, nor a share's above 1, so the interval leans."""
    sides, unseen = np.array([-1.0, 1.0]), min(1.0, UNSEEN / units)
    if is_share and gap in (0, 1):
        return np.clip(gap + unseen * sides, 0, 1)
    with np.errstate(all="ignore"):
        if is_share:
            return expit(logit(gap) + sides * margin / (1 - gap))
        return gap * np.exp(sides * margin) if gap else np.zeros(2)
