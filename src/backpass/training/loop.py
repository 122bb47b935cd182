"""The one training loop, which `Network`, the drop-ins and a table model's members all run."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from backpass.engine.trainer import Cost, Trainer
from backpass.engine.weights import Weights
from backpass.training.diagnosis import divergence


def train(
    trainer: Trainer, turns: Iterable[tuple[int, np.ndarray]], after_turn: Callable[[Cost], bool | None]
) -> None:
    """Take each turn, until `after_turn` returns True.

    A turn is an epoch's number and an order of the trainer's rows. It is that whole epoch, or a block of it.
    """
    for epoch, order in turns:
        cost = trainer.epoch(order)
        if not math.isfinite(cost.loss + cost.penalty):
            raise divergence(trainer.examples, trainer.rate, epoch)
        if after_turn(cost):
            return


def orders(
    rows: np.ndarray, epochs: int, shuffle: Callable[[np.ndarray], None] | None
) -> Iterator[tuple[int, np.ndarray]]:
    """A turn for each epoch. Each shuffle starts from the order that the last one left."""
    order = np.array(rows, np.int64)
    for epoch in range(1, epochs + 1):
        if shuffle:
            shuffle(order)
        yield epoch, order


@contextmanager
def keeping(trainer: Trainer, weights: Weights) -> Iterator[None]:
    """Write what was learned to `weights` when the block ends, even by Ctrl-C, unless training diverged."""
    try:
        yield
    except KeyboardInterrupt:
        if trainer.parameters.is_finite():
            trainer.parameters.store(weights)
        raise
    if not trainer.parameters.is_finite():  # a cost is taken before its update, so none shows the last one
        raise divergence(trainer.examples, trainer.rate)
    trainer.parameters.store(weights)
