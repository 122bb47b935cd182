"""One network of an ensemble: it takes a turn on a block of rows, and is then validated."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import predict
from backpass.engine.trainer import Cost, Trainer
from backpass.engine.weights import Weights
from backpass.tabular.blocks import Block
from backpass.tabular.calibration import BOTH, CHOOSERS
from backpass.tabular.focus import Focus
from backpass.tabular.target import Target
from backpass.training import loop
from backpass.training.stopping import ALLOWANCE

Key = tuple[str, int]  # a kind, and a member of it
State = dict[str, np.ndarray]
# The turns that may be kept, as shares of all. Members on a cluster wait for each other only at these.
CANDIDATES = 1 / 64, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1


class Trained(NamedTuple):
    """A member as it was at the turn that its team has kept.

    `logits[0]` and `logits[1]` are from the turn that is best by that half of the validation rows alone, and
    `logits[2]` from the best by both, as the weights are.
    """

    weights: Weights
    segments: PiecewiseLinear | None
    validation: np.ndarray
    logits: list[np.ndarray]
    losses: list[tuple[float, float]]  # of each turn, in training and in validation
    epochs: int  # that were planned
    blocks: int  # turns in an epoch


class BaseMember(ABC):
    """What a team needs of any kind."""

    turns: int
    allowance: ClassVar[float] = ALLOWANCE  # by which a later turn may seem worse, and still be kept

    def __init__(
        self,
        sample: Block,
        target: Target,
        weights: Weights,
        segments: PiecewiseLinear | None,
        validation: np.ndarray,
        epochs: int,
        blocks: int,
    ) -> None:
        """`validation` lists rows of the sample."""
        self._sample, self._target, self.turns = sample, target, epochs * blocks
        self._truth = sample.Y[validation]
        counts = np.ones(len(validation)) if sample.weights is None else sample.weights[validation]
        self._shares, self.logits = counts / counts.sum(), np.empty(0)  # after the latest turn
        self.best = Trained(weights, segments, validation, [self.logits] * len(CHOOSERS), [], epochs, blocks)

    @property
    def done(self) -> int:
        """Turns."""
        return len(self.best.losses)

    def candidates(self, turns: int) -> set[int]:
        """The turns that may be kept, of a team's so many."""
        return {math.ceil(share * turns) for share in CANDIDATES}

    def keep(self, chooser: int) -> None:
        """Keep the latest turn."""
        self.best.logits[chooser] = self.logits
        if chooser == BOTH:
            self._keep_weights()

    @abstractmethod
    def _keep_weights(self) -> None: ...

    def _record(self, training_loss: float, Z: np.ndarray) -> None:
        """End a turn, with its logits for the validation rows."""
        losses, self.logits = self._target.row_losses(Z, self._truth), Z
        self.best.losses.append((training_loss, float((losses * self._shares).sum())))


class Member(BaseMember):
    """Its numbers depend on its seed and the blocks alone, so it may stop and go on in any process."""

    seconds = 0.0  # that its latest training took

    def __init__(
        self,
        trainer: Trainer,
        sample: Block,
        target: Target,
        trains: np.ndarray,
        validation: np.ndarray,
        blocks: int,
        seed: int,
        focus: Focus | None,
    ) -> None:
        """The trainer's examples are `sample`'s. `trains` marks its parts, and `validation` lists rows."""
        self.trainer, self._trains, self._focus, self._seed = trainer, trains, focus, seed
        self._examples, self._present = trainer.examples, trainer.parameters.store()
        if focus:
            focus.sharpen(self._present)
            trainer.parameters.load(self._present)
        weights, segments = trainer.parameters.store(), focus.plain if focus else None
        super().__init__(sample, target, weights, segments, validation, trainer.settings.epochs, blocks)

    def train(self, blocks: Iterable[Block]) -> None:
        """Take a turn on each block."""
        start = time.perf_counter()
        loop.train(self.trainer, map(self._turn, blocks), self._validate)
        self.seconds = time.perf_counter() - start

    def _turn(self, block: Block) -> tuple[int, np.ndarray]:
        trainer, examples = self.trainer, self._examples
        if block is not self._sample and len(block.Y):
            inputs = block.inputs.through(examples.inputs.segments)
            trainer.turn_to(Examples(examples.architecture, examples.dtype, inputs, block.Y, block.weights))
        order = np.flatnonzero(self._trains[block.parts])
        np.random.default_rng([self._seed, self.done]).shuffle(order)
        return self.done // self.best.blocks + 1, order

    def _validate(self, cost: Cost) -> None:
        trainer, best, examples = self.trainer, self.best, self._examples
        parameters, n_jobs = trainer.parameters, trainer.settings.n_jobs
        trainer.turn_to(examples)  # which lets go of the block

        Z = predict(parameters, examples.inputs, rows=best.validation, wanted="logits", n_jobs=n_jobs)
        parameters.store(self._present)
        if self._focus:
            self._focus.to_plain(self._present)
            self._focus.sharpen(self._present)
            parameters.load(self._present)
        self._record(cost.loss, Z)

    def _keep_weights(self) -> None:
        self.best.weights.flat[:] = self._present.flat
        if self._focus:
            self._focus.to_plain(self.best.weights)

    def state(self) -> State:
        """All that has changed since it was made, as floats that do not depend on the processor's layout."""
        if not self.done:
            return {}
        parameters, best = self.trainer.parameters, self.best
        slots = range(1 + self.trainer.optimizer.slots)
        return {
            "steps": np.array([parameters.steps], float),
            "slots": np.array([parameters.store(slot=slot).flat for slot in slots]),
            "best": best.weights.flat,
            "logits": np.array([self.logits, *(Z for Z in best.logits if Z.size)]),
            "losses": np.array(best.losses),
        } | ({"focus": self._focus.factors} if self._focus else {})

    def restore(self, state: Mapping[str, np.ndarray]) -> Member:
        if not state:
            return self
        parameters, best = self.trainer.parameters, self.best
        parameters.steps = int(state["steps"][0])
        for slot, numbers in reversed(list(enumerate(state["slots"]))):  # the weights last
            self._present.flat[:] = numbers
            parameters.load(self._present, slot)
        best.weights.flat[:], (self.logits, *kept) = state["best"], state["logits"]
        best.logits[:] = kept or best.logits
        best.losses[:] = map(tuple, state["losses"].tolist())
        if self._focus:
            self._focus.scale(state["focus"])
        return self
