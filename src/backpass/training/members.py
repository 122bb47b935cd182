"""The members of an ensemble, trained side by side: each takes an epoch, and is then validated."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from backpass.engine.predictor import predict
from backpass.engine.ramps import Ramps
from backpass.engine.trainer import Trainer
from backpass.engine.weights import Weights
from backpass.maths import ramps as ramp_maths
from backpass.maths.architecture import Architecture
from backpass.training import loop
from backpass.training.stopping import LatestGood

FOCUS_FLOOR = 1e-3  # of a column's strength beside the mean, so that one that is out of favour can return


class Epoch(NamedTuple):
    """Mean losses over the members, in the units that the networks see."""

    number: int  # from 1
    epochs: int
    training_loss: float
    validation_loss: float


def row_losses(architecture: Architecture, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """From logits, rows x outputs, and targets as the engine takes them."""
    with np.errstate(all="ignore"):
        if Y.ndim == 1:
            shifted = Z - Z.max(axis=1, keepdims=True)
            return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(Y)), Y]
        g = architecture.output
        return architecture.loss.value(g, Z, g.value(Z), Y).sum(axis=1)


class Focus:
    """Magnifies the columns whose weights have grown, and shrinks their weights to match.

    The network's function does not change, but Adam's steps, which have one size for all weights, then move
    a useful column faster and a useless one slower, until weight decay removes it. It plays the part of
    RealMLP's learned input scales (Holzmueller et al. 2024, arXiv 2407.04491) at no cost to a step.
    """

    def __init__(self, trainer: Trainer, columns: np.ndarray, power: float) -> None:
        """`columns` says which of the table's columns each input comes from."""
        assert trainer.examples.inputs.ramps
        self._trainer, self._ramps, self._columns, self._power = (
            trainer,
            trainer.examples.inputs.ramps,
            columns,
            power,
        )
        self.plain, self._factors = (
            Ramps(self._ramps.array, self._ramps.sources),
            np.ones(len(columns), np.float32),
        )

    def unscale(self, weights: Weights) -> None:
        """Make the trainer's weights suit the plain ramps."""
        weights.W[0][:] *= self._factors[:, None]

    def sharpen(self, weights: Weights) -> None:
        """Go on from these weights, which suit the plain ramps and are changed."""
        W, columns = weights.W[0], self._columns
        strength = (np.bincount(columns, np.einsum("ij,ij->i", W, W)) / np.maximum(np.bincount(columns), 1))[
            columns
        ]
        if strength.any():
            factors = (strength / strength.mean() + FOCUS_FLOOR) ** (self._power / 2)
            self._factors = (factors / np.sqrt(np.mean(factors**2))).astype(np.float32)
            W /= self._factors[:, None]
            self._ramps.set(ramp_maths.scaled(self.plain.array, self._factors))
            self._trainer.parameters.load(weights)


class Member:
    """One network in training. `weights` holds its best epoch so far, by all of its validation rows.

    Those rows come in two halves. `logits[0]` and `logits[1]` are from the best epoch by that half alone,
    and `logits[2]` from the best by both.
    """

    def __init__(
        self,
        trainer: Trainer,
        rows: np.ndarray,
        validation: np.ndarray,
        halves: np.ndarray,
        random: np.random.Generator,
        focus: Focus | None,
    ) -> None:
        self.trainer, self.validation, self.halves, self._focus = trainer, validation, halves, focus
        self.weights, self._present = trainer.parameters.store(), trainer.parameters.store()
        self.ramps = focus.plain if focus else None  # those that `weights` suit
        self.logits: list[np.ndarray] = [np.empty(0)] * 3
        self._epochs = loop.epochs(trainer, rows, trainer.settings.epochs, random.shuffle)
        examples = trainer.examples
        self._Y = examples.Y[validation]
        weights = np.ones(len(validation)) if examples.weights is None else examples.weights[validation]
        self._judges = [LatestGood(weights * among) for among in (halves == 0, halves == 1, True)]

    def advance(self) -> tuple[float, float]:
        """One epoch. Returns its training and validation losses."""
        cost, trainer = next(self._epochs), self.trainer
        parameters, n_jobs = trainer.parameters, trainer.settings.n_jobs
        Z = predict(parameters, trainer.examples.inputs, rows=self.validation, logits=True, n_jobs=n_jobs)
        losses = row_losses(parameters.architecture, Z, self._Y).astype(np.float64)
        chosen = [judge.prefers(losses) for judge in self._judges]
        self.logits = [Z if choice else kept for choice, kept in zip(chosen, self.logits, strict=True)]
        if self._focus:
            self._focus.unscale(parameters.store(self._present))
            if chosen[-1]:
                self.weights.flat[:] = self._present.flat
            self._focus.sharpen(self._present)
        elif chosen[-1]:
            parameters.store(self.weights)
        return cost.loss, self._judges[-1].mean(losses)


def side_by_side(members: Sequence[Member], workers: int) -> Iterator[Epoch]:
    """Each member's numbers depend on it alone, so the result is the same for any number of workers."""
    epochs = members[0].trainer.settings.epochs
    with ThreadPoolExecutor(workers, "backpass-member") as pool:
        try:
            for number in range(1, epochs + 1):
                losses = list((pool.map if workers > 1 else map)(Member.advance, members))
                yield Epoch(number, epochs, *np.mean(losses, axis=0).tolist())
        finally:
            for member in members:
                member.trainer.cancel()
