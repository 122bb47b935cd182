"""When to stop, and which epoch to keep."""

import math
from dataclasses import dataclass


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
