"""Members of one kind that train side by side, and keep the same turn.

One member's few held-out rows would choose mostly by luck. So the turn is chosen by all their rows together,
and by the loss of what is delivered: a calibrated mean.
"""

from collections.abc import Mapping

import numpy as np

from backpass.tabular.calibration import BOTH, Calibration, Logits, Mean
from backpass.tabular.member import BaseMember
from backpass.training.stopping import LatestGood

ROUGH_CELLS = 20_000  # of the logits that give a temperature good enough to compare two turns


class Team[Member: BaseMember]:
    def __init__(self, members: Mapping[int, Member], calibration: Calibration) -> None:
        """`members` are by their numbers in the kind."""
        self.members, self._calibration = members, calibration
        self.turns = max(member.turns for member in members.values())
        first = next(iter(members.values()))
        self.candidates = first.candidates(self.turns)
        held = [(number, member.best.validation) for number, member in members.items()]
        self._entries = Logits.joined([Logits.of(rows, number, 1, rows) for number, rows in held])
        self._mean = Mean(self._entries)
        self.choosers = [LatestGood(x, first.allowance) for x in calibration.weights(self._mean.rows)]

    @property
    def done(self) -> int:
        return min(member.done for member in self.members.values())

    def choose(self) -> float:
        """Between the latest turn and the one that is kept. Returns the latest's loss."""
        members, calibration = [member for member in self.members.values() if member.done], self._calibration
        losses = None
        if len(members) == len(self.members):
            latest = self._entries._replace(Z=np.concatenate([member.logits for member in members]))
            answers = calibration.answers(latest, calibration.factors(latest.thinned(ROUGH_CELLS)))
            losses = calibration.losses(self._mean(answers), self._mean.rows)
        for by, chooser in enumerate(self.choosers):
            if losses is None or chooser.prefers(losses[by]):
                for member in members:
                    member.keep(by)
        return np.nan if losses is None else self.choosers[BOTH].mean(losses[BOTH])
