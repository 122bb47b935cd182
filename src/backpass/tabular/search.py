"""Training a table model's members, and with several trials, choosing among recipes.

A trial first trains a few members, and goes on only if they rank well among the trials before it. The model
is then the mean of the trials that a greedy search finds best together (Caruana et al. 2004).

Every choice is made twice, once by each half of the validation rows. A half is scored with the other's
trials, so the search cannot flatter the score.
"""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

import numpy as np

from backpass.engine import threads
from backpass.tabular.calibration import BOTH, Calibration, Logits
from backpass.tabular.checkpoint import Checkpoint
from backpass.tabular.ensemble import Group, cluster_size
from backpass.tabular.estimate import Estimate, Judged, Outputs
from backpass.tabular.job import TableJob
from backpass.tabular.member import Key, Trained
from backpass.training.progress import Epoch

SCOUTS = 1 / 4  # of its members, by which a trial is first judged
PROMISING = 1 / 4  # the share of the trials so far within which it must then rank
MAX_KEPT = 8  # trials in the model, each of which adds to the time that predicting takes
HALVES = 0, 1


class Search:
    def __init__(
        self,
        job: TableJob,
        calibration: Calibration,
        on_epoch: Callable[[Epoch], bool],
        folder: str | os.PathLike[str] | None,
    ) -> None:
        """`folder` is for a checkpoint."""
        self._job, self._calibration, self._on_epoch = job, calibration, on_epoch
        settings = job.recipe.to_record() | {"loss": repr(job.target.loss)}
        digest = job.blocks.digest
        self._checkpoint = None if folder is None else Checkpoint(folder, digest, settings, job.ranks)
        self._deadline = time.monotonic() + (job.recipe.time_limit or math.inf)
        self.is_finished = False  # and not stopped
        self._trained: dict[Key, Trained] = {}
        self._scouted: list[list[float]] = [[], []]  # each trial's loss, by each half
        self._promising: list[set[int]] = [{0}, {0}]

    @property
    def tried(self) -> int:
        return max(1, len(self._scouted[0]))

    def run(self) -> KeyboardInterrupt | None:
        """Returns the interrupt, if one ended it when there was already something to show."""
        try:
            self.is_finished = self._run()
        except KeyboardInterrupt as interrupt:
            if not self.candidates():
                raise
            return interrupt
        return None

    def _run(self) -> bool:
        """Trials go a few at a time, to fill the cores. None is judged by a later one, so none is changed."""
        recipe, members = self._job.recipe, self._job.folds.members
        if not (goes_on := self._train([0], range(members))) or recipe.trials == 1:
            return goes_on
        self._scout(0, scouts := math.ceil(SCOUTS * members))
        at_once = max(1, (cluster_size(self._job.blocks) or self._workers) // scouts)
        for first in range(1, recipe.trials, at_once):
            trials = range(first, min(first + at_once, recipe.trials))
            if not self._train(trials, range(scouts)):
                return False
            chosen = [trial for trial in trials if self._scout(trial, scouts)]
            if not self._train(chosen, range(scouts, members)):
                return False
        return True

    @property
    def _workers(self) -> int:
        """Ranks must all train the same member at a time, and so use no pool."""
        return threads.allowed(self._job.recipe.n_jobs) if self._job.ranks.size == 1 else 0

    def _train(self, trials: Sequence[int], members: range) -> bool:
        """Returns whether they ran to their end. The first trial counts even if it did not."""
        job, keys = self._job, [(trial, index) for trial in trials for index in members]
        if not keys:
            return True
        group = Group(job, keys, self._calibration, self._workers, job.recipe.n_jobs, self._checkpoint)
        is_finished = False
        try:
            with closing(group.train()) as epochs:
                for epoch in epochs:
                    stops = self._on_epoch(epoch._replace(trial=(trials[-1] + 1) * (job.recipe.trials > 1)))
                    if job.ranks.first(stops or time.monotonic() > self._deadline):
                        return False
            is_finished = True
        finally:
            if is_finished or trials[0] == 0:
                self._trained |= {key: member.best for key, member in group.members.items() if member.done}
        return True

    def _scout(self, trial: int, scouts: int) -> bool:
        members = [self._trained[trial, index] for index in range(scouts)]
        for half, losses in zip(HALVES, self._scouted, strict=True):
            losses.append(loss := self._calibration.loss(self._calibrated(members, half, half)))
            if sum(other < loss for other in losses) < PROMISING * len(losses):
                self._promising[half].add(trial)
        if not (goes_on := any(trial in promising for promising in self._promising)):
            for index in range(scouts):
                del self._trained[trial, index]
        return goes_on

    def candidates(self) -> dict[int, list[Trained]]:
        """The members of each trial that has them all, and whatever the first has."""
        found: dict[int, list[Trained]] = {}
        for (trial, _), member in sorted(self._trained.items(), key=lambda pair: pair[0]):
            found.setdefault(trial, []).append(member)
        members = self._job.folds.members
        return {trial: own for trial, own in found.items() if trial == 0 or len(own) == members}

    def result(self) -> tuple[list[list[Trained]], Estimate]:
        """The calibrated members of each trial that is kept, and how they do on held-out rows."""
        calibration, candidates, picks = self._calibration, self.candidates(), []
        for by in HALVES:
            eligible = {trial: own for trial, own in candidates.items() if trial in self._promising[by]}
            best = self._best({trial: self._calibrated(own, by, by) for trial, own in eligible.items()})
            picks.append([candidates[trial] for trial in best])
        crossed = self._judged(picks, choosers=(1, 0))
        # By time, nearly all the rows are in the half that chooses, so there is nothing to make up for.
        estimate = Estimate(crossed, None if self._job.folds.by_time else self._judged(picks, (BOTH, BOTH)))

        kept = self._best(self._crossed(candidates)) if len(candidates) > 1 else list(candidates)
        trials = [candidates[trial] for trial in kept]
        factors, logits = self._mixed(trials, BOTH)
        common = calibration.factor_of_all(logits, sum(map(len, trials)))
        for members, factor in zip(trials, factors, strict=True):
            for member in members:
                calibration.apply(member.weights, common * factor)
        return trials, estimate

    def _judged(self, picks: Sequence[list[list[Trained]]], choosers: tuple[int, int]) -> Judged:
        """Each half under the trials that the other picks, and its chooser's turn and temperature."""
        calibration, folds, together, alone = self._calibration, self._job.folds, [], []
        for half, by in zip(HALVES, choosers, strict=True):
            _, logits = self._mixed(picks[1 - half], by)
            chooser, scored = calibration.half(logits, by), calibration.half(logits, half)
            scored = scored.where(folds.parts[scored.rows] < folds.scored)
            together.append(calibration.scaled(scored, calibration.factor(chooser)))
            alone.append(calibration.scaled(scored, calibration.factor(chooser, alone=True)))
        means, singles = calibration.mean_outputs(Logits.joined(together)), Logits.joined(alone)
        return Judged(Outputs(*means), Outputs(singles.rows, calibration.outputs(singles)))

    def _crossed(self, trials: Mapping[int, list[Trained]]) -> dict[int, Logits]:
        """Each half of the validation rows, as the other half has calibrated it."""
        return {
            trial: Logits.joined([self._calibrated(members, half, 1 - half) for half in HALVES])
            for trial, members in trials.items()
        }

    def _calibrated(self, members: list[Trained], half: int, by: int) -> Logits:
        """For one half of the validation rows, at the turn and the temperature that half `by` chooses."""
        calibration, logits = self._calibration, _logits(members, by)
        factor = calibration.factor(calibration.half(logits, by))
        return calibration.scaled(calibration.half(logits, half), factor)

    def _mixed(self, trials: list[list[Trained]], by: int) -> tuple[list[float], Logits]:
        """The factor that puts each trial on a level with the others, and all their logits under those."""
        calibration, each = self._calibration, [_logits(members, by) for members in trials]
        factors = [calibration.factor(calibration.half(x, by)) if len(each) > 1 else 1.0 for x in each]
        return factors, Logits.joined(list(map(calibration.scaled, each, factors, strict=True)))

    def _best(self, trials: Mapping[int, Logits]) -> list[int]:
        """Adds, again and again, the trial that gives the mean the least loss, and keeps the best mean."""
        order, losses = list[int](), []
        while len(order) < min(MAX_KEPT, len(trials)):
            mixes = ((t, Logits.joined([trials[x] for x in (*order, t)])) for t in trials if t not in order)
            loss, trial = min((self._calibration.loss(logits), t) for t, logits in mixes)
            order.append(trial)
            losses.append(loss)
        return order[: int(np.argmin(losses)) + 1]


def _logits(members: list[Trained], by: int) -> Logits:
    return Logits.joined([Logits(member.validation, member.logits[by]) for member in members])
