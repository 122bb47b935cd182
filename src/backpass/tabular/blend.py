"""Weighing the kinds of member by their held-out predictions (Caruana et al. 2004), and scoring the mix.

Each chooser has its own weights, and drops for good the trials to which it gives none. A half of the rows is
scored under the other's weights, so no choice among kinds can flatter the score.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from backpass.tabular import second_order
from backpass.tabular.calibration import BOTH, CHOOSERS, HALVES, Calibration, Logits, Mean
from backpass.tabular.estimate import Estimate, Judged, Outputs
from backpass.tabular.member import Trained
from backpass.tabular.recipe import PORTIONS
from backpass.training.stopping import standard_error

LEAST_GAIN = 0.002  # of the loss, without which a kind does not repay the time that its predictions take
CAUTION = 4  # nats, times the sum of the shares' squares. A few mistaken classes rank the kinds by luck
TREND = 0.2  # of a constant's loss, which a linear member must get below
SURE = 3  # standard errors


class Kept(NamedTuple):
    kind: str
    share: float  # of each member
    members: list[Trained]


class _Scored(NamedTuple):
    """A kind, at the turn and the temperature of one chooser."""

    factor: float
    logits: Logits
    answers: np.ndarray  # the mean for each row


class _Mix(NamedTuple):
    shares: dict[str, float]  # the largest first
    losses: np.ndarray  # of each row
    cost: float  # their mean, with any `CAUTION`


class Blend:
    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._rows = calibration, np.empty(0, int)
        self.kinds: dict[str, dict[int, Trained]] = {}
        self._pools: list[list[str]] = [[] for _ in CHOOSERS]
        self._scores: dict[tuple[str, int], _Scored] = {}

    def add(self, kind: str, members: Mapping[int, Trained]) -> None:
        """A kind, or more of its members. One that was stopped before it judged every row is left out."""
        if kind not in self.kinds:
            rows = np.flatnonzero(np.bincount(np.concatenate([x.validation for x in members.values()])))
            if self.kinds and not np.array_equal(rows, self._rows):
                return
            self._rows, self._pools = rows, [[*pool, kind] for pool in self._pools]
            self._row_weights = self._calibration.row_shares(rows)
        self.kinds[kind] = dict(sorted((self.kinds.get(kind, {}) | dict(members)).items()))
        self._scores = {key: score for key, score in self._scores.items() if key[0] != kind}

    def prune(self) -> None:
        self._pools = [list(self.shares(by)) for by in CHOOSERS]
        self.kinds = {kind: x for kind, x in self.kinds.items() if any(kind in pool for pool in self._pools)}
        self._scores = {key: score for key, score in self._scores.items() if key[0] in self.kinds}

    def shares(self, by: int = BOTH) -> dict[str, float]:
        """Of the kinds that have any, the largest first."""
        if len(pool := self._pools[by]) == 1:
            return {pool[0]: 1.0}
        best = self._dealt(pool, by)
        if (following := self._following_a_trend(pool, by)) and following != pool:
            other = self._dealt(following, by)
            best = best if self._is_clearly_worse(other.losses, best.losses, by) else other
        most = (1 + LEAST_GAIN) * best.cost
        while len(best.shares) > 1 and (fewer := self._dealt(list(best.shares)[:-1], by)).cost <= most:
            best = fewer
        return best.shares

    def unexplained(self, shares: Mapping[str, float], by: int = BOTH) -> float:
        """The loss of a mix of kinds, over that of the constant prediction."""
        calibration, logits = self._calibration, self._scored(next(iter(shares)), by).logits
        answers = np.sum([share * self._scored(kind, by).answers for kind, share in shares.items()], axis=0)
        constant = Mean(logits)(calibration.answers(logits, np.zeros(1)))
        own, usual = self._total(calibration.losses(np.hstack([answers, constant]), self._rows), by)
        return own / usual if usual > 0 else 1.0

    def result(self) -> tuple[list[Kept], Estimate]:
        """The kinds that have a share, with their members calibrated, and how they do on held-out rows."""
        calibration, shares = self._calibration, [self.shares(by) for by in CHOOSERS]
        mixes = [self._mixed(shares[by], by) for by in CHOOSERS]
        factors = [
            [calibration.factors(x, alone)[by] for alone in (False, True)] for by, x in enumerate(mixes)
        ]

        def judged(choosers: tuple[int, int]) -> Judged:
            folds, each = calibration.folds, list[list[Logits]]([[], []])
            for half, by in zip(HALVES, choosers, strict=True):
                rows = mixes[by].rows
                scored = mixes[by].where((folds.halves[rows] == half) & (folds.parts[rows] < folds.scored))
                for parts, factor in zip(each, factors[by], strict=True):
                    parts.append(calibration.scaled(scored, factor))
            together, alone = map(Logits.joined, each)
            return Judged(Outputs(*calibration.outputs(together)), Outputs(*calibration.outputs(alone, True)))

        members = max(len(self.kinds[kind]) for kind in shares[BOTH])
        judges = len(Mean(mixes[BOTH], alone=True).rows) / len(self._rows)
        # By time, nearly all the rows are in the half that chooses, so there is nothing to make up for.
        own = None if calibration.folds.by_time else judged((BOTH, BOTH))
        together, alone = factors[BOTH]
        common, kept = calibration.factor_of_all(alone, together, judges, members), []
        for kind, share in shares[BOTH].items():
            for member in (team := list(self.kinds[kind].values())):
                calibration.apply(member.weights, common * self._scored(kind, BOTH).factor)
            kept.append(Kept(kind, share / len(team), team))
        return kept, Estimate(judged((1, 0)), own)

    def _logits(self, kind: str, by: int) -> Logits:
        team = self.kinds[kind]
        return Logits.joined(
            [Logits.of(x.validation, n, 1 / len(team), x.logits[by]) for n, x in team.items()]
        )

    def _scored(self, kind: str, by: int) -> _Scored:
        if (kind, by) not in self._scores:
            calibration, logits = self._calibration, self._logits(kind, by)
            factor = float(calibration.factors(logits)[by])
            answers = Mean(logits)(calibration.answers(logits, np.array([factor])))
            self._scores[kind, by] = _Scored(factor, calibration.scaled(logits, factor), answers)
        return self._scores[kind, by]

    def _mixed(self, shares: Mapping[str, float], by: int) -> Logits:
        each = ((self._scored(kind, by).logits, share) for kind, share in shares.items())
        return Logits.joined([logits._replace(shares=share * logits.shares) for logits, share in each])

    def _following_a_trend(self, pool: list[str], by: int) -> list[str]:
        """If a line explains most of a number, the kinds that carry it on beyond the training rows.

        Few held-out rows lie so far out, so the others must do clearly better on them to get a share.
        """
        has_line = "linear" in pool and self._calibration.target.task == "regression"
        has_trend = has_line and self.unexplained({"linear": 1}, by) < TREND
        return [kind for kind in pool if kind in second_order.KINDS and has_trend]

    def _total(self, losses: np.ndarray, by: int) -> np.ndarray:
        return np.nan_to_num((losses * self._row_weights[by]).sum(axis=-1), nan=np.inf)

    def _is_clearly_worse(self, losses: np.ndarray, others: np.ndarray, by: int) -> bool:
        gap = self._total(losses - others, by)
        return bool(gap > SURE * standard_error(losses - others - gap, self._row_weights[by]))

    def _dealt(self, kinds: list[str], by: int) -> _Mix:
        """Each portion goes to the kind that then gives the mean the least cost."""
        each = np.hstack([self._scored(kind, by).answers for kind in kinds])
        counts, total = np.zeros(len(kinds), int), np.zeros_like(each[:, :1])
        nats = 0 if self._calibration.target.task == "regression" else CAUTION
        caution = nats * np.square(self._row_weights[by]).sum()
        for portions in range(1, PORTIONS + 1):
            losses = self._calibration.losses((total + each) / portions, self._rows)
            costs = self._total(losses, by) + caution * (counts @ counts + 2 * counts + 1) / portions**2
            counts[best := int(costs.argmin())] += 1
            total += each[:, best : best + 1]
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return _Mix(
            {kinds[place]: int(counts[place]) / PORTIONS for place in order}, losses[best], costs[best]
        )
