"""Which members of a table model are trained, and in what order.

A kind first trains its scouts: every other member, which between them judge each held-out row once. The
cheap kinds go first, then a longer one where that pays, and then any trials. Only a kind that earns a large
share of the blend gets its other members.
"""

import math
import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from typing import Any

from threadpoolctl import threadpool_limits

from backpass.engine import threads
from backpass.tabular import kinds, second_order, styles
from backpass.tabular.blend import Blend
from backpass.tabular.calibration import BOTH, Calibration
from backpass.tabular.checkpoint import Checkpoint
from backpass.tabular.ensemble import Group, cluster_size
from backpass.tabular.job import TableJob
from backpass.tabular.team import Team
from backpass.training.progress import Epoch

LARGE_SHARE = 0.25

type Turns = Generator[Epoch | None]  # None where the turns are not shown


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
        self.blend, self.tried, self._epochs = Blend(calibration), 1, 0
        self.is_finished = False  # and not stopped

    def run(self) -> KeyboardInterrupt | None:
        """Returns the interrupt, if one ended it when there was already something to show."""
        try:
            self.is_finished = self._run()
        except KeyboardInterrupt as interrupt:
            if not self.blend.kinds:
                raise
            return interrupt
        return None

    def _run(self) -> bool:
        job, blend, everyone = self._job, self.blend, range(self._job.folds.members)
        scouts, others = everyone[::2], everyone[1::2]
        if not self._train(kinds.second_order(job), scouts):
            return False
        if kinds.are_compared(job):
            goes_on = self._train(list(styles.SHORT), scouts) and self._train(kinds.longer(blend), scouts)
        else:
            goes_on = self._train([styles.MIXED], everyone)
        if not (goes_on and self._try(scouts)):
            return False
        large = [kind for kind, share in blend.shares().items() if share >= LARGE_SHARE]
        return self._train([kind for kind in large if len(blend.kinds[kind]) < len(everyone)], others)

    def _try(self, scouts: range) -> bool:
        """Trials go a few at a time, to fill the cores. None is judged by a later one, so none is changed."""
        at_once = max(1, (cluster_size(self._job.blocks) or self._workers) // len(scouts))
        for first in range(1, trials := self._job.recipe.trials, at_once):
            numbers = range(first, min(first + at_once, trials))
            group = self._group([styles.trial(number) for number in numbers], scouts)
            if not self._follow(group.train(), numbers[-1] + 1):
                return False
            for kind, team in group.teams.items():
                self._add(kind, team)
                self.blend.prune()
                self.tried += 1
        return True

    @property
    def _workers(self) -> int:
        """Ranks must all train the same member at a time, and so use no pool."""
        return threads.allowed(self._job.recipe.n_jobs) if self._job.ranks.size == 1 else 0

    def _group(self, names: Sequence[str], members: range) -> Group:
        job, keys = self._job, [(kind, index) for kind in names for index in members]
        return Group(job, keys, self._calibration, self._workers, job.recipe.n_jobs, self._checkpoint)

    def _train(self, names: Sequence[str], members: range) -> bool:
        """Returns whether they ran to their end. Outside a search, epochs are numbered on from the last."""
        if not members:
            return True
        for kind in (kind for kind in names if kind in second_order.KINDS):
            with threadpool_limits(1, "blas"):  # whose sums would otherwise depend on the threads
                team = Team({x: self._job.second_order(kind, x) for x in members}, self._calibration)
                if not self._finish({kind: team}, second_order.train(team, self._workers), 0, 0):
                    return False
        if not (deep := [kind for kind in names if kind not in second_order.KINDS]):
            return True
        group, trial = self._group(deep, members), self.tried * (self._job.recipe.trials > 1)
        before = 0 if trial else self._epochs
        self._epochs += max(member.best.epochs for member in group.members.values())
        return self._finish(group.teams, group.train(), trial, before)

    def _finish(self, teams: Mapping[str, Team[Any]], turns: Turns, trial: int, before: int) -> bool:
        """A new kind counts even if it is stopped."""
        is_finished = False
        try:
            is_finished = self._follow(turns, trial, before)
        finally:
            for kind, team in teams.items():
                if is_finished or kind not in self.blend.kinds:
                    self._add(kind, team)
        return is_finished

    def _follow(self, turns: Turns, trial: int, before: int = 0) -> bool:
        with closing(turns):
            for epoch in turns:
                stops = epoch is not None and self._on_epoch(
                    epoch._replace(number=before + epoch.number, epochs=before + epoch.epochs, trial=trial)
                )
                if self._job.ranks.first(stops or time.monotonic() > self._deadline):
                    return False
        return True

    def _add(self, kind: str, team: Team[Any]) -> None:
        if members := {index: x.best for index, x in team.members.items() if x.best.logits[BOTH].size}:
            self.blend.add(kind, members)
