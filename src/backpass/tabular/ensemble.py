"""A group of members, trained side by side: on this machine's threads, or wherever joblib sends them.

A member's numbers depend on it alone, so the result is the same for any number of threads or machines.
"""

import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

import numpy as np

from backpass.tabular.blocks import Blocks, InMemory
from backpass.tabular.calibration import Calibration
from backpass.tabular.checkpoint import Checkpoint
from backpass.tabular.member import Key, Member, State, Trained
from backpass.tabular.team import Team
from backpass.training.progress import Epoch


class Job(Protocol):
    """What makes the members. It is pickled to go to another machine."""

    @property
    def blocks(self) -> Blocks: ...

    def member(self, key: Key, n_jobs: int | None) -> Member: ...


def epoch_at(members: Sequence[Trained], turn: int) -> Epoch:
    """The epoch as it stood after a turn."""
    number, index = divmod(turn, blocks := members[0].blocks)
    losses = np.mean([m.losses[turn - index : turn + 1] for m in members if len(m.losses) > turn], axis=0)
    epochs = max(member.epochs for member in members)
    return Epoch(number + 1, epochs, float(losses[:, 0].mean()), float(losses[-1, 1]), (index + 1) / blocks)


def history(members: Sequence[Trained]) -> dict[str, Any]:
    """For a model's summary."""
    turns, blocks = max(len(member.losses) for member in members), members[0].blocks
    ends = dict.fromkeys([*range(blocks - 1, turns, blocks), turns - 1])
    epochs = [epoch_at(members, turn) for turn in ends]
    return {
        "planned_epochs": epochs[-1].epochs,
        "training_loss": [epoch.training_loss for epoch in epochs],
        "validation_loss": [e.validation_loss if np.isfinite(e.validation_loss) else None for e in epochs],
    }


def cluster_size(blocks: Blocks) -> int:
    """The cores behind `joblib.parallel_config`, or 0 under joblib's own backends, which are local."""
    if "joblib" not in sys.modules or not isinstance(blocks, InMemory):
        return 0
    from joblib.parallel import effective_n_jobs, get_active_backend

    is_local = type(get_active_backend()[0]).__module__ == "joblib._parallel_backends"
    return 0 if is_local else effective_n_jobs(-1)


class Group:
    """Members that take each turn together, so that a block is loaded once for all of them."""

    def __init__(
        self,
        job: Job,
        keys: Sequence[Key],
        calibration: Calibration,
        workers: int,
        n_jobs: int | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        """Up to `workers` members train at once, or for 0, each in turn on the caller's thread.

        One that trains alone may use `n_jobs` threads.
        """
        self._job, self._checkpoint, self._workers = job, checkpoint, min(workers, len(keys))
        self.members = {key: job.member(key, n_jobs if self._workers <= 1 else 1) for key in keys}
        self.teams = {
            kind: Team({index: x for (own, index), x in self.members.items() if own == kind}, calibration)
            for kind in dict(keys)
        }
        if checkpoint:
            checkpoint.restore(self.teams)

    def train(self) -> Generator[Epoch]:
        """The caller stops it by closing it. Then, as after Ctrl-C, the turn that was reached may be kept."""
        members, teams = list(self.members.values()), self.teams.values()
        stop = max(team.turns for team in teams)
        start = min((team.done for team in teams if team.done < team.turns), default=stop)
        is_remote = cluster_size(self._job.blocks)
        pauses = sorted(set().union(*(team.candidates for team in teams))) if is_remote else range(stop + 1)
        # Only the main thread hears Ctrl-C, so even a single worker has a thread of its own.
        pool = ThreadPoolExecutor(self._workers or 1, "backpass-member")
        try:
            for until in [turn for turn in pauses if turn > start]:
                behind = [team for team in teams if team.done < until]
                if is_remote:
                    self._advance_on_cluster(until)
                else:
                    advance = partial(Member.train, blocks=[self._job.blocks.load(start)])
                    due = [member for member in members if member.done == start < member.turns]
                    if self._workers:  # the slowest first, so that the threads end the turn together
                        due.sort(key=lambda member: -member.seconds)
                    list((pool.map if self._workers else map)(advance, due))
                    del advance  # or two blocks would be in memory
                for team in behind:
                    if until in team.candidates:
                        team.choose()
                yield from (epoch_at([m.best for m in members], t) for t in range(start, until))
                if self._checkpoint:
                    self._checkpoint.offer(self.teams, is_last=until == stop)
                start = until
        finally:
            for member in members:
                member.trainer.cancel()
            pool.shutdown()
            for team in teams if start < stop else ():
                team.choose()

    def _advance_on_cluster(self, until: int) -> None:
        from joblib import Parallel, delayed

        due = {key: member for key, member in self.members.items() if member.done < min(until, member.turns)}
        tasks = (delayed(_advanced)(self._job, key, member.state(), until) for key, member in due.items())
        for member, state in zip(due.values(), Parallel(-1, batch_size=1)(tasks), strict=True):
            member.restore(state)


def _advanced(job: Job, key: Key, state: State, until: int) -> State:
    member = job.member(key, 1).restore(state)
    member.train(map(job.blocks.load, range(member.done, min(until, member.turns))))
    return member.state()
