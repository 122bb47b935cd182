"""Training a table model's members, and with several trials, choosing among recipes.

A trial first trains a few members, and goes on only if they rank well among the trials before it. The model
is then the mean of the trials that a greedy search finds best together (Caruana et al. 2004).

Every choice is made twice, once by each half of the validation rows. A half is scored with the other's
choices, so the search cannot flatter the score.
"""

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing

import numpy as np

from backpass.engine import threads
from backpass.tabular.calibration import Calibration, Outputs, merged
from backpass.tabular.checkpoint import Checkpoint
from backpass.tabular.ensemble import Group, Key, cluster_size
from backpass.tabular.job import TableJob
from backpass.tabular.member import Trained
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
        self._trained: dict[Key, Trained] = {}
        self._scouted: list[list[float]] = [[], []]  # each trial's loss, by each half
        self._promising: list[set[int]] = [{0}, {0}]

    @property
    def tried(self) -> int:
        return max(1, len(self._scouted[0]))

    def run(self) -> KeyboardInterrupt | None:
        """Returns the interrupt, if one ended it when there was already something to show."""
        try:
            self._run()
        except KeyboardInterrupt as interrupt:
            if not self.candidates():
                raise
            return interrupt
        return None

    def _run(self) -> None:
        """Trials go a few at a time, to fill the cores. None is judged by a later one, so none is changed."""
        recipe, scouts = self._job.recipe, math.ceil(SCOUTS * self._job.members)
        if not self._train([0], range(self._job.members)) or recipe.trials == 1:
            return
        self._scout(0, scouts)
        at_once = max(1, (cluster_size(self._job.blocks) or self._workers) // scouts)
        for first in range(1, recipe.trials, at_once):
            trials = range(first, min(first + at_once, recipe.trials))
            if not self._train(trials, range(scouts)):
                return
            chosen = [trial for trial in trials if self._scout(trial, scouts)]
            if not self._train(chosen, range(scouts, self._job.members)):
                return

    @property
    def _workers(self) -> int:
        """Ranks must all train the same member at a time, and so use no pool."""
        return threads.allowed(self._job.recipe.n_jobs) if self._job.ranks.size == 1 else 0

    def _train(self, trials: Sequence[int], members: range) -> bool:
        """Returns whether they ran to their end. The first trial counts even if it did not."""
        job, keys = self._job, [(trial, index) for trial in trials for index in members]
        if not keys:
            return True
        group, is_finished = Group(job, keys, self._workers, job.recipe.n_jobs, self._checkpoint), False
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
            outputs = self._calibration.outputs(members, half, half)
            loss = self._calibration.loss(members[0].weights.architecture, outputs)
            losses.append(loss)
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
        return {trial: own for trial, own in found.items() if trial == 0 or len(own) == self._job.members}

    def result(self) -> tuple[list[list[Trained]], np.ndarray, np.ndarray]:
        """The members of each trial that is kept; and held-out rows, with their outputs."""
        calibration, candidates, scored = self._calibration, self.candidates(), []
        for half in calibration.scored_halves:
            by, eligible = 1 - half, [t for t in candidates if t in self._promising[1 - half]]
            chosen = self._best(eligible, lambda trial, by=by: calibration.outputs(candidates[trial], by, by))
            scored += [calibration.held_out(candidates[trial], half) for trial in chosen]
        kept = self._best(list(candidates), lambda trial: calibration.out_of_fold(candidates[trial]))
        return [candidates[trial] for trial in kept], *merged(scored)

    def _best(self, trials: list[int], outputs_of: Callable[..., Outputs]) -> list[int]:
        """Adds, again and again, the trial that gives the mean the least loss, and keeps the best mean."""
        if len(trials) == 1:
            return trials
        architecture = next(iter(self._trained.values())).weights.architecture  # all have one output and loss
        outputs: Mapping[int, Outputs] = {trial: outputs_of(trial) for trial in trials}
        rows, total = outputs[0].rows, np.zeros_like(outputs[0].A)
        order, losses = list[int](), []
        while len(order) < min(MAX_KEPT, len(trials)):
            means = ((t, (total + outputs[t].A) / (len(order) + 1)) for t in trials if t not in order)
            loss, trial = min((self._calibration.loss(architecture, Outputs(rows, A)), t) for t, A in means)
            total += outputs[trial].A
            order.append(trial)
            losses.append(loss)
        return order[: int(np.argmin(losses)) + 1]
