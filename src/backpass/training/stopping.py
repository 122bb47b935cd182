"""When to stop, and which epoch to keep."""

import math
from dataclasses import dataclass

import numpy as np

ALLOWANCE = 0.5  # standard errors of the difference between two epochs' losses


@dataclass
class Plateau:
    """Follows a number that should fall. An epoch is bad unless it beats the best so far by `tolerance`."""

    best: float = math.inf
    bad_epochs: int = 0  # in a row

    def is_new_best(self, value: float, tolerance: float = 0.0) -> bool:
        self.bad_epochs = self.bad_epochs + 1 if value > self.best - tolerance else 0
        if value < self.best:
            self.best = value
            return True
        return False


class LatestGood:
    """Prefers each new epoch unless it is worse than the best so far by more than chance would make it.

    Later epochs have the lower learning rates, and the lowest of many noisy losses is mostly luck.
    """

    def __init__(self, weights: np.ndarray, allowance: float = ALLOWANCE) -> None:
        """`weights` says how much each validation row counts. With none above 0, the last epoch wins."""
        self._shares, self._allowance = weights / (weights.sum() or 1), allowance
        self.lowest: np.ndarray | None = None

    def mean(self, losses: np.ndarray) -> float:
        return float((self._shares * losses).sum())

    def prefers(self, losses: np.ndarray) -> bool:
        if (
            self.lowest is None
            or not self.mean(self.lowest) < math.inf
            or (gap := self.mean(losses - self.lowest)) <= 0
        ):
            self.lowest = losses
            return True
        return gap <= self._allowance * standard_error(losses - self.lowest - gap, self._shares)


def standard_error(deviations: np.ndarray, shares: np.ndarray) -> float:
    """Of a weighted mean over rows, from each row's distance from it."""
    return math.sqrt(((shares * deviations) ** 2).sum())
