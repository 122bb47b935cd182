"""The processes that train one model together: one by default, or MPI's, each with a share of the rows."""

import math
from typing import Any

import numpy as np

from backpass.engine import threads
from backpass.engine.examples import Examples
from backpass.engine.gradient import Stepper
from backpass.engine.parameters import Parameters
from backpass.engine.trainer import Cost, Settings, Trainer
from backpass.errors import InputError
from backpass.maths.optimizers import Optimizer


class Ranks:
    """A process that is alone, unless it is given an MPI communicator."""

    def __init__(self, world: Any = None) -> None:
        self._world = world
        self.rank: int = world.rank if world else 0
        self.size: int = world.size if world else 1

    @classmethod
    def of_mpi(cls) -> Ranks:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"MPI is not installed ({cause}): run pip install mpi4py mpich") from None
        return cls(MPI.COMM_WORLD)

    def gather(self, mine: Any) -> list[Any]:
        """Every rank's, in order."""
        return self._world.allgather(mine) if self._world else [mine]

    def first(self, mine: Any) -> Any:
        """The first rank's."""
        return self._world.bcast(mine) if self._world else mine

    def add(self, numbers: np.ndarray) -> np.ndarray:
        """Replace them by their sums over the ranks."""
        if self._world:
            from mpi4py import MPI

            self._world.Allreduce(MPI.IN_PLACE, numbers)
        return numbers

    def abort(self, status: int) -> None:
        """End every rank. The others may be waiting for this one, and would wait for ever."""
        self._world.Abort(status)

    def threads(self, n_jobs: int | None) -> int | None:
        """By default, the ranks on one machine divide its cores."""
        if n_jobs is not None or self.size == 1:
            return n_jobs
        from mpi4py import MPI

        return max(1, threads.allowed(None) // self._world.Split_type(MPI.COMM_TYPE_SHARED).size)

    def trainer(
        self,
        parameters: Parameters,
        examples: Examples,
        rows: int,
        optimizer: Optimizer,
        settings: Settings,
        share: float,
    ) -> Trainer:
        """For epochs of `rows` in all, of which this rank has about `share`."""
        if self.size == 1:
            return Trainer(parameters, examples, rows, optimizer, settings)
        return SharedTrainer(self, parameters, examples, rows, optimizer, settings, share)


ALONE = Ranks()


class SharedTrainer(Stepper):
    """Each batch takes rows from every rank, in proportion. All get the same sum, and so move alike."""

    def __init__(self, ranks: Ranks, *arguments: Any) -> None:
        """The other arguments are `Stepper`'s."""
        super().__init__(*arguments)
        self.ranks = ranks

    def epoch(self, order: np.ndarray) -> Cost:
        """Every rank calls it with its own rows, which may be none."""
        assert not self.settings.l2
        rows = sum(self.ranks.gather(len(order)))
        steps = math.ceil(rows / self._job.batch_rows)
        batches = np.array_split(order, steps) if steps else []
        weights = self.examples.weights
        masses = np.array([len(x) if weights is None else weights[x].sum() for x in batches], float)
        totals, loss = self.ranks.add(masses.copy()), np.zeros(1)
        for batch, mass, total in zip(batches, masses.tolist(), totals.tolist(), strict=True):
            if total:
                loss += self.differentiate(batch, mass / total).loss / steps
                self.ranks.add(self.gradient)
                self.update()
        return Cost(float(self.ranks.add(loss)[0]), 0.0)
