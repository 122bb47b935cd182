"""One network of an ensemble: it takes a turn on a block of rows, and is then validated."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import predict
from backpass.engine.trainer import Cost, Trainer
from backpass.engine.weights import Weights
from backpass.tabular.blocks import Block
from backpass.tabular.focus import Focus
from backpass.tabular.target import Target
from backpass.training import loop

Key = tuple[int, int]  # a trial, and a member of it
State = dict[str, np.ndarray]
CHOOSERS = 3  # half 0 of the validation rows, half 1, and both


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


class Member:
    """Its numbers depend on its seed and the blocks alone, so it may stop and go on in any process."""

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
        self.trainer, self._target, self._trains, self._focus = trainer, target, trains, focus
        self._blocks, self._seed, self.turns = blocks, seed, trainer.settings.epochs * blocks
        self._sample, self._examples = sample, trainer.examples
        self._present, self.logits = trainer.parameters.store(), np.empty(0)  # after the latest turn
        if focus:
            focus.sharpen(self._present)
            trainer.parameters.load(self._present)
        segments, logits = focus.plain if focus else None, [self.logits] * CHOOSERS
        weights, epochs = trainer.parameters.store(), trainer.settings.epochs
        self.best = Trained(weights, segments, validation, logits, [], epochs)

    @property
    def done(self) -> int:
        """Turns."""
        return len(self.best.losses)

    def train(self, blocks: Iterable[Block]) -> None:
        """Take a turn on each block."""
        loop.train(self.trainer, map(self._turn, blocks), self._validate)

    def _turn(self, block: Block) -> tuple[int, np.ndarray]:
        trainer, examples = self.trainer, self._examples
        if block is not self._sample and len(block.Y):
            inputs = block.inputs.through(examples.inputs.segments)
            trainer.turn_to(Examples(examples.architecture, examples.dtype, inputs, block.Y, block.weights))
        order = np.flatnonzero(self._trains[block.parts])
        np.random.default_rng([self._seed, self.done]).shuffle(order)
        return self.done // self._blocks + 1, order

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
        losses = self._target.row_losses(Z, examples.Y[best.validation]).astype(np.float64)
        weights = None if examples.weights is None else examples.weights[best.validation]
        self.logits = Z
        best.losses.append((cost.loss, float(np.average(losses, weights=weights))))

    def keep(self, chooser: int, with_weights: bool) -> None:
        """Keep the latest turn."""
        self.best.logits[chooser] = self.logits
        if with_weights:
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
