"""Members of one trial that train side by side, and keep the same turn.

One member's few held-out rows would choose mostly by luck. So the turn is chosen by all their rows together,
and by the loss of what is delivered: a calibrated mean. Each choice is made three times: by each half of the
rows, to be scored on the other, and by both, for the model.
"""

import math
from collections.abc import Mapping

from backpass.tabular.calibration import BOTH, Calibration, Logits
from backpass.tabular.member import CHOOSERS, Member, State
from backpass.training.stopping import LatestGood

# The turns that may be kept, as shares of all. The members wait for each other only at these.
CANDIDATES = (*(2.0**-power for power in range(7, 2, -1)), *(eighths / 8 for eighths in range(2, 9)))


class Team:
    def __init__(self, members: Mapping[int, Member], calibration: Calibration) -> None:
        """`members` are by their numbers in the trial."""
        self.members, self._calibration = members, calibration
        self.turns = max(member.turns for member in members.values())
        self.candidates = {math.ceil(share * self.turns) for share in CANDIDATES}
        held = Logits.joined([Logits(m.best.validation, m.best.validation) for m in members.values()])
        halves = (calibration.half(held, half) for half in range(CHOOSERS))
        self._choosers = [LatestGood(calibration.weights(half)) for half in halves]

    @property
    def done(self) -> int:
        return min(member.done for member in self.members.values())

    def choose(self) -> None:
        """Between the latest turn and the one that is kept."""
        members, calibration = [member for member in self.members.values() if member.done], self._calibration
        is_whole = len(members) == len(self.members)
        for half, chooser in enumerate(self._choosers):
            if is_whole:
                latest = Logits.joined([Logits(member.best.validation, member.logits) for member in members])
                latest = calibration.half(latest, half)
                losses = calibration.losses(calibration.scaled(latest, calibration.factor(latest)))
                if not chooser.prefers(losses):
                    continue
            for member in members:
                member.keep(half, with_weights=half == BOTH)

    def state(self) -> State:
        found = {f"{n}.{name}": x for n, member in self.members.items() for name, x in member.state().items()}
        lowest = enumerate(chooser.lowest for chooser in self._choosers)
        return found | {f"lowest.{half}": losses for half, losses in lowest if losses is not None}

    def restore(self, state: State) -> None:
        for number, member in self.members.items():
            prefix = f"{number}."
            own = {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}
            member.restore(own)
        for half, chooser in enumerate(self._choosers):
            chooser.lowest = state.get(f"lowest.{half}")
