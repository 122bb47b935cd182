"""The one training loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from backpass.engine.trainer import Cost, Trainer
from backpass.engine.weights import Weights
from backpass.training.diagnosis import divergence


def descend(trainer: Trainer, order: np.ndarray, epoch: int) -> Cost:
    """Update from these rows in this order, as all or part of the epoch with that number."""
    cost = trainer.epoch(order)
    if not math.isfinite(cost.loss + cost.penalty):
        raise divergence(trainer.examples, trainer.rate, epoch)
    return cost


def epochs(
    trainer: Trainer, rows: np.ndarray, count: int, shuffle: Callable[[np.ndarray], None] | None
) -> Iterator[Cost]:
    """Train on `rows` for `count` epochs, giving each one's cost. The caller stops early by leaving its loop.

    Each shuffle starts from the order that the last one left.
    """
    order = np.array(rows, np.int64)
    for epoch in range(1, count + 1):
        if shuffle:
            shuffle(order)
        yield descend(trainer, order, epoch)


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
