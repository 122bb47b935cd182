"""One network of an ensemble: it takes a turn on a block of rows, and is then validated."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from backpass.engine.examples import Examples
from backpass.engine.piecewise_linear import PiecewiseLinear
from backpass.engine.predictor import predict
from backpass.engine.trainer import Cost, Trainer
from backpass.engine.weights import Weights
from backpass.maths.architecture import Architecture
from backpass.tabular.blocks import Block
from backpass.tabular.focus import Focus
from backpass.training import loop
from backpass.training.stopping import LatestGood

State = dict[str, np.ndarray]
CHOOSERS = 3  # half 0 of the validation rows, half 1, and both


def row_losses(architecture: Architecture, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """From logits, rows x outputs, and targets as the engine takes them."""
    with np.errstate(all="ignore"):
        if Y.ndim == 1:
            shifted = Z - Z.max(axis=1, keepdims=True)
            return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(Y)), Y]
        g = architecture.output
        return architecture.loss.value(g, Z, g.value(Z), Y).sum(axis=1)


class Trained(NamedTuple):
    """A member's best turn so far, by all of its validation rows.

    Those come in two halves. `logits[0]` and `logits[1]` are from the best turn by that half alone, and
    `logits[2]` from the best by both.
    """

    weights: Weights
    segments: PiecewiseLinear | None
    validation: np.ndarray
    halves: np.ndarray
    logits: list[np.ndarray]
    losses: list[tuple[float, float]]  # of each turn, in training and in validation
    epochs: int  # that were planned


class Member:
    """Its numbers depend on its seed and the blocks alone, so it may stop and go on in any process."""

    def __init__(
        self, trainer: Trainer, sample: Block, fold: int, blocks: int, seed: int, focus: Focus | None
    ) -> None:
        """The trainer's examples are `sample`'s. It trains on the rows of every fold but `fold`."""
        self.trainer, self._fold, self._blocks, self._seed, self._focus = trainer, fold, blocks, seed, focus
        self.turns = trainer.settings.epochs * blocks
        self._sample, self._examples = sample, trainer.examples
        validation = np.flatnonzero(sample.parts // 2 == fold)
        halves = sample.parts[validation] % 2
        self._present = trainer.parameters.store()
        if focus:
            focus.sharpen(self._present)
            trainer.parameters.load(self._present)
        self.best = Trained(
            trainer.parameters.store(),
            focus.plain if focus else None,
            validation,
            halves,
            [np.empty(0)] * CHOOSERS,
            [],
            trainer.settings.epochs,
        )
        self._Y = self._examples.Y[validation]
        weights = np.ones(len(validation)) if sample.weights is None else sample.weights[validation]
        self._choosers = [LatestGood(weights * among) for among in (halves == 0, halves == 1, True)]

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
        order = np.flatnonzero(block.parts // 2 != self._fold)
        np.random.default_rng([self._seed, self.done]).shuffle(order)
        return self.done // self._blocks + 1, order

    def _validate(self, cost: Cost) -> None:
        trainer, best, examples = self.trainer, self.best, self._examples
        parameters, n_jobs = trainer.parameters, trainer.settings.n_jobs
        trainer.turn_to(examples)  # which lets go of the block

        Z = predict(parameters, examples.inputs, rows=best.validation, wanted="logits", n_jobs=n_jobs)
        losses = row_losses(parameters.architecture, Z, self._Y).astype(np.float64)
        chosen = [chooser.prefers(losses) for chooser in self._choosers]
        best.logits[:] = [Z if choice else kept for choice, kept in zip(chosen, best.logits, strict=True)]
        if self._focus:
            self._focus.to_plain(parameters.store(self._present))
            if chosen[-1]:
                best.weights.flat[:] = self._present.flat
            self._focus.sharpen(self._present)
            parameters.load(self._present)
        elif chosen[-1]:
            parameters.store(best.weights)
        best.losses.append((cost.loss, self._choosers[-1].mean(losses)))

    def state(self) -> State:
        """All that has changed since it was made, as floats that do not depend on the processor's layout."""
        if not self.done:
            return {}
        parameters, best = self.trainer.parameters, self.best
        slots = range(1 + self.trainer.optimizer.slots)
        return {
            "steps": np.array([parameters.steps], float),
            "slots": np.array([parameters.store(self._present, slot).flat.copy() for slot in slots]),
            "best": best.weights.flat,
            "logits": np.array(best.logits),
            "lowest": np.array([chooser.lowest for chooser in self._choosers]),
            "losses": np.array(best.losses),
        } | ({"focus": self._focus.factors} if self._focus else {})

    def restore(self, state: Mapping[str, np.ndarray]) -> "Member":
        if not state:
            return self
        parameters, best = self.trainer.parameters, self.best
        parameters.steps = int(state["steps"][0])
        for slot, numbers in enumerate(state["slots"]):
            self._present.flat[:] = numbers
            parameters.load(self._present, slot)
        best.weights.flat[:], best.logits[:] = state["best"], state["logits"]
        best.losses[:] = map(tuple, state["losses"].tolist())
        for chooser, lowest in zip(self._choosers, state["lowest"], strict=True):
            chooser.lowest = lowest
        if self._focus:
            self._focus.scale(state["focus"])
        return self
