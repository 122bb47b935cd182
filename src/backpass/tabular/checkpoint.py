"""A folder from which training goes on after it was stopped.

Each team has a file, which is replaced atomically. Teams do not depend on each other, so a kill between
two files leaves nothing inconsistent. Randomness is drawn from a seed and the turn's number, which is saved.
"""

import os
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from backpass.errors import InputError, require
from backpass.files import DRAFTS
from backpass.storage import model_file
from backpass.tabular.member import Member
from backpass.tabular.mpi import Ranks
from backpass.tabular.team import Team

SECONDS_APART = 3.0
MAX_COST = 0.02  # of the time, which spaces large checkpoints further apart
FILES = "team-*.safetensors"


def prepare(folder: str | os.PathLike[str]) -> None:
    """Call it before long work, to refuse a folder that cannot be written."""
    path = Path(folder)
    require(path.is_dir() or not path.exists(), f"the checkpoint must be a folder, and {folder} is a file")
    path.mkdir(parents=True, exist_ok=True)
    require(os.access(path, os.W_OK), f"cannot write the checkpoint in {folder}: permission denied")


class Checkpoint:
    """Only the first rank touches the folder."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        digest: Callable[[], str],
        settings: Mapping[str, Any],
        ranks: Ranks,
    ) -> None:
        """`digest` is of this rank's rows, and `settings` are all else that touches the result."""
        self._folder, self._ranks, self._due = Path(folder), ranks, 0.0
        data = ranks.gather(digest())
        self._identity = {"version": version("backpass"), "ranks": ranks.size, **settings, "data": data}
        if not ranks.rank:
            for path in sorted(self._folder.glob(FILES))[:1]:
                self._read(path)
            for draft in self._folder.glob(DRAFTS):  # of a run that was killed
                draft.unlink(missing_ok=True)

    def _path(self, kind: str, team: Team[Member]) -> Path:
        return self._folder / FILES.replace("*", f"{kind}-{min(team.members)}")

    def _read(self, path: Path) -> dict[str, Any]:
        way_out = "delete it to start afresh, or name another folder"
        try:
            record = model_file.read(path)
        except InputError as error:
            raise InputError(f"the checkpoint cannot be used, as {error}: {way_out}") from None
        for name, now in self._identity.items():
            if (then := record.details.get(name)) != now:
                cause = "on other data" if name == "data" else f"with {name} {then}, not {now}"
                raise InputError(f"the checkpoint in {self._folder} is of a run {cause}: {way_out}")
        return record.arrays

    def restore(self, teams: Mapping[str, Team[Member]]) -> None:
        """Each is under its kind. It has one file, so its members agree on the turn."""
        for kind, team in teams.items():
            path = self._path(kind, team)
            state = self._ranks.first(self._read(path) if not self._ranks.rank and path.exists() else {})
            for number, member in team.members.items():
                prefix = f"{number}."
                member.restore({x.removeprefix(prefix): state[x] for x in state if x.startswith(prefix)})
            for by, chooser in enumerate(team.choosers):
                chooser.lowest = state.get(f"lowest.{by}")

    def offer(self, teams: Mapping[str, Team[Member]], is_last: bool) -> None:
        """Save them if it is time to."""
        start = time.monotonic()
        if self._ranks.rank or (start < self._due and not is_last):
            return
        for kind, team in teams.items():
            state = {f"{n}.{name}": x for n, one in team.members.items() for name, x in one.state().items()}
            state |= {f"lowest.{by}": x.lowest for by, x in enumerate(team.choosers) if x.lowest is not None}
            model_file.write(model_file.Record("checkpoint", self._identity, state), self._path(kind, team))
        self._due = start + max(SECONDS_APART, (time.monotonic() - start) / MAX_COST)
